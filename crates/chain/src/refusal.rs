//! A contract's reason for reverting, in plain words.

use alloy::primitives::{Address, B256, Bytes, U256};
use alloy::sol_types::{Revert, SolError, SolInterface};
use holdback_protocol::escrow::{Stage, State};
use holdback_protocol::money::Amount;

use crate::bindings::anchors::AnchorsErrors;
use crate::bindings::arbiters::ArbitersErrors;
use crate::bindings::court::CourtErrors;
use crate::bindings::escrow::EscrowErrors;
use crate::bindings::prepaid::PrepaidErrors;
use crate::bindings::reserve::ReserveErrors;
use crate::bindings::tickets::TicketsErrors;
use crate::bindings::token::TestTokenErrors;
use crate::bindings::tribunal::TribunalErrors;
use crate::bindings::vault::VaultErrors;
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

impl Refusal {
    /// An error that several contracts share is read as the first one's.
    pub(crate) fn decode(data: Bytes) -> Self {
        read(&data, Self::of_escrow)
            .or_else(|| read(&data, Self::of_prepaid))
            .or_else(|| read(&data, Self::of_vault))
            .or_else(|| read(&data, Self::of_court))
            .or_else(|| read(&data, Self::of_arbiters))
            .or_else(|| read(&data, Self::of_reserve))
            .or_else(|| read(&data, Self::of_tickets))
            .or_else(|| read(&data, Self::of_tribunal))
            .or_else(|| read(&data, |AnchorsErrors::LogMustGrow(e)| Some(Self::LogMustGrow(e.size))))
            .or_else(|| token_reason(&data).map(Self::Token))
            .unwrap_or(Self::Unknown(data))
    }

    fn of_escrow(error: EscrowErrors) -> Option<Self> {
        use EscrowErrors as E;
        Some(match error {
            E::InvalidTerms(e) => Self::InvalidTerms { field: text(&e.field) },
            E::NotTheCourt(e) => Self::NotTheCourt(e.caller),
            E::InvalidPayee(e) => Self::InvalidPayee(e.payee),
            E::InvalidToken(e) => Self::InvalidToken(e.token),
            E::DepositMismatch(e) => Self::DepositMismatch { expected: e.expected, received: e.received },
            E::DepositShort(e) => Self::DepositShort { needed: units(e.needed), received: units(e.received) },
            E::WrongState(e) => Self::WrongState { job_id: e.jobId, state: State::from_code(e.state)? },
            E::WrongProvider(e) => Self::WrongProvider { expected: e.expected, given: e.given },
            E::WrongRound(e) => Self::WrongRound { expected: e.expected, given: e.given },
            E::WrongAttempt(e) => Self::WrongAttempt { expected: e.expected, given: e.given },
            E::NotSignedBy(e) => Self::NotSignedBy(e.signer),
            E::DeadlinePassed(e) => Self::DeadlinePassed(e.deadline),
            E::AcceptanceExpired(e) => Self::AcceptanceExpired(e.expiry),
            E::SubmittedTooLate(e) => Self::SubmittedTooLate { submitted_at: e.submittedAt, due: e.due },
            E::VerdictTooLate(e) => Self::VerdictTooLate(e.gradingEnd),
            E::AwaitsVerdict(e) => Self::AwaitsVerdict(e.jobId),
            E::TooEarly(e) => Self::TooEarly(e.until),
            E::NotEnoughGas(e) => Self::NotEnoughGas(e.needed),
            E::NothingOwed(e) => Self::NothingOwed(e.account),
            E::SafeERC20FailedOperation(_) => Self::Token("it gave no reason".into()),
            E::CollectFirst(_) => Self::CollectFirst,
            E::FundingPaused(_) => Self::FundingPaused,
            E::DepositTooLarge(e) => {
                Self::DepositTooLarge { deposit: units(e.deposit), most: units(e.depositMax) }
            }
            E::OwnableUnauthorizedAccount(e) => Self::NotAdmin(e.account),
            _ => return None,
        })
    }

    fn of_prepaid(error: PrepaidErrors) -> Option<Self> {
        use PrepaidErrors as E;
        let exceeded = |period, cap, spent, deposit| Self::CapExceeded {
            period,
            cap: units(cap),
            spent: units(spent),
            deposit: units(deposit),
        };
        Some(match error {
            E::WrongBuyer(e) => Self::WrongBuyer(e.purse),
            E::NotDelegate(e) => Self::NotDelegate { owner: e.owner, delegate: e.delegate },
            E::DailyCapExceeded(e) => exceeded("day", e.cap, e.spent, e.deposit),
            E::MonthlyCapExceeded(e) => exceeded("month", e.cap, e.spent, e.deposit),
            E::InvalidDelegate(e) => Self::InvalidDelegate(e.delegate),
            E::StaleNonce(e) => Self::StaleNonce(e.last),
            E::MessageExpired(e) => Self::MessageExpired(e.expiry),
            E::NothingPrepaid(e) => Self::NothingPrepaid(e.owner),
            _ => return None,
        })
    }

