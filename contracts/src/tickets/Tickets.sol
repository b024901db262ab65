// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Escrow} from "../Escrow.sol";
import {Batches} from "./Batches.sol";
import {Channels} from "./Channels.sol";
import {Counter} from "./Counter.sol";

/// Both ways to pay for tickets, at one address. The escrow knows nothing of it.
contract Tickets is Batches, Channels {
    constructor(Escrow escrow) Counter(escrow) {}
}
