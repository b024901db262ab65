// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Acceptance, IEscrow, State, Terms} from "../src/interfaces/IEscrow.sol";
import {IVault, Lock} from "../src/interfaces/IVault.sol";
import {CourtTest} from "./support/CourtTest.sol";
import {VM} from "./support/Vm.sol";

/// Jobs lock stake, and let it go.
contract LockingTest is CourtTest {
    function test_fund_refusesTermsThatNoCourtCouldHear() public {
        string[7] memory fields = ["arbiter", "disputes", "disputes", "window", "window", "stake", "arbiter"];
        for (uint256 i = 0; i < fields.length; i++) {
            Terms memory terms = disputableTerms(0);
            if (i == 0) terms.arbiter = address(0);
            if (i == 1) terms.disputes = address(0);
            if (i == 2) terms.disputes = address(newCourt());
            if (i == 3) terms.window = 0;
            if (i == 4) terms.window = 59 days - 1 hours + 1;
            if (i == 5) terms.stake = 1e15 + 1;
            if (i == 6) (terms.arbiter, terms.disputes, terms.stake) = (address(0), address(0), 1);
            refusedFor(IEscrow.InvalidTerms.selector, fields[i]);
            fund(terms);
        }
        Terms memory longest = disputableTerms(1e15);
        longest.window = 59 days - 1 hours;
        fund(longest);
    }

    function test_pass_isPaidAtOnce_whenTheLockCoversThePrice() public {
        Terms memory terms = decided(PRICE, true);
        assertState(terms, State.Paid);
        assertBalance(provider, CASH + EARNED);
        VM.assertEq(escrow.revocableUntil(idOf(terms)), time() + WINDOW);
        Lock memory expected =
            Lock({job: bytes19(idOf(terms)), amount: PRICE, until: lockEnd(terms), challenged: false});
        VM.assertEq(abi.encode(vault.locks(provider, arbiter)[0]), abi.encode(expected));
        VM.warp(lockEnd(terms));
        assertPot(provider, STAKE, PRICE);
        VM.warp(lockEnd(terms) + 1);
        assertPot(provider, STAKE, 0);
    }

    function test_pass_waitsOutTheWindow_whenTheLockIsOneUnitShort() public {
        Terms memory terms = decided(PRICE - 1, true);
        assertState(terms, State.Passed);
        VM.assertEq(escrow.revocableUntil(idOf(terms)), 0);
        VM.warp(time() + WINDOW + 1);
        refusedWith(IVault.NothingToRelease.selector);
        release(terms);
        send(IEscrow.finalize.selector, terms);
        assertBalance(provider, CASH + EARNED);
        assertPot(provider, STAKE, 0);
    }

    function test_lock_endsWithEveryEndThatCannotBeChallenged() public {
        for (uint256 end = 0; end < 5; end++) {
            Terms memory terms = started(PRICE);
            if (end == 0) abandon(terms, signAbandonment(provider, terms, 0));
            if (end == 1) approve(terms, signApproval(buyer, terms, provider, 0));
            if (end == 2) grade(terms, 1, false);
            if (end >= 2) VM.warp(time() + WINDOW + 1);
            if (end >= 2) assertPot(provider, STAKE, PRICE);
            if (end == 2) send(IEscrow.finalize.selector, terms);
            if (end == 3) send(IEscrow.lapse.selector, terms);
            if (end == 4) send(IEscrow.refund.selector, terms);
            assertPot(provider, STAKE, 0);
            VM.assertEq(escrow.revocableUntil(idOf(terms)), 0);
        }
    }

    function test_openJob_locksThePotOfWhoeverHoldsIt() public {
        Terms memory terms = disputableTerms(PRICE);
        terms.provider = address(0);
        fund(terms);
        VM.assertEq(escrow.payee(terms), address(0));
        refusedForWantOf(PRICE, 0);
        accept(terms, acceptanceBy(rival, 0));
        accept(terms, acceptanceBy(provider, 0));
        abandon(terms, signAbandonment(provider, terms, 0));
        accept(terms, acceptanceBy(verifier, 1));
        VM.assertEq(escrow.payee(terms), verifier);
        assertPot(provider, STAKE, 0);
        assertPot(verifier, STAKE, PRICE);
    }

    function test_anotherKey_locksAPot_onlyWhileItIsEnrolled() public {
        Acceptance memory acceptance = acceptanceBy(rival, 0);
        acceptance.payee = provider;
        for (uint256 i = 0; i < 3; i++) {
            if (i != 0) toVault(enrolling(provider, rival, i == 1));
            Terms memory terms = disputableTerms(PRICE);
            terms.provider = rival;
            fund(terms);
            if (i != 1) refusedWith(abi.encodeWithSelector(IVault.NotEnrolled.selector, provider, rival));
            accept(terms, acceptance);
        }
        assertPot(provider, STAKE, PRICE);
    }

    function test_lock_takesNeitherAnotherArbitersPot_theFloor_norWhatIsLeaving() public {
        Terms memory elsewhere = disputableTerms(1);
        elsewhere.arbiter = PAYEE;
        refusedForWantOf(1, 0);
        start(elsewhere);
        toVault(pledging(provider, arbiter, 100, 10, 0));
        started(20);
        toVault(unstaking(provider, arbiter, 3));
        refusedForWantOf(STAKE - 122, STAKE - 123);
        started(STAKE - 122);
        started(STAKE - 123);
    }

    function test_allowance_countsJobsInTheirWindow_inWhicheverPlaceIsFree() public {
        toVault(pledging(provider, arbiter, 0, 3, 0));
        decided(PRICE, true);
        Terms memory middle = started(1);
        decided(2, false);
        refusedWith(IVault.AllowanceUsed.selector, 3);
        started(4);
        abandon(middle, signAbandonment(provider, middle, 0));
        started(4);
        assertPot(provider, STAKE, PRICE + 6);
        VM.assertEq(vault.pot(provider, arbiter).open, 3);
        refusedWith(IVault.AllowanceUsed.selector, 3);
        started(8);
    }

    function test_greatestAllowance_canBeFilled_andEmptiedByTime() public {
        toVault(pledging(provider, arbiter, 0, 255, 0));
        for (uint256 i = 0; i < 255; i++) {
            started(1);
        }
        refusedWith(IVault.AllowanceUsed.selector, 255);
        Terms memory terms = started(1);
        VM.assertEq(vault.locks(provider, arbiter).length, 255);
        VM.warp(lockEnd(terms) + 1);
        started(STAKE);
        assertPot(provider, STAKE, STAKE);
    }

    function test_release_endsALock_onlyAfterItsWindow_andNotDuringACase() public {
        (Terms memory quiet, Terms memory disputed) = (decided(PRICE, true), decided(PRICE + 1, true));
        VM.warp(time() + WINDOW);
        toCourt(challenging(disputed, rival));
        refusedWith(IVault.NothingToRelease.selector);
        release(quiet);
        VM.warp(time() + 1);
        release(quiet);
        refusedWith(IVault.NothingToRelease.selector);
        release(quiet);
        refusedWith(IVault.NothingToRelease.selector);
        release(disputed);
        assertPot(provider, STAKE, PRICE + 1);
    }

    function test_strangers_canNeitherLockNorSeizeNorSuspend() public {
        Terms memory terms = started(PRICE);
        bytes32 id = idOf(terms);
        bytes[7] memory calls = [
            abi.encodeCall(IVault.cover, (provider, arbiter, provider, id, 1, time())),
            abi.encodeCall(IVault.unlock, (provider, arbiter, id)),
            abi.encodeCall(IVault.extend, (provider, arbiter, id, time())),
            abi.encodeCall(IVault.detain, (provider, arbiter, time())),
            abi.encodeCall(IVault.clawBack, (provider, arbiter, id, 1)),
            abi.encodeCall(IVault.slash, (provider, arbiter, id)),
            abi.encodeCall(IVault.award, (rival, 1))
        ];
        for (uint256 i = 0; i < calls.length; i++) {
            refusedWith(IVault.NotAllowed.selector, address(this));
            toVault(calls[i]);
        }
        refusedWith(IVault.NotAllowed.selector, address(this));
        send(abi.encodeCall(IEscrow.followRules, (rival)));
        refusedWith(IEscrow.NotTheCourt.selector, address(this));
        send(abi.encodeCall(IEscrow.suspend, (terms, time(), 0)));
        refusedWith(IEscrow.NotTheCourt.selector, address(this));
        send(abi.encodeCall(IEscrow.resolve, (terms, true, 0)));
    }

    function test_evenTheRules_holdNothingBeyond30Days_andAwardOnlyWhatTheySeized() public {
        Terms memory terms = started(PRICE);
        uint64 tooLate = time() + 30 days + 1;
        refusedFor(IVault.InvalidStake.selector, "until");
        asCourt(address(vault), abi.encodeCall(IVault.extend, (provider, arbiter, idOf(terms), tooLate)));
        refusedFor(IVault.InvalidStake.selector, "until");
        asCourt(address(vault), abi.encodeCall(IVault.detain, (verifier, arbiter, tooLate)));
        refusedFor(IEscrow.InvalidTerms.selector, "arbiter");
        asCourt(address(escrow), abi.encodeCall(IEscrow.suspend, (terms, tooLate, 0)));
        refusedWith(IVault.NotAllowed.selector, address(court));
        asCourt(address(vault), abi.encodeCall(IVault.award, (rival, 1)));

        bytes memory resolution = abi.encodeCall(IEscrow.resolve, (terms, true, 0));
        refusedAs(terms, State.Accepted);
        asCourt(address(escrow), resolution);
        asCourt(address(escrow), abi.encodeCall(IEscrow.suspend, (terms, tooLate - 1, 0)));
        refusedAs(terms, State.Challenged);
        asCourt(address(escrow), abi.encodeCall(IEscrow.suspend, (terms, tooLate - 1, 0)));
        VM.warp(tooLate);
        refusedWith(IEscrow.DeadlinePassed.selector, tooLate - 1);
        asCourt(address(escrow), resolution);
    }

    function asCourt(address callee, bytes memory call) private {
        VM.prank(address(court));
        sendTo(callee, call);
    }

    function refusedForWantOf(uint256 needed, uint256 free) private {
        refusedWith(abi.encodeWithSelector(IVault.NotEnoughStake.selector, needed, free));
    }
}
