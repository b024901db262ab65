//! Why a step did not happen, and whether it may have happened all the same.

use alloy::primitives::{Address, B256};
use holdback_api::Problem;
use holdback_protocol::escrow::{State, TermsError};
use holdback_protocol::log::Checkpoint;
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::SealError;

/// Messages may quote a node's or another party's text: escape them before they reach a terminal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("`{0}` is not a node's URL")]
    Url(String),
    /// The request may have been carried out.
    #[error("No answer from {url}: {cause}")]
    Unreachable { url: String, cause: String },
    /// The node answered with an error.
    #[error("{}", problem.detail)]
    Node { kind: ProblemKind, problem: Box<Problem> },
    /// The node took the request, and the chain refused its transaction.
    #[error("The chain refused: {0}")]
    Refused(String),
    /// An answer that no honest node gives. Nothing was signed because of it.
    #[error("The node's answer cannot be trusted: {0}")]
    Untrusted(String),
    /// The node has signed both, and cannot show that they are of one history.
    #[error(
        "The node's receipt log has forked or shrunk: you saw it at size {}, and its checkpoint of size {} does not agree",
        seen.head().size,
        shown.head().size
    )]
    Forked { seen: Box<Checkpoint>, shown: Box<Checkpoint> },
    #[error("The job is {state}, so {consequence}")]
    WrongState { state: State, consequence: &'static str },
    #[error("The task is not fit to fund")]
    Unfit,
    #[error("The node's fee of {asked} for each attempt is above the {allowed} that you allow")]
    FeeTooHigh { asked: Amount, allowed: Amount },
    #[error("The job has no arbiter, so nothing about it can be disputed")]
    NoArbiter,
    #[error("This node's token has no EIP-3009, so a signature cannot fund a job")]
    NoAuthorizations,
    /// Nothing was signed.
    #[error("Arbiter {arbiter} could not judge this job: {flaw}")]
    UnfitArbiter { arbiter: Address, flaw: &'static str },
    #[error("The job locks {stake} of stake under arbiter {arbiter}, and {owner} is {missing} short of that")]
    StakeShort { owner: Address, arbiter: Address, stake: Amount, missing: Amount },
    #[error("{owner} lets {allowance} jobs lock its stake under arbiter {arbiter} at once, and as many do")]
    AllowanceUsed { owner: Address, arbiter: Address, allowance: u8 },
    #[error("No job can have these terms: {0}")]
    Terms(#[from] TermsError),
    #[error("Sealing or opening the work failed: {0}")]
    Seal(#[from] SealError),
    #[error(transparent)]
    Stencil(#[from] holdback_stencil::StencilError),
    #[error("The parts cannot be sent. {0}")]
    Parts(holdback_protocol::receipt::Refusal),
    #[error("The signer did not sign: {0}")]
    Signer(Box<dyn std::error::Error + Send + Sync>),
    #[error("Could not read or write a file: {0}")]
    File(#[from] std::io::Error),
    /// From a call that went straight to the chain.
    #[error(transparent)]
    Chain(#[from] holdback_chain::Error),
    #[error("The endpoint's chain {chain_id} does not hold this deployment")]
    WrongChain { chain_id: u64 },
    #[error("The chain holds no {what} for job {job_id}")]
    NotOnChain { job_id: B256, what: &'static str },
}

/// What a caller can do about a node's error. [`Problem::code`] is finer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProblemKind {
    /// The same request will always be refused.
    Invalid,
    /// The signature was not accepted.
    Unauthenticated,
    /// The caller lacks the money.
    Unpaid,
    Forbidden,
    /// It does not exist, or is somebody else's.
    NotFound,
    /// The job's state does not allow it now.
    Conflict,
    TooLarge,
    /// The node was busy or failing for as long as the client tried.
    Unavailable,
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        let kind = match problem.status {
            401 => ProblemKind::Unauthenticated,
            402 => ProblemKind::Unpaid,
            403 => ProblemKind::Forbidden,
            404 => ProblemKind::NotFound,
            409 => ProblemKind::Conflict,
            413 => ProblemKind::TooLarge,
            408 | 429 | 500.. => ProblemKind::Unavailable,
            _ => ProblemKind::Invalid,
        };
        Self::Node { kind, problem: Box::new(problem) }
    }
}

impl Error {
    /// The kind of the node's error, if the node answered with one.
    pub fn kind(&self) -> Option<ProblemKind> {
        match self {
            Self::Node { kind, .. } => Some(*kind),
            _ => None,
        }
    }

    /// For programs. A node's own code is in its [`Problem`].
    pub fn code(&self) -> &str {
        match self {
            Self::Node { problem, .. } => &problem.code,
            Self::Url(_) => "url_invalid",
            Self::Unreachable { .. } => "node_unreachable",
            Self::Refused(_) | Self::Chain(holdback_chain::Error::Refused(_)) => "chain_refused",
            Self::Untrusted(_) => "node_untrusted",
            Self::Forked { .. } => "log_forked",
            Self::WrongState { .. } => "wrong_state",
            Self::Unfit => "task_unfit",
            Self::FeeTooHigh { .. } => "fee_too_high",
            Self::NoAuthorizations => "not_on_this_chain",
            Self::NoArbiter => "no_arbiter",
            Self::UnfitArbiter { .. } => "arbiter_unfit",
            Self::StakeShort { .. } => "stake_short",
            Self::AllowanceUsed { .. } => "allowance_used",
            Self::Terms(_) => "terms_invalid",
            Self::Seal(_) => "seal_failed",
            Self::Stencil(_) => "compress_failed",
            Self::Parts(_) => "parts_invalid",
            Self::Signer(_) => "signer_failed",
            Self::File(_) => "file_failed",
            Self::Chain(_) => "chain_failed",
            Self::WrongChain { .. } => "wrong_chain",
            Self::NotOnChain { .. } => "not_on_chain",
        }
    }
}

/// Gives `Untrusted` with this cause unless a check on an answer holds.
pub(crate) fn trust(holds: bool, otherwise: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Untrusted(otherwise.into())) }
}
