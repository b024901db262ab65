// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Bond, Challenge, Hold, Ruling} from "./interfaces/ICourt.sol";
import {Enrolment, Pledging, Staking, Unstaking} from "./interfaces/IVault.sol";

/// EIP-712 struct hashes of everything that is signed for the vault and the court.
library StakeMessages {
    bytes32 private constant STAKING =
        keccak256("Staking(address owner,address arbiter,uint128 amount,uint64 nonce,uint64 expiry)");
    bytes32 private constant UNSTAKING =
        keccak256("Unstaking(address owner,address arbiter,uint128 amount,uint64 nonce,uint64 expiry)");
    bytes32 private constant PLEDGING = keccak256(
        "Pledging(address owner,address arbiter,uint128 floor,uint8 allowance,uint32 notice,uint64 nonce,"
        "uint64 expiry)"
    );
    bytes32 private constant ENROLMENT =
        keccak256("Enrolment(address owner,address provider,bool enrolled,uint64 nonce,uint64 expiry)");
    bytes32 private constant BOND =
        keccak256("Bond(bytes32 jobId,address from,uint128 amount,uint64 expiry)");
    bytes32 private constant CHALLENGE =
        keccak256("Challenge(bytes32 jobId,address challenger,bytes32 grounds,uint64 expiry)");
    bytes32 private constant HOLD =
        keccak256("Hold(bytes32 jobId,uint32 round,bytes32 submission,uint64 expiry)");
    bytes32 private constant RULING =
        keccak256("Ruling(bytes32 jobId,bool pays,uint8 fault,bytes32 findings,bytes wrappedKey)");

    function hash(Staking calldata message) internal pure returns (bytes32) {
        return keccak256(abi.encode(STAKING, message));
    }

    function hash(Unstaking calldata message) internal pure returns (bytes32) {
        return keccak256(abi.encode(UNSTAKING, message));
    }

    function hash(Pledging calldata message) internal pure returns (bytes32) {
        return keccak256(abi.encode(PLEDGING, message));
    }

    function hash(Enrolment calldata message) internal pure returns (bytes32) {
        return keccak256(abi.encode(ENROLMENT, message));
    }

    function hash(bytes32 id, Bond calldata message) internal pure returns (bytes32) {
        return keccak256(abi.encode(BOND, id, message));
    }

    function hash(bytes32 id, Challenge calldata message) internal pure returns (bytes32) {
        return keccak256(abi.encode(CHALLENGE, id, message));
    }

    function hash(bytes32 id, Hold calldata message) internal pure returns (bytes32) {
        return keccak256(abi.encode(HOLD, id, message));
    }

    function hash(bytes32 id, Ruling calldata message, bytes calldata wrappedKey)
        internal
        pure
        returns (bytes32)
    {
        return keccak256(abi.encode(RULING, id, message, keccak256(wrappedKey)));
    }
}
