//! Why the desk did not do what it was asked.

use holdback_protocol::escrow::State;

pub(crate) type Result<T, E = DeskError> = std::result::Result<T, E>;

/// After any but [`DeskError::Denied`] the step may have been taken all the same. Asking again is always safe.
#[derive(Debug, thiserror::Error)]
pub enum DeskError {
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error(transparent)]
    Store(#[from] holdback_store::Error),
    #[error(transparent)]
    Chain(#[from] holdback_chain::Error),
    #[error("the scratch folder failed: {0}")]
    Scratch(#[from] std::io::Error),
    #[error("the directory's search failed: {0}")]
    Directory(String),
    #[error("stored data is missing or cannot be read: {0}")]
    Damaged(String),
}

impl DeskError {
    /// Whether what is stored is at fault, so that trying again would not help.
    pub(crate) fn is_damage(&self) -> bool {
        match self {
            Self::Store(holdback_store::Error::Blob(error)) => {
                error.kind() == std::io::ErrorKind::InvalidData
            }
            other => matches!(other, Self::Damaged(_)),
        }
    }
}

/// Nothing was changed. The text is for the caller.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Denial {
    pub kind: DenialKind,
    pub code: &'static str,
    pub detail: String,
    pub hint: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DenialKind {
    /// It would be refused at any time.
    Invalid,
    Forbidden,
    /// The payment that came with it is no good.
    Unpaid,
    /// Also for what belongs to somebody else, so that ids cannot be probed.
    Missing,
    /// Not in the job's present state.
    Conflict,
    /// The same request may work in a moment.
    Busy,
    /// The caller has had its share for now.
    Later {
        seconds: u64,
    },
}

impl DenialKind {
    pub(crate) fn because(
        self,
        code: &'static str,
        detail: impl Into<String>,
        hint: impl Into<String>,
    ) -> DeskError {
        Denial { kind: self, code, detail: detail.into(), hint: hint.into() }.into()
    }
}

pub(crate) fn missing(what: &str, id: impl std::fmt::Display) -> DeskError {
    let detail = format!("This node has no {what} {id} that you may see");
    DenialKind::Missing.because("not_found", detail, "Check the id, the node and the wallet")
}

pub(crate) fn wrong_state(state: State, rule: &str) -> DeskError {
    let detail = format!("The job is {state}, and {rule}");
    DenialKind::Conflict.because("wrong_state", detail, "Read the job to see where it stands")
}

pub(crate) fn only(party: &str, deed: &str) -> DeskError {
    DenialKind::Forbidden.because(
        "wrong_party",
        format!("Only {party} can {deed}"),
        "Use that party's wallet",
    )
}
