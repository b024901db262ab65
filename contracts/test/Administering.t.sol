// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {Ownable2Step} from "@openzeppelin/contracts/access/Ownable2Step.sol";
import {Administered} from "../src/Administered.sol";
import {State, Terms} from "../src/interfaces/IEscrow.sol";
import {PrepaidTest} from "./support/PrepaidTest.sol";
import {VM} from "./support/Vm.sol";

contract AdministeringTest is PrepaidTest {
    function test_pause_refusesEveryWayOfFunding_untilItEnds() public {
        callAs(ADMIN, abi.encodeCall(Administered.setPaused, (true)));
        bytes memory paused = abi.encodePacked(Administered.FundingPaused.selector);
        refusedWith(paused);
        fund(namedTerms());
        refusedWith(paused);
        start(namedTerms());
        refusedWith(paused);
        spend();
        callAs(ADMIN, abi.encodeCall(Administered.setPaused, (false)));
        start(namedTerms());
        spend();
    }

    function test_cap_countsThePriceAndEveryFee() public {
        Terms memory terms = namedTerms();
        terms.attempts = 3;
        uint128 deposit = PRICE + 3 * FEE;
        callAs(ADMIN, abi.encodeCall(Administered.setDepositMax, (deposit - 1)));
        refusedWith(abi.encodeWithSelector(Administered.DepositTooLarge.selector, deposit, deposit - 1));
        fund(terms);
        callAs(ADMIN, abi.encodeCall(Administered.setDepositMax, (deposit)));
        fund(terms);
    }

    function test_limits_leaveJobsUnderWayAndPrepaidBalancesAlone() public {
        Terms memory terms = spend();
        callAs(ADMIN, abi.encodeCall(Administered.setPaused, (true)));
        callAs(ADMIN, abi.encodeCall(Administered.setDepositMax, (0)));
        accept(terms, acceptanceBy(provider, 0));
        grade(terms, 1, true);
        assertState(terms, State.Paid);
        relay(reclaiming(buyer, type(uint128).max, 1));
        assertBalance(buyer, FUNDS + PREPAID - JOB);
    }

    function test_role_passesInTwoSteps_alsoToAContract_andCanEnd() public {
        address multisig = smartAccountOf(rival);
        bytes memory pause = abi.encodeCall(Administered.setPaused, (true));
        bytes memory take = abi.encodeCall(Ownable2Step.acceptOwnership, ());
        callAs(ADMIN, abi.encodeCall(Ownable2Step.transferOwnership, (multisig)));
        refuse(multisig, pause);
        refuse(rival, take);
        callAs(multisig, take);
        refuse(ADMIN, pause);
        refuse(ADMIN, abi.encodeCall(Administered.setDepositMax, (0)));

        callAs(multisig, abi.encodeCall(Ownable2Step.transferOwnership, (ADMIN)));
        callAs(multisig, abi.encodeCall(Ownable.renounceOwnership, ()));
        refuse(multisig, pause);
        refuse(ADMIN, take);
        fund(namedTerms());
    }

    function callAs(address caller, bytes memory call) private {
        VM.prank(caller);
        send(call);
    }

    function refuse(address caller, bytes memory call) private {
        refusedWith(Ownable.OwnableUnauthorizedAccount.selector, caller);
        callAs(caller, call);
    }
}
