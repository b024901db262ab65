// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";

/// The three ways to agree to a message: sign with a key, send the call, or answer through ERC-1271.
library Signatures {
    /// Half the curve's order. Each signature has a twin above it, which is refused (EIP-2).
    uint256 private constant S_MAX = 0x7FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF5D576E7357A4501DDFE92F46681B20A0;

    /// The key is tried first: that is cheaper, and serves a key whose account has delegated code.
    function agrees(address signer, address sender, bytes32 digest, bytes calldata signature)
        internal
        view
        returns (bool)
    {
        return isByKey(signer, digest, signature) || isByAccount(signer, sender, digest, signature);
    }

    function isByAccount(address signer, address sender, bytes32 digest, bytes calldata signature)
        internal
        view
        returns (bool)
    {
        if (signature.length == 0 && sender == signer) return true;
        return SignatureChecker.isValidERC1271SignatureNowCalldata(signer, digest, signature);
    }

    /// What OpenZeppelin's `ECDSA.tryRecover` accepts, as a fuzz test holds, without its cost of saying why not.
    function isByKey(address signer, bytes32 digest, bytes calldata signature)
        internal
        view
        returns (bool valid)
    {
        assembly ("memory-safe") {
            if eq(signature.length, 65) {
                let free := mload(0x40)
                mstore(free, digest)
                mstore(add(free, 32), byte(0, calldataload(add(signature.offset, 64))))
                calldatacopy(add(free, 64), signature.offset, 64)
                // The precompile answers with nothing if no key fits.
                pop(staticcall(gas(), 1, free, 128, 0, 32))
                let fits := and(eq(returndatasize(), 32), iszero(shl(96, xor(mload(0), signer))))
                valid := and(fits, iszero(gt(mload(add(free, 96)), S_MAX)))
            }
        }
    }
}
