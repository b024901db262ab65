// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {State} from "./interfaces/IEscrow.sol";

/// A `Job` packed into one word, so that a call reads it once and writes it once. Solidity would touch
/// storage for every field of a struct. From the low end: state (8 bits), attempts used (8), round (32),
/// until (40), flags (8), provider (160).
type Record is uint256;

using Records for Record global;

// forge-lint: disable-start(unsafe-typecast)
library Records {
    uint256 private constant PAYEE_STORED = 1 << 88;
    /// A challenge found the job passed.
    uint256 private constant HAD_PASSED = 1 << 89;
    /// It was paid at once, and `until` is the end of its window.
    uint256 private constant REVOCABLE = 1 << 90;
    /// The result of the next attempt is committed.
    uint256 private constant COMMITTED = 1 << 91;

    /// A funded job that nobody holds.
    function vacant(uint8 used, uint32 number) internal pure returns (Record) {
        return Record.wrap(uint256(State.Funded) | uint256(used) << 8 | uint256(number) << 16);
    }

    function heldBy(Record self, address holder, bool storesPayee) internal pure returns (Record) {
        uint256 high = uint256(uint160(holder)) << 96 | (storesPayee ? PAYEE_STORED : 0);
        return Record.wrap(uint88(Record.unwrap(self)) | high);
    }

    function withState(Record self, State value) internal pure returns (Record) {
        return Record.wrap(Record.unwrap(self) & ~uint256(type(uint8).max) | uint256(value));
    }

    /// Uses the attempt up, and its commitment with it.
    function withVerdictOn(Record self, uint8 attempt) internal pure returns (Record) {
        return Record.wrap(Record.unwrap(self) & ~(0xff00 | COMMITTED) | uint256(attempt) << 8);
    }

    /// The limit on deadlines keeps every time within 40 bits.
    function withUntil(Record self, uint256 time) internal pure returns (Record) {
        uint256 rest = Record.unwrap(self) & ~(uint256(type(uint40).max) << 48);
        return Record.wrap(rest | uint256(uint40(time)) << 48);
    }

    function challenged(Record self, uint256 rulingEnd) internal pure returns (Record) {
        Record marked = Record.wrap(Record.unwrap(self) | (self.isIn(State.Passed) ? HAD_PASSED : 0));
        return marked.withState(State.Challenged).withUntil(rulingEnd);
    }

    function revocable(Record self) internal pure returns (Record) {
        return Record.wrap(Record.unwrap(self) | REVOCABLE);
    }

    function committed(Record self) internal pure returns (Record) {
        return Record.wrap(Record.unwrap(self) | COMMITTED);
    }

    function state(Record self) internal pure returns (State) {
        return State(uint8(Record.unwrap(self)));
    }

    function isIn(Record self, State value) internal pure returns (bool same) {
        // Converting `value` would check its range, and make this too long to be inlined.
        assembly ("memory-safe") {
            same := eq(and(self, 0xff), value)
        }
    }

    function attemptsUsed(Record self) internal pure returns (uint8) {
        return uint8(Record.unwrap(self) >> 8);
    }

    function round(Record self) internal pure returns (uint32) {
        return uint32(Record.unwrap(self) >> 16);
    }

    function until(Record self) internal pure returns (uint40) {
        return uint40(Record.unwrap(self) >> 48);
    }

    function payeeStored(Record self) internal pure returns (bool) {
        return Record.unwrap(self) & PAYEE_STORED != 0;
    }

    function hadPassed(Record self) internal pure returns (bool) {
        return Record.unwrap(self) & HAD_PASSED != 0;
    }

    function isRevocable(Record self) internal pure returns (bool) {
        return Record.unwrap(self) & REVOCABLE != 0;
    }

    function isCommitted(Record self) internal pure returns (bool) {
        return Record.unwrap(self) & COMMITTED != 0;
    }

    function provider(Record self) internal pure returns (address) {
        return address(uint160(Record.unwrap(self) >> 96));
    }
}
// forge-lint: disable-end(unsafe-typecast)
