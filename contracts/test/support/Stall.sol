// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IPayer} from "../../src/interfaces/IPayer.sol";
import {Channel, Entry} from "../../src/interfaces/ITickets.sol";
import {TicketHolders} from "./TicketHolders.sol";
import {VM} from "./Vm.sol";

/// Makes random calls to batches and channels, and keeps books of its own. A call must succeed exactly when they say so.
contract Stall is TicketHolders {
    struct Page {
        Channel channel;
        uint128 deposit;
        uint128 earned;
        uint128 fees;
        uint64 closesAt;
        bool closed;
    }

    uint128 private constant PREPAID = 20 * PRICE;
    uint128 private constant CAP = 4 * PRICE;

    Page[] private pages;
    Entry[] private sent;
    mapping(bytes32 id => bool) private settled;
    /// What each should have, in hand or as a credit.
    mapping(address account => uint256) private worth;
    address private purse;
    address private agent;
    bool private isBlocked;

    constructor() {
        deploy();
        deployTickets();
        (purse, agent) = (prepaid().purseOf(buyer), party(5));
        token.mint(purse, PREPAID);
        (worth[buyer], worth[purse]) = (FUNDS, PREPAID);
        (bool granted,) = address(prepaid()).call(granting(buyer, agent, CAP, type(uint128).max, 1));
        VM.assertTrue(granted, "grant");
        open(PRICE);
    }

    function open(uint128 amount) public {
        Page storage page = pages.push();
        page.deposit = amount % (3 * PRICE) + 1;
        page.channel = newChannel(page.deposit);
        expect(opening(page.channel), true);
        worth[buyer] -= page.deposit + FEE;
    }

    function topUp(uint256 which, uint128 amount) external {
        Page storage page = pages[which % pages.length];
        amount %= PRICE;
        if (!expect(toppingUp(page.channel, amount), amount != 0 && page.closesAt == 0 && !page.closed)) {
            return;
        }
        page.deposit += amount;
        worth[buyer] -= amount;
    }

    function bill(uint256 which, uint128 earned, uint128 fees, uint128 allowed, uint8 ending) external {
        Page storage page = pages[which % pages.length];
        (earned, fees, allowed) = (earned % page.deposit, fees % FEE, allowed % (3 * page.deposit));
        bool isDue = !page.closed && earned >= page.earned && fees >= page.fees;
        isDue = isDue && earned + fees <= allowed && earned + fees <= page.deposit;
        bool closes = ending % 4 == 0;
        bytes memory call = billing(page.channel, billOf(page.channel, earned, fees, allowed, closes), closes);
        if (!expect(call, isDue)) return;
        divide(earned - page.earned);
        worth[verifier] += fees - page.fees;
        (page.earned, page.fees) = (earned, fees);
        if (closes) end(page);
    }

    function requestClose(uint256 which, bool byBuyer) public {
        Page storage page = pages[which % pages.length];
        if (expect(requesting(page.channel, byBuyer ? buyer : provider), page.closesAt == 0 && !page.closed))
        {
            page.closesAt = time() + 1 hours;
        }
    }

    function withdraw(uint256 which) public {
        Page storage page = pages[which % pages.length];
        bool isDue = !page.closed && page.closesAt != 0 && time() > page.closesAt;
        if (expect(withdrawing(page.channel), isDue)) end(page);
    }

    /// A new ticket, and an old one again.
    function batch(uint128 price, uint8 source, bool passed, uint256 old) external {
        Entry memory entry = entryOf(newTicket(price % PRICE), [address(0), buyer, agent][source % 3], passed);
        sent.push(entry);
        Entry memory again = sent[old % sent.length];
        uint256 spent = enter(entry, prepaid().allowance(buyer, agent).spentToday);
        enter(again, spent);
        VM.prank(verifier);
        expect(batchOf(entry, again), true);
    }

    function wait(uint16 span) external {
        VM.warp(time() + span % 4 hours);
    }

    function blockProvider() external {
        isBlocked = !isBlocked;
        token.setBlocked(provider, isBlocked);
    }

    function checkBooks() public view {
        address[7] memory parties = [buyer, purse, provider, verifier, TREASURY, JUDGES, RESERVE];
        uint256 liabilities = 0;
        for (uint256 index = 0; index < parties.length; index++) {
            uint256 credit = IPayer(tickets).owed(parties[index]);
            VM.assertEq(token.balanceOf(parties[index]) + credit, worth[parties[index]], "worth");
            liabilities += credit;
        }
        for (uint256 index = 0; index < pages.length; index++) {
            Page storage page = pages[index];
            if (!page.closed) liabilities += page.deposit + FEE - page.earned - page.fees;
        }
        VM.assertEq(token.balanceOf(tickets), liabilities, "the contract's balance");
    }

    function checkOneSideCanCloseAll() external {
        for (uint256 index = 0; index < pages.length; index++) {
            requestClose(index, index % 2 == 0);
            VM.warp(time() + 1 hours + 1);
            withdraw(index);
        }
        checkBooks();
        VM.assertEq(token.balanceOf(tickets), IPayer(tickets).owed(provider), "left over");
    }

    /// Returns what the agent has then spent today.
    function enter(Entry memory entry, uint256 spent) private returns (uint256) {
        (bytes32 id, uint256 amount) = (idOf(entry.ticket), entry.ticket.price + FEE);
        address source = entry.delegate == address(0) ? buyer : purse;
        uint256 counted = entry.delegate == agent ? amount : 0;
        bool isLate = time() >= entry.ticket.deadline + 1 days;
        if (settled[id] || isLate || worth[source] < amount || spent + counted > CAP) return spent;
        settled[id] = true;
        worth[source] -= entry.passed ? amount : FEE;
        worth[verifier] += FEE;
        if (entry.passed) divide(entry.ticket.price);
        return spent + counted;
    }

    function divide(uint256 price) private {
        (uint256 treasury, uint256 judges, uint256 reserve) = (price / 40, price * 3 / 1000, price / 500);
        worth[TREASURY] += treasury;
        worth[JUDGES] += judges;
        worth[RESERVE] += reserve;
        worth[provider] += price - treasury - judges - reserve;
    }

    function end(Page storage page) private {
        page.closed = true;
        worth[verifier] += FEE;
        worth[buyer] += page.deposit - page.earned - page.fees;
    }

    function expect(bytes memory call, bool isAllowed) private returns (bool succeeded) {
        (succeeded,) = tickets.call(call);
        VM.assertTrue(succeeded == isAllowed, "the contract and the books disagree on a call");
    }
}
