// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IPayer} from "./IPayer.sol";

/// What buyer and provider agree to. Its EIP-712 hash is the job's id and the nonce of the buyer's payment.
/// Amounts are in the token's smallest unit, times in seconds.
struct Terms {
    /// SHA-256 of the pinned task.
    bytes32 work;
    /// Tells apart jobs that are otherwise the same.
    bytes32 salt;
    address buyer;
    /// Zero makes the job open to any provider.
    address provider;
    /// Where a named provider is paid. Zero leaves it to the acceptance.
    address payee;
    /// Signs the verdicts and earns `verifierFee` for each.
    address verifier;
    uint128 price;
    uint128 verifierFee;
    /// Verdicts that the deposit pays for, over all providers.
    uint8 attempts;
    /// The last second at which work may be submitted.
    uint64 deadline;
    /// How long after accepting a provider may submit. Zero means until the deadline.
    uint32 workTime;
    /// How long after the work is due a verdict may still arrive.
    uint32 gradingTime;
    /// How long after the deciding verdict it can be challenged. Zero settles in one step.
    uint32 window;
    /// The panel that rules on challenges, as `IArbiters` names it. Zero means that there are none.
    address arbiter;
    /// The vault's rules at the time of funding, if there is an arbiter.
    address disputes;
    /// What accepting locks of the payee's stake. If it covers the price, a pass is paid at once; if not, the
    /// price waits out the window.
    uint128 stake;
}

/// A provider takes a job. It is signed with `bytes32 jobId` in front, which the escrow supplies.
struct Acceptance {
    address provider;
    address payee;
    /// How often the job has been reopened. It keeps a signature from serving a second time.
    uint32 round;
    /// The last second at which this acceptance may be used.
    uint64 expiry;
}

/// The verifier's decision on one attempt. It is signed with `bytes32 jobId` and `address provider` in front,
/// which the escrow supplies, and `bytes wrappedKey` behind.
struct Verdict {
    uint32 round;
    /// Counts from 1, over all rounds.
    uint8 attempt;
    bool passed;
    /// SHA-256 of what the provider submitted.
    bytes32 submission;
    uint64 submittedAt;
    /// SHA-256 of the evidence.
    bytes32 evidence;
}

/// The token's EIP-3009 `TransferWithAuthorization` to a job's deposit address. With `from` zero there is none.
struct Transfer {
    address from;
    uint256 value;
    uint256 validAfter;
    uint256 validBefore;
    bytes32 nonce;
    bytes signature;
}

/// `Paid` and `Refunded` are final here. A price that was paid at once can still be clawed back from the vault.
enum State {
    Unfunded,
    Funded,
    Accepted,
    Passed,
    Failed,
    Challenged,
    Paid,
    Refunded
}

struct Job {
    State state;
    uint8 attemptsUsed;
    uint32 round;
    /// Zero until somebody accepts, and again when the job reopens.
    address provider;
    /// `Accepted`: when the work is due. `Passed`, `Failed`: when the window ends. `Challenged`: when the
    /// time for a ruling ends.
    uint40 until;
}

/// Who got what over a job's whole life. The sum is the deposit.
struct Payouts {
    uint256 provider;
    uint256 treasury;
    uint256 judges;
    uint256 reserve;
    uint256 verifier;
    uint256 buyer;
}

/// Fees from one verifier's jobs that wait for `collect`.
struct Fees {
    uint256 verifier;
    uint256 treasury;
    uint256 judges;
    uint256 reserve;
}

/// Holds a buyer's money until a verdict, the buyer or the clock says where it goes.
///
/// Money can be lost unless the token moves exactly the amount asked, changes balances only by transfers,
/// moves nothing when it reports failure, and calls nobody during a transfer (but for ERC-1271's static call).
/// Money is frozen while the token is paused or blocks the escrow or the recipient.
///
/// Where a function takes a party's `signature`, that party may instead call it with an empty one. Signatures
/// are EIP-712, by key or by ERC-1271. The domain's salt is the hash of token, treasury, judges and reserve.
/// For a job that is paid from a prepaid balance, `IPrepaid` says who may sign as the buyer.
interface IEscrow is IPayer {
    // A call that changes a `Job` emits one of these nine, and a job's last is its only `Paid` or `Refunded`.
    // `message` is the EIP-712 struct hash of what was signed to cause the change, or zero if time caused it.
    event Funded(bytes32 indexed jobId);
    event Accepted(bytes32 indexed jobId, bytes32 message);
    event Reopened(bytes32 indexed jobId, bytes32 message);
    event FailedWithAttemptsLeft(bytes32 indexed jobId, bytes32 message);
    event Passed(bytes32 indexed jobId, bytes32 message);
    event Failed(bytes32 indexed jobId, bytes32 message);
    event Challenged(bytes32 indexed jobId, bytes32 message);
    event Paid(bytes32 indexed jobId, bytes32 message);
    event Refunded(bytes32 indexed jobId, bytes32 message);

    /// The block's time and `lot` fix the draw that decides whether the next attempt's result is audited.
    event Committed(bytes32 indexed jobId, bytes32 lot);
    /// A pass carried a key, so the buyer can open the work without the verifier.
    event KeyDelivered(bytes32 indexed jobId, bytes wrappedKey);
    /// Money at the job's deposit address that the job did not need has gone to its buyer.
    event Returned(bytes32 indexed jobId, uint256 amount);
    event Collected(address indexed verifier, Fees fees);

