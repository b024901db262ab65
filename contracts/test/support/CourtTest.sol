// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Terms} from "../../src/interfaces/IEscrow.sol";
import {IVault, Pot} from "../../src/interfaces/IVault.sol";
import {Disputants} from "./Disputants.sol";
import {EscrowTest} from "./EscrowTest.sol";
import {VM} from "./Vm.sol";

/// Provider and verifier have each staked `STAKE` under the panel, and they and the rival hold `CASH` beside it.
abstract contract CourtTest is EscrowTest, Disputants {
    uint128 internal constant STAKE = 30_000_000;
    uint128 internal constant CASH = 100_000_000;
    uint128 internal constant BOND = PRICE / 10;

    function setUp() public virtual override {
        super.setUp();
        deployForDisputes();
        token.mint(provider, CASH + STAKE);
        token.mint(verifier, CASH + STAKE);
        token.mint(rival, CASH);
        toVault(staking(provider, arbiter, STAKE));
        toVault(staking(verifier, arbiter, STAKE));
    }

    function toVault(bytes memory call) internal {
        sendTo(address(vault), call);
    }

    function toCourt(bytes memory call) internal {
        sendTo(address(court), call);
    }

    /// `unbond` or `expire`.
    function toCourt(bytes4 selector, Terms memory terms) internal {
        toCourt(abi.encodeWithSelector(selector, terms));
    }

    function refusedWith(bytes4 selector) internal {
        refusedWith(abi.encodePacked(selector));
    }

    function refusedFor(bytes4 selector, string memory field) internal {
        refusedWith(abi.encodeWithSelector(selector, field));
    }

    function started(uint128 stake) internal returns (Terms memory terms) {
        terms = disputableTerms(stake);
        start(terms);
    }

    function decided(uint128 stake, bool passed) internal returns (Terms memory terms) {
        terms = started(stake);
        grade(terms, 1, passed);
    }

    /// By the rival.
    function challenged(uint128 stake, bool passed) internal returns (Terms memory terms) {
        terms = decided(stake, passed);
        toCourt(challenging(terms, rival));
    }

    function depart(address owner) internal {
        toVault(abi.encodeCall(IVault.depart, (owner, arbiter)));
    }

    function release(Terms memory terms) internal {
        bytes32[] memory ids = new bytes32[](1);
        ids[0] = idOf(terms);
        toVault(abi.encodeCall(IVault.release, (provider, arbiter, ids)));
    }

    function lockEnd(Terms memory terms) internal pure returns (uint64) {
        return terms.deadline + terms.gradingTime + terms.window;
    }

    function assertPot(address owner, uint256 balance, uint256 locked) internal view {
        Pot memory pot = vault.pot(owner, arbiter);
        VM.assertEq(pot.balance, balance, "a pot's balance");
        VM.assertEq(pot.locked, locked, "what a pot has locked");
    }
}
