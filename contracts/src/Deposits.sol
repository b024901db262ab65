// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {IAuthorizedToken} from "./interfaces/IAuthorizedToken.sol";

/// The token calls that every funding makes, without the memory and code checks that Solidity would add to
/// each. Both pass on the token's revert, and `held` reverts if the token has no code.
library Deposits {
    /// `token.balanceOf(address(this))`.
    function held(IAuthorizedToken token) internal view returns (uint256 amount) {
        bytes4 selector = IERC20.balanceOf.selector;
        assembly ("memory-safe") {
            mstore(0, selector)
            mstore(4, address())
            let succeeded := staticcall(gas(), token, 0, 36, 0, 32)
            if iszero(and(succeeded, gt(returndatasize(), 31))) {
                returndatacopy(mload(0x40), 0, returndatasize())
                revert(mload(0x40), returndatasize())
            }
            amount := mload(0)
        }
    }

    /// `token.receiveWithAuthorization(buyer, address(this), amount, 0, deadline, id, signature)`.
    function pull(
        IAuthorizedToken token,
        address buyer,
        uint256 amount,
        uint256 deadline,
        bytes32 id,
        bytes calldata signature
    ) internal {
        bytes4 selector = IAuthorizedToken.receiveWithAuthorization.selector;
        assembly ("memory-safe") {
            let free := mload(0x40)
            mstore(free, selector)
            mstore(add(free, 0x04), shr(96, shl(96, buyer)))
            mstore(add(free, 0x24), address())
            mstore(add(free, 0x44), amount)
            mstore(add(free, 0x64), 0)
            mstore(add(free, 0x84), deadline)
            mstore(add(free, 0xa4), id)
            mstore(add(free, 0xc4), 0xe0)
            mstore(add(free, 0xe4), signature.length)
            calldatacopy(add(free, 0x104), signature.offset, signature.length)
            mstore(add(add(free, 0x104), signature.length), 0)
            let padded := and(add(signature.length, 31), not(31))
            if iszero(call(gas(), token, 0, free, add(0x104, padded), 0, 0)) {
                returndatacopy(free, 0, returndatasize())
                revert(free, returndatasize())
            }
        }
    }
}
