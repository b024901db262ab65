//! Questions that a stranger asks of a chain, with no wallet: what happened, and whose code and signature is it?

use alloy::network::TransactionBuilder;
use alloy::primitives::{Address, B256, Bytes, keccak256};
use alloy::providers::Provider;
use alloy::rpc::types::TransactionRequest;
use alloy::sol_types::{SolCall, SolConstructor};
use holdback_protocol::escrow::Deployment;

use crate::bindings::escrow as abi;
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
        Some(receipt) if receipt.status() => Mined::read(provider, escrow, &receipt).await.map(Some),
        _ => Ok(None),
    }
}

/// Whether the code at the deployment's address is, byte for byte, what our escrow would be there.
///
/// Token, fee recipients and signing domain are part of that code, so they are checked with it.
pub async fn runs_our_escrow(provider: &impl Provider, deployment: &Deployment) -> Result<bool, Error> {
    let Deployment { token, treasury, judges, reserve, .. } = *deployment;
    let arguments = abi::constructorCall { token, treasury, judges, reserve }.abi_encode();
    // Nobody has this address's key, so its nonce is zero and the simulated contract's address is known.
    let deployer = Address::from_word(keccak256("holdback: simulated deployer"));
    let creation = TransactionRequest::default().with_from(deployer);
    let creation = creation.with_deploy_code([&abi::BYTECODE[..], &arguments].concat());
    let mut expected = match provider.call(creation).latest().await.map_err(Error::from) {
        Ok(code) => code.to_vec(),
        Err(Error::Refused(_)) => return Ok(false),
        Err(error) => return Err(error),
    };
    let simulated = Deployment { escrow: deployer.create(0), ..deployment.clone() }.domain().separator();
    let wanted = deployment.domain().separator();
    for start in 0..expected.len().saturating_sub(31) {
        if expected[start..start + 32] == simulated[..] {
            expected[start..start + 32].copy_from_slice(&wanted[..]);
        }
    }
    Ok(!expected.is_empty() && provider.get_code_at(deployment.escrow).await? == expected)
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
