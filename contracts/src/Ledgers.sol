// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IVault, Lock} from "./interfaces/IVault.sol";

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
    mapping(uint256 index => Place) places;
}

/// A `Lock`, in one word.
struct Place {
    bytes19 job;
    bool challenged;
    uint40 until;
    uint56 amount;
}

using Ledgers for Ledger global;

// Amounts are at most `AMOUNT_MAX`, the escrow keeps times within 40 bits, and indexes are below the allowance.
// forge-lint: disable-start(unsafe-typecast)
library Ledgers {
    function lock(Ledger storage self, bytes32 id, uint256 amount, uint256 until) internal {
        unchecked {
            uint256 allowance = self.allowance;
            uint256 index = self.cursor;
            Place storage place = self.places[index];
            for (uint256 tried = 1; _holds(place); tried++) {
                if (tried >= allowance) revert IVault.AllowanceUsed(uint8(allowance));
                index = (index + 1) % allowance;
                place = self.places[index];
            }
            uint256 locked = self.locked - place.amount;
            if (locked + amount + self.floor + self.leaving > self.balance) {
                self.sweep();
                locked = self.locked;
                uint256 used = locked + self.floor + self.leaving;
                uint256 free = used < self.balance ? self.balance - used : 0;
                require(amount <= free, IVault.NotEnoughStake(amount, free));
            }
            (self.locked, self.cursor) = (uint56(locked + amount), uint8((index + 1) % allowance));
            self.places[index] =
                Place({job: bytes19(id), challenged: false, until: uint40(until), amount: uint56(amount)});
        }
    }

    /// Returns what the job's lock held, or zero if it has none.
    function unlock(Ledger storage self, bytes32 id) internal returns (uint256 amount) {
        (bool found, Place storage place) = self.find(id);
        if (!found) return 0;
        amount = place.amount;
        _vacate(self, place);
    }

    /// Takes expired locks out of `locked`.
    function sweep(Ledger storage self) internal {
        for (uint256 i = 0; i < self.allowance; i++) {
            Place storage place = self.places[i];
            if (place.amount != 0 && !_holds(place)) _vacate(self, place);
        }
    }

    /// Looks at the newest locks first.
    function find(Ledger storage self, bytes32 id) internal view returns (bool, Place storage) {
        uint256 allowance = self.allowance;
        for (uint256 age = 1; age <= allowance; age++) {
            Place storage place = self.places[(self.cursor + allowance - age) % allowance];
            if (place.job == bytes19(id) && _holds(place)) return (true, place);
        }
        return (false, self.places[0]);
    }

    /// How many locks hold, their sum, and the last second at which one does.
    function survey(Ledger storage self) internal view returns (uint8 open, uint256 locked, uint40 end) {
        for (uint256 i = 0; i < self.allowance; i++) {
            Place storage place = self.places[i];
            if (!_holds(place)) continue;
            (open, locked) = (open + 1, locked + place.amount);
            if (place.until > end) end = place.until;
        }
    }

    function list(Ledger storage self) internal view returns (Lock[] memory all) {
        (uint256 left,,) = self.survey();
        all = new Lock[](left);
        for (uint256 i = 0; left != 0; i++) {
            Place storage place = self.places[i];
            if (!_holds(place)) continue;
            all[--left] = Lock({
                job: place.job, amount: place.amount, until: place.until, challenged: place.challenged
            });
        }
    }

    /// The id stays, because filling an empty slot would cost the next job 17,100 gas more.
    function _vacate(Ledger storage self, Place storage place) private {
        self.locked -= place.amount;
        (place.until, place.amount) = (0, 0);
    }

    function _holds(Place storage place) private view returns (bool) {
        return _now() <= place.until;
    }

    function _now() private view returns (uint256) {
        return block.timestamp;
    }
}
// forge-lint: disable-end(unsafe-typecast)
