// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Market} from "./support/Market.sol";
import {VM} from "./support/Vm.sol";

/// Laws that hold after every call of a random sequence.
contract InvariantsTest {
    struct Selectors {
        address target;
        bytes4[] selectors;
    }

    Market private market;

    function setUp() public {
        market = Market(VM.deployCode("Market.sol", ""));
    }

    function targetContracts() external view returns (address[] memory targets) {
        targets = new address[](1);
        targets[0] = address(market);
    }

    function excludeSelectors() external view returns (Selectors[] memory excluded) {
        excluded = new Selectors[](1);
        excluded[0] = Selectors({target: address(market), selectors: new bytes4[](1)});
        excluded[0].selectors[0] = Market.checkEveryJobCanEnd.selector;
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
