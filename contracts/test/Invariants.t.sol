// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Market} from "./support/Market.sol";
import {RandomCalls} from "./support/RandomCalls.sol";
import {VM} from "./support/Vm.sol";

/// Laws that hold after every call of a random sequence.
contract InvariantsTest is RandomCalls {
    Market private market;

    function setUp() public {
        market = Market(VM.deployCode("Market.sol", ""));
        callAllBut(address(market), Market.checkEveryJobCanEnd.selector);
    }

    function invariant_balanceCoversExactlyWhatIsOwed() public view {
        market.checkBalanceCoversWhatIsOwed();
        market.checkEveryoneHasTheirDue();
    }

    function invariant_everyJobEndsExactlyOnce() public view {
        market.checkNoJobEndsTwice();
    }

    /// Runs at the end of each sequence.
    function afterInvariant() public {
        market.checkEveryJobCanEnd();
    }
}
