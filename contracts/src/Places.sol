// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Lock} from "./interfaces/IVault.sol";

/// A `Lock` packed into one word, as a `Record` is. From the low end: amount (56 bits), until (40), challenged (8),
/// the start of the job's id (152).
type Place is uint256;

using Places for Place global;

// The escrow keeps amounts within 56 bits, and times within 40.
// forge-lint: disable-start(unsafe-typecast)
library Places {
    uint256 private constant CHALLENGED = 1 << 96;

    function filled(bytes32 id, uint256 stake, uint256 end) internal pure returns (Place) {
        return Place.wrap(uint256(bytes32(bytes19(id))) | end << 56 | stake);
    }

    function challengedUntil(Place self, uint256 end) internal pure returns (Place) {
        return Place.wrap(Place.unwrap(filled(self.job(), self.amount(), end)) | CHALLENGED);
    }

    /// The id stays, because filling an empty slot would cost the next job 17,100 gas more.
    function vacated(Place self) internal pure returns (Place) {
        return filled(self.job(), 0, 0);
    }

    function holds(Place self) internal view returns (bool) {
        uint256 time = block.timestamp;
        return time <= self.until();
    }

    function amount(Place self) internal pure returns (uint56) {
        return uint56(Place.unwrap(self));
    }

    function until(Place self) internal pure returns (uint40) {
        return uint40(Place.unwrap(self) >> 56);
    }

    function isChallenged(Place self) internal pure returns (bool) {
        return Place.unwrap(self) & CHALLENGED != 0;
    }

    function job(Place self) internal pure returns (bytes19) {
        return bytes19(bytes32(Place.unwrap(self)));
    }

    function unpack(Place self) internal pure returns (Lock memory) {
        return
            Lock({
                job: self.job(), amount: self.amount(), until: self.until(), challenged: self.isChallenged()
            });
    }
}
// forge-lint: disable-end(unsafe-typecast)
