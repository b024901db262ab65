// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {RandomCalls} from "./support/RandomCalls.sol";
import {Stall} from "./support/Stall.sol";
import {VM} from "./support/Vm.sol";

/// Laws of batches and channels that hold after every call of a random sequence.
contract TicketInvariantsTest is RandomCalls {
    Stall private stall;

    function setUp() public {
        stall = Stall(VM.deployCode("Stall.sol", ""));
        callAllBut(address(stall), Stall.checkOneSideCanCloseAll.selector);
    }

    function invariant_everyUnitIsWhereTheBooksSay() public view {
        stall.checkBooks();
    }

    /// Runs at the end of each sequence.
    function afterInvariant() public {
        stall.checkOneSideCanCloseAll();
    }
}
