// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Acceptance, Terms} from "./IEscrow.sol";

/// An owner sets a delegate's caps. A cap of zero revokes the delegate.
struct Grant {
    address owner;
    address delegate;
    uint128 dailyCap;
    uint128 monthlyCap;
    /// Greater than in the last grant to this delegate, so that a newer grant voids all older ones, sent or not.
    /// A revocation may also equal it, so that no grant can get in its way.
    uint64 nonce;
    /// The last second at which this may be used.
    uint64 expiry;
}

/// An owner takes up to `amount` out of its prepaid balance.
struct Reclaim {
    address owner;
    uint128 amount;
    /// Any that the owner has not used here. Were they ordered, one that is too large would lock the money in.
    uint64 nonce;
    /// The last second at which this may be used.
    uint64 expiry;
}

/// Who pays for a job from a prepaid balance. `signature` is the delegate's, on `Spending(bytes32 jobId)` unless
/// the call names another message.
struct Spender {
    address owner;
    /// The owner may name itself, and then has no caps.
    address delegate;
    bytes signature;
}

/// Days and months are those of the calendar, in UTC.
struct Allowance {
    uint128 dailyCap;
    uint128 monthlyCap;
    uint128 spentToday;
    uint128 spentThisMonth;
    uint64 nonce;
    uint64 lastSpentAt;
}

/// Lets an owner's delegates fund jobs from the owner's prepaid balance, under caps.
///
/// The balance is what the token holds at `purseOf(owner)`, so any transfer to that address is a deposit. The
/// purse is the job's buyer, so all that the escrow returns lands there. Money leaves it only for the escrow,
/// the owner, or a `draw`. A job's whole deposit counts against the caps, and nothing that happens later takes it off.
///
/// It has no administrator. Signatures are in the escrow's domain. An owner's follow the escrow's rules; a
/// delegate is a key, and always signs.
interface IPrepaid {
    event Granted(address indexed owner, address indexed delegate, uint128 dailyCap, uint128 monthlyCap);
    event Spent(address indexed owner, address indexed delegate, bytes32 indexed jobId, uint256 amount);
    event Reclaimed(address indexed owner, uint256 amount);

    /// The terms' buyer is not the owner's purse.
    error WrongBuyer(address purse);
    error NotDelegate(address owner, address delegate);
    error DailyCapExceeded(uint256 cap, uint256 spent, uint256 deposit);
    error MonthlyCapExceeded(uint256 cap, uint256 spent, uint256 deposit);
    /// The delegate is zero or the owner.
    error InvalidDelegate(address delegate);
    /// The nonce is used up, or not above that of the last grant.
    error StaleNonce(uint64 last);
    error MessageExpired(uint64 expiry);
    error NothingPrepaid(address owner);

    function grant(Grant calldata message, bytes calldata signature) external;

    /// Pays the owner, and nobody else.
    function reclaim(Reclaim calldata message, bytes calldata signature) external;

    /// The escrow's `fund`, from a prepaid balance.
    function spend(Terms calldata terms, Spender calldata spender) external;

    /// The escrow's `fundAndAccept`, from a prepaid balance. The provider must sign, even if it sends the call.
    function spendAndAccept(
        Terms calldata terms,
        Spender calldata spender,
        Acceptance calldata acceptance,
        bytes calldata signature
    ) external;

    /// Pays the caller once, within the caps. The spender signs `Drawing(address owner,address to,bytes32 purpose,
    /// uint256 amount)`, whose digest stands for the job's id. It never expires, so `to` should be a contract that does.
    function draw(bytes32 purpose, uint256 amount, Spender calldata spender) external returns (address purse);

    /// Whether `buyer` is a purse whose owner agrees to `digest`, or else the delegate that funded this job
    /// and has not been revoked. Other delegates have no say: they could approve work of their own.
    function agreesForBuyer(
        bytes32 id,
        address buyer,
        address sender,
        bytes32 digest,
        bytes calldata signature
    ) external view returns (bool);

    /// Whether the token's `digest` is the payment that is being made in this very call.
    function isPaying(bytes32 digest) external view returns (bool);

    function allowance(address owner, address delegate) external view returns (Allowance memory);

    /// Who funded a job from a prepaid balance. Zero for any other job.
    function delegateOf(bytes32 id) external view returns (address);

    /// Known before the purse exists; its first use creates it.
    function purseOf(address owner) external view returns (address);
}
