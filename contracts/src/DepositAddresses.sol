// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IAuthorizedToken} from "./interfaces/IAuthorizedToken.sol";
import {Transfer} from "./interfaces/IEscrow.sol";

/// Each job's own address, to which anybody can send the token in any way.
///
/// It is where CREATE2 puts `code` with the job's id as the salt. That code sends the address's whole balance to its
/// creator and destroys itself in the same transaction, so the address can be emptied again and again (EIP-6780).
library DepositAddresses {
    function addressOf(IAuthorizedToken token, bytes32 id) internal view returns (address account) {
        (uint256 start, uint256 length) = code(token);
        assembly ("memory-safe") {
            mstore(add(start, 64), keccak256(start, length))
            mstore(add(start, 32), id)
            mstore(start, or(shl(160, 0xff), address()))
            account := shr(96, shl(96, keccak256(add(start, 11), 85)))
        }
    }

    /// Moves nothing if the token refuses, so the caller must look at its own balance.
    function sweep(IAuthorizedToken token, bytes32 id) internal {
        (uint256 start, uint256 length) = code(token);
        assembly ("memory-safe") {
            pop(create2(0, start, length, id))
        }
    }

    /// Submits a payment to the job's address. It may fail: anyone who saw it can have submitted it already.
    function submit(IAuthorizedToken token, bytes32 id, Transfer calldata payment) internal {
        address to = addressOf(token, id);
        try token.transferWithAuthorization(
            payment.from,
            to,
            payment.value,
            payment.validAfter,
            payment.validBefore,
            payment.nonce,
            payment.signature
        ) {}
            catch {}
    }

    /// Writes 66 bytes into free memory, which it does not claim:
    ///
    ///     PUSH20 token
    ///     memory[28:64] = balanceOf(ADDRESS)                      6370a082315f5230602052
    ///     memory[64:96] = STATICCALL(GAS, token, memory[28:64])   602060406024601c845afa
    ///     memory[28:96] = transfer(CALLER, that)                  63a9059cbb5f5233602052
    ///     CALL(GAS, token, 0, memory[28:96])                      5f5f6044601c5f865af1
    ///     SELFDESTRUCT(ORIGIN)                                    32ff
    function code(IAuthorizedToken token) private pure returns (uint256 start, uint256 length) {
        bytes32 first = hex"6370a082315f5230602052602060406024601c845afa63a9059cbb5f52336020";
        bytes32 rest = hex"525f5f6044601c5f865af132ff";
        assembly ("memory-safe") {
            start := mload(0x40)
            mstore8(start, 0x73)
            mstore(add(start, 1), shl(96, token))
            mstore(add(start, 21), first)
            mstore(add(start, 53), rest)
        }
        length = 66;
    }
}
