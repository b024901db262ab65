// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Terms} from "../../src/interfaces/IEscrow.sol";
import {EscrowTest} from "./EscrowTest.sol";
import {Owners} from "./Owners.sol";

/// The buyer owns a prepaid balance, of which `agent` may spend two jobs' worth a day and five a month.
abstract contract PrepaidTest is EscrowTest, Owners {
    uint128 internal constant JOB = PRICE + FEE;
    uint128 internal constant PREPAID = 100 * JOB;

    address internal agent;
    address internal purse;
    uint256 private jobsMade;

    function setUp() public override {
        super.setUp();
        (agent, purse) = (party(5), prepaid().purseOf(buyer));
        token.mint(purse, PREPAID);
        relay(granting(buyer, agent, 2 * JOB, 5 * JOB, 1));
    }

    function relay(bytes memory call) internal {
        sendTo(address(prepaid()), call);
    }

    function prepaidTerms() internal returns (Terms memory terms) {
        terms = namedTerms();
        (terms.buyer, terms.salt) = (purse, bytes32(++jobsMade));
    }

    function spend() internal returns (Terms memory terms) {
        terms = prepaidTerms();
        relay(spending(buyer, agent, terms));
    }
}
