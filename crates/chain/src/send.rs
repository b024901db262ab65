//! Reads from a contract, and sends one transaction through to its receipt.

use std::time::Duration;

use alloy::eips::BlockId;
use alloy::network::TransactionBuilder;
use alloy::primitives::{Address, Bytes, U256};
use alloy::providers::Provider;
use alloy::rpc::types::{TransactionReceipt, TransactionRequest};
use alloy::sol_types::SolCall;
use holdback_protocol::money::Amount;

use crate::{Error, Message, Refusal};

/// Covers storage that another transaction empties between the estimate and the block. Unused gas is free.
pub(crate) const GAS_MARGIN: u64 = 60_000;
const RECEIPT_WAIT_MAX: Duration = Duration::from_secs(120);

/// A contract's address, with what it should be for the error when it is not.
#[derive(Clone, Copy)]
pub(crate) struct Contract {
    pub address: Address,
    pub expected: &'static str,
}

impl Contract {
    pub async fn read<C: SolCall>(self, provider: &impl Provider, call: C) -> Result<C::Return, Error> {
        self.read_at(provider, call, BlockId::pending()).await
    }

    pub async fn read_at<C: SolCall>(
        self,
        provider: &impl Provider,
        call: C,
        block: BlockId,
    ) -> Result<C::Return, Error> {
        match provider
            .call(Message::new(self.address, call).request())
            .block(block)
            .await
            .map_err(Error::from)
        {
            Ok(answer) => C::abi_decode_returns(&answer).map_err(|_| self.is_wrong()),
            Err(Error::Refused(Refusal::Unknown(_))) => Err(self.is_wrong()),
            Err(error) => Err(error),
        }
    }

    pub async fn send(
        self,
        provider: &impl Provider,
        call: impl SolCall,
    ) -> Result<TransactionReceipt, Error> {
        transact(provider, Message::new(self.address, call).request()).await
    }

    pub fn is_wrong(self) -> Error {
        Error::WrongContract { address: self.address, expected: self.expected }
    }
}

/// None where the contract reverted, or is not the one that was expected.
pub(crate) fn unless_refused<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(Error::Refused(_) | Error::WrongContract { .. }) => Ok(None),
        answer => answer.map(Some),
    }
}

/// The new contract's address and block.
pub(crate) async fn deploy(provider: &impl Provider, code: Vec<u8>) -> Result<(Address, u64), Error> {
    let receipt = transact(provider, TransactionRequest::default().with_deploy_code(code)).await?;
    let missing = || Error::Nonsense(format!("deployment {} made no contract", receipt.transaction_hash));
    receipt.contract_address.zip(receipt.block_number).ok_or_else(missing)
}

/// The code that `creator` would get by sending `code` now.
pub(crate) async fn rehearse_creation(
    provider: &impl Provider,
    creator: Address,
    code: Vec<u8>,
) -> Result<Bytes, Error> {
    Ok(provider
        .call(TransactionRequest::default().with_from(creator).with_deploy_code(code))
        .latest()
        .await?)
}

pub(crate) async fn transact(
    provider: &impl Provider,
    request: TransactionRequest,
) -> Result<TransactionReceipt, Error> {
    // alloy would estimate while it draws a nonce, and a refused call would leave a gap that stalls the wallet.
    let gas = provider.estimate_gas(request.clone()).await?;
    let pending = provider.send_transaction(request.with_gas_limit(gas.saturating_add(GAS_MARGIN))).await?;
    let tx_hash = *pending.tx_hash();
    match pending.with_timeout(Some(RECEIPT_WAIT_MAX)).get_receipt().await {
        Ok(receipt) if receipt.status() => Ok(receipt),
        Ok(_) => Err(Error::Reverted { tx_hash }),
        Err(error) => Err(Error::Unconfirmed { tx_hash, source: error.into() }),
    }
}

pub(crate) fn amount(units: U256) -> Result<Amount, Error> {
    let too_large = |_| Error::Nonsense(format!("an amount of {units} units"));
    u128::try_from(units).map(Amount::from_units).map_err(too_large)
}
