// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {TestToken} from "../src/testing/TestToken.sol";
import {Parties} from "./support/Parties.sol";
import {VM} from "./support/Vm.sol";

/// The behaviour of USDC on which the escrow and its clients rely.
contract TestTokenTest is Parties {
    bytes32 private constant NONCE = keccak256("nonce");

    function setUp() public {
        deploy();
    }

    function test_authorizations_workOnce_inBothSignatureForms() public {
        uint256 end = time() + 1;
        bytes memory signature = signPayment("Transfer", buyer, PAYEE, 5, end, NONCE);
        (uint8 v, bytes32 r, bytes32 s) = split(signature);
        token.transferWithAuthorization(buyer, PAYEE, 5, 0, end, NONCE, v, r, s);
        expect(TestToken.AuthorizationSpent.selector);
        token.transferWithAuthorization(buyer, PAYEE, 5, 0, end, NONCE, signature);
        signature = signPayment("Transfer", buyer, PAYEE, 6, end, 0);
        token.transferWithAuthorization(buyer, PAYEE, 6, 0, end, 0, signature);
        VM.assertEq(token.balanceOf(PAYEE), 11);
    }

    function test_receive_isOnlyForThePayee_andOnlyAsSigned() public {
        uint256 end = time() + 1;
        (uint8 v, bytes32 r, bytes32 s) = split(signPayment("Receive", buyer, address(this), 5, end, NONCE));
        expect(TestToken.CallerNotPayee.selector);
        VM.prank(rival);
        token.receiveWithAuthorization(buyer, address(this), 5, 0, end, NONCE, v, r, s);
        expect(TestToken.AuthorizationNotSigned.selector);
        token.receiveWithAuthorization(buyer, address(this), 6, 0, end, NONCE, v, r, s);
        token.receiveWithAuthorization(buyer, address(this), 5, 0, end, NONCE, v, r, s);
        VM.assertEq(token.balanceOf(address(this)), 5);
    }

    function test_authorizations_haveStrictTimeBounds() public {
        uint256 present = time();
        expect(TestToken.AuthorizationNotYetValid.selector);
        token.transferWithAuthorization(buyer, PAYEE, 5, present, present + 1, NONCE, "");
        expect(TestToken.AuthorizationExpired.selector);
        token.transferWithAuthorization(buyer, PAYEE, 5, 0, present, NONCE, "");
    }

    function test_cancelling_setsTheSameFlagAsSpending() public {
        bytes32 kind = keccak256("CancelAuthorization(address authorizer,bytes32 nonce)");
        (uint8 v, bytes32 r, bytes32 s) = split(signForToken(buyer, abi.encode(kind, buyer, NONCE)));
        expect(TestToken.AuthorizationNotSigned.selector);
        token.cancelAuthorization(rival, NONCE, v, r, s);
        token.cancelAuthorization(buyer, NONCE, v, r, s);
        VM.assertTrue(token.authorizationState(buyer, NONCE), "flag");
    }

    function test_blockedAccount_keepsItsBalance_butNeitherSendsNorReceives() public {
        token.mint(address(this), 5);
        token.setBlocked(buyer, true);
        VM.assertEq(token.balanceOf(buyer), FUNDS);
        VM.assertTrue(token.isBlacklisted(buyer), "blocked");
        bytes memory blocked = abi.encodeWithSelector(TestToken.AccountBlocked.selector, buyer);
        VM.assertEq(refusedTransfer(buyer, PAYEE, 1), blocked);
        VM.assertEq(refusedTransfer(address(this), buyer, 1), blocked);
    }

    function test_transfers_keepWithinBalanceAndAllowance() public {
        VM.prank(buyer);
        VM.assertTrue(token.transfer(buyer, FUNDS), "to oneself");
        bytes4 tooPoor = TestToken.InsufficientBalance.selector;
        VM.assertEq(
            refusedTransfer(buyer, PAYEE, FUNDS + 1), abi.encodeWithSelector(tooPoor, buyer, FUNDS, FUNDS + 1)
        );
        VM.prank(buyer);
        token.approve(address(this), 5);
        VM.assertTrue(token.transferFrom(buyer, PAYEE, 5), "within the allowance");
        bytes memory answer = refusal(address(this), abi.encodeCall(token.transferFrom, (buyer, PAYEE, 1)));
        VM.assertEq(answer, abi.encodeWithSelector(TestToken.InsufficientAllowance.selector, 0, 1));
    }

    function test_onlyTheDeployer_mintsBlocksAndPauses() public {
        bytes[3] memory calls = [
            abi.encodeCall(token.mint, (rival, 1)),
            abi.encodeCall(token.setBlocked, (buyer, true)),
            abi.encodeCall(token.setPaused, (true))
        ];
        for (uint256 i = 0; i < calls.length; i++) {
            VM.assertEq(refusal(rival, calls[i]), abi.encodePacked(TestToken.NotIssuer.selector));
        }
    }

    function refusedTransfer(address from, address to, uint256 value) private returns (bytes memory) {
        return refusal(from, abi.encodeCall(token.transfer, (to, value)));
    }

    function refusal(address sender, bytes memory call) private returns (bytes memory) {
        VM.prank(sender);
        (bool succeeded, bytes memory reason) = address(token).call(call);
        VM.assertTrue(!succeeded, "the token allowed it");
        return reason;
    }

    function expect(bytes4 selector) private {
        VM.expectRevert(abi.encodePacked(selector));
    }

    function split(bytes memory signature) private pure returns (uint8 v, bytes32 r, bytes32 s) {
        (r, s) = abi.decode(signature, (bytes32, bytes32));
        v = uint8(signature[64]);
    }
}
