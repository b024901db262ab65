// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {Administered} from "../Administered.sol";
import {IEscrow} from "../interfaces/IEscrow.sol";
import {Account, Bill, Channel, IChannels} from "../interfaces/ITickets.sol";
import {AMOUNT_MAX} from "../Limits.sol";
import {Signatures} from "../Signatures.sol";
import {Counter} from "./Counter.sol";

/// `IChannels` documents it.
abstract contract Channels is IChannels, Counter {
    bytes32 private constant CHANNEL = keccak256(
        "Channel(address buyer,address signer,address provider,address verifier,uint128 deposit,uint128 fee,"
        "uint32 notice,uint64 expiry,bytes32 salt)"
    );
    bytes32 private constant VOUCHER = keccak256("Voucher(bytes32 channelId,uint128 cumulativeAmount)");
    bytes32 private constant BILL =
        keccak256("Bill(bytes32 channelId,uint128 earned,uint128 fees,bool closes)");
    bytes32 private constant CLOSING = keccak256("Closing(bytes32 channelId)");
    uint256 private constant NOTICE_MIN = 15 minutes;
    uint256 private constant NOTICE_MAX = 30 days;

    mapping(bytes32 id => Account) private accounts;

    function open(Channel calldata channel, bytes calldata authorization) external {
        bytes32 id = _id(channel);
        require(accounts[id].deposit == 0, ChannelExists(id));
        require(_canSpend(channel.provider), InvalidChannel("provider"));
        require(_canSpend(channel.verifier), InvalidChannel("verifier"));
        require(channel.fee <= AMOUNT_MAX, InvalidChannel("fee"));
        require(channel.notice >= NOTICE_MIN && channel.notice <= NOTICE_MAX, InvalidChannel("notice"));
        _add(id, channel.deposit);
        _take(channel.buyer, channel.deposit + channel.fee, channel.expiry, id, authorization);
    }

    function topUp(
        Channel calldata channel,
        uint128 amount,
        uint64 expiry,
        bytes32 salt,
        bytes calldata authorization
    ) external {
        bytes32 id = _id(channel);
        require(_load(id).closesAt == 0, ChannelNotOpen(id));
        _add(id, amount);
        _take(channel.buyer, amount, expiry, keccak256(abi.encode(id, salt)), authorization);
    }

    function settle(Channel calldata channel, Bill calldata bill) external {
        _bill(channel, bill, false);
    }

    function close(Channel calldata channel, Bill calldata bill) external {
        _bill(channel, bill, true);
    }

    function requestClose(Channel calldata channel, address party, bytes calldata signature) external {
        bytes32 id = _id(channel);
        require(_load(id).closesAt == 0, ChannelNotOpen(id));
        require(party == channel.buyer || party == channel.provider, IEscrow.NotSignedBy(channel.buyer));
        _requireSigned(party, keccak256(abi.encode(CLOSING, id)), signature);
        accounts[id].closesAt = SafeCast.toUint40(_now() + channel.notice);
        emit CloseRequested(id, _now() + channel.notice);
    }

    function withdraw(Channel calldata channel) external {
        bytes32 id = _id(channel);
        Account memory held = _load(id);
        require(held.closesAt != 0, CloseNotRequested(id));
        require(_now() > held.closesAt, IEscrow.TooEarly(held.closesAt));
        _payOut(id, channel, held, held.earned, held.fees, true);
    }

    function account(bytes32 channelId) external view returns (Account memory) {
        return accounts[channelId];
    }

    function _add(bytes32 id, uint256 amount) private {
        uint256 deposit = accounts[id].deposit + amount;
        require(amount != 0 && deposit <= AMOUNT_MAX, InvalidChannel("deposit"));
        (bool paused, uint256 most) = ESCROW.limits();
        require(!paused, Administered.FundingPaused());
        uint256 unspent = deposit - accounts[id].earned - accounts[id].fees;
        require(unspent <= most, Administered.DepositTooLarge(unspent, most));
        accounts[id].deposit = SafeCast.toUint64(deposit);
        emit Deposited(id, amount);
    }

    function _bill(Channel calldata channel, Bill calldata bill, bool closes) private {
        bytes32 id = _id(channel);
        Account memory held = _load(id);
        require(bill.earned >= held.earned && bill.fees >= held.fees, StaleBill(held.earned, held.fees));
        uint256 total = uint256(bill.earned) + bill.fees;
        uint256 covered = Math.min(bill.cumulativeAmount, held.deposit);
        require(total <= covered, BillNotCovered(total, covered));
        bytes32 voucher = _digest(keccak256(abi.encode(VOUCHER, id, bill.cumulativeAmount)));
        require(
            total == 0 || Signatures.isByKey(channel.signer, voucher, bill.voucher),
            IEscrow.NotSignedBy(channel.signer)
        );
        bytes32 message = keccak256(abi.encode(BILL, id, bill.earned, bill.fees, closes));
        _requireSigned(channel.verifier, message, bill.signature);
        _payOut(id, channel, held, SafeCast.toUint64(bill.earned), SafeCast.toUint64(bill.fees), closes);
    }

    function _payOut(
        bytes32 id,
        Channel calldata channel,
        Account memory held,
        uint64 earned,
        uint64 fees,
        bool closes
    ) private {
        (accounts[id].earned, accounts[id].fees, accounts[id].closed) = (earned, fees, closes);
        uint256 refund = closes ? held.deposit - earned - fees : 0;
        emit Billed(id, earned, fees);
        if (closes) emit Closed(id, refund);
        uint256 fee = fees - held.fees + (closes ? channel.fee : 0);
        Dues memory dues = Dues({verifier: fee, treasury: 0, judges: 0, reserve: 0});
        _divide(earned - held.earned, channel.provider, dues);
        _payDues(channel.verifier, dues);
        _pay(channel.buyer, refund);
    }

    function _load(bytes32 id) private view returns (Account memory held) {
        held = accounts[id];
        require(held.deposit != 0 && !held.closed, ChannelNotOpen(id));
    }

    function _requireSigned(address signer, bytes32 message, bytes calldata signature) private view {
        require(
            Signatures.agrees(signer, msg.sender, _digest(message), signature), IEscrow.NotSignedBy(signer)
        );
    }

    function _id(Channel calldata channel) private view returns (bytes32) {
        return _digest(keccak256(abi.encode(CHANNEL, channel)));
    }
}
