// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Household} from "./support/Household.sol";
import {RandomCalls} from "./support/RandomCalls.sol";
import {VM} from "./support/Vm.sol";

/// Laws of prepaid balances that hold after every call of a random sequence.
contract PrepaidInvariantsTest is RandomCalls {
    Household private household;

    function setUp() public {
        household = Household(VM.deployCode("Household.sol", ""));
        callAllBut(address(household), Household.checkOwnersCanLeave.selector);
    }

    function invariant_balancesAndSpendingMatchTheBooks() public view {
        household.checkBalancesAndCaps();
    }

    /// Runs at the end of each sequence.
    function afterInvariant() public {
        household.checkOwnersCanLeave();
    }
}
