// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IVault, Lock} from "./interfaces/IVault.sol";
import {Place, Places} from "./Places.sol";

/// A pot as it is stored. Accepting a job reads and writes its first word and one place, and fills no empty slot
/// once each place has been used. That is why a lock expires by time: nothing has to be sent to end it.
struct Ledger {
    uint56 balance;
    /// The sum of all places, expired or not.
    uint56 locked;
    uint56 floor;
    uint56 leaving;
    uint8 allowance;
    /// The place to try first, which is the one that was filled longest ago.
    uint8 cursor;
    uint32 notice;
    uint40 noticeEnd;
    /// When the locks end that the leaving stake waits for.
    uint40 locksEnd;
    /// The last second for a ruling on one of the owner's verdicts.
    uint40 casesEnd;
    /// As many as the allowance are in use.
    Place[256] places;
}

using Ledgers for Ledger global;

// Amounts are at most `AMOUNT_MAX`, and indexes are below the allowance.
// forge-lint: disable-start(unsafe-typecast)
library Ledgers {
    function lock(Ledger storage self, bytes32 id, uint256 amount, uint256 until) internal {
        unchecked {
            uint256 index = self.cursor;
            Place place = self.places[index];
            uint256 locked = uint256(self.locked) - place.amount() + amount;
            if (place.holds() || locked + self.floor + self.leaving > self.balance) {
                index = _makeRoom(self, amount);
                locked = self.locked + amount;
            }
            uint256 next = index + 1 == self.allowance ? 0 : index + 1;
            self.locked = uint56(locked);
            self.cursor = uint8(next);
            self.places[index] = Places.filled(id, amount, until);
        }
    }

    /// Returns what the job's lock held, or zero if it has none.
    function unlock(Ledger storage self, bytes32 id) internal returns (uint256) {
        (bool found, uint256 index) = self.find(id);
        return found ? _vacate(self, index) : 0;
    }

    /// Takes expired locks out of `locked`.
    function sweep(Ledger storage self) internal {
        for (uint256 i = 0; i < self.allowance; i++) {
            Place place = self.places[i];
            if (place.amount() != 0 && !place.holds()) _vacate(self, i);
        }
    }

    /// Looks at the newest locks first.
    function find(Ledger storage self, bytes32 id) internal view returns (bool, uint256) {
        uint256 allowance = self.allowance;
        for (uint256 age = 1; age <= allowance; age++) {
            uint256 index = (self.cursor + allowance - age) % allowance;
            Place place = self.places[index];
            if (place.job() == bytes19(id) && place.holds()) return (true, index);
        }
        return (false, 0);
    }

    /// How many locks hold, their sum, and the last second at which one does.
    function survey(Ledger storage self) internal view returns (uint8 open, uint256 locked, uint40 end) {
        for (uint256 i = 0; i < self.allowance; i++) {
            Place place = self.places[i];
            if (!place.holds()) continue;
            (open, locked) = (open + 1, locked + place.amount());
            if (place.until() > end) end = place.until();
        }
    }

    function list(Ledger storage self) internal view returns (Lock[] memory all) {
        (uint256 left,,) = self.survey();
        all = new Lock[](left);
        for (uint256 i = 0; left != 0; i++) {
            if (self.places[i].holds()) all[--left] = self.places[i].unpack();
        }
    }

    /// The long way, for when the oldest place or the stake seems taken. Returns an empty place.
    function _makeRoom(Ledger storage self, uint256 amount) private returns (uint256 index) {
        self.sweep();
        index = self.cursor;
        for (uint256 tried = 1; self.places[index].holds(); tried++) {
            if (tried == self.allowance) revert IVault.AllowanceUsed(self.allowance);
            index = (index + 1) % self.allowance;
        }
        uint256 used = uint256(self.locked) + self.floor + self.leaving;
        uint256 free = used < self.balance ? self.balance - used : 0;
        require(amount <= free, IVault.NotEnoughStake(amount, free));
    }

    function _vacate(Ledger storage self, uint256 index) private returns (uint56 amount) {
        Place place = self.places[index];
        amount = place.amount();
        self.locked -= amount;
        self.places[index] = place.vacated();
    }
}
// forge-lint: disable-end(unsafe-typecast)
