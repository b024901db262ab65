//! Transfers that others have signed: sending one, and finding out whether it was made, whoever sent it.

use alloy::primitives::{Address, B256, Bytes, U256};
use alloy::providers::Provider;
use alloy::rpc::types::Filter;
use alloy::sol_types::{SolEvent, SolValue};
use holdback_protocol::escrow::{Deployment, Terms, Transfer};
use holdback_protocol::money::Amount;

use crate::bindings::{escrow, token as abi};
use crate::logs::Search;
use crate::{Error, Message, endpoint, token};

const ERC_6492_MARK: [u8; 32] =
    alloy::hex!("6492649264926492649264926492649264926492649264926492649264926492");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Made {
    pub transaction: B256,
    /// 1 for the newest block. 0 while the endpoint lacks the receipt, which shows what was moved.
    pub depth: u64,
}

pub fn message(token: Address, transfer: &Transfer, to: Address) -> Message {
    let Transfer { from, value, valid_after, valid_before, nonce, signature } = transfer.clone();
    let value = U256::from(value.units());
    Message::new(
        token,
        abi::transferWithAuthorization_0Call {
            from,
            to,
            value,
            validAfter: valid_after,
            validBefore: valid_before,
            nonce,
            signature,
        },
    )
}

/// A plain transfer from whoever sends it.
pub fn repayment(token: Address, to: Address, amount: Amount) -> Message {
    Message::new(token, abi::transferCall { to, value: U256::from(amount.units()) })
}

/// Sends the buyer what lies at the deposit address of a job that is funded already, or can no longer be.
pub fn recovery(deployment: &Deployment, terms: &Terms) -> Message {
    Message::new(deployment.escrow, escrow::recoverCall { terms: terms.into(), signature: Bytes::new() })
}

/// Where the transfer was made, if that was in `first_block` or later.
///
/// A spent nonce proves nothing: it may have been cancelled, or signed a second time for another payee.
pub async fn find(
    provider: &impl Provider,
    token: Address,
    (transfer, to): (&Transfer, Address),
    first_block: u64,
) -> Result<Option<Made>, Error> {
    let Transfer { from, nonce, .. } = *transfer;
    if !token::contract(token).read(provider, abi::authorizationStateCall { authorizer: from, nonce }).await?
    {
        return Ok(None);
    }
    let head = provider.get_block_number().await?;
    let used = Filter::new().address(token).event_signature(abi::AuthorizationUsed::SIGNATURE_HASH);
    let mut search = Search::new(used.topic1(from.into_word()).topic2(nonce), first_block..=head);
    while let Some(mut logs) = search.next_page(provider).await? {
        let Some(log) = logs.pop() else { continue };
        let Some((transaction, block)) = log.transaction_hash.zip(log.block_number) else { continue };
        let Some(receipt) = endpoint::receipt(provider, transaction).await? else {
            // To answer that it was not made would have the payer pay again.
            return Ok(Some(Made { transaction, depth: 0 }));
        };
        // The token logs the transfer right after the use of its nonce.
        let mut later = receipt.logs.iter().filter(|it| it.log_index > log.log_index);
        let moved = later
            .find(|it| it.address() == token)
            .and_then(|it| abi::Transfer::decode_log_data(it.data()).ok());
        let is_ours = moved
            .is_some_and(|it| (it.from, it.to, it.value) == (from, to, U256::from(transfer.value.units())));
        return Ok(is_ours.then(|| Made { transaction, depth: head.saturating_sub(block) + 1 }));
    }
    Ok(None)
}

/// The signature inside an ERC-6492 wrapper, which a token does not take off.
pub fn unwrapped(signature: &[u8]) -> Option<Bytes> {
    let (_factory, _creation, inner) =
        <(Address, Bytes, Bytes)>::abi_decode_params(signature.strip_suffix(&ERC_6492_MARK)?).ok()?;
    Some(inner)
}
