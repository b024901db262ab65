// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IEscrow} from "../src/interfaces/IEscrow.sol";
import {IPayer} from "../src/interfaces/IPayer.sol";
import {IPrepaid, Spender} from "../src/interfaces/IPrepaid.sol";
import {Entry} from "../src/interfaces/ITickets.sol";
import {PrepaidTest} from "./support/PrepaidTest.sol";
import {TicketHolders} from "./support/TicketHolders.sol";
import {VM} from "./support/Vm.sol";

contract BatchingTest is PrepaidTest, TicketHolders {
    function passBy(address delegate) private returns (Entry memory) {
        if (tickets == address(0)) deployTickets();
        return entryOf(newTicket(PRICE), delegate, true);
    }

    function settleBoth(Entry memory first, Entry memory second) private {
        VM.prank(verifier);
        sendTo(tickets, batchOf(first, second));
    }

    function test_batch_paysAPass_andReturnsAFailsPriceToItsSource() public {
        for (uint256 round = 0; round < 2; round++) {
            address delegate = round == 0 ? agent : address(0);
            (Entry memory pass, Entry memory fail) = (passBy(delegate), passBy(delegate));
            fail.passed = false;
            settleBoth(pass, fail);
        }
        assertBalance(purse, PREPAID - JOB - FEE);
        assertBalance(buyer, FUNDS - JOB - FEE);
        assertBalance(provider, 2 * EARNED);
        assertBalance(verifier, 4 * FEE);
        assertBalance(TREASURY, 100_000);
        assertBalance(tickets, 0);
    }

    function test_ticket_isPaidOnce_whoeverSignsIt() public {
        Entry memory entry = passBy(agent);
        settleBoth(entry, entry);
        settleBoth(entry, entryOf(entry.ticket, buyer, true));
        assertBalance(provider, EARNED);
    }

    function test_batch_skipsWhatIsOverACapChangedOrLate_andPaysTheRest() public {
        (Entry memory changed, Entry memory late) = (passBy(agent), passBy(buyer));
        changed.ticket.provider = rival;
        settleBoth(changed, passBy(agent));
        settleBoth(passBy(agent), passBy(agent));
        assertBalance(provider, 2 * EARNED);
        VM.warp(late.ticket.deadline + 1 days);
        settleBoth(late, passBy(address(0)));
        assertBalance(provider, 3 * EARNED);
        assertBalance(purse, PREPAID - 2 * JOB);
    }

    function test_batch_isRefused_fromAnyoneButTheVerifier() public {
        Entry memory entry = passBy(agent);
        refusedWith(IEscrow.NotSignedBy.selector, verifier);
        sendTo(tickets, batchOf(entry, entry));
    }

    function test_drawing_paysOnlyWhomItNames() public {
        Entry memory entry = passBy(agent);
        Spender memory spender = Spender({owner: buyer, delegate: agent, signature: entry.signature});
        refusedWith(IEscrow.NotSignedBy.selector, agent);
        relay(abi.encodeCall(IPrepaid.draw, (idOf(entry.ticket), JOB, spender)));
    }

    function test_batch_neverSkips_forLackOfGas() public {
        bytes memory call = batchOf(passBy(agent), passBy(address(0)));
        for (uint256 gas = 60_000; token.balanceOf(provider) == 0; gas += 10_000) {
            VM.prank(verifier);
            (bool succeeded,) = tickets.call{gas: gas}(call);
            assertBalance(provider, succeeded ? 2 * EARNED : 0);
        }
        VM.assertEq(IPayer(tickets).owed(provider), 0);
    }
}
