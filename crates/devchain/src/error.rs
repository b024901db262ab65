//! Why the chain cannot be opened, and why a request was refused, in the codes and words that clients look for.

use std::io;
use std::path::PathBuf;

use alloy::primitives::Bytes;
use alloy::rpc::json_rpc::ErrorPayload;
use revm::context::result::InvalidTransaction;

/// Why a chain's folder cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another process has the chain in {} open; stop it, or use another folder", .0.display())]
    InUse(PathBuf),
    #[error("{} is not a journal that this version of Holdback reads; use the version that wrote it", .0.display())]
    UnknownFormat(PathBuf),
    #[error("{} is damaged at byte {offset}; restore its folder from a backup", path.display())]
    Damaged { path: PathBuf, offset: u64 },
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("execution reverted")]
    Reverted(Bytes),
    #[error("EVM error: {0}")]
    Halted(String),
    #[error("{0}")]
    Rejected(String),
    #[error("the embedded chain has no method `{0}`")]
    UnknownMethod(String),
    #[error("invalid params: {0}")]
    Params(String),
    #[error("{0}")]
    Limit(String),
    #[error("the request is not JSON: {0}")]
    NotJson(String),
    #[error("invalid request: {0}")]
    NotARequest(&'static str),
    #[error("the embedded chain's journal {0}")]
    Storage(String),
}

/// Strangers read these, so they name no path.
impl From<OpenError> for Error {
    fn from(error: OpenError) -> Self {
        Self::Storage(match error {
            OpenError::Damaged { offset, .. } => {
                format!("is damaged at byte {offset}; restore it from a backup")
            }
            OpenError::Io { cause, .. } => format!("cannot be read or written: {cause}"),
            OpenError::InUse(_) | OpenError::UnknownFormat(_) => "was replaced while in use".into(),
        })
    }
}

impl From<InvalidTransaction> for Error {
    fn from(invalid: InvalidTransaction) -> Self {
        Self::Rejected(match invalid {
            InvalidTransaction::NonceTooLow { .. } => "nonce too low".into(),
            InvalidTransaction::LackOfFundForMaxFee { .. } => {
                "insufficient funds for gas * price + value".into()
            }
            InvalidTransaction::GasPriceLessThanBasefee => "max fee per gas less than block base fee".into(),
            other => other.to_string(),
        })
    }
}

impl From<Error> for ErrorPayload {
    fn from(error: Error) -> Self {
        let (code, data) = match &error {
            Error::Reverted(output) => (3, serde_json::value::to_raw_value(output).ok()),
            Error::Halted(_) | Error::Storage(_) => (-32603, None),
            Error::Limit(_) => (-32005, None),
            Error::NotJson(_) => (-32700, None),
            Error::NotARequest(_) => (-32600, None),
            Error::Rejected(_) => (-32003, None),
            Error::UnknownMethod(_) => (-32601, None),
            Error::Params(_) => (-32602, None),
        };
        Self { code, message: error.to_string().into(), data }
    }
}
