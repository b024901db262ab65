// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

/// A contract whose payouts cannot block it: what the token refuses becomes a credit.
interface IPayer {
    /// The token refused a payout, which now waits for `withdraw`.
    event Credited(address indexed account, uint256 amount);
    event Withdrawn(address indexed account, uint256 amount);

    /// A payout failed with too little gas to tell whether the token refused it.
    error NotEnoughGas(uint256 needed);
    error NothingOwed(address account);

    /// Sends `account` all that it is owed. Anyone may call it.
    function withdraw(address account) external;

    /// Payouts that the token refused, not yet withdrawn.
    function owed(address account) external view returns (uint256);
}
