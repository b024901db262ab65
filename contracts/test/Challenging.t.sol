// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IArbiters} from "../src/interfaces/IArbiters.sol";
import {Case, ICourt, Party, Stage, Subject} from "../src/interfaces/ICourt.sol";
import {IEscrow, State, Terms, Verdict} from "../src/interfaces/IEscrow.sol";
import {IPrepaid} from "../src/interfaces/IPrepaid.sol";
import {TestToken} from "../src/testing/TestToken.sol";
import {CourtTest} from "./support/CourtTest.sol";
import {Owners} from "./support/Owners.sol";
import {VM} from "./support/Vm.sol";

/// Cases open and expire, and bonds come and go.
contract ChallengingTest is CourtTest, Owners {
    function test_challenge_takesTheBond_andRecordsTheCase() public {
        Terms memory terms = challenged(PRICE, false);
        assertState(terms, State.Challenged);
        assertBalance(address(court), BOND);
        Case memory expected;
        (expected.stage, expected.subject, expected.until) = (Stage.Open, Subject.Fail, time() + RULING_TIME);
        (expected.challenger, expected.bond, expected.grounds, expected.blockNumber) =
        (rival, BOND, GROUNDS, 1);
        VM.assertEq(abi.encode(court.caseOf(idOf(terms))), abi.encode(expected));
        VM.assertEq(vault.locks(provider, arbiter)[0].until, expected.until);
        VM.assertEq(court.bondFor(terms), BOND);
        terms.price = 1;
        VM.assertEq(court.bondFor(terms), BOND_MIN);
    }

    function test_latestVerdict_isStillBacked_atTheLastSecondsOfWindowAndRuling() public {
        for (uint256 kind = 0; kind < 3; kind++) {
            Terms memory terms = started(kind == 1 ? 1 : PRICE);
            VM.warp(terms.deadline + terms.gradingTime);
            settleAsOfTheDeadline(terms, kind != 2);
            VM.warp(lockEnd(terms) + 1);
            refusedForJob(ICourt.NotChallengeable.selector, terms);
            toCourt(challenging(terms, rival));
            VM.warp(lockEnd(terms));
            toCourt(challenging(terms, rival));

            VM.warp(time() + RULING_TIME + 1);
            refusedWith(ICourt.RulingTooLate.selector, time() - 1);
            toCourt(ruling(terms, false, Party.Nobody));
            VM.warp(time() - 1);
            refusedWith(IEscrow.TooEarly.selector, time());
            toCourt(ICourt.expire.selector, terms);
            toCourt(ruling(terms, false, Party.Nobody));
            assertBalance(buyer, FUNDS - (kind + 1) * FEE);
        }
    }

    function test_challenge_needsADecidingVerdict_thisCourt_andAKnownPanel() public {
        Terms memory terms = disputableTerms(PRICE);
        terms.attempts = 2;
        for (uint256 step = 0; step < 4; step++) {
            if (step == 1) start(terms);
            if (step == 2) grade(terms, 1, false);
            if (step == 3) approve(terms, signApproval(buyer, terms, provider, 0));
            refusedForJob(ICourt.NotChallengeable.selector, terms);
            toCourt(challenging(terms, rival));
        }
        refusedWith(ICourt.WrongCourt.selector, address(0));
        toCourt(challenging(namedTerms(), rival));

        terms = disputableTerms(0);
        terms.arbiter = PAYEE;
        start(terms);
        grade(terms, 1, true);
        refusedWith(IArbiters.UnknownArbiter.selector, PAYEE);
        toCourt(challenging(terms, rival));
    }

    function test_challenge_isForOneJob_andUntilItsExpiry() public {
        (Terms memory terms, Terms memory other) = (decided(PRICE, true), decided(PRICE, true));
        bytes memory call = challenging(terms, rival);
        bytes memory moved = bytes.concat(call);
        for (uint256 i = 0; i < 32; i++) {
            moved[4 + 32 + i] = other.salt[i];
        }
        refusedWith(TestToken.AuthorizationNotSigned.selector);
        toCourt(moved);
        VM.warp(time() + 1);
        refusedWith(IPrepaid.MessageExpired.selector, time() - 1);
        toCourt(call);
    }

    function test_job_hasOneCase_howeverItEnds() public {
        (Terms memory ruled, Terms memory expired) = (challenged(PRICE, true), challenged(PRICE, true));
        refusedAt(ruled, Stage.Open);
        toCourt(challenging(ruled, buyer));
        toCourt(ruling(ruled, false, Party.Nobody));
        VM.warp(time() + RULING_TIME + 1);
        toCourt(ICourt.expire.selector, expired);
        for (uint256 i = 0; i < 2; i++) {
            (Terms memory terms, Stage stage) = i == 0 ? (ruled, Stage.Ruled) : (expired, Stage.Expired);
            refusedAt(terms, stage);
            toCourt(challenging(terms, buyer));
            refusedAt(terms, stage);
            toCourt(ruling(terms, false, Party.Provider));
            refusedAt(terms, stage);
            toCourt(ICourt.expire.selector, terms);
        }
        ruled = decided(PRICE, true);
        refusedAt(ruled, Stage.None);
        toCourt(ruling(ruled, false, Party.Provider));
    }

    function test_hold_isForTheProvider_inItsRound_untilTheWorkIsDue() public {
        Terms memory terms = disputableTerms(PRICE);
        fund(terms);
        refusedAs(terms, State.Funded);
        toCourt(holding(terms, provider, 0));
        accept(terms, acceptanceBy(provider, 0));
        refusedWith(TestToken.AuthorizationNotSigned.selector);
        toCourt(holding(terms, rival, 0));
        refusedWith(abi.encodeWithSelector(IEscrow.WrongRound.selector, 0, 1));
        toCourt(holding(terms, provider, 1));
        VM.warp(terms.deadline + 1);
        refusedWith(IEscrow.DeadlinePassed.selector, terms.deadline);
        toCourt(holding(terms, provider, 0));
        VM.warp(terms.deadline);
        toCourt(holding(terms, provider, 0));
        assertBalance(provider, CASH - BOND);
    }

    function test_hold_stopsEveryOtherEnd() public {
        Terms memory terms = started(PRICE);
        toCourt(holding(terms, provider, 0));
        VM.warp(time() + RULING_TIME);
        for (uint256 end = 0; end < 6; end++) {
            refusedAs(terms, State.Challenged);
            if (end == 0) grade(terms, 1, false);
            if (end == 1) abandon(terms, signAbandonment(provider, terms, 0));
            if (end == 2) approve(terms, signApproval(buyer, terms, provider, 0));
            if (end == 3) send(IEscrow.lapse.selector, terms);
            if (end == 4) send(IEscrow.refund.selector, terms);
            if (end == 5) toCourt(holding(terms, provider, 0));
        }
        refusedWith(IEscrow.TooEarly.selector, time());
        send(IEscrow.finalize.selector, terms);
    }

    function test_silentArbiter_letsVerdictsStand_refundsAHold_andReturnsEveryBond() public {
        Terms[4] memory jobs =
            [challenged(PRICE, true), challenged(1, true), challenged(1, false), started(1)];
        toCourt(bonding(jobs[3], buyer, 7));
        toCourt(holding(jobs[3], provider, 0));
        VM.warp(time() + RULING_TIME + 1);
        // The escrow needs no court to end a job.
        send(IEscrow.finalize.selector, jobs[1]);
        for (uint256 i = 0; i < jobs.length; i++) {
            toCourt(ICourt.expire.selector, jobs[i]);
            assertState(jobs[i], i < 2 ? State.Paid : State.Refunded);
            VM.assertTrue(court.caseOf(idOf(jobs[i])).pays == (i < 2), "the case's outcome");
        }
        assertBalance(rival, CASH);
        assertBalance(provider, CASH + 2 * EARNED);
        assertBalance(buyer, FUNDS - 2 * PRICE - 3 * FEE);
        assertPot(provider, STAKE, 0);
    }

    function test_bond_isTheBuyers_once_beforeTheDecision() public {
        Terms memory terms = disputableTerms(PRICE);
        refusedAs(terms, State.Unfunded);
        toCourt(bonding(terms, buyer, 5));
        fund(terms);
        refusedFor(ICourt.InvalidBond.selector, "from");
        toCourt(bonding(terms, rival, 5));
        refusedFor(ICourt.InvalidBond.selector, "amount");
        toCourt(bonding(terms, buyer, 0));
        refusedFor(ICourt.InvalidBond.selector, "amount");
        toCourt(bonding(terms, buyer, 1e15 + 1));
        toCourt(bonding(terms, buyer, 5));
        refusedForJob(ICourt.AlreadyBonded.selector, terms);
        toCourt(bonding(terms, buyer, 6));
        terms = decided(0, false);
        refusedAs(terms, State.Failed);
        toCourt(bonding(terms, buyer, 5));
    }

    function test_bond_forAPrepaidJob_comesFromTheOwner_andGoesBackThere() public {
        Terms memory terms = disputableTerms(0);
        terms.buyer = prepaid().purseOf(rival);
        token.mint(terms.buyer, PRICE + FEE);
        sendTo(address(prepaid()), spending(rival, rival, terms));
        toCourt(bonding(terms, rival, 5));
        assertBalance(rival, CASH - 5);
        cancel(terms, signCancellation(rival, terms, 0));
        toCourt(ICourt.unbond.selector, terms);
        assertBalance(rival, CASH);
    }

    function test_unbond_waitsUntilNothingCanBeClaimed() public {
        (Terms memory quiet, Terms memory disputed) = (started(PRICE), started(PRICE));
        toCourt(bonding(quiet, buyer, 5));
        toCourt(bonding(disputed, buyer, 6));
        refusedAs(quiet, State.Accepted);
        toCourt(ICourt.unbond.selector, quiet);
        grade(quiet, 1, true);
        grade(disputed, 1, true);
        VM.warp(time() + WINDOW);
        toCourt(challenging(disputed, rival));
        refusedWith(IEscrow.TooEarly.selector, time());
        toCourt(ICourt.unbond.selector, quiet);
        VM.warp(time() + 1);
        refusedAt(disputed, Stage.Open);
        toCourt(ICourt.unbond.selector, disputed);
        toCourt(ICourt.unbond.selector, quiet);
        refusedForJob(ICourt.NoBond.selector, quiet);
        toCourt(ICourt.unbond.selector, quiet);
        assertBalance(address(court), BOND + 6);
    }

    function settleAsOfTheDeadline(Terms memory terms, bool passed) private {
        Verdict memory verdict = verdictOn(1, passed);
        verdict.submittedAt = terms.deadline;
        settle(terms, provider, verdict);
    }

    function refusedForJob(bytes4 selector, Terms memory terms) private {
        refusedWith(abi.encodeWithSelector(selector, idOf(terms)));
    }

    function refusedAt(Terms memory terms, Stage stage) private {
        refusedWith(abi.encodeWithSelector(ICourt.WrongStage.selector, idOf(terms), stage));
    }
}
