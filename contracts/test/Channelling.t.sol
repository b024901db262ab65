// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Administered} from "../src/Administered.sol";
import {IEscrow} from "../src/interfaces/IEscrow.sol";
import {Bill, Channel, IChannels} from "../src/interfaces/ITickets.sol";
import {EscrowTest} from "./support/EscrowTest.sol";
import {TicketHolders} from "./support/TicketHolders.sol";
import {VM} from "./support/Vm.sol";

contract ChannellingTest is EscrowTest, TicketHolders {
    uint128 private constant DEPOSIT = 5 * PRICE;

    Channel private channel;

    function setUp() public override {
        super.setUp();
        deployTickets();
        channel = newChannel(DEPOSIT);
        sendTo(tickets, opening(channel));
    }

    function pay(uint128 earned, uint128 allowed, bool closes) private {
        sendTo(tickets, billing(channel, billOf(channel, earned, FEE, allowed, closes), closes));
    }

    function test_bills_payWhatTheyAdd_andTheLastReturnsTheRest() public {
        pay(PRICE, DEPOSIT, false);
        pay(PRICE, DEPOSIT, false);
        pay(2 * PRICE, DEPOSIT, true);
        assertBalance(provider, 2 * EARNED);
        assertBalance(verifier, 2 * FEE);
        assertBalance(buyer, FUNDS - 2 * PRICE - 2 * FEE);
        assertBalance(tickets, 0);
        refusedWith(abi.encodeWithSelector(IChannels.ChannelExists.selector, idOf(channel)));
        sendTo(tickets, opening(channel));
    }

    function test_bill_needsTheVoucherAndTheVerifier() public {
        refusedWith(abi.encodeWithSelector(IChannels.BillNotCovered.selector, PRICE + FEE, PRICE));
        pay(PRICE, PRICE, false);
        Bill memory bill = billOf(channel, PRICE, FEE, DEPOSIT, false);
        refusedWith(IEscrow.NotSignedBy.selector, verifier);
        sendTo(tickets, billing(channel, bill, true));
        bill.cumulativeAmount += 1;
        refusedWith(IEscrow.NotSignedBy.selector, rival);
        sendTo(tickets, billing(channel, bill, false));
    }

    function test_buyer_closesAlone_afterANoticeInWhichTheProviderIsPaid() public {
        refusedWith(IEscrow.NotSignedBy.selector, buyer);
        sendTo(tickets, requesting(channel, rival));
        sendTo(tickets, requesting(channel, buyer));
        VM.warp(time() + 1 hours);
        refusedWith(IEscrow.TooEarly.selector, time());
        sendTo(tickets, withdrawing(channel));
        pay(PRICE, DEPOSIT, false);
        VM.warp(time() + 1);
        sendTo(tickets, withdrawing(channel));
        assertBalance(provider, EARNED);
        assertBalance(buyer, FUNDS - PRICE - 2 * FEE);
    }

    function test_pause_stopsDeposits_andNoPayout() public {
        VM.prank(ADMIN);
        Administered(address(escrow)).setPaused(true);
        bytes memory call = toppingUp(channel, PRICE);
        refusedWith(abi.encodeWithSelector(Administered.FundingPaused.selector));
        sendTo(tickets, call);
        pay(PRICE, DEPOSIT, true);
        assertBalance(provider, EARNED);
    }
}