    fn of_tickets(error: TicketsErrors) -> Option<Self> {
        use TicketsErrors as E;
        Some(match error {
            E::InvalidChannel(e) => Self::InvalidChannel { field: text(&e.field) },
            E::ChannelExists(e) => Self::ChannelExists(e.channelId),
            E::ChannelNotOpen(e) => Self::ChannelNotOpen(e.channelId),
            E::CloseNotRequested(e) => Self::CloseNotRequested(e.channelId),
            E::StaleBill(_) => Self::StaleBill,
            E::BillNotCovered(e) => Self::BillNotCovered { total: units(e.total), covered: units(e.covered) },
            _ => return None,
        })
    }

    fn of_tribunal(error: TribunalErrors) -> Option<Self> {
        use TribunalErrors as E;
        Some(match error {
            E::WrongStep(e) => Self::WrongStep(Step::from_code(e.step)?),
            E::NoPanel(_) => Self::NoPanel,
            E::NotSeated(e) => Self::NotSeated(e.judge),
            E::CannotAppeal(e) => Self::CannotAppeal(e.caller),
            E::InvalidJudge(e) => Self::InvalidJudge { field: text(&e.field) },
            _ => return None,
        })
    }

    fn of_vault(error: VaultErrors) -> Option<Self> {
        use VaultErrors as E;
        Some(match error {
            E::NotAllowed(e) => Self::NotAllowed(e.caller),
            E::WrongRules(e) => Self::WrongRules(e.inForce),
            E::NoRules(_) => Self::NoRules,
            E::InvalidStake(e) => Self::InvalidStake { field: text(&e.field) },
            E::NotEnrolled(e) => Self::NotEnrolled { owner: e.owner, provider: e.provider },
            E::NotEnoughStake(e) => Self::NotEnoughStake { needed: units(e.needed), free: units(e.free) },
            E::AllowanceUsed(e) => Self::AllowanceUsed(e.allowance),
            E::PledgeInUse(e) => Self::PledgeInUse { field: text(&e.field) },
            E::NothingToLeave(_) => Self::NothingToLeave,
            E::NothingToRelease(_) => Self::NothingToRelease,
            _ => return None,
        })
    }

    fn of_court(error: CourtErrors) -> Option<Self> {
        use CourtErrors as E;
        Some(match error {
            E::WrongCourt(e) => Self::WrongCourt(e.named),
            E::WrongStage(e) => Self::WrongStage { job_id: e.jobId, stage: Stage::from_code(e.stage) },
            E::NotChallengeable(e) => Self::NotChallengeable(e.jobId),
            E::InvalidBond(e) => Self::InvalidBond { field: text(&e.field) },
            E::AlreadyBonded(e) => Self::AlreadyBonded(e.jobId),
            E::NoBond(e) => Self::NoBond(e.jobId),
            E::RulingTooLate(e) => Self::RulingTooLate(e.until),
            E::ContradictoryRuling(_) => Self::ContradictoryRuling,
            E::TooManySignatures(e) => Self::TooManySignatures(e.members.saturating_to()),
            E::TooFewSignatures(e) => {
                Self::TooFewSignatures { needed: e.needed.saturating_to(), given: e.given.saturating_to() }
            }
            _ => return None,
        })
    }

    fn of_arbiters(error: ArbitersErrors) -> Option<Self> {
        use ArbitersErrors as E;
        Some(match error {
            E::InvalidPanel(e) => Self::InvalidPanel { field: text(&e.field) },
            E::AlreadyRegistered(e) => Self::AlreadyRegistered(e.arbiter),
            E::UnknownArbiter(e) => Self::UnknownArbiter(e.arbiter),
        })
    }

    fn of_reserve(error: ReserveErrors) -> Option<Self> {
        use ReserveErrors as E;
        Some(match error {
            E::AlreadyRepaid(e) => Self::AlreadyRepaid(e.jobId),
            E::DailyCapExceeded(e) => Self::GrantTooLarge(units(e.left)),
            E::NothingToClaim(e) => Self::NothingToClaim(e.account),
            _ => return None,
        })
    }
}

fn read<E: SolInterface>(data: &[u8], explain: fn(E) -> Option<Refusal>) -> Option<Refusal> {
    E::abi_decode(data).ok().and_then(explain)
}

fn text(reason: &str) -> String {
    reason.escape_debug().to_string()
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

fn units(count: U256) -> Amount {
    Amount::from_units(count.saturating_to())
}

/// USDC gives its reasons as strings, the test token as typed errors. The escrow uses no strings.
fn token_reason(data: &[u8]) -> Option<String> {
    use TestTokenErrors as E;
    if let Ok(revert) = Revert::abi_decode(data) {
        return Some(text(&revert.reason));
    }
    Some(match TestTokenErrors::abi_decode(data).ok()? {
        E::InsufficientBalance(e) => {
            format!("{} holds {} units and needs {}", e.account, e.balance, e.needed)
        }
        E::TokenPaused(_) => "it is paused".into(),
        E::AccountBlocked(e) => format!("{} is on its blocklist", e.account),
        E::AuthorizationExpired(_) => "the authorization has expired".into(),
        E::AuthorizationSpent(_) => "the authorization was already used or cancelled".into(),
        E::AuthorizationNotSigned(_) => "the payer did not sign this payment for these terms".into(),
        E::NotIssuer(_) => "only its deployer may mint, block or pause".into(),
        _ => return None,
    })
}
