// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IERC1271} from "@openzeppelin/contracts/interfaces/IERC1271.sol";
import {IERC20, SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {IPrepaid} from "./interfaces/IPrepaid.sol";

/// Holds one owner's prepaid balance and decides nothing. Each owner's purse is a clone of this contract.
contract Purse is IERC1271 {
    IPrepaid private immutable PREPAID = IPrepaid(msg.sender);

    error NotPrepaid();

    function pay(IERC20 token, address to, uint256 amount) external {
        require(msg.sender == address(PREPAID), NotPrepaid());
        SafeERC20.safeTransfer(token, to, amount);
    }

    /// No signature counts, so no key can move the money past the caps by going to the token.
    function isValidSignature(bytes32 digest, bytes calldata) external view returns (bytes4) {
        return PREPAID.isPaying(digest) ? IERC1271.isValidSignature.selector : bytes4(0);
    }
}
