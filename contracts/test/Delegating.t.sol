// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Acceptance, IEscrow, State, Terms} from "../src/interfaces/IEscrow.sol";
import {Grant, IPrepaid, Spender} from "../src/interfaces/IPrepaid.sol";
import {PrepaidTest} from "./support/PrepaidTest.sol";
import {VM} from "./support/Vm.sol";

/// What a delegate's key can and cannot do.
contract DelegatingTest is PrepaidTest {
    uint256 private constant FEBRUARY_2027 = 1_801_440_000;

    function testFuzz_spend_countsThePriceAndEveryFee(uint32 price, uint24 fee, uint8 attempts) public {
        Terms memory terms = prepaidTerms();
        (terms.price, terms.verifierFee, terms.attempts) =
        (price % (2 * JOB) + 1, fee % JOB, attempts % 4 + 1);
        uint256 deposit = depositOf(terms);
        bool fits = deposit <= 2 * JOB;
        if (deposit > 5 * JOB) refusedWith(exceeded(IPrepaid.MonthlyCapExceeded.selector, 5, 0, deposit));
        else if (!fits) refusedWith(exceeded(IPrepaid.DailyCapExceeded.selector, 2, 0, deposit));
        relay(spending(buyer, agent, terms));
        VM.assertEq(prepaid().allowance(buyer, agent).spentToday, fits ? deposit : 0);
        assertBalance(purse, PREPAID - (fits ? deposit : 0));
    }

    function test_caps_renewAtMidnightAndOnTheFirst_notASecondSooner() public {
        VM.warp(FEBRUARY_2027 - 3 days);
        spend();
        spend();
        VM.warp(FEBRUARY_2027 - 2 days - 1);
        refuseForToday();
        VM.warp(FEBRUARY_2027 - 2 days);
        spend();
        spend();
        VM.warp(FEBRUARY_2027 - 1);
        spend();
        refusedWith(exceeded(IPrepaid.MonthlyCapExceeded.selector, 5, 5, JOB));
        spend();
        VM.warp(FEBRUARY_2027);
        spend();
        spend();
        refuseForToday();
    }

    function test_cancelling_returnsTheMoney_butNotTheAllowance() public {
        for (uint256 i = 0; i < 2; i++) {
            Terms memory terms = spend();
            cancel(terms, signCancellation(agent, terms, 0));
        }
        assertBalance(purse, PREPAID);
        refuseForToday();
    }

    function test_revokingAndGrantingAgain_forgetsNothingThatWasSpent() public {
        spend();
        spend();
        relay(granting(buyer, agent, 0, 0, 2));
        refusedWith(abi.encodeWithSelector(IPrepaid.NotDelegate.selector, buyer, agent));
        spend();
        relay(granting(buyer, agent, 2 * JOB, 5 * JOB, 3));
        refuseForToday();
        relay(granting(buyer, agent, JOB, 5 * JOB, 4));
        refusedWith(exceeded(IPrepaid.DailyCapExceeded.selector, 1, 2, JOB));
        spend();
    }

    function test_grant_isVoid_onceUsedOrOvertaken() public {
        bytes memory withheld = granting(buyer, agent, 9 * JOB, 9 * JOB, 2);
        bytes memory revocation = granting(buyer, agent, 0, 0, 3);
        relay(revocation);
        refusedWith(IPrepaid.StaleNonce.selector, 3);
        relay(withheld);
        refusedWith(IPrepaid.StaleNonce.selector, 3);
        relay(revocation);
        bytes memory renewal = granting(buyer, agent, JOB, JOB, 4);
        relay(renewal);
        refusedWith(IPrepaid.StaleNonce.selector, 4);
        relay(renewal);
        refusedWith(IPrepaid.StaleNonce.selector, 4);
        relay(revocation);
    }

    function test_revocation_stands_whenAGrantWithItsNonceGetsThereFirst() public {
        bytes memory rush = granting(buyer, agent, JOB, JOB, type(uint64).max);
        relay(rush);
        relay(granting(buyer, agent, 0, 0, type(uint64).max));
        refusedWith(IPrepaid.StaleNonce.selector, type(uint64).max);
        relay(rush);
    }

    function test_grant_needsTheOwner_andTime() public {
        Grant memory wider;
        (wider.owner, wider.delegate, wider.dailyCap, wider.monthlyCap) = (buyer, agent, FUNDS, FUNDS);
        (wider.nonce, wider.expiry) = (2, time());
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        relay(granting(agent, wider));
        bytes memory unsigned = abi.encodeCall(IPrepaid.grant, (wider, ""));
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        VM.prank(agent);
        relay(unsigned);
        refusedWith(IPrepaid.InvalidDelegate.selector, buyer);
        relay(granting(buyer, buyer, JOB, JOB, 2));

        VM.warp(wider.expiry + 1);
        refusedWith(IPrepaid.MessageExpired.selector, wider.expiry);
        relay(granting(buyer, wider));
        VM.warp(wider.expiry);
        VM.prank(buyer);
        relay(unsigned);
    }

    function test_spend_bindsTheTerms_theDelegate_andTheOwner() public {
        Terms memory terms = prepaidTerms();
        Spender memory spender = spenderOf(buyer, agent, terms);
        refusedWith(IEscrow.NotSignedBy.selector, agent);
        relay(abi.encodeCall(IPrepaid.spend, (prepaidTerms(), spender)));
        refusedWith(abi.encodeWithSelector(IPrepaid.NotDelegate.selector, buyer, rival));
        relay(spending(buyer, rival, terms));
        // Anyone has no caps on its own purse, which is not this one.
        refusedWith(IPrepaid.WrongBuyer.selector, prepaid().purseOf(agent));
        relay(spending(agent, agent, terms));
        spender.delegate = buyer;
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        relay(abi.encodeCall(IPrepaid.spend, (terms, spender)));
    }

    function test_spend_countsOnce_whenItIsSentAgain() public {
        Terms memory terms = spend();
        spend();
        refusedAs(terms, State.Funded);
        relay(spending(buyer, agent, terms));
        assertBalance(purse, PREPAID - 2 * JOB);
    }

    function test_delegate_thatPlaysEveryRole_getsNoMoreThanItsCap() public {
        Terms memory terms = prepaidTerms();
        (terms.provider, terms.verifier, terms.price, terms.verifierFee) = (agent, agent, JOB, JOB);
        relay(spending(buyer, agent, terms));
        accept(terms, acceptanceBy(agent, 0));
        settle(terms, agent, verdictOn(1, true));
        escrow.collect(agent);
        assertBalance(agent, 2 * JOB - JOB * 3 / 100);
        refuseForToday();
    }

    function test_delegate_hasNoSayInAnotherDelegatesJob() public {
        relay(granting(buyer, rival, 1, 1, 1));
        Terms memory terms = prepaidTerms();
        terms.provider = address(0);
        relay(spending(buyer, agent, terms));
        refusedWith(IEscrow.NotSignedBy.selector, purse);
        cancel(terms, signCancellation(rival, terms, 0));
        accept(terms, acceptanceBy(rival, 0));
        refusedWith(IEscrow.NotSignedBy.selector, purse);
        approve(terms, signApproval(rival, terms, rival, 0));
        approve(terms, signApproval(agent, terms, rival, 0));
    }

    function test_delegate_hasNoSayInItsOwnersOwnJobs_orOnceRevoked() public {
        Terms memory terms = namedTerms();
        fund(terms);
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        cancel(terms, signCancellation(agent, terms, 0));

        terms = spend();
        accept(terms, acceptanceBy(provider, 0));
        relay(granting(buyer, agent, 0, 5 * JOB, 2));
        refusedWith(IEscrow.NotSignedBy.selector, purse);
        approve(terms, signApproval(agent, terms, provider, 0));
        approve(terms, signApproval(buyer, terms, provider, 0));
    }

    function test_spendAndAccept_neverAcceptsInThePrepaidContractsName() public {
        Terms memory terms = prepaidTerms();
        terms.provider = address(0);
        Spender memory spender = spenderOf(buyer, agent, terms);
        Acceptance memory acceptance = acceptanceBy(address(prepaid()), 0);
        refusedWith(IEscrow.NotSignedBy.selector, address(prepaid()));
        relay(abi.encodeCall(IPrepaid.spendAndAccept, (terms, spender, acceptance, "")));
        acceptance = acceptanceBy(rival, 0);
        relay(
            abi.encodeCall(
                IPrepaid.spendAndAccept,
                (terms, spender, acceptance, signAcceptance(rival, terms, acceptance))
            )
        );
        assertState(terms, State.Accepted);
    }

    function refuseForToday() private {
        refusedWith(exceeded(IPrepaid.DailyCapExceeded.selector, 2, 2, JOB));
        spend();
    }

    function exceeded(bytes4 kind, uint256 capInJobs, uint256 spentInJobs, uint256 deposit)
        private
        pure
        returns (bytes memory)
    {
        return abi.encodeWithSelector(kind, capInJobs * JOB, spentInJobs * JOB, deposit);
    }
}
