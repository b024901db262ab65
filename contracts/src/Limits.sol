// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

// Limits that more than one contract relies on.

// A billion USDC. It keeps unchecked arithmetic and packed fields far from overflow.
uint256 constant AMOUNT_MAX = 1e15;
// From the funding of a job that has an arbiter to the latest end of its window. Also the longest notice.
uint256 constant DISPUTABLE_TIME_MAX = 60 days;
uint256 constant CASE_TIME_MAX = 30 days;
