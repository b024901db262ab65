// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IPayer} from "./IPayer.sol";

/// A job too small for an escrow of its own. Its EIP-712 hash is its id.
struct Ticket {
    /// SHA-256 of the pinned task.
    bytes32 work;
    bytes32 salt;
    /// The owner of the wallet, prepaid balance or channel that pays.
    address buyer;
    address provider;
    address verifier;
    uint128 price;
    /// The verifier's, for a pass or a fail.
    uint128 fee;
    /// The last second for the work. The payment can be taken for a day more.
    uint64 deadline;
    /// The channel that pays, if one does.
    bytes32 channel;
    /// The job whose result is bought again, if one is.
    bytes32 origin;
    /// The work is paid for ungraded.
    bool trusted;
}

/// A ticket with its verdict and its payment, which is of the price and the fee.
struct Entry {
    Ticket ticket;
    bool passed;
    /// Who signed a `Drawing` on the buyer's prepaid balance. With zero, the buyer signed the token's
    /// `ReceiveWithAuthorization`, whose nonce is the ticket's id.
    address delegate;
    bytes signature;
}

/// Money set aside for one provider. Its EIP-712 hash is its id and the nonce of the buyer's payment.
struct Channel {
    address buyer;
    /// The key that signs vouchers. A smart account could take its signatures back.
    address signer;
    address provider;
    address verifier;
    uint128 deposit;
    /// The verifier's, for the channel's gas. It is taken on top of the deposit, and paid at the end.
    uint128 fee;
    /// From a request to close until the rest can be withdrawn.
    uint32 notice;
    /// The channel must open before this second.
    uint64 expiry;
    bytes32 salt;
}

/// All that a channel owes so far.
struct Bill {
    /// The prices of the tickets that passed.
    uint128 earned;
    /// The fees of all that were graded.
    uint128 fees;
    /// The verifier's, on `Bill(bytes32 channelId,uint128 earned,uint128 fees,bool closes)`.
    bytes signature;
    /// The most that the buyer allows the two to come to.
    uint128 cumulativeAmount;
    /// The signer's, on `Voucher(bytes32 channelId,uint128 cumulativeAmount)`. Nothing needs none.
    bytes voucher;
}

struct Account {
    /// With all top-ups. Zero until the channel opens.
    uint64 deposit;
    uint64 earned;
    uint64 fees;
    /// After this second the rest can be withdrawn. Zero unless a close was requested.
    uint40 closesAt;
    bool closed;
}

/// Pays for tickets, many at a time. It has no administrator and no disputes: the verifier is trusted, up to what
/// the buyer signed for. Signatures are in the escrow's domain, and a price is divided as there.
interface IBatches is IPayer {
    event Settled(bytes32 indexed ticketId, bool passed);
    /// Its payment could not be taken.
    event Skipped(bytes32 indexed ticketId);

    /// Takes each payment, and pays the price on or back. The caller must be every ticket's verifier.
    function settleBatch(Entry[] calldata entries) external;
}

/// The calls are those of MPP's `session` intent. Anyone may send each.
interface IChannels is IPayer {
    event Deposited(bytes32 indexed channelId, uint256 amount);
    event Billed(bytes32 indexed channelId, uint256 earned, uint256 fees);
    event CloseRequested(bytes32 indexed channelId, uint256 closesAt);
    event Closed(bytes32 indexed channelId, uint256 refund);

    error InvalidChannel(string field);
    error ChannelExists(bytes32 channelId);
    /// It was never opened or has closed. For a top-up or a request, it may also be closing.
    error ChannelNotOpen(bytes32 channelId);
    error CloseNotRequested(bytes32 channelId);
    /// A newer bill has been paid.
    error StaleBill(uint256 earned, uint256 fees);
    error BillNotCovered(uint256 total, uint256 covered);

    /// The escrow's administrator can pause this and `topUp`, and cap a channel's deposit.
    function open(Channel calldata channel, bytes calldata authorization) external;

    /// The payment's nonce is the Keccak-256 of the channel's id and `salt`.
    function topUp(
        Channel calldata channel,
        uint128 amount,
        uint64 expiry,
        bytes32 salt,
        bytes calldata authorization
    ) external;

    /// Pays what the bill adds to the last one.
    function settle(Channel calldata channel, Bill calldata bill) external;

    /// `settle`, with a bill that `closes`. The rest goes back to the buyer.
    function close(Channel calldata channel, Bill calldata bill) external;

    /// Starts the notice, during which bills are still paid. Buyer or provider signs `Closing(bytes32 channelId)`.
    function requestClose(Channel calldata channel, address party, bytes calldata signature) external;

    /// After the notice, sends the rest back to the buyer.
    function withdraw(Channel calldata channel) external;

    function account(bytes32 channelId) external view returns (Account memory);
}
