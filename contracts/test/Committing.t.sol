// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Party} from "../src/interfaces/ICourt.sol";
import {IEscrow, State, Terms} from "../src/interfaces/IEscrow.sol";
import {CourtTest} from "./support/CourtTest.sol";
import {VM} from "./support/Vm.sol";

/// A committed result keeps its provider, and so its stake, in the job until the verdict.
contract CommittingTest is CourtTest {
    bytes32 private constant LOT = keccak256("lot");

    function test_commit_needsTheVerifiersWord_onThisRoundAttemptAndLot() public {
        Terms memory terms = started(PRICE);
        bytes[5] memory wrong = [
            signCommitment(provider, terms, 0, 1, LOT),
            signCommitment(verifier, terms, 1, 1, LOT),
            signCommitment(verifier, terms, 0, 2, LOT),
            signCommitment(verifier, terms, 0, 1, 0),
            signCommitment(verifier, namedTerms(), 0, 1, LOT)
        ];
        for (uint256 i = 0; i < wrong.length; i++) {
            refusedWith(IEscrow.NotSignedBy.selector, verifier);
            send(abi.encodeCall(IEscrow.commit, (terms, LOT, wrong[i])));
        }
        bytes memory before = abi.encode(escrow.job(idOf(terms)));
        VM.prank(verifier);
        send(abi.encodeCall(IEscrow.commit, (terms, LOT, "")));
        VM.assertEq(abi.encode(escrow.job(idOf(terms))), before);
    }

    function test_commit_worksOnlyWhileAVerdictCould() public {
        Terms memory terms = namedTerms();
        fund(terms);
        refusedAs(terms, State.Funded);
        commit(terms, 0, 1);
        accept(terms, acceptanceBy(provider, 0));
        VM.warp(terms.deadline + terms.gradingTime + 1);
        refusedWith(IEscrow.VerdictTooLate.selector, time() - 1);
        commit(terms, 0, 1);
        VM.warp(time() - 1);
        commit(terms, 0, 1);
    }

    function test_commit_barsAbandoningAndASecondDraw_untilAVerdict() public {
        Terms memory terms = namedTerms();
        terms.attempts = 3;
        start(terms);
        for (uint8 attempt = 1; attempt < 3; attempt++) {
            commit(terms, 0, attempt);
            refusedAsCommitted(terms);
            commit(terms, 0, attempt);
            refusedAsCommitted(terms);
            abandon(terms, signAbandonment(provider, terms, 0));
            grade(terms, attempt, false);
        }
        abandon(terms, signAbandonment(provider, terms, 0));
        assertState(terms, State.Refunded);
    }

    function test_commit_doesNotBindTheNextProvider() public {
        Terms memory terms = namedTerms();
        (terms.provider, terms.workTime) = (address(0), 1 hours);
        start(terms);
        commit(terms, 0, 1);
        VM.warp(time() + terms.workTime + terms.gradingTime + 1);
        send(IEscrow.lapse.selector, terms);
        accept(terms, acceptanceBy(rival, 1));
        refusedWith(IEscrow.NotSignedBy.selector, verifier);
        commit(terms, 0, 1);
        abandon(terms, signAbandonment(rival, terms, 1));
    }

    function test_commit_leavesBuyerAndClockTheirWaysOut() public {
        (Terms memory approved, Terms memory forgotten) = (started(PRICE), started(PRICE));
        commit(approved, 0, 1);
        commit(forgotten, 0, 1);
        approve(approved, signApproval(buyer, approved, provider, 0));
        VM.warp(forgotten.deadline + forgotten.gradingTime + 1);
        send(IEscrow.refund.selector, forgotten);
        assertBalance(buyer, FUNDS - PRICE);
        assertPot(provider, STAKE, 0);
    }

    function test_committedForger_isSlashed_afterAFailOrItsOwnHold() public {
        for (uint256 i = 0; i < 2; i++) {
            uint256 snapshot = VM.snapshotState();
            toVault(pledging(provider, arbiter, STAKE - PRICE, 10, 0));
            Terms memory terms = started(PRICE);
            commit(terms, 0, 1);
            toVault(unstaking(provider, arbiter, STAKE));
            if (i == 0) grade(terms, 1, false);
            toCourt(i == 0 ? challenging(terms, verifier) : holding(terms, provider, 0));
            toCourt(ruling(terms, false, Party.Provider));
            VM.assertEq(court.caseOf(idOf(terms)).awards.slashed, STAKE, "the slash");
            VM.revertToState(snapshot);
        }
    }

    function commit(Terms memory terms, uint32 round, uint8 attempt) private {
        bytes memory signature = signCommitment(verifier, terms, round, attempt, LOT);
        send(abi.encodeCall(IEscrow.commit, (terms, LOT, signature)));
    }

    function refusedAsCommitted(Terms memory terms) private {
        refusedWith(abi.encodeWithSelector(IEscrow.AwaitsVerdict.selector, idOf(terms)));
    }
}
