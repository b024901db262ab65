//! Why a job could not take its next step.

use holdback_protocol::escrow::State;

/// Only [`Error::Chain`] can follow a transaction; after any other, no money has moved.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the terms are for {0}")]
    WrongTerms(&'static str),
    #[error("the job is {0}, and takes no more work")]
    Closed(State),
    #[error("the submission is not the provider's own for this job's next attempt")]
    WrongSubmission,
    #[error("the work came {0} s after it was due")]
    Late(u64),
    #[error("the evidence is for another task or submission")]
    WrongEvidence,
    /// Nobody's fault. No attempt is spent, and the same submission may be graded again.
    #[error("the verdict is undecided: {0}")]
    Undecided(String),
    #[error(transparent)]
    Chain(#[from] holdback_chain::Error),
}
