//! Questions that a stranger asks of a chain, with no wallet: what happened, and whose code and signature is it?

use alloy::network::TransactionBuilder;
use alloy::primitives::{Address, B256, Bytes};
use alloy::providers::Provider;
use alloy::rpc::types::TransactionRequest;
use alloy::sol_types::SolCall;

pub use crate::code::{Mismatch, check_deployed, runs_our_court, runs_our_escrow};
use crate::{Error, Mined};

alloy::sol! {
    function isValidSignature(bytes32 hash, bytes signature) returns (bytes4);
}

/// What a transaction did to the escrow at `escrow`. Nothing if the chain has no such transaction, or it reverted.
pub async fn transaction(
    provider: &impl Provider,
    escrow: Address,
    hash: B256,
) -> Result<Option<Mined>, Error> {
    match provider.get_transaction_receipt(hash).await? {
        Some(receipt) if receipt.status() => Mined::read(provider, &[escrow], &receipt).await.map(Some),
        _ => Ok(None),
    }
}

/// Whether `account` accepts `signature` by ERC-1271, in `block` or else in the newest one.
pub async fn account_accepts(
    provider: &impl Provider,
    account: Address,
    hash: B256,
    signature: &Bytes,
    block: Option<u64>,
) -> Result<bool, Error> {
    let block = block.map(Into::into).unwrap_or_default();
    // Precompiles have no code, and some answer any call.
    if provider.get_code_at(account).block_id(block).await?.is_empty() {
        return Ok(false);
    }
    let question = isValidSignatureCall { hash, signature: signature.clone() }.abi_encode();
    let request = TransactionRequest::default().with_to(account).with_input(question);
    match provider.call(request).block(block).await.map_err(Error::from) {
        Ok(answer) => Ok(answer.starts_with(&B256::right_padding_from(&isValidSignatureCall::SELECTOR)[..])),
        Err(Error::Refused(_)) => Ok(false),
        Err(error) => Err(error),
    }
}
