// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IEscrow, State, Terms} from "../src/interfaces/IEscrow.sol";
import {IPrepaid, Reclaim} from "../src/interfaces/IPrepaid.sol";
import {Purse} from "../src/Purse.sol";
import {TestToken} from "../src/testing/TestToken.sol";
import {PrepaidTest} from "./support/PrepaidTest.sol";
import {VM} from "./support/Vm.sol";

/// Where an owner's prepaid money can go.
contract PrepayingTest is PrepaidTest {
    uint128 private constant ALL = type(uint128).max;

    function test_refundsAndUnusedFees_returnToThePrepaidBalance() public {
        Terms memory terms = prepaidTerms();
        terms.attempts = 3;
        relay(spending(buyer, agent, terms));
        accept(terms, acceptanceBy(provider, 0));
        grade(terms, 1, true);
        assertBalance(purse, PREPAID - JOB);

        VM.warp(time() + 1 days);
        terms = spend();
        VM.warp(terms.deadline + terms.gradingTime + 1);
        send(IEscrow.refund.selector, terms);
        assertBalance(purse, PREPAID - JOB);
        assertBalance(buyer, FUNDS);
    }

    function test_owner_spendsWithoutCaps_andCancelsADelegatesJob() public {
        Terms memory terms = spend();
        VM.prank(buyer);
        cancel(terms, "");
        terms = prepaidTerms();
        terms.price = PREPAID - FEE;
        relay(spending(buyer, buyer, terms));
        assertBalance(purse, 0);
    }

    function testFuzz_reclaim_paysTheOwnerWhatIsThere_once(uint32 amount) public {
        bytes memory call = reclaiming(buyer, uint128(amount) + 1, 7);
        spend();
        relay(call);
        uint256 paid = amount < PREPAID - JOB ? uint256(amount) + 1 : PREPAID - JOB;
        assertBalance(buyer, FUNDS + paid);
        refusedWith(IPrepaid.StaleNonce.selector, 7);
        relay(call);
    }

    function test_reclaim_staysPossible_whateverNonceCameBefore() public {
        relay(reclaiming(buyer, 1, type(uint64).max));
        relay(reclaiming(buyer, ALL, 0));
        assertBalance(buyer, FUNDS + PREPAID);
    }

    function test_reclaim_needsTheOwner_time_andABalance() public {
        Reclaim memory message = Reclaim({owner: buyer, amount: ALL, nonce: 1, expiry: time() - 1});
        refusedWith(IPrepaid.MessageExpired.selector, message.expiry);
        relay(reclaiming(buyer, message));
        message.expiry++;
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        relay(reclaiming(agent, message));
        VM.prank(buyer);
        relay(abi.encodeCall(IPrepaid.reclaim, (message, "")));
        assertBalance(buyer, FUNDS + PREPAID);
        refusedWith(IPrepaid.NothingPrepaid.selector, buyer);
        relay(reclaiming(buyer, ALL, 2));
    }

    function test_purse_paysOnNobodysSignature_andNobodysCall() public {
        Terms memory paid = spend();
        bytes memory notSigned = abi.encodePacked(TestToken.AuthorizationNotSigned.selector);
        Terms memory terms = prepaidTerms();
        address[2] memory signers = [agent, buyer];
        for (uint256 i = 0; i < signers.length; i++) {
            keys[purse] = keys[signers[i]];
            refusedWith(notSigned);
            fund(terms);
            bytes memory signature = signPayment("Transfer", purse, agent, JOB, terms.deadline, 0);
            VM.expectRevert(notSigned);
            token.transferWithAuthorization(purse, agent, JOB, 0, terms.deadline, 0, signature);
        }
        refusedWith(notSigned);
        fund(terms, "");
        refusedWith(abi.encodePacked(Purse.NotPrepaid.selector));
        sendTo(purse, abi.encodeCall(Purse.pay, (token, agent, JOB)));
        VM.assertTrue(Purse(purse).isValidSignature(0, "") == 0, "the empty digest passes");
        assertState(paid, State.Funded);
    }

    function test_blockedOwner_canStillRevoke_andItsBalanceWaits() public {
        Terms memory terms = spend();
        token.setBlocked(buyer, true);
        relay(granting(buyer, agent, 0, 0, 2));
        cancel(terms, signCancellation(buyer, terms, 0));
        bytes memory call = reclaiming(buyer, ALL, 1);
        refusedWith(TestToken.AccountBlocked.selector, buyer);
        relay(call);
        token.setBlocked(buyer, false);
        relay(call);
        assertBalance(buyer, FUNDS + PREPAID);
    }

    function test_refundThatTheTokenRefused_comesOutWithTheRest_andNeverHoldsItUp() public {
        Terms memory terms = spend();
        token.setBlocked(address(escrow), true);
        cancel(terms, signCancellation(agent, terms, 0));
        relay(reclaiming(buyer, ALL, 1));
        assertBalance(buyer, FUNDS + PREPAID - JOB);
        token.setBlocked(address(escrow), false);
        relay(reclaiming(buyer, ALL, 2));
        assertBalance(buyer, FUNDS + PREPAID);
    }

    function test_smartAccount_ownsAPrepaidBalance() public {
        address owner = smartAccountOf(rival);
        purse = prepaid().purseOf(owner);
        token.mint(purse, JOB);
        relay(granting(owner, agent, JOB, JOB, 1));
        Terms memory terms = prepaidTerms();
        relay(spending(owner, agent, terms));
        cancel(terms, signCancellation(owner, terms, 0));
        relay(reclaiming(owner, ALL, 1));
        assertBalance(owner, JOB);
    }
}
