// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Acceptance, Terms, Verdict} from "./interfaces/IEscrow.sol";
import {Grant, Reclaim} from "./interfaces/IPrepaid.sol";

/// EIP-712 struct hashes of everything that is signed for the escrow and its prepaid balances.
library Messages {
    bytes32 private constant DOMAIN = keccak256(
        "EIP712Domain(string name,string version,uint256 chainId,address verifyingContract,bytes32 salt)"
    );
    bytes32 private constant TERMS = keccak256(
        "Terms(bytes32 work,bytes32 salt,address buyer,address provider,address payee,address verifier,"
        "uint128 price,uint128 verifierFee,uint8 attempts,uint64 deadline,uint32 workTime,uint32 gradingTime,"
        "uint32 window,address arbiter,address disputes,uint128 stake)"
    );
    bytes32 private constant ACCEPTANCE =
        keccak256("Acceptance(bytes32 jobId,address provider,address payee,uint32 round,uint64 expiry)");
    bytes32 private constant VERDICT = keccak256(
        "Verdict(bytes32 jobId,address provider,uint32 round,uint8 attempt,bool passed,bytes32 submission,"
        "uint64 submittedAt,bytes32 evidence,bytes wrappedKey)"
    );
    bytes32 private constant CANCELLATION = keccak256("Cancellation(bytes32 jobId,uint32 round)");
    bytes32 private constant ABANDONMENT = keccak256("Abandonment(bytes32 jobId,uint32 round)");
    bytes32 private constant APPROVAL = keccak256("Approval(bytes32 jobId,address provider,uint32 round)");
    bytes32 private constant COMMITMENT =
        keccak256("Commitment(bytes32 jobId,uint32 round,uint8 attempt,bytes32 lot)");
    bytes32 private constant SPENDING = keccak256("Spending(bytes32 jobId)");
    bytes32 private constant DRAWING =
        keccak256("Drawing(address owner,address to,bytes32 purpose,uint256 amount)");
    bytes32 private constant GRANT = keccak256(
        "Grant(address owner,address delegate,uint128 dailyCap,uint128 monthlyCap,uint64 nonce,uint64 expiry)"
    );
    bytes32 private constant RECLAIM =
        keccak256("Reclaim(address owner,uint128 amount,uint64 nonce,uint64 expiry)");
    bytes32 private constant PAYMENT = keccak256(
        "ReceiveWithAuthorization(address from,address to,uint256 value,uint256 validAfter,"
        "uint256 validBefore,bytes32 nonce)"
    );

    function domain(uint256 chainId, address escrow, bytes32 salt) internal pure returns (bytes32) {
        return keccak256(abi.encode(DOMAIN, keccak256("Holdback"), keccak256("1"), chainId, escrow, salt));
    }

    // Every job hashes these three, and `abi.encode` would check and copy each field at a cost in gas.
    // Calldata already is their encoding. Stray high bits in a field change the hash, and are refused:
    // funding and accepting read or bound every field of the terms.

    function hash(Terms calldata terms) internal pure returns (bytes32 result) {
        bytes32 kind = TERMS;
        assembly ("memory-safe") {
            let free := mload(0x40)
            mstore(free, kind)
            calldatacopy(add(free, 32), terms, mul(16, 32))
            result := keccak256(free, mul(17, 32))
        }
    }

    function hash(bytes32 id, Acceptance calldata acceptance) internal pure returns (bytes32 result) {
        bytes32 kind = ACCEPTANCE;
        assembly ("memory-safe") {
            let free := mload(0x40)
            mstore(free, kind)
            mstore(add(free, 32), id)
            calldatacopy(add(free, 64), acceptance, mul(4, 32))
            result := keccak256(free, mul(6, 32))
        }
    }

    function hash(bytes32 id, address provider, Verdict calldata verdict, bytes calldata wrappedKey)
        internal
        pure
        returns (bytes32 result)
    {
        bytes32 kind = VERDICT;
        assembly ("memory-safe") {
            let free := mload(0x40)
            calldatacopy(free, wrappedKey.offset, wrappedKey.length)
            mstore(add(free, mul(9, 32)), keccak256(free, wrappedKey.length))
            mstore(free, kind)
            mstore(add(free, 32), id)
            mstore(add(free, 64), shr(96, shl(96, provider)))
            calldatacopy(add(free, 96), verdict, mul(6, 32))
            result := keccak256(free, mul(10, 32))
        }
    }

    function cancellation(bytes32 id, uint32 round) internal pure returns (bytes32) {
        return keccak256(abi.encode(CANCELLATION, id, round));
    }

    function abandonment(bytes32 id, uint32 round) internal pure returns (bytes32) {
        return keccak256(abi.encode(ABANDONMENT, id, round));
    }

    function approval(bytes32 id, address provider, uint32 round) internal pure returns (bytes32) {
        return keccak256(abi.encode(APPROVAL, id, provider, round));
    }

    function commitment(bytes32 id, uint32 round, uint8 attempt, bytes32 lot)
        internal
        pure
        returns (bytes32)
    {
        return keccak256(abi.encode(COMMITMENT, id, round, attempt, lot));
    }

    function spending(bytes32 id) internal pure returns (bytes32) {
        return keccak256(abi.encode(SPENDING, id));
    }

    function drawing(address owner, address to, bytes32 purpose, uint256 amount)
        internal
        pure
        returns (bytes32)
    {
        return keccak256(abi.encode(DRAWING, owner, to, purpose, amount));
    }

    function hash(Grant calldata grant) internal pure returns (bytes32) {
        return keccak256(abi.encode(GRANT, grant));
    }

    function hash(Reclaim calldata reclaim) internal pure returns (bytes32) {
        return keccak256(abi.encode(RECLAIM, reclaim));
    }

    /// The EIP-3009 payment that funds job `id`. It belongs to the token's domain.
    function payment(address buyer, address escrow, uint256 deposit, uint64 deadline, bytes32 id)
        internal
        pure
        returns (bytes32)
    {
        return keccak256(abi.encode(PAYMENT, buyer, escrow, deposit, 0, deadline, id));
    }
}
