// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Deposits} from "../Deposits.sol";
import {IEscrow} from "../interfaces/IEscrow.sol";
import {IPrepaid, Spender} from "../interfaces/IPrepaid.sol";
import {Entry, IBatches, Ticket} from "../interfaces/ITickets.sol";
import {Counter} from "./Counter.sol";

/// `IBatches` documents it.
abstract contract Batches is IBatches, Counter {
    bytes32 private constant TICKET = keccak256(
        "Ticket(bytes32 work,bytes32 salt,address buyer,address provider,address verifier,uint128 price,"
        "uint128 fee,uint64 deadline,bytes32 channel,bytes32 origin,bool trusted)"
    );
    uint256 private constant PAYABLE_AFTER_DEADLINE = 1 days;
    /// A smart account gets no more, so that it cannot stop the others' payments.
    uint256 private constant PAYMENT_GAS = 400_000;

    IPrepaid private immutable PREPAID = ESCROW.PREPAID();

    function settleBatch(Entry[] calldata entries) external {
        uint256 held = Deposits.held(TOKEN);
        Dues memory dues = Dues({verifier: 0, treasury: 0, judges: 0, reserve: 0});
        for (uint256 index = 0; index < entries.length; index++) {
            _settleEntry(entries[index], dues);
        }
        _payDues(msg.sender, dues);
        // The channels' money lies here too, and must not make up for a token that delivers less.
        uint256 left = Deposits.held(TOKEN);
        require(left >= held, IEscrow.DepositMismatch(held, left));
    }

    function _settleEntry(Entry calldata entry, Dues memory dues) private {
        Ticket calldata ticket = entry.ticket;
        require(ticket.verifier == msg.sender, IEscrow.NotSignedBy(ticket.verifier));
        bytes32 id = _digest(keccak256(abi.encode(TICKET, ticket)));
        uint256 gasOffered = gasleft();
        address source = _collect(id, entry);
        if (source == address(0)) {
            // As in `_pay`: an estimate would otherwise find that skipping needs the least gas.
            require(gasOffered >= PAYMENT_GAS * 9 / 8, NotEnoughGas(PAYMENT_GAS * 9 / 8));
            emit Skipped(id);
            return;
        }
        emit Settled(id, entry.passed);
        dues.verifier += ticket.fee;
        if (entry.passed) _divide(ticket.price, ticket.provider, dues);
        else _pay(source, ticket.price);
    }

    /// Returns where the money came from, or zero if none came. Each source lets a payment through once.
    function _collect(bytes32 id, Entry calldata entry) private returns (address) {
        Ticket calldata ticket = entry.ticket;
        uint256 end = ticket.deadline + PAYABLE_AFTER_DEADLINE;
        uint256 amount = uint256(ticket.price) + ticket.fee;
        if (_now() >= end || !_canSpend(ticket.provider)) return address(0);
        if (entry.delegate == address(0)) {
            try TOKEN.receiveWithAuthorization{gas: PAYMENT_GAS}(
                ticket.buyer, address(this), amount, 0, end, id, entry.signature
            ) {
                return ticket.buyer;
            } catch {
                return address(0);
            }
        }
        Spender memory spender =
            Spender({owner: ticket.buyer, delegate: entry.delegate, signature: entry.signature});
        try PREPAID.draw{gas: PAYMENT_GAS}(id, amount, spender) returns (address purse) {
            return purse;
        } catch {
            return address(0);
        }
    }
}
