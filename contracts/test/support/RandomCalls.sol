// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

/// Tells forge which calls make up an invariant test's sequences.
abstract contract RandomCalls {
    struct Selectors {
        address target;
        bytes4[] selectors;
    }

    address private player;
    bytes4 private closingCheck;

    function targetContracts() external view returns (address[] memory targets) {
        targets = new address[](1);
        targets[0] = player;
    }

    function excludeSelectors() external view returns (Selectors[] memory excluded) {
        excluded = new Selectors[](1);
        excluded[0] = Selectors({target: player, selectors: new bytes4[](1)});
        excluded[0].selectors[0] = closingCheck;
    }

    function callAllBut(address target, bytes4 excluded) internal {
        (player, closingCheck) = (target, excluded);
    }
}
