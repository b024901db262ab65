// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Terms} from "../../src/interfaces/IEscrow.sol";
import {Grant, IPrepaid, Reclaim, Spender} from "../../src/interfaces/IPrepaid.sol";
import {Parties} from "./Parties.sol";
import {VM} from "./Vm.sol";

/// Owners of prepaid balances and their delegates. Each function returns a signed call for anyone to send.
abstract contract Owners is Parties {
    function prepaid() internal view returns (IPrepaid) {
        return IPrepaid(VM.computeCreateAddress(address(escrow), 1));
    }

    function granting(address signer, Grant memory message) internal view returns (bytes memory) {
        bytes32 kind = keccak256(
            "Grant(address owner,address delegate,uint128 dailyCap,uint128 monthlyCap,uint64 nonce,uint64 expiry)"
        );
        return abi.encodeCall(
            IPrepaid.grant, (message, sign(signer, digest(escrowDomain, abi.encode(kind, message))))
        );
    }

    function granting(address owner, address delegate, uint128 daily, uint128 monthly, uint64 nonce)
        internal
        view
        returns (bytes memory)
    {
        Grant memory message;
        (message.owner, message.delegate, message.dailyCap, message.monthlyCap) =
        (owner, delegate, daily, monthly);
        (message.nonce, message.expiry) = (nonce, type(uint64).max);
        return granting(owner, message);
    }

    function reclaiming(address signer, Reclaim memory message) internal view returns (bytes memory) {
        bytes32 kind = keccak256("Reclaim(address owner,uint128 amount,uint64 nonce,uint64 expiry)");
        return abi.encodeCall(
            IPrepaid.reclaim, (message, sign(signer, digest(escrowDomain, abi.encode(kind, message))))
        );
    }

    function reclaiming(address owner, uint128 amount, uint64 nonce) internal view returns (bytes memory) {
        return
            reclaiming(owner, Reclaim({owner: owner, amount: amount, nonce: nonce, expiry: type(uint64).max}));
    }

    function spenderOf(address owner, address delegate, Terms memory terms)
        internal
        view
        returns (Spender memory)
    {
        bytes memory message = abi.encode(keccak256("Spending(bytes32 jobId)"), idOf(terms));
        return
            Spender({
                owner: owner, delegate: delegate, signature: sign(delegate, digest(escrowDomain, message))
            });
    }

    function spending(address owner, address delegate, Terms memory terms)
        internal
        view
        returns (bytes memory)
    {
        return abi.encodeCall(IPrepaid.spend, (terms, spenderOf(owner, delegate, terms)));
    }
}
