// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Acceptance, IEscrow, State, Terms, Verdict} from "../../src/interfaces/IEscrow.sol";
import {IPayer} from "../../src/interfaces/IPayer.sol";
import {Parties} from "./Parties.sol";
import {VM} from "./Vm.sol";

/// The steps of a job, relayed by the test contract, which is no party to it.
abstract contract EscrowTest is Parties {
    /// What the next step should revert with. Empty when it should succeed.
    bytes private refusal;

    function setUp() public virtual {
        deploy();
    }

    function refusedWith(bytes memory reason) internal {
        refusal = reason;
    }

    function refusedAs(Terms memory terms, State state) internal {
        refusal = abi.encodeWithSelector(IEscrow.WrongState.selector, idOf(terms), state);
    }

    function refusedWith(bytes4 selector, uint256 value) internal {
        refusal = abi.encodeWithSelector(selector, value);
    }

    function refusedWith(bytes4 selector, address account) internal {
        refusal = abi.encodeWithSelector(selector, account);
    }

    function send(bytes memory call) internal {
        sendTo(address(escrow), call);
    }

    /// Makes the call, and checks that it succeeds or reverts as announced.
    function sendTo(address callee, bytes memory call) internal {
        (bool succeeded, bytes memory reason) = callee.call(call);
        VM.assertEq(reason, refusal);
        VM.assertTrue(succeeded == (refusal.length == 0), "reverted without a reason");
        delete refusal;
    }

    function fund(Terms memory terms) internal {
        fund(terms, authorization(terms));
    }

    function fund(Terms memory terms, bytes memory signature) internal {
        send(abi.encodeCall(IEscrow.fund, (terms, signature)));
    }

    function start(Terms memory terms) internal {
        Acceptance memory acceptance = acceptanceBy(provider, 0);
        if (terms.payee != address(0)) acceptance.payee = terms.payee;
        bytes memory signature = signAcceptance(provider, terms, acceptance);
        send(abi.encodeCall(IEscrow.fundAndAccept, (terms, authorization(terms), acceptance, signature)));
    }

    function accept(Terms memory terms, Acceptance memory acceptance) internal {
        accept(terms, acceptance, signAcceptance(acceptance.provider, terms, acceptance));
    }

    function accept(Terms memory terms, Acceptance memory acceptance, bytes memory signature) internal {
        send(abi.encodeCall(IEscrow.accept, (terms, acceptance, signature)));
    }

    function grade(Terms memory terms, uint8 attempt, bool passed) internal {
        settle(terms, provider, verdictOn(attempt, passed));
    }

    function settle(Terms memory terms, address worker, Verdict memory verdict) internal {
        settle(terms, verdict, "", signVerdict(terms, worker, verdict, ""));
    }

    function settle(Terms memory terms, Verdict memory verdict, bytes memory key, bytes memory signature)
        internal
    {
        send(abi.encodeCall(IEscrow.settle, (terms, verdict, key, signature)));
    }

    function cancel(Terms memory terms, bytes memory signature) internal {
        send(abi.encodeCall(IEscrow.cancel, (terms, signature)));
    }

    function abandon(Terms memory terms, bytes memory signature) internal {
        send(abi.encodeCall(IEscrow.abandon, (terms, signature)));
    }

    function approve(Terms memory terms, bytes memory signature) internal {
        send(abi.encodeCall(IEscrow.approve, (terms, signature)));
    }

    /// `lapse`, `finalize` or `refund`.
    function send(bytes4 selector, Terms memory terms) internal {
        send(abi.encodeWithSelector(selector, terms));
    }

    function withdraw(address account) internal {
        send(abi.encodeCall(IPayer.withdraw, (account)));
    }

    function smartAccountOf(address owner) internal returns (address account) {
        account = shipped("SmartAccount", abi.encode(owner));
        keys[account] = keys[owner];
    }

    function assertState(Terms memory terms, State state) internal view {
        VM.assertEq(uint256(escrow.job(idOf(terms)).state), uint256(state), "state");
    }

    function assertBalance(address account, uint256 amount) internal view {
        VM.assertEq(token.balanceOf(account), amount, "balance");
    }
}