    /// The named field of the terms holds a value that no job can have.
    error InvalidTerms(string field);
    /// Only the dispute contract that the terms name may do this.
    error NotTheCourt(address caller);
    /// Money sent to this address could never be spent, or the terms name another payee.
    error InvalidPayee(address payee);
    error InvalidToken(address token);
    error DepositMismatch(uint256 expected, uint256 received);
    /// The job's deposit address gave up less than is needed.
    error DepositShort(uint256 needed, uint256 received);
    error WrongState(bytes32 jobId, State state);
    error WrongProvider(address expected, address given);
    error WrongRound(uint32 expected, uint32 given);
    error WrongAttempt(uint8 expected, uint8 given);
    error NotSignedBy(address signer);
    error DeadlinePassed(uint64 deadline);
    error AcceptanceExpired(uint64 expiry);
    error SubmittedTooLate(uint64 submittedAt, uint64 due);
    error VerdictTooLate(uint64 gradingEnd);
    /// A result is committed, so the job can be neither abandoned nor committed again before its verdict.
    error AwaitsVerdict(bytes32 jobId);
    /// The call is possible only after this second.
    error TooEarly(uint64 until);
    /// A counter of uncollected fees would reach 2^62.
    error CollectFirst();

    /// Takes `price + attempts * verifierFee` from the buyer. `authorization` signs the token's EIP-3009
    /// `ReceiveWithAuthorization`, valid after 0 and before the deadline, with the job's id as its nonce.
    function fund(Terms calldata terms, bytes calldata authorization) external;

    /// `fund`, then `accept`.
    function fundAndAccept(
        Terms calldata terms,
        bytes calldata authorization,
        Acceptance calldata acceptance,
        bytes calldata signature
    ) external;

    /// Submits `payment` if that is still possible, and funds the job with what its deposit address then holds. What is
    /// over goes to the buyer. Then `accept`, unless the acceptance's provider is zero. The buyer signs nothing.
    function fundFromAddress(
        Terms calldata terms,
        Transfer calldata payment,
        Acceptance calldata acceptance,
        bytes calldata signature
    ) external;

    /// Sends the buyer all that the job's deposit address holds. While the job could still be funded, that takes the
    /// buyer's signature on `Cancellation(bytes32 jobId,uint32 round)` for round 0.
    function recover(Terms calldata terms, bytes calldata signature) external;

    /// The provider takes a funded job.
    function accept(Terms calldata terms, Acceptance calldata acceptance, bytes calldata signature) external;

    /// The buyer ends a job that nobody holds, by signing `Cancellation(bytes32 jobId,uint32 round)`.
    function cancel(Terms calldata terms, bytes calldata signature) external;

    /// The provider gives up, by signing `Abandonment(bytes32 jobId,uint32 round)`.
    /// An open job reopens; any other is refunded. It is refused while a result is committed.
    function abandon(Terms calldata terms, bytes calldata signature) external;

    /// As `abandon`, by anyone, once the work time and the grading time are over.
    function lapse(Terms calldata terms) external;

    /// The buyer pays without a verdict, by signing `Approval(bytes32 jobId,address provider,uint32 round)`.
    function approve(Terms calldata terms, bytes calldata signature) external;

    /// The verifier commits the provider to a result that may be drawn for audit, by signing
    /// `Commitment(bytes32 jobId,uint32 round,uint8 attempt,bytes32 lot)` for the next attempt. It works once for
    /// an attempt in a round, while a verdict still could. Until that verdict the provider cannot `abandon`, which a
    /// forger would do on seeing that it is drawn. Every other way out stays open.
    function commit(Terms calldata terms, bytes32 lot, bytes calldata signature) external;

    /// Applies the verifier's verdict on the next attempt. On a pass, `wrappedKey` is the key to the work,
    /// encrypted to the buyer; it is empty when the work is not sealed.
    function settle(
        Terms calldata terms,
        Verdict calldata verdict,
        bytes calldata wrappedKey,
        bytes calldata signature
    ) external;

    /// For the terms' dispute contract: stops a job until `until`, at most 30 days on. It works while the work is
    /// not overdue, or within the window of a price that waits.
    function suspend(Terms calldata terms, uint64 until, bytes32 message) external;

    /// For the terms' dispute contract: ends a suspended job, in time.
    function resolve(Terms calldata terms, bool pays, bytes32 message) external;

    /// For the vault: names the dispute contract that new jobs must have.
    function followRules(address rules) external;

    /// Pays what waited, once the window or the time for a ruling is over. Only a pass then pays the provider.
    /// Anyone may call it.
    function finalize(Terms calldata terms) external;

    /// Returns what is left of an undecided job once deadline and grading time are over. Anyone may call it.
    function refund(Terms calldata terms) external;

    /// Pays `verifier` its fees, and treasury, judges and reserve their shares of its jobs. Anyone may call it.
    function collect(address verifier) external;

    /// For a job that was paid at once against stake, the end of its window. Zero for any other.
    function revocableUntil(bytes32 id) external view returns (uint64);

    /// Where the job's provider is paid, and so whose stake answers for it. Zero while nobody holds the job.
    function payee(Terms calldata terms) external view returns (address);

    /// Who got what from a job that has ended.
    function payouts(Terms calldata terms) external view returns (Payouts memory);

    function fees(address verifier) external view returns (Fees memory);

    function job(bytes32 id) external view returns (Job memory);

    function depositAddress(bytes32 id) external view returns (address);

    function jobId(Terms calldata terms) external view returns (bytes32);
}
