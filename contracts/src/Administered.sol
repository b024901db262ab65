// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Ownable, Ownable2Step} from "@openzeppelin/contracts/access/Ownable2Step.sol";

/// All that the escrow's administrator can do: refuse new jobs. Only funding reads this state.
///
/// The administrator is the `owner()` of OpenZeppelin's two-step role, whose calls multisig tools know.
/// Renouncing it fixes the limits as they stand.
abstract contract Administered is Ownable2Step {
    // One slot, which every funding reads.
    uint128 private depositMax = type(uint128).max;
    bool private paused;

    event LimitsSet(bool paused, uint128 depositMax);

    error FundingPaused();
    error DepositTooLarge(uint256 deposit, uint256 depositMax);

    /// `admin` may be zero, for none, which `Ownable`'s constructor would refuse.
    constructor(address admin) Ownable(address(this)) {
        _transferOwnership(admin);
    }

    function setPaused(bool value) external onlyOwner {
        paused = value;
        emit LimitsSet(value, depositMax);
    }

    /// Caps a new job's price and fees together.
    function setDepositMax(uint128 value) external onlyOwner {
        depositMax = value;
        emit LimitsSet(paused, value);
    }

    function limits() external view returns (bool, uint128) {
        return (paused, depositMax);
    }

    function _requireWithinLimits(uint256 deposit) internal view {
        (bool closed, uint256 most) = (paused, depositMax);
        require(!closed, FundingPaused());
        require(deposit <= most, DepositTooLarge(deposit, most));
    }
}
