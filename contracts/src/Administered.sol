// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Ownable, Ownable2Step} from "@openzeppelin/contracts/access/Ownable2Step.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";

/// All that the administrator can do to the escrow: refuse new jobs. Only funding reads its limits.
///
/// The administrator is the `owner()` of OpenZeppelin's two-step role, whose calls multisig tools know.
/// Renouncing it fixes the limits as they stand.
abstract contract Administered is Ownable2Step {
    /// One slot, which every funding reads.
    struct Gate {
        uint88 depositMax;
        bool paused;
        /// The escrow's copy of the vault's rules, which costs a job nothing to read here.
        address rules;
    }

    /// Far above any deposit. `limits` shows it as the greatest `uint128`.
    uint88 private constant NO_CAP = type(uint88).max;

    Gate internal gate = Gate({depositMax: NO_CAP, paused: false, rules: address(0)});

    event LimitsSet(bool paused, uint128 depositMax);

    error FundingPaused();
    error DepositTooLarge(uint256 deposit, uint256 depositMax);

    /// `admin` may be zero, for none, which `Ownable`'s constructor would refuse.
    constructor(address admin) Ownable(address(this)) {
        _transferOwnership(admin);
    }

    function setPaused(bool value) external onlyOwner {
        gate.paused = value;
        emit LimitsSet(value, _depositMax());
    }

    /// Caps a new job's price and fees together.
    function setDepositMax(uint128 value) external onlyOwner {
        gate.depositMax = SafeCast.toUint88(Math.min(value, NO_CAP));
        emit LimitsSet(gate.paused, _depositMax());
    }

    function limits() external view returns (bool, uint128) {
        return (gate.paused, _depositMax());
    }

    function _requireWithinLimits(uint256 deposit) internal view {
        (bool closed, uint256 most) = (gate.paused, gate.depositMax);
        require(!closed, FundingPaused());
        require(deposit <= most, DepositTooLarge(deposit, most));
    }

    function _depositMax() private view returns (uint128) {
        return gate.depositMax == NO_CAP ? type(uint128).max : gate.depositMax;
    }
}
