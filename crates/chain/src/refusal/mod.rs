//! A contract's reason for reverting, in plain words.

mod decode;

use alloy::primitives::{Address, B256, Bytes, U256};
use holdback_protocol::escrow::{Stage, State};
use holdback_protocol::money::Amount;

use crate::tribunal::Step;

/// Why one of the contracts, or their token, refuses a call. Times are Unix seconds.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("no job can have this `{field}` in its terms{}", about_term(field))]
    InvalidTerms { field: String },
    #[error("{0} cannot be paid: it is not the payee of the terms, or could never spend the money")]
    InvalidPayee(Address),
    #[error("there is no token at {0}; check the address and the chain")]
    InvalidToken(Address),
    #[error(
        "the token delivered {received} units of a deposit of {expected}; the escrow cannot work with it"
    )]
    DepositMismatch { expected: U256, received: U256 },
    #[error("{received} could be taken from the job's deposit address, and the job needs {needed}")]
    DepositShort { needed: Amount, received: Amount },
    #[error("job {job_id} is {state}, which does not allow this")]
    WrongState { job_id: B256, state: State },
    #[error("the message is for job {given}, but these terms are job {expected}")]
    WrongJob { expected: B256, given: B256 },
    #[error("the message names provider {given}, but the job's provider is {expected}")]
    WrongProvider { expected: Address, given: Address },
    #[error("the message is for round {given}, but the job is in round {expected}; sign it again")]
    WrongRound { expected: u32, given: u32 },
    #[error(
        "the verdict is on attempt {given}, but attempt {expected} is next; verdicts count once, in order"
    )]
    WrongAttempt { expected: u8, given: u8 },
    #[error("{0} did not sign this message for this escrow and chain")]
    NotSignedBy(Address),
    #[error("the job's deadline passed at Unix time {0}")]
    DeadlinePassed(u64),
    #[error("the acceptance expired at Unix time {0}; sign a new one")]
    AcceptanceExpired(u64),
    #[error("the work was submitted at Unix time {submitted_at}, after it was due at {due}")]
    SubmittedTooLate { submitted_at: u64, due: u64 },
    #[error("the grading time ended at Unix time {0}, so no verdict counts any more")]
    VerdictTooLate(u64),
    #[error(
        "job {0} has a committed result, so it can be neither abandoned nor committed again; \
         wait for its verdict"
    )]
    AwaitsVerdict(B256),
    #[error("this is possible only after Unix time {0}")]
    TooEarly(u64),
    #[error("a payout failed with less than {0} gas to spare; send the transaction with a higher gas limit")]
    NotEnoughGas(U256),
    #[error("the escrow cannot count more fees for this verifier; collect them and try again")]
    CollectFirst,
    #[error("the contract owes {0} nothing")]
    NothingOwed(Address),
    #[error("the escrow's administrator has paused new jobs; those under way go on")]
    FundingPaused,
    #[error(
        "the job's price and fees come to {deposit}, and the escrow's administrator allows at most {most}"
    )]
    DepositTooLarge { deposit: Amount, most: Amount },
    #[error("{0} is not the escrow's administrator or, to accept that role, the proposed one")]
    NotAdmin(Address),
    #[error("a job that is paid from this prepaid balance must name {0} as its buyer")]
    WrongBuyer(Address),
    #[error("{delegate} may not spend the prepaid balance of {owner}; the owner must first grant it caps")]
    NotDelegate { owner: Address, delegate: Address },
    /// `period` is `day` or `month`.
    #[error(
        "the job needs {deposit}, and the delegate has spent {spent} of its {cap} for this {period} (UTC); \
         wait for the next {period}, or ask the owner for a higher cap"
    )]
    CapExceeded { period: &'static str, cap: Amount, spent: Amount, deposit: Amount },
    #[error("{0} cannot be a delegate; name a key other than the owner's")]
    InvalidDelegate(Address),
    #[error("this message was used already or a newer one has replaced it; sign one with a nonce above {0}")]
    StaleNonce(u64),
    #[error("the message expired at Unix time {0}; sign a new one")]
    MessageExpired(u64),
    #[error("there is nothing to take from the prepaid balance of {0}")]
    NothingPrepaid(Address),
    #[error("{0} is not the dispute contract that the terms name; go through that")]
    NotTheCourt(Address),
    #[error("{0} may not make this call; `holdback admin status` shows who administers the contracts")]
    NotAllowed(Address),
    #[error("the terms name a dispute contract that is no longer in force; post the job again with {0}")]
    WrongRules(Address),
    #[error("the vault has no such rules: none are in force or proposed, or that address holds no contract")]
    NoRules,
    #[error("no pot can have this `{field}`{}", about_stake(field))]
    InvalidStake { field: String },
    #[error("{provider} may not lock the stake of {owner}; the owner must first run `holdback stake enrol`")]
    NotEnrolled { owner: Address, provider: Address },
    #[error(
        "the job locks {needed} of the payee's stake under its arbiter, and {free} is free; \
         add more with `holdback stake add`"
    )]
    NotEnoughStake { needed: Amount, free: Amount },
    #[error(
        "the payee's stake already backs the {0} jobs that it allows at once; \
         wait for a window to end, or raise the allowance with `holdback stake set`"
    )]
    AllowanceUsed(u8),
    #[error("the pot's `{field}` cannot fall while {}; wait, or leave it as it is", in_use(field))]
    PledgeInUse { field: String },
    #[error("no stake can leave this pot: it is empty, or none was asked back; see `holdback stake show`")]
    NothingToLeave,
    #[error("none of these jobs still holds a lock after its window; see `holdback stake show`")]
    NothingToRelease,
    #[error("this court is not the job's dispute contract, which is {0}; a job with none cannot be disputed")]
    WrongCourt(Address),
    /// `stage` is none if the job has no case.
    #[error("job {job_id} {}", about_stage(*stage))]
    WrongStage { job_id: B256, stage: Option<Stage> },
    #[error("job {0} cannot be challenged: it has no deciding verdict, or the window after that is over")]
    NotChallengeable(B256),
    #[error("a buyer's bond cannot have this `{field}`: only the buyer gives one, of more than nothing")]
    InvalidBond { field: String },
    #[error("the buyer has already given a bond for job {0}, and can do so only once")]
    AlreadyBonded(B256),
    #[error("the court holds no buyer's bond for job {0}")]
    NoBond(B256),
    #[error("the time for a ruling ended at Unix time {0}; end the case with `holdback job finalize`")]
    RulingTooLate(u64),
    #[error("a ruling cannot pay a provider whom it finds at fault; change one of the two")]
    ContradictoryRuling,
    #[error(
        "the ruling has {given} of the {needed} signatures that it needs; \
         have more members sign, other than the job's verifier"
    )]
    TooFewSignatures { needed: u8, given: u8 },
    #[error("the ruling has more entries for signatures than the panel's {0} members; give one for each")]
    TooManySignatures(u8),
    #[error("no panel can have this `{field}`")]
    InvalidPanel { field: String },
    #[error("the arbiter {0} is registered already, and can be named in terms")]
    AlreadyRegistered(Address),
    #[error("no panel is registered as the arbiter {0}; check the address, or register the panel first")]
    UnknownArbiter(Address),
    #[error("the reserve has already repaid job {0}")]
    AlreadyRepaid(B256),
    #[error("the reserve can grant only {0} more today (UTC); grant the rest tomorrow")]
    GrantTooLarge(Amount),
    #[error("the reserve has nothing for {0}: it awarded nothing, or is empty until more fees are collected")]
    NothingToClaim(Address),
    #[error("this log is already anchored at size {0}, and may only grow")]
    LogMustGrow(u64),
    #[error("no channel can have this `{field}`")]
    InvalidChannel { field: String },
    #[error("channel {0} has been opened already")]
    ChannelExists(B256),
    #[error("channel {0} was never opened, is closing, or has closed")]
    ChannelNotOpen(B256),
    #[error("nobody has asked for channel {0} to close")]
    CloseNotRequested(B256),
    #[error("a newer bill of this channel has been paid")]
    StaleBill,
    #[error("the bill comes to {total}, and voucher and deposit cover {covered}")]
    BillNotCovered { total: Amount, covered: Amount },
    #[error("the trial is not at that step, but at `{}`; see `holdback judge case`", step_name(.0))]
    WrongStep(Step),
    #[error("fewer than three vendors have a judge that is staked and free to sit")]
    NoPanel,
    #[error("{0} has no seat on this panel, or has voted")]
    NotSeated(Address),
    #[error("{0} cannot appeal: only the side that lost can")]
    CannotAppeal(Address),
    #[error(
        "the tribunal refuses this `{field}`: up to 24 judges, whom its keeper admits, have weights of 50 to 150"
    )]
    InvalidJudge { field: String },
    /// The token's reason, with control characters escaped.
    #[error("the token refused: {0}")]
    Token(String),
    #[error("the contract reverted with data that is not understood: {0}")]
    Unknown(Bytes),
}

