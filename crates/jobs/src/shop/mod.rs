//! Sells verdicts and funds jobs for callers who sign nothing but a payment.

mod charging;
mod evaluating;
mod facilitator;
mod orders;
mod payments;
mod repaying;
mod sales;

use std::io::{Seek, Write};

use alloy::primitives::{Address, B256, address, keccak256};
pub use facilitator::Facilitator;
pub use orders::OrderDraft;
pub use payments::Payment;

use crate::denial::Result;
use crate::desk::Desk;
use crate::stored::{ORDER, SALE};

/// Stands for all who come with no account. Nobody has its key, so it is trusted with nothing.
pub(crate) const CUSTOMER: Address = address!("0000000000000000000000000000000000000402");
const AT_ONCE: u32 = 64;

impl Desk {
    /// Returns whether more may be due.
    pub(crate) async fn tend_shop(&self) -> Result<bool> {
        let (store, mut failure) = (&self.parts.store, None);
        let (sales, orders) =
            (store.due(SALE, self.now(), AT_ONCE).await?, store.due(ORDER, self.now(), AT_ONCE).await?);
        for id in sales.iter().flat_map(|id| id.parse()) {
            failure = self.charge(id).await.err().or(failure);
        }
        for id in orders.iter().flat_map(|id| id.parse()) {
            failure = self.watch_order(id).await.err().or(failure);
        }
        for name in store.due(repaying::EXPECTED, self.now(), AT_ONCE).await? {
            failure = self.repay_if_unused(&name).await.err().or(failure);
        }
        failure.map_or(Ok(sales.len().max(orders.len()) == AT_ONCE as usize), Err)
    }

    /// An id that only the node, and whoever knows all the parts, can come by.
    fn private_id(&self, parts: &[&[u8]]) -> B256 {
        let digests = parts.iter().flat_map(|part| keccak256(part).0);
        keccak256(self.parts.keys.secret("shop").into_iter().chain(digests).collect::<Vec<u8>>())
    }

    /// When to look again at what began at `since`: soon at first, and then ever more rarely.
    fn next_look(&self, since: u64) -> u64 {
        const PAUSE_SECONDS_MAX: u64 = 6 * 3600;
        self.now() + (self.now().saturating_sub(since) / 4).clamp(1, PAUSE_SECONDS_MAX)
    }

    fn spooled(&self, bytes: &[u8]) -> Result<std::fs::File> {
        let mut file = tempfile::tempfile_in(&self.parts.scratch)?;
        file.write_all(bytes)?;
        file.rewind()?;
        Ok(file)
    }
}
