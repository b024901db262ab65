//! A transaction's destination and input: tried without sending it, or sent with the provider's own wallet.

use alloy::network::TransactionBuilder;
use alloy::primitives::{Address, Bytes};
use alloy::providers::Provider;
use alloy::rpc::types::{TransactionReceipt, TransactionRequest};
use alloy::sol_types::{SolCall, SolValue};
use holdback_protocol::escrow::{State, Terms};
use serde::{Deserialize, Serialize};

use crate::call::TERMS_IN_CALL;
use crate::{Error, Event, Mined, escrow};

/// A call to a contract that carries no ether.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    pub to: Address,
    pub data: Bytes,
}

impl Message {
    pub(crate) fn new(to: Address, call: impl SolCall) -> Self {
        Self { to, data: call.abi_encode().into() }
    }

    pub(crate) fn request(&self) -> TransactionRequest {
        TransactionRequest::default().with_to(self.to).with_input(self.data.clone())
    }
}

/// The gas that `message` would need if `from` sent it now, or [`Error::Refused`] with the reason.
pub async fn simulate(provider: &impl Provider, from: Address, message: &Message) -> Result<u64, Error> {
    Ok(provider.estimate_gas(message.request().with_from(from)).await?)
}

/// Simulates `message`, sends it with the provider's wallet, and waits for its block.
pub async fn send(provider: &impl Provider, message: &Message) -> Result<Mined, Error> {
    let receipt = crate::send::transact(provider, message.request()).await?;
    let unread =
        |error: Error| Error::Unconfirmed { tx_hash: receipt.transaction_hash, source: error.into() };
    outcome(provider, message, &receipt).await.map_err(unread)
}

async fn outcome(
    provider: &impl Provider,
    message: &Message,
    receipt: &TransactionReceipt,
) -> Result<Mined, Error> {
    let terms = message.data.get(TERMS_IN_CALL).and_then(|data| Terms::abi_decode(data).ok());
    // A job is moved by a message to the escrow, to the prepaid contract that it created, or to the job's court.
    let is_motion = terms.as_ref().is_some_and(|terms| terms.disputes == message.to);
    let moved = receipt.logs().iter().find(|log| {
        (is_motion || [log.address(), log.address().create(1)].contains(&message.to))
            && matches!(Event::decode(log), Ok(Some(Event::Moved { .. })))
    });
    let escrow = moved.map_or(message.to, |log| log.address());
    let mut mined = Mined::read(provider, &[escrow, message.to], receipt).await?;
    if let (Some(State::Paid | State::Refunded), Some(terms)) = (mined.state(), terms) {
        mined.payouts = Some(escrow::payouts(provider, escrow, &terms).await?);
    }
    Ok(mined)
}
