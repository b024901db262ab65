//! Why a call to the chain failed, and whether it may have moved money all the same.

use alloy::primitives::{Address, B256, Bytes};
use alloy::transports::TransportError;
use holdback_protocol::escrow::TermsError;

use crate::Refusal;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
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
        let reverted = error.as_error_resp().and_then(|response| {
            // reth leaves the data out when a contract reverts with none.
            response.as_revert_data().or_else(|| (response.message == "execution reverted").then(Bytes::new))
        });
        match reverted {
            Some(data) => Self::Refused(Refusal::decode(data)),
            None => Self::Rpc(error),
        }
    }
}
