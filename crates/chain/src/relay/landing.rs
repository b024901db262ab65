//! Finds out what became of the flights whose nonces are used.

use alloy::eips::BlockNumberOrTag;
use alloy::primitives::{Address, B256, Bytes, U64};
use alloy::providers::Provider;
use serde::Deserialize;

use super::{Flight, Flying, Progress, Relayer, Tick, Trouble};
use crate::{Error, endpoint};

const BLOCKS_SEARCHED_AT_ONCE_MAX: u64 = 16;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    transaction_hash: B256,
    block_number: Option<U64>,
    block_hash: Option<B256>,
    status: U64,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Transaction {
    hash: B256,
    from: Address,
    to: Option<Address>,
    input: Bytes,
    nonce: Option<U64>,
    block_number: Option<U64>,
}

#[derive(Debug, Deserialize)]
struct Block {
    transactions: Vec<Transaction>,
}

/// The confirmed transaction that used a flight's nonce.
enum Landing {
    Ours { hash: B256, block: u64, succeeded: bool },
    Foreign { block: u64 },
}

impl<P: Provider> Relayer<P> {
    pub(super) async fn land(&self, tick: &mut Tick, flights: &[Flying]) {
        let mut confirmed_nonces = tick.nonces_used;
        if !flights.is_empty() && tick.confirmed < tick.head.number() {
            // This only saves asking for receipts too early, so an endpoint without that state does no harm.
            let count = endpoint::nonce(&self.provider, self.address(), tick.confirmed).await;
            confirmed_nonces = count.unwrap_or(confirmed_nonces);
        }
        let is_ours = |flight: &Flight| flight.sender == self.address();
        let due: Vec<_> = flights
            .iter()
            .filter(|flying| flying.flight.nonce < confirmed_nonces || !is_ours(&flying.flight))
            .collect();
        let calls = due.iter().map(|flying| self.landing(flying, tick.confirmed)).collect();
        let landings = endpoint::gather(calls).await;

        for (Flying { id, flight, .. }, landing) in due.into_iter().zip(landings) {
            let (block, progress) = match tick.note(landing).flatten() {
                Some(Landing::Ours { hash, block, .. }) if flight.is_blank(hash) => {
                    self.memory().gave_up(id, tick.now);
                    (block, Progress::Displaced)
                }
                Some(Landing::Ours { hash, block, succeeded: true }) => {
                    (block, Progress::Mined { hash, block })
                }
                Some(Landing::Ours { hash, block, .. }) => (block, Progress::Reverted { hash }),
                Some(Landing::Foreign { block }) => (block, Progress::Displaced),
                None if is_ours(flight) => continue,
                None => {
                    tick.report(Trouble::OtherKey { hash: flight.hash(), sender: flight.sender });
                    continue;
                }
            };
            let mut memory = self.memory();
            let highest =
                memory.finished.map_or(block, |(earlier, _)| earlier.min(tick.confirmed).max(block));
            memory.finished = Some((highest, tick.now));
            memory.searched.remove(&flight.nonce);
            tick.changes.push((id.clone(), progress));
        }
    }

    /// A missing receipt proves nothing. Only the sight of another transaction with the nonce frees the message.
    async fn landing(&self, flying: &Flying, confirmed: u64) -> Result<Option<Landing>, Error> {
        let flight = &flying.flight;
        for hash in flight.hashes() {
            if let Some(landing) = self.confirmed_receipt(hash, confirmed).await? {
                return Ok(Some(landing));
            }
        }
        for hash in flight.hashes() {
            let found: Option<Transaction> =
                endpoint::ask(&self.provider, "eth_getTransactionByHash", (hash,)).await?;
            if found.is_some_and(|transaction| transaction.block_number.is_some()) {
                return Ok(None);
            }
        }
        let Some((user, block)) = self.find_user(flight, confirmed).await? else { return Ok(None) };
        // The key's owner may have sped the message up from a wallet, and then it must not be sent again.
        let carries_it = user.to == Some(flying.message.to) && user.input == flying.message.data;
        if carries_it || flight.hashes().contains(&user.hash) {
            return self.confirmed_receipt(user.hash, confirmed).await;
        }
        Ok(Some(Landing::Foreign { block }))
    }

    async fn confirmed_receipt(&self, hash: B256, confirmed: u64) -> Result<Option<Landing>, Error> {
        let receipt: Option<Receipt> =
            endpoint::ask(&self.provider, "eth_getTransactionReceipt", (hash,)).await?;
        let Some(receipt) = receipt.filter(|receipt| receipt.transaction_hash == hash) else {
            return Ok(None);
        };
        let block = receipt.block_number.map(|block| block.to::<u64>());
        let Some(block) = block.filter(|block| *block <= confirmed) else { return Ok(None) };
        // A node on a stale fork still has receipts of blocks that have left the chain.
        let is_in_chain = self.policy.confirmations == 1
            || Some(endpoint::header(&self.provider, block).await?.hash) == receipt.block_hash;
        Ok(is_in_chain.then_some(Landing::Ours { hash, block, succeeded: !receipt.status.is_zero() }))
    }

    /// The confirmed transaction with the flight's nonce, and its block. A long search takes several ticks.
    async fn find_user(&self, flight: &Flight, confirmed: u64) -> Result<Option<(Transaction, u64)>, Error> {
        let searched = self.memory().searched.get(&flight.nonce).copied();
        let Some(unused_in) = self.narrow(flight, searched.unwrap_or(flight.unused_in), confirmed).await
        else {
            return Ok(None);
        };
        let last = confirmed.min(unused_in.saturating_add(BLOCKS_SEARCHED_AT_ONCE_MAX));
        for block in unused_in.saturating_add(1)..=last {
            let params = (BlockNumberOrTag::Number(block), true);
            let found: Option<Block> = endpoint::ask(&self.provider, "eth_getBlockByNumber", params).await?;
            let found = found.ok_or_else(|| endpoint::unsettled(&format!("it lacks block {block}")))?;
            let user = found.transactions.into_iter().find(|transaction| {
                transaction.from == flight.sender && transaction.nonce == Some(U64::from(flight.nonce))
            });
            if let Some(user) = user {
                return Ok(Some((user, block)));
            }
            if block < confirmed {
                self.memory().searched.insert(flight.nonce, block);
            } else {
                self.memory().searched.remove(&flight.nonce);
            }
        }
        Ok(None)
    }

    /// The latest block by which the nonce is known to be unused, or nothing if it still is in `confirmed`.
    /// Endpoints that keep no old state leave `unused_in` where it is, and the search goes block by block.
    async fn narrow(&self, flight: &Flight, mut unused_in: u64, confirmed: u64) -> Option<u64> {
        if self.is_used_by(flight, confirmed).await == Some(false) {
            return None;
        }
        if unused_in >= confirmed || self.is_used_by(flight, unused_in).await == Some(true) {
            // A deep reorganisation put the rival before the block in which the flight began.
            unused_in = 0;
        }
        let (mut low, mut used_in) = (unused_in, confirmed);
        while low + 1 < used_in {
            let middle = low.midpoint(used_in);
            match self.is_used_by(flight, middle).await {
                Some(true) => used_in = middle,
                Some(false) => (low, unused_in) = (middle, middle),
                None => low = middle,
            }
        }
        Some(unused_in)
    }

    async fn is_used_by(&self, flight: &Flight, block: u64) -> Option<bool> {
        endpoint::nonce(&self.provider, flight.sender, block).await.ok().map(|count| count > flight.nonce)
    }
}
