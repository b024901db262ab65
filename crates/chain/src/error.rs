//! Why a call to the chain failed, and whether it may have moved money all the same.

use alloy::primitives::{Address, B256, Bytes, U256};
use alloy::sol_types::{Revert, SolError, SolInterface};
use alloy::transports::TransportError;
use holdback_protocol::escrow::{State, TermsError};
use holdback_protocol::money::Amount;

use crate::bindings::escrow::EscrowErrors;
use crate::bindings::prepaid::PrepaidErrors;
use crate::bindings::token::TestTokenErrors;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Found by simulation: nothing was sent and no gas was spent.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Nothing was sent.
    #[error(transparent)]
    Terms(#[from] TermsError),
    /// If this answered the sending of a transaction, it may still be mined: read the job before trying again.
    #[error("the chain's RPC endpoint failed")]
    Rpc(#[source] TransportError),
    /// The transaction was sent and may be mined.
    #[error(
        "transaction {tx_hash} was sent, but its result could not be read; look it up before trying again"
    )]
    Unconfirmed { tx_hash: B256, source: Box<dyn std::error::Error + Send + Sync> },
    /// Gas was spent and nothing else changed.
    #[error("transaction {tx_hash} reverted, because the chain changed after it was simulated; try again")]
    Reverted { tx_hash: B256 },
    #[error("{address} is not {expected}; check the address and the chain")]
    WrongContract { address: Address, expected: &'static str },
    #[error("the chain's answer makes no sense: {0}")]
    Nonsense(String),
}

impl From<TransportError> for Error {
    fn from(error: TransportError) -> Self {
        match error.as_error_resp().and_then(|response| response.as_revert_data()) {
            Some(data) => Self::Refused(Refusal::decode(data)),
            None => Self::Rpc(error),
        }
    }
}

/// Why the escrow, its prepaid contract or its token refuses a call. Times are Unix seconds.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("no job can have this `{field}` in its terms")]
    InvalidTerms { field: String },
    #[error("{}", TermsError::DisputesUnsupported)]
    DisputesUnsupported,
    #[error("{0} cannot be paid: it is not the payee of the terms, or could never spend the money")]
    InvalidPayee(Address),
    #[error("there is no token at {0}; check the address and the chain")]
    InvalidToken(Address),
    #[error(
        "the token delivered {received} units of a deposit of {expected}; the escrow cannot work with it"
    )]
    DepositMismatch { expected: U256, received: U256 },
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
    #[error("this is possible only after Unix time {0}")]
    TooEarly(u64),
    #[error("a payout failed with less than {0} gas to spare; send the transaction with a higher gas limit")]
    NotEnoughGas(U256),
    #[error("the escrow cannot count more fees for this verifier; collect them and try again")]
    CollectFirst,
    #[error("the escrow owes {0} nothing")]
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
    /// The token's reason, with control characters escaped.
    #[error("the token refused: {0}")]
    Token(String),
    #[error("the contract reverted with data that is not understood: {0}")]
    Unknown(Bytes),
}

impl Refusal {
    fn decode(data: Bytes) -> Self {
        let escrow = EscrowErrors::abi_decode(&data).ok().and_then(Self::of_escrow);
        let ours = escrow.or_else(|| Self::of_prepaid(PrepaidErrors::abi_decode(&data).ok()?));
        ours.or_else(|| token_reason(&data).map(Self::Token)).unwrap_or(Self::Unknown(data))
    }

    fn of_escrow(error: EscrowErrors) -> Option<Self> {
        use EscrowErrors as E;
        Some(match error {
            E::InvalidTerms(e) => Self::InvalidTerms { field: e.field.escape_debug().to_string() },
            E::DisputesUnsupported(_) => Self::DisputesUnsupported,
            E::InvalidPayee(e) => Self::InvalidPayee(e.payee),
            E::InvalidToken(e) => Self::InvalidToken(e.token),
            E::DepositMismatch(e) => Self::DepositMismatch { expected: e.expected, received: e.received },
            E::WrongState(e) => Self::WrongState { job_id: e.jobId, state: State::from_code(e.state)? },
            E::WrongProvider(e) => Self::WrongProvider { expected: e.expected, given: e.given },
            E::WrongRound(e) => Self::WrongRound { expected: e.expected, given: e.given },
            E::WrongAttempt(e) => Self::WrongAttempt { expected: e.expected, given: e.given },
            E::NotSignedBy(e) => Self::NotSignedBy(e.signer),
            E::DeadlinePassed(e) => Self::DeadlinePassed(e.deadline),
            E::AcceptanceExpired(e) => Self::AcceptanceExpired(e.expiry),
            E::SubmittedTooLate(e) => Self::SubmittedTooLate { submitted_at: e.submittedAt, due: e.due },
            E::VerdictTooLate(e) => Self::VerdictTooLate(e.gradingEnd),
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
            E::OwnableInvalidOwner(_) => return None,
        })
    }

    /// The errors that it shares with the escrow are read as the escrow's.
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
}

fn units(count: U256) -> Amount {
    Amount::from_units(count.saturating_to())
}

/// USDC gives its reasons as strings, the test token as typed errors. The escrow uses no strings.
fn token_reason(data: &[u8]) -> Option<String> {
    use TestTokenErrors as E;
    if let Ok(revert) = Revert::abi_decode(data) {
        return Some(revert.reason.escape_debug().to_string());
    }
    Some(match TestTokenErrors::abi_decode(data).ok()? {
        E::InsufficientBalance(e) => {
            format!("{} holds {} units and needs {}", e.account, e.balance, e.needed)
        }
        E::TokenPaused(_) => "it is paused".into(),
        E::AccountBlocked(e) => format!("{} is on its blocklist", e.account),
        E::AuthorizationExpired(_) => "the authorization has expired".into(),
        E::AuthorizationSpent(_) => "the authorization was already used or cancelled".into(),
        E::AuthorizationNotSigned(_) => "the buyer did not sign this payment for these terms".into(),
        E::NotIssuer(_) => "only its deployer may mint, block or pause".into(),
        _ => return None,
    })
}
