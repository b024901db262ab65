// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Acceptance, IEscrow, State, Terms} from "../src/interfaces/IEscrow.sol";
import {IAuthorizedToken} from "../src/interfaces/IAuthorizedToken.sol";
import {TestToken} from "../src/testing/TestToken.sol";
import {EscrowTest} from "./support/EscrowTest.sol";
import {VM} from "./support/Vm.sol";

contract FundingTest is EscrowTest {
    function test_fund_takesThePriceAndEveryFee() public {
        Terms memory terms = namedTerms();
        terms.attempts = 3;
        fund(terms);
        assertState(terms, State.Funded);
        assertBalance(address(escrow), PRICE + 3 * FEE);
        assertBalance(buyer, FUNDS - PRICE - 3 * FEE);
    }

    function test_fund_debitsOnce_whenThePaymentIsSentAgain_evenAfterTheEnd() public {
        Terms memory terms = namedTerms();
        start(terms);
        refusedAs(terms, State.Accepted);
        fund(terms);
        grade(terms, 1, true);
        refusedAs(terms, State.Paid);
        start(terms);
        assertBalance(buyer, FUNDS - PRICE - FEE);
    }

    function test_fund_creditsTwoPaymentsInOneTransaction() public {
        (Terms memory first, Terms memory second) = (namedTerms(), namedTerms());
        second.salt = keccak256("second");
        fund(first);
        fund(second);
        assertState(first, State.Funded);
        assertState(second, State.Funded);
        assertBalance(address(escrow), 2 * (PRICE + FEE));
    }

    function test_fund_stillWorks_afterAThirdPartyTakesTheAuthorizationToTheToken() public {
        Terms memory terms = namedTerms();
        (bytes32 id, bytes memory signature) = (idOf(terms), authorization(terms));
        VM.expectRevert(abi.encodePacked(TestToken.CallerNotPayee.selector));
        token.receiveWithAuthorization(buyer, address(escrow), PRICE + FEE, 0, terms.deadline, id, signature);
        VM.expectRevert(abi.encodePacked(TestToken.AuthorizationNotSigned.selector));
        token.transferWithAuthorization(buyer, address(escrow), PRICE + FEE, 0, terms.deadline, id, signature);
        fund(terms, signature);
        assertState(terms, State.Funded);
    }

    function test_jobId_changesWithEveryField() public view {
        Terms memory terms = namedTerms();
        VM.assertTrue(escrow.jobId(terms) == idOf(terms), "the id is the EIP-712 hash");
        for (uint256 field = 0; field < abi.encode(terms).length / 32; field++) {
            bytes memory words = abi.encode(terms);
            words[field * 32 + 31] ^= 0x01;
            VM.assertTrue(escrow.jobId(abi.decode(words, (Terms))) != idOf(terms), "a field is not hashed");
        }
    }

    function test_fund_refusesASignatureForOtherTermsOrAnotherEscrow() public {
        Terms memory terms = namedTerms();
        bytes memory signature = authorization(terms);
        terms.provider = rival;
        refusedWith(abi.encodePacked(TestToken.AuthorizationNotSigned.selector));
        fund(terms, signature);
        useNewEscrow();
        refusedWith(abi.encodePacked(TestToken.AuthorizationNotSigned.selector));
        fund(namedTerms(), signature);
    }

    function test_fund_acceptsErc1271_andRefusesAnErc6492WrapperAroundJunk() public {
        Terms memory terms = namedTerms();
        terms.buyer = smartAccountOf(buyer);
        token.mint(terms.buyer, PRICE + FEE);
        bytes32 suffix = 0x6492649264926492649264926492649264926492649264926492649264926492;
        refusedWith(abi.encodePacked(TestToken.AuthorizationNotSigned.selector));
        fund(terms, abi.encodePacked(abi.encode(terms.buyer, "junk", "junk"), suffix));
        fund(terms);
        assertBalance(terms.buyer, 0);
    }

    function test_fund_refusesADepositThatDoesNotArrive() public {
        VM.mockCall(address(token), abi.encodePacked(IAuthorizedToken.receiveWithAuthorization.selector), "");
        refusedWith(abi.encodeWithSelector(IEscrow.DepositMismatch.selector, PRICE + FEE, 0));
        fund(namedTerms());
    }

    /// Such terms could otherwise be accepted and then never settled.
    function test_fundAndAccept_refusesStrayBitsInAnyFieldOfTheTerms() public {
        Acceptance memory acceptance = acceptanceBy(provider, 0);
        VM.mockCall(address(token), abi.encodePacked(IAuthorizedToken.receiveWithAuthorization.selector), "");
        bytes memory clean = abi.encodeCall(IEscrow.fundAndAccept, (namedTerms(), "", acceptance, ""));
        VM.prank(provider);
        refusedWith(abi.encodeWithSelector(IEscrow.DepositMismatch.selector, PRICE + FEE, 0));
        send(clean);
        for (uint256 field = 2; field < 16; field++) {
            bytes memory dirty = bytes.concat(clean);
            dirty[4 + field * 32] = 0x01;
            VM.prank(provider);
            (bool succeeded, bytes memory reason) = address(escrow).call(dirty);
            // forge-lint: disable-next-line(unsafe-typecast)
            bool refused = reason.length == 0 || bytes4(reason) == IEscrow.InvalidTerms.selector;
            VM.assertTrue(!succeeded && refused, "a field was not checked");
        }
    }

    function test_addressesThatCouldNeverSpend_areRefusedInEveryRole() public {
        address[2] memory sinks = [address(escrow), address(token)];
        fund(namedTerms());
        for (uint256 i = 0; i < sinks.length; i++) {
            Terms memory terms = namedTerms();
            terms.payee = sinks[i];
            refusedWith(abi.encodeWithSelector(IEscrow.InvalidTerms.selector, "payee"));
            fund(terms);
            terms.verifier = sinks[i];
            refusedWith(abi.encodeWithSelector(IEscrow.InvalidTerms.selector, "verifier"));
            fund(terms);
            Acceptance memory acceptance = acceptanceBy(provider, 0);
            acceptance.payee = sinks[i];
            refusedWith(IEscrow.InvalidPayee.selector, sinks[i]);
            accept(namedTerms(), acceptance);
        }
    }

    function test_fundAndAccept_endAtTheDeadline() public {
        (Terms memory funded, Terms memory late) = (namedTerms(), namedTerms());
        late.salt = keccak256("late");
        VM.warp(funded.deadline - 1);
        fund(funded);
        VM.warp(funded.deadline);
        refusedWith(IEscrow.DeadlinePassed.selector, late.deadline);
        fund(late);
        refusedWith(IEscrow.DeadlinePassed.selector, funded.deadline);
        accept(funded, acceptanceBy(provider, 0));
    }

    function test_accept_needsTheNamedProviderAndPayee_aSignature_andTime() public {
        Terms memory terms = namedTerms();
        terms.payee = PAYEE;
        fund(terms);
        refusedWith(abi.encodeWithSelector(IEscrow.WrongProvider.selector, provider, rival));
        accept(terms, acceptanceBy(rival, 0));
        Acceptance memory acceptance = acceptanceBy(provider, 0);
        refusedWith(IEscrow.InvalidPayee.selector, provider);
        accept(terms, acceptance);
        (acceptance.payee, acceptance.expiry) = (PAYEE, time() - 1);
        refusedWith(IEscrow.AcceptanceExpired.selector, time() - 1);
        accept(terms, acceptance);
        acceptance.expiry = time();
        refusedWith(IEscrow.NotSignedBy.selector, provider);
        accept(terms, acceptance, signAcceptance(rival, terms, acceptance));
        accept(terms, acceptance);
        assertState(terms, State.Accepted);
    }

    function test_accept_keepsARelayerFromChangingThePayee() public {
        Terms memory terms = namedTerms();
        fund(terms);
        Acceptance memory acceptance = acceptanceBy(provider, 0);
        bytes memory signature = signAcceptance(provider, terms, acceptance);
        acceptance.payee = rival;
        refusedWith(IEscrow.NotSignedBy.selector, provider);
        accept(terms, acceptance, signature);
    }

    function test_accept_ofAnOpenJob_isNeverSignedByZeroOrAPrecompile() public {
        Terms memory terms = namedTerms();
        terms.provider = address(0);
        fund(terms);
        for (uint160 signer = 0; signer <= 4; signer++) {
            Acceptance memory acceptance = acceptanceBy(address(signer), 0);
            acceptance.payee = PAYEE;
            refusedWith(IEscrow.NotSignedBy.selector, address(signer));
            accept(terms, acceptance, new bytes(65));
        }
    }
}
