// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Bill, Channel, Entry, IBatches, IChannels, Ticket} from "../../src/interfaces/ITickets.sol";
import {Owners} from "./Owners.sol";

/// Those who sign tickets, vouchers and bills. Each function that returns bytes returns a call.
abstract contract TicketHolders is Owners {
    address internal tickets;
    uint256 private made;

    function deployTickets() internal {
        tickets = shipped("Tickets", abi.encode(escrow));
    }

    function newTicket(uint128 price) internal returns (Ticket memory ticket) {
        (ticket.salt, ticket.buyer, ticket.provider, ticket.verifier) =
        (bytes32(++made), buyer, provider, verifier);
        (ticket.price, ticket.fee, ticket.deadline) = (price, FEE, time() + 1 hours);
    }

    function idOf(Ticket memory ticket) internal view returns (bytes32) {
        bytes32 kind = keccak256(
            "Ticket(bytes32 work,bytes32 salt,address buyer,address provider,address verifier,uint128 price,"
            "uint128 fee,uint64 deadline,bytes32 channel,bytes32 origin,bool trusted)"
        );
        return digest(escrowDomain, abi.encode(kind, ticket));
    }

    /// With no delegate, the buyer's wallet pays.
    function entryOf(Ticket memory ticket, address delegate, bool passed)
        internal
        view
        returns (Entry memory)
    {
        (bytes32 id, uint256 amount) = (idOf(ticket), ticket.price + ticket.fee);
        bytes32 kind = keccak256("Drawing(address owner,address to,bytes32 purpose,uint256 amount)");
        bytes memory signature = delegate == address(0)
            ? signPayment("Receive", ticket.buyer, tickets, amount, ticket.deadline + 1 days, id)
            : sign(delegate, digest(escrowDomain, abi.encode(kind, ticket.buyer, tickets, id, amount)));
        return Entry({ticket: ticket, passed: passed, delegate: delegate, signature: signature});
    }

    function batchOf(Entry memory first, Entry memory second) internal pure returns (bytes memory) {
        Entry[] memory entries = new Entry[](2);
        (entries[0], entries[1]) = (first, second);
        return abi.encodeCall(IBatches.settleBatch, (entries));
    }

    function newChannel(uint128 deposit) internal returns (Channel memory channel) {
        (channel.buyer, channel.signer, channel.provider, channel.verifier) =
        (buyer, rival, provider, verifier);
        (channel.deposit, channel.fee, channel.notice) = (deposit, FEE, 1 hours);
        (channel.expiry, channel.salt) = (time() + 1 hours, bytes32(++made));
    }

    function idOf(Channel memory channel) internal view returns (bytes32) {
        bytes32 kind = keccak256(
            "Channel(address buyer,address signer,address provider,address verifier,uint128 deposit,uint128 fee,"
            "uint32 notice,uint64 expiry,bytes32 salt)"
        );
        return digest(escrowDomain, abi.encode(kind, channel));
    }

    function opening(Channel memory channel) internal view returns (bytes memory) {
        uint256 amount = channel.deposit + channel.fee;
        bytes memory payment =
            signPayment("Receive", channel.buyer, tickets, amount, channel.expiry, idOf(channel));
        return abi.encodeCall(IChannels.open, (channel, payment));
    }

    function toppingUp(Channel memory channel, uint128 amount) internal returns (bytes memory) {
        (bytes32 salt, uint64 expiry) = (bytes32(++made), time() + 60);
        bytes32 nonce = keccak256(abi.encode(idOf(channel), salt));
        bytes memory payment = signPayment("Receive", channel.buyer, tickets, amount, expiry, nonce);
        return abi.encodeCall(IChannels.topUp, (channel, amount, expiry, salt, payment));
    }

    function billOf(Channel memory channel, uint128 earned, uint128 fees, uint128 allowed, bool closes)
        internal
        view
        returns (Bill memory bill)
    {
        (bill.earned, bill.fees, bill.cumulativeAmount) = (earned, fees, allowed);
        bytes32 kind = keccak256("Bill(bytes32 channelId,uint128 earned,uint128 fees,bool closes)");
        bill.signature =
            sign(verifier, digest(escrowDomain, abi.encode(kind, idOf(channel), earned, fees, closes)));
        kind = keccak256("Voucher(bytes32 channelId,uint128 cumulativeAmount)");
        bill.voucher = sign(channel.signer, digest(escrowDomain, abi.encode(kind, idOf(channel), allowed)));
    }

    function billing(Channel memory channel, Bill memory bill, bool closes)
        internal
        pure
        returns (bytes memory)
    {
        return abi.encodeWithSelector(
            closes ? IChannels.close.selector : IChannels.settle.selector, channel, bill
        );
    }

    function requesting(Channel memory channel, address by) internal view returns (bytes memory) {
        bytes32 message =
            digest(escrowDomain, abi.encode(keccak256("Closing(bytes32 channelId)"), idOf(channel)));
        return abi.encodeCall(IChannels.requestClose, (channel, by, sign(by, message)));
    }

    function withdrawing(Channel memory channel) internal pure returns (bytes memory) {
        return abi.encodeWithSignature(
            "withdraw((address,address,address,address,uint128,uint128,uint32,uint64,bytes32))", channel
        );
    }
}
