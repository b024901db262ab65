// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {State} from "./interfaces/IEscrow.sol";

/// A `Job` packed into one word, so that a call reads it once and writes it once. Solidity would touch
/// storage for every field of a struct. From the low end: state (8 bits), attempts used (8), round (32),
/// until (40), whether a payee is stored (8), provider (160).
type Record is uint256;

using Records for Record global;

// forge-lint: disable-start(unsafe-typecast)
library Records {
    /// A funded job that nobody holds.
    function vacant(uint8 used, uint32 number) internal pure returns (Record) {
        return Record.wrap(uint256(State.Funded) | uint256(used) << 8 | uint256(number) << 16);
    }

    function heldBy(Record self, address holder, bool storesPayee) internal pure returns (Record) {
        uint256 high = uint256(uint160(holder)) << 96 | (storesPayee ? 1 << 88 : 0);
        return Record.wrap(uint88(Record.unwrap(self)) | high);
    }

    function withState(Record self, State value) internal pure returns (Record) {
        return Record.wrap(Record.unwrap(self) & ~uint256(type(uint8).max) | uint256(value));
    }

    function withAttemptsUsed(Record self, uint8 value) internal pure returns (Record) {
        return Record.wrap(Record.unwrap(self) & ~(uint256(type(uint8).max) << 8) | uint256(value) << 8);
    }

    /// The limit on deadlines keeps every time within 40 bits.
    function withUntil(Record self, uint256 time) internal pure returns (Record) {
        uint256 rest = Record.unwrap(self) & ~(uint256(type(uint40).max) << 48);
        return Record.wrap(rest | uint256(uint40(time)) << 48);
    }

    function state(Record self) internal pure returns (State) {
        return State(uint8(Record.unwrap(self)));
    }

    function isIn(Record self, State value) internal pure returns (bool) {
        return uint8(Record.unwrap(self)) == uint8(value);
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
        return uint8(Record.unwrap(self) >> 88) != 0;
    }

    function provider(Record self) internal pure returns (address) {
        return address(uint160(Record.unwrap(self) >> 96));
    }
}
// forge-lint: disable-end(unsafe-typecast)
