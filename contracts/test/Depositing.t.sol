// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Acceptance, IEscrow, State, Terms, Transfer} from "../src/interfaces/IEscrow.sol";
import {EscrowTest} from "./support/EscrowTest.sol";
import {VM} from "./support/Vm.sol";

/// Funding through a job's deposit address. An address is emptied once in a transaction, and so in a test;
/// the invariants empty one again and again.
contract DepositingTest is EscrowTest {
    uint128 private constant DEPOSIT = PRICE + FEE;

    function test_aTransferThatNamesNoTermsFundsOnlyTheJobOfItsAddress() public {
        (Terms memory terms, Terms memory other) = (namedTerms(), namedTerms());
        other.provider = rival;
        Transfer memory payment = transferOf(buyer, terms, DEPOSIT);
        refusedShort(DEPOSIT, 0);
        fundFromAddress(other, payment);

        Acceptance memory acceptance = acceptanceBy(provider, 0);
        bytes memory signature = signAcceptance(provider, terms, acceptance);
        send(abi.encodeCall(IEscrow.fundFromAddress, (terms, payment, acceptance, signature)));
        refusedAs(terms, State.Accepted);
        fundFromAddress(terms, payment);
        grade(terms, 1, true);
        assertBalance(provider, EARNED);
        assertBalance(buyer, FUNDS - DEPOSIT);
    }

    function test_aPaymentThatSomebodyElseSubmittedStillFunds() public {
        Terms memory terms = namedTerms();
        Transfer memory payment = transferOf(buyer, terms, DEPOSIT);
        submitToToken(terms, payment);
        fundFromAddress(terms, payment);
        assertState(terms, State.Funded);
        assertBalance(buyer, FUNDS - DEPOSIT);
    }

    function test_aSmartAccountPaysAndTheBuyerGetsWhatIsOver() public {
        (Terms memory terms, address account) = (namedTerms(), smartAccountOf(rival));
        token.mint(account, DEPOSIT + 7);
        fundFromAddress(terms, transferOf(account, terms, DEPOSIT + 7));
        assertBalance(address(escrow), DEPOSIT);
        assertBalance(buyer, FUNDS + 7);
    }

    function test_whatIsOverBecomesACreditIfTheBuyerIsBlocked() public {
        Terms memory terms = sent(DEPOSIT + 7);
        token.setBlocked(buyer, true);
        fundFromAddress(terms, noPayment());
        VM.assertEq(escrow.owed(buyer), 7);
    }

    function test_tooLittleFundsNothingEvenIfTheEscrowHoldsMore() public {
        token.mint(address(escrow), FUNDS);
        Terms memory terms = sent(DEPOSIT - 1);
        refusedShort(DEPOSIT, DEPOSIT - 1);
        fundFromAddress(terms, noPayment());
    }

    function test_beforeTheDeadlineOnlyTheBuyerCallsTheMoneyBack() public {
        Terms memory terms = sent(DEPOSIT);
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        send(abi.encodeCall(IEscrow.recover, (terms, signCancellation(rival, terms, 0))));
        send(abi.encodeCall(IEscrow.recover, (terms, signCancellation(buyer, terms, 0))));
        assertBalance(buyer, FUNDS + DEPOSIT);
    }

    function test_aLatePaymentGoesToTheBuyerWithNoSignature() public {
        Terms memory terms = sent(DEPOSIT);
        VM.warp(terms.deadline);
        refusedWith(IEscrow.DeadlinePassed.selector, terms.deadline);
        fundFromAddress(terms, noPayment());
        token.setPaused(true);
        refusedShort(0, 0);
        send(abi.encodeCall(IEscrow.recover, (terms, "")));
        token.setPaused(false);
        send(abi.encodeCall(IEscrow.recover, (terms, "")));
        assertBalance(buyer, FUNDS + DEPOSIT);
    }

    function test_aBuyerWhoCouldNotSpendARefundIsRefused() public {
        Terms memory terms = namedTerms();
        terms.buyer = address(escrow);
        refusedWith(abi.encodeWithSelector(IEscrow.InvalidTerms.selector, "buyer"));
        fundFromAddress(terms, transferOf(buyer, terms, DEPOSIT));
    }

    function sent(uint256 amount) private returns (Terms memory terms) {
        terms = namedTerms();
        token.mint(escrow.depositAddress(idOf(terms)), amount);
    }

    function fundFromAddress(Terms memory terms, Transfer memory payment) private {
        send(abi.encodeCall(IEscrow.fundFromAddress, (terms, payment, acceptanceBy(address(0), 0), "")));
    }

    function refusedShort(uint256 needed, uint256 received) private {
        refusedWith(abi.encodeWithSelector(IEscrow.DepositShort.selector, needed, received));
    }

    function noPayment() private pure returns (Transfer memory none) {}
}
