//! Why a node does not start, or an operator's command on its storage does not work.

use std::io;

use holdback_chain::DeployedError;
use holdback_devchain::OpenError;
use holdback_jobs::{Denial, DenialKind, DeskError, causes};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("another node is running on this data folder; stop it, or give another with --data")]
    InUse,
    #[error("the folder cannot be used: {0}")]
    Folder(#[from] io::Error),
    #[error(transparent)]
    Embedded(#[from] OpenError),
    #[error("the data folder's deployment.json cannot be read: {0}")]
    Deployment(#[from] DeployedError),
    #[error("the chain did not answer; check --rpc-url: {0}")]
    Chain(String),
    #[error(transparent)]
    Queue(#[from] holdback_queue::LinkError),
    #[error("{0}")]
    Mismatch(String),
    #[error("{}. {}", .0.detail, .0.hint)]
    Refused(Denial),
    #[error(transparent)]
    Store(#[from] holdback_store::Error),
    #[error(transparent)]
    Desk(DeskError),
}

impl StartError {
    pub(crate) fn refused(code: &'static str, detail: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Refused(Denial { kind: DenialKind::Conflict, code, detail: detail.into(), hint: hint.into() })
    }
}

impl From<holdback_chain::Error> for StartError {
    fn from(error: holdback_chain::Error) -> Self {
        Self::Chain(causes(&error))
    }
}

impl From<DeskError> for StartError {
    fn from(error: DeskError) -> Self {
        match error {
            DeskError::Denied(denial) => Self::Refused(denial),
            DeskError::Chain(error) => error.into(),
            other => Self::Desk(other),
        }
    }
}
