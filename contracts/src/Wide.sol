// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Terms} from "./interfaces/IEscrow.sol";

/// `Terms` as they lie in calldata, with each number a whole word, which Solidity reads without checking its high
/// bits. Funding bounds every number, and later calls find a job only by the hash of those same words.
struct WideTerms {
    bytes32 work;
    bytes32 salt;
    address buyer;
    address provider;
    address payee;
    address verifier;
    uint256 price;
    uint256 verifierFee;
    uint256 attempts;
    uint256 deadline;
    uint256 workTime;
    uint256 gradingTime;
    uint256 window;
    address arbiter;
    address disputes;
    uint256 stake;
}

function wide(Terms calldata terms) pure returns (WideTerms calldata same) {
    assembly ("memory-safe") {
        same := terms
    }
}
