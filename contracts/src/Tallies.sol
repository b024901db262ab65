// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Fees, IEscrow} from "./interfaces/IEscrow.sol";

/// `Fees` packed into one word, 64 bits each, so that a settlement adds all four with one write.
struct Tally {
    uint256 word;
}

using Tallies for Tally global;

library Tallies {
    /// Not zero, because filling an empty slot would cost the next settlement 17,100 gas more.
    uint256 private constant EMPTIED = 1 << 255;
    /// Bit 62 of each counter, which is reached long before one could spill into the next.
    uint256 private constant FULL = 0x4000000000000000_4000000000000000_4000000000000000_4000000000000000;
    uint256 private constant COUNTER = (1 << 62) - 1;

    /// Each amount must be below 2^62.
    function add(Tally storage self, uint256 verifier, uint256 treasury, uint256 judges, uint256 reserve)
        internal
    {
        unchecked {
            uint256 sum = self.word + (verifier | treasury << 64 | judges << 128 | reserve << 192);
            require(sum & FULL == 0, IEscrow.CollectFirst());
            self.word = sum;
        }
    }

    function empty(Tally storage self) internal {
        self.word = EMPTIED;
    }

    function unpack(Tally storage self) internal view returns (Fees memory) {
        uint256 word = self.word;
        return Fees({
            verifier: word & COUNTER,
            treasury: word >> 64 & COUNTER,
            judges: word >> 128 & COUNTER,
            reserve: word >> 192 & COUNTER
        });
    }
}
