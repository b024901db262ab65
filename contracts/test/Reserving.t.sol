// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IEscrow} from "../src/interfaces/IEscrow.sol";
import {IReserve} from "../src/interfaces/IReserve.sol";
import {TestToken} from "../src/testing/TestToken.sol";
import {CourtTest} from "./support/CourtTest.sol";
import {VM} from "./support/Vm.sol";

/// The reserve awards within its caps, and pays by pull.
contract ReservingTest is CourtTest {
    function test_serve_isForTheDeployer_once() public {
        bytes memory call = abi.encodeCall(IReserve.serve, (rival));
        refusedWith(IReserve.NotAllowed.selector, address(this));
        sendTo(address(reserve), call);
        address fresh = shipped("Reserve", abi.encode(token, DAILY_CAP));
        refusedWith(IReserve.NotAllowed.selector, ADMIN);
        VM.prank(ADMIN);
        sendTo(fresh, call);
    }

    function testFuzz_repay_isForTheRules_onceAJob_upToWhatItPutIn(uint64 shortfall, uint64 putIn) public {
        bytes memory call = abi.encodeCall(IReserve.repay, (GROUNDS, buyer, shortfall, putIn));
        refusedWith(IReserve.NotAllowed.selector, ADMIN);
        callAs(ADMIN, call);
        VM.prank(address(court));
        reserve.repay(GROUNDS, buyer, shortfall, putIn);
        VM.assertEq(reserve.awarded(buyer), shortfall < putIn ? shortfall : putIn);
        refusedWith(abi.encodeWithSelector(IReserve.AlreadyRepaid.selector, GROUNDS));
        callAs(address(court), call);
    }

    function test_grant_isForTheAdministrator_upToTheCapOfEachDay() public {
        refusedWith(IReserve.NotAllowed.selector, address(court));
        callAs(address(court), abi.encodeCall(IReserve.grant, (rival, 1)));
        refusedWith(IEscrow.InvalidPayee.selector, address(0));
        grant(address(0), 1);
        refusedWith(IEscrow.InvalidPayee.selector, address(reserve));
        grant(address(reserve), 1);
        grant(rival, DAILY_CAP - 1);
        VM.warp(time() - time() % 1 days + 1 days - 1);
        refusedWith(IReserve.DailyCapExceeded.selector, 1);
        grant(buyer, 2);
        grant(buyer, 1);
        VM.warp(time() + 1);
        VM.assertEq(reserve.leftToday(), DAILY_CAP);
    }

    function test_claim_paysWhatThereIs_andKeepsTheRest() public {
        bytes memory claim = abi.encodeCall(IReserve.claim, (PAYEE));
        grant(PAYEE, PRICE);
        refusedWith(IReserve.NothingToClaim.selector, PAYEE);
        callAs(rival, claim);
        decided(PRICE, true);
        escrow.collect(verifier);
        token.setBlocked(PAYEE, true);
        refusedWith(TestToken.AccountBlocked.selector, PAYEE);
        callAs(rival, claim);
        token.setBlocked(PAYEE, false);
        callAs(rival, claim);
        assertBalance(PAYEE, PRICE / 500);
        token.mint(address(reserve), CASH);
        callAs(rival, claim);
        assertBalance(PAYEE, PRICE);
        refusedWith(IReserve.NothingToClaim.selector, PAYEE);
        callAs(rival, claim);
    }

    function grant(address to, uint256 amount) private {
        callAs(ADMIN, abi.encodeCall(IReserve.grant, (to, amount)));
    }

    function callAs(address caller, bytes memory call) private {
        VM.prank(caller);
        sendTo(address(reserve), call);
    }
}
