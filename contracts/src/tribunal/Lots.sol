// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Lot} from "../interfaces/ITribunal.sol";

/// Draws three judges of three vendors, each with a chance by its weight among those that are left.
library Lots {
    /// The roll must have three vendors. It is used up.
    function draw(Lot[] memory roll, bytes32 seed) internal pure returns (address[3] memory drawn) {
        for (uint256 seat = 0; seat < 3; seat++) {
            uint256 total = 0;
            for (uint256 i = 0; i < roll.length; i++) {
                total += roll[i].weight;
            }
            uint256 point = uint256(keccak256(abi.encode(seed, seat))) % total;
            uint256 index = 0;
            while (point >= roll[index].weight) point -= roll[index++].weight;
            drawn[seat] = roll[index].judge;
            for (uint256 i = 0; i < roll.length; i++) {
                if (roll[i].vendor == roll[index].vendor) roll[i].weight = 0;
            }
        }
    }

    function hasThreeVendors(Lot[] memory roll) internal pure returns (bool) {
        uint256 second = 0;
        for (uint256 i = 1; i < roll.length; i++) {
            if (roll[i].vendor == roll[0].vendor) continue;
            if (second == 0) second = i;
            else if (roll[i].vendor != roll[second].vendor) return true;
        }
        return false;
    }
}
