//! Questions that a stranger asks of a chain, with no wallet: what happened, and whose code and signature is it?

use alloy::network::TransactionBuilder;
use alloy::primitives::{Address, B256, Bytes, keccak256};
use alloy::providers::Provider;
use alloy::rpc::types::TransactionRequest;
use alloy::sol_types::{SolCall, SolConstructor};
use holdback_protocol::escrow::Deployment;

use crate::bindings::{prepaid, purse};
use crate::deployed::creation_code;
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

/// Whether the escrow, its prepaid contract and the purses' code are, byte for byte, what ours would be there.
///
/// Token, fee recipients and signing domain are part of that code, so they are checked with it.
pub async fn runs_our_escrow(provider: &impl Provider, deployment: &Deployment) -> Result<bool, Error> {
    // Nobody has this address's key, so its nonce is zero and the simulated contracts' addresses are known.
    let deployer = Address::from_word(keccak256("holdback: simulated deployer"));
    let simulated = Deployment { escrow: deployer.create(0), ..deployment.clone() };
    let separator = deployment.domain().separator();
    let arguments = prepaid::constructorCall { token: deployment.token, domainSeparator: separator };
    let (escrow, prepaid, purse) = (deployment.escrow, deployment.prepaid(), deployment.purse_code());
    // Each contract holds the address of the one that created it, of the one that it created, or of both.
    let contracts = [
        (escrow, creation_code(deployment, Address::ZERO), Address::ZERO, prepaid),
        (prepaid, [&prepaid::BYTECODE[..], &arguments.abi_encode()].concat(), escrow, purse),
        (purse, purse::BYTECODE.to_vec(), prepaid, Address::ZERO),
    ];
    for (address, code, creator, created) in contracts {
        let creation = TransactionRequest::default().with_from(deployer).with_deploy_code(code);
        let mut expected = match provider.call(creation).latest().await.map_err(Error::from) {
            Ok(code) => code.to_vec(),
            Err(Error::Refused(_)) => return Ok(false),
            Err(error) => return Err(error),
        };
        replace_word(&mut expected, simulated.domain().separator(), separator);
        replace_word(&mut expected, deployer.into_word(), creator.into_word());
        replace_word(&mut expected, simulated.escrow.create(1).into_word(), created.into_word());
        if expected.is_empty() || provider.get_code_at(address).await? != expected {
            return Ok(false);
        }
    }
    Ok(true)
}

fn replace_word(code: &mut [u8], old: B256, new: B256) {
    for start in 0..code.len().saturating_sub(31) {
        if code[start..start + 32] == old[..] {
            code[start..start + 32].copy_from_slice(&new[..]);
        }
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