fn about_term(field: &str) -> &'static str {
    match field {
        "window" => {
            ": it is at most 365 days; with an arbiter it is not zero, and ends within 60 days of funding"
        }
        "disputes" => ": with an arbiter it must be the vault's rules in force",
        _ => "",
    }
}

fn about_stake(field: &str) -> &'static str {
    match field {
        "amount" | "floor" => ": a pot holds at most a billion USDC, and stake is more than nothing",
        "arbiter" => ": name the arbiter who may rule on the stake",
        "allowance" => ": it is 1 to 255 jobs",
        "nonce" => ": take one above the last, or the Unix time in milliseconds",
        "notice" => ": it is at most 90 days",
        _ => "",
    }
}

fn in_use(field: &str) -> &'static str {
    match field {
        "notice" => "it holds stake",
        "floor" => "a job holds a lock, or it holds stake and has a notice or a case",
        _ => "a job holds a lock",
    }
}

fn step_name(step: &Step) -> String {
    format!("{step:?}").to_lowercase()
}

fn about_stage(stage: Option<Stage>) -> &'static str {
    match stage {
        None => "has no case; it must be challenged or held first",
        Some(Stage::Open) => "has an open case; wait for its ruling",
        Some(Stage::Ruled) => "was ruled on already, and a job has only one case",
        Some(Stage::Expired) => "had a case that expired, and a job has only one case",
    }
}
