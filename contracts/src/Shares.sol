// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

/// What others than the provider get of a price that is paid.
library Shares {
    uint256 private constant TREASURY_PER_MILLE = 25;
    uint256 private constant JUDGES_PER_MILLE = 3;
    uint256 private constant RESERVE_PER_MILLE = 2;

    /// The treasury's, the judges' and the reserve's. `paid` has at most 128 bits.
    function roundedDown(uint256 paid) internal pure returns (uint256, uint256, uint256) {
        unchecked {
            return (
                paid * TREASURY_PER_MILLE / 1000,
                paid * JUDGES_PER_MILLE / 1000,
                paid * RESERVE_PER_MILLE / 1000
            );
        }
    }
}
