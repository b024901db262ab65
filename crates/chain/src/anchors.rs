//! The contract that dates the checkpoints of receipt logs.

use alloy::primitives::Address;
use alloy::providers::Provider;
use alloy::rpc::types::Filter;
use alloy::sol_types::SolEvent;
use holdback_protocol::log::Head;
use holdback_protocol::receipt::Inclusion;

use crate::bindings::anchors as abi;
use crate::logs::Search;
use crate::send::Contract;
use crate::{Error, Message, endpoint};

/// A checkpoint, and where the chain recorded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor {
    pub head: Head,
    pub included: Inclusion,
}

/// It counts for the verifier that sends it.
pub fn message(anchors: Address, Head { size, root }: Head) -> Message {
    Message::new(anchors, abi::anchorCall { size, root })
}

/// What `verifier` anchored last, or the empty log.
pub async fn latest(provider: &impl Provider, anchors: Address, verifier: Address) -> Result<Head, Error> {
    Ok(latest_with_block(provider, anchors, verifier).await?.0)
}

async fn latest_with_block(
    provider: &impl Provider,
    anchors: Address,
    verifier: Address,
) -> Result<(Head, u64), Error> {
    let contract = Contract { address: anchors, expected: "the contract that anchors receipt logs" };
    let abi::latestReturn { root, size, blockNumber } =
        contract.read(provider, abi::latestCall { verifier }).await?;
    Ok((if size == 0 { Head::empty() } else { Head { size, root } }, blockNumber))
}

/// Whether the code at this address is ours. Any other could show each reader another log.
pub async fn is_genuine(provider: &impl Provider, anchors: Address) -> Result<bool, Error> {
    crate::code::runs(provider, anchors, abi::BYTECODE.to_vec(), &[]).await
}

/// The first of `verifier`'s anchors, from `block` on, that has at least `size` entries. Its newest, if that is older.
pub async fn first_reaching(
    provider: &impl Provider,
    anchors: Address,
    verifier: Address,
    size: u64,
    block: u64,
) -> Result<Option<Anchor>, Error> {
    let (newest, last) = latest_with_block(provider, anchors, verifier).await?;
    if newest.size < size.max(1) {
        return Ok(None);
    }
    let filter = Filter::new().address(anchors).event_signature(abi::Anchored::SIGNATURE_HASH);
    let filter = filter.topic1(verifier.into_word());
    let first = if newest.size == size { last } else { block.min(last) };
    let mut search = Search::new(filter, first..=last);
    while let Some(logs) = search.next_page(provider).await? {
        for log in logs {
            if let Ok(abi::Anchored { size: reached, root, .. }) = abi::Anchored::decode_log_data(log.data())
                && reached >= size
                && let Some((transaction, block)) = log.transaction_hash.zip(log.block_number)
            {
                let time = endpoint::header(provider, block).await?.time();
                let included = Inclusion { transaction, block, time };
                return Ok(Some(Anchor { head: Head { size: reached, root }, included }));
            }
        }
    }
    Err(Error::Nonsense(format!("block {last} lacks the event of the anchor that was made in it")))
}
