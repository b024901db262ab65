// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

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
    /// How long the price waits after the deciding verdict. Zero settles in one step.
    uint32 window;
    /// Rules on challenges. This escrow requires zero.
    address arbiter;
    /// The contract that holds stake and bonds. This escrow requires zero.
    address disputes;
    /// What a provider locks by accepting. This escrow requires zero.
    uint128 stake;
}

/// A provider takes a job.
struct Acceptance {
    bytes32 jobId;
    address provider;
    address payee;
    /// How often the job has been reopened. It keeps a signature from serving a second time.
    uint32 round;
    /// The last second at which this acceptance may be used.
    uint64 expiry;
}

/// The verifier's decision on one attempt.
struct Verdict {
    bytes32 jobId;
    address provider;
    uint32 round;
    /// Counts from 1, over all rounds.
    uint8 attempt;
    bool passed;
    /// SHA-256 of what the provider submitted.
    bytes32 submission;
    uint64 submittedAt;
    /// SHA-256 of the evidence.
    bytes32 evidence;
    /// On a pass, the key to the work, encrypted to the buyer. Empty when the work is not sealed.
    bytes wrappedKey;
}

/// `Paid` and `Refunded` are final. No job of this escrow is ever `Challenged`.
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

/// All that is stored about a job: one slot, and a second for a payee that the terms do not imply.
struct Job {
    State state;
    uint8 attemptsUsed;
    uint32 round;
    /// Zero until somebody accepts, and again when the job reopens.
    address provider;
    /// `Accepted`: when the work is due. `Passed`, `Failed`: when the window ends.
    uint40 until;
    /// The acceptance chose a payee that is neither in the terms nor the provider itself.
    bool payeeStored;
}

/// Who got what over a job's whole life. The sum is the deposit.
struct Payouts {
    uint128 provider;
    uint128 treasury;
    uint128 judges;
    uint128 reserve;
    uint128 verifier;
    uint128 buyer;
}

/// Holds a buyer's money until a verdict, the buyer or the clock says where it goes.
///
/// Money can be lost unless the token moves exactly the amount asked, changes balances only by transfers,
/// moves nothing when it reports failure, and calls nobody during a transfer (but for ERC-1271's static call).
/// Money is frozen while the token is paused or blocks the escrow or the recipient.
///
/// Where a function takes a party's `signature`, that party may instead call it with an empty one. Signatures
/// are EIP-712, by key or by ERC-1271. The domain's salt is the hash of token, treasury, judges and reserve.
interface IEscrow {
    event Funded(bytes32 indexed jobId, address indexed buyer, uint256 deposit);
    event Accepted(bytes32 indexed jobId, address indexed provider, address payee, uint64 due);
    event Reopened(bytes32 indexed jobId, uint32 round);
    event Graded(bytes32 indexed jobId, uint8 attempt, bool passed, bytes32 evidence, bytes wrappedKey);
    /// Emitted exactly once for each job.
    event Ended(bytes32 indexed jobId, State state, Payouts payouts);
    /// The token refused a payout, which now waits for `withdraw`.
    event Credited(bytes32 indexed jobId, address indexed account, uint256 amount);
    event Withdrawn(address indexed account, uint256 amount);

    /// The named field of the terms holds a value that no job can have.
    error InvalidTerms(string field);
    /// The terms ask for an arbiter, a dispute contract or stake.
    error DisputesUnsupported();
    /// Money sent to this address could never be spent, or the terms name another payee.
    error InvalidPayee(address payee);
    error InvalidToken(address token);
    error DepositMismatch(uint256 expected, uint256 received);
    error WrongState(bytes32 jobId, State state);
    error WrongJob(bytes32 expected, bytes32 given);
    error WrongProvider(address expected, address given);
    error WrongRound(uint32 expected, uint32 given);
    error WrongAttempt(uint8 expected, uint8 given);
    error NotSignedBy(address signer);
    error DeadlinePassed(uint64 deadline);
    error AcceptanceExpired(uint64 expiry);
    error SubmittedTooLate(uint64 submittedAt, uint64 due);
    error VerdictTooLate(uint64 gradingEnd);
    /// The call is possible only after this second.
    error TooEarly(uint64 until);
    /// A payout failed with too little gas to tell whether the token refused it.
    error NotEnoughGas(uint256 needed);
    error NothingOwed(address account);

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

    /// The provider takes a funded job.
    function accept(Terms calldata terms, Acceptance calldata acceptance, bytes calldata signature) external;

    /// The buyer ends a job that nobody holds, by signing `Cancellation(bytes32 jobId,uint32 round)`.
    function cancel(Terms calldata terms, bytes calldata signature) external;

    /// The provider gives up, by signing `Abandonment(bytes32 jobId,uint32 round)`.
    /// An open job reopens; any other is refunded.
    function abandon(Terms calldata terms, bytes calldata signature) external;

    /// As `abandon`, by anyone, once the work time and the grading time are over.
    function lapse(Terms calldata terms) external;

    /// The buyer pays without a verdict, by signing `Approval(bytes32 jobId,address provider,uint32 round)`.
    function approve(Terms calldata terms, bytes calldata signature) external;

    /// Applies the verifier's verdict on the next attempt.
    function settle(Terms calldata terms, Verdict calldata verdict, bytes calldata signature) external;

    /// Pays what waited, once the window is over. Anyone may call it.
    function finalize(Terms calldata terms) external;

    /// Returns what is left of an undecided job once deadline and grading time are over. Anyone may call it.
    function refund(Terms calldata terms) external;

    /// Sends `account` all that it is owed. Anyone may call it.
    function withdraw(address account) external;

    /// Fees earned and payouts refused, not yet withdrawn.
    function owed(address account) external view returns (uint256);

    function job(bytes32 id) external view returns (Job memory);

    function jobId(Terms calldata terms) external view returns (bytes32);
}
