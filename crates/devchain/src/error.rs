//! Why a request was refused, in the codes and words that Ethereum clients look for.

use alloy::primitives::Bytes;
use alloy::rpc::json_rpc::ErrorPayload;
use revm::context::result::InvalidTransaction;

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
            Error::Halted(_) => (-32603, None),
            Error::Rejected(_) => (-32003, None),
            Error::UnknownMethod(_) => (-32601, None),
            Error::Params(_) => (-32602, None),
        };
        Self { code, message: error.to_string().into(), data }
    }
}
