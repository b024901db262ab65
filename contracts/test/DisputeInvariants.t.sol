// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {ICourt} from "../src/interfaces/ICourt.sol";
import {IPayer} from "../src/interfaces/IPayer.sol";
import {IReserve} from "../src/interfaces/IReserve.sol";
import {IVault} from "../src/interfaces/IVault.sol";
import {RandomCalls} from "./support/RandomCalls.sol";
import {Town} from "./support/Town.sol";
import {VM} from "./support/Vm.sol";

abstract contract TownTest is RandomCalls {
    Town internal town;

    /// Runs at the end of each sequence.
    function afterInvariant() public {
        town.checkEverythingCanLeave();
    }

    /// The laws would hold in a town where nothing happens.
    function test_randomCalls_reachEveryKindOfOutcome() public {
        for (uint256 seed = 0; seed < 1000; seed++) {
            town.play(seed);
        }
        bytes32[14] memory kinds = [
            ICourt.Ruled.selector,
            ICourt.Expired.selector,
            ICourt.Unbonded.selector,
            IVault.ClawedBack.selector,
            IVault.Left.selector,
            IVault.RulesAdopted.selector,
            IPayer.Credited.selector,
            IReserve.Repaid.selector,
            IReserve.Granted.selector,
            "provider slashed",
            "verifier slashed",
            "buyer slashed",
            "bond forfeited",
            "ruled under old rules"
        ];
        for (uint256 i = 0; i < kinds.length; i++) {
            VM.assertTrue(town.seen(kinds[i]) != 0, "a kind of outcome was not reached");
        }
        town.checkEverythingCanLeave();
    }

    function settleIn(string memory artifact) internal {
        town = Town(VM.deployCode(artifact, ""));
        callAllBut(address(town), Town.checkEverythingCanLeave.selector);
    }
}

/// Laws of all the contracts together, which hold after every call of a random sequence.
contract DisputeInvariantsTest is TownTest {
    function setUp() public {
        settleIn("Town.sol");
    }

    /// forge-config: tests.invariant.runs = 8
    function invariant_moneyIsConserved_heldStakeStays_andNothingIsSeizedTwice() public view {
        town.checkLaws();
    }
}

contract SchemerInvariantsTest is TownTest {
    function setUp() public {
        settleIn("Schemer.sol");
    }

    /// forge-config: tests.invariant.runs = 12
    function invariant_onePersonInEveryRole_neverHasMoreThanAtFirst() public view {
        town.checkLaws();
    }
}
