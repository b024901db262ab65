// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Acceptance, IEscrow, State, Terms, Verdict} from "../src/interfaces/IEscrow.sol";
import {EscrowTest} from "./support/EscrowTest.sol";
import {VM} from "./support/Vm.sol";

/// The ways out of a job that need no verdict.
contract LeavingTest is EscrowTest {
    function test_cancel_returnsEverything_onTheBuyersWordAlone() public {
        Terms memory terms = namedTerms();
        fund(terms);
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        cancel(terms, signCancellation(provider, terms, 0));
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        cancel(terms, "");
        VM.prank(buyer);
        cancel(terms, "");
        assertBalance(buyer, FUNDS);
    }

    function test_cancel_isTooLate_onceAProviderAccepted() public {
        Terms memory terms = namedTerms();
        start(terms);
        refusedAs(terms, State.Accepted);
        cancel(terms, signCancellation(buyer, terms, 0));
    }

    function test_abandon_refundsANamedJob_lessTheFeesUsed() public {
        Terms memory terms = namedTerms();
        terms.attempts = 3;
        start(terms);
        grade(terms, 1, false);
        refusedWith(IEscrow.NotSignedBy.selector, provider);
        abandon(terms, signAbandonment(buyer, terms, 0));
        abandon(terms, signAbandonment(provider, terms, 0));
        assertState(terms, State.Refunded);
        assertBalance(buyer, FUNDS - FEE);
    }

    function test_approve_paysAtOnce_withNoWindowAndNoFee() public {
        Terms memory terms = namedTerms();
        (terms.window, terms.payee) = (7 days, PAYEE);
        start(terms);
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        approve(terms, signApproval(provider, terms, provider, 0));
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        approve(terms, signCancellation(buyer, terms, 0));
        approve(terms, signApproval(buyer, terms, provider, 0));
        assertBalance(PAYEE, EARNED);
        assertBalance(buyer, FUNDS - PRICE);
        VM.assertEq(escrow.fees(verifier).treasury, 50_000);
    }

    function test_refund_paysBuyer_whenTheVerifierNeverAnswers() public {
        Terms memory terms = namedTerms();
        start(terms);
        Verdict memory verdict = verdictOn(1, true);
        VM.warp(terms.deadline + terms.gradingTime + 1);
        refusedWith(IEscrow.VerdictTooLate.selector, time() - 1);
        settle(terms, provider, verdict);
        send(IEscrow.refund.selector, terms);
        assertBalance(buyer, FUNDS);
        refusedAs(terms, State.Refunded);
        send(IEscrow.refund.selector, terms);
    }

    function test_refund_paysNothing_forTermsThatWereNeverFunded() public {
        fund(namedTerms());
        Terms memory terms = namedTerms();
        (terms.buyer, terms.deadline) = (rival, 0);
        refusedAs(terms, State.Unfunded);
        send(IEscrow.refund.selector, terms);
    }

    function test_lapse_waitsForTheWorkTimeAndTheGradingTime() public {
        Terms memory terms = namedTerms();
        terms.workTime = 2 hours;
        start(terms);
        uint64 due = time() + 2 hours;
        VM.warp(due + terms.gradingTime);
        refusedWith(abi.encodeWithSelector(IEscrow.SubmittedTooLate.selector, time(), due));
        grade(terms, 1, true);
        refusedWith(IEscrow.TooEarly.selector, time());
        send(IEscrow.lapse.selector, terms);
        VM.warp(time() + 1);
        send(IEscrow.lapse.selector, terms);
        assertBalance(buyer, FUNDS);
    }

    function test_workTime_neverOutlastsTheDeadline() public {
        Terms memory terms = namedTerms();
        terms.workTime = 2 days;
        start(terms);
        VM.assertEq(escrow.job(idOf(terms)).until, terms.deadline);
    }

    function test_reopening_voidsEverythingSignedBefore_evenForTheSameProvider() public {
        Terms memory terms = namedTerms();
        terms.provider = address(0);
        start(terms);
        abandon(terms, signAbandonment(provider, terms, 0));

        refusedWith(abi.encodeWithSelector(IEscrow.WrongRound.selector, 1, 0));
        accept(terms, acceptanceBy(provider, 0));
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        cancel(terms, signCancellation(buyer, terms, 0));
        accept(terms, acceptanceBy(provider, 1));
        refusedWith(IEscrow.NotSignedBy.selector, provider);
        abandon(terms, signAbandonment(provider, terms, 0));
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        approve(terms, signApproval(buyer, terms, provider, 0));
        refusedWith(abi.encodeWithSelector(IEscrow.WrongRound.selector, 1, 0));
        grade(terms, 1, true);
    }

    function test_nextProvider_getsTheAttemptsLeft_andIsPaidAtItsOwnAddress() public {
        Terms memory terms = namedTerms();
        (terms.provider, terms.attempts) = (address(0), 3);
        fund(terms);
        Acceptance memory first = acceptanceBy(provider, 0);
        first.payee = PAYEE;
        accept(terms, first);
        refusedAs(terms, State.Accepted);
        accept(terms, acceptanceBy(rival, 0));
        grade(terms, 1, false);
        abandon(terms, signAbandonment(provider, terms, 0));

        accept(terms, acceptanceBy(rival, 1));
        Verdict memory verdict = verdictOn(2, true);
        verdict.round = 1;
        settle(terms, rival, verdict);
        assertBalance(rival, EARNED);
        assertBalance(PAYEE, 0);
        assertBalance(buyer, FUNDS - PRICE - 2 * FEE);
    }
}
