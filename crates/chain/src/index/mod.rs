//! Reads the escrow's and the court's confirmed events, each once, from an endpoint that may lag, cap or change its mind.
//!
//! The caller stores a [`Reading`]'s cursor and events in one transaction. An error changes nothing.

mod cursor;
mod range;

use std::sync::{Mutex, MutexGuard, PoisonError};

use alloy::eips::BlockNumberOrTag;
use alloy::primitives::{Address, B256, Bytes};
use alloy::providers::Provider;
use serde::Deserialize;

pub use cursor::Cursor;
use cursor::Mark;

use crate::endpoint::{self, Header};
use crate::logs::Span;
use crate::{Error, Event};

/// An event and where it happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Logged {
    pub block: u64,
    /// The block's, in Unix seconds.
    pub time: u64,
    pub transaction: B256,
    /// Its place among all the block's logs.
    pub log_index: u64,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    /// No new block is deep enough.
    Idle,
    /// All events up to `cursor.block()`, in the chain's order. Read again at once: more may wait.
    Advanced { cursor: Cursor, events: Vec<Logged> },
    /// Blocks that were read have left the chain. Forget every event above `cursor.block()`.
    Rewound { cursor: Cursor },
}

/// The endpoint's newest block, confirmed or not. It goes back when a lagging node answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub block: u64,
    /// Unix seconds.
    pub time: u64,
}

pub struct Indexer<P> {
    provider: P,
    addresses: Vec<Address>,
    confirmations: u64,
    span: Mutex<Span>,
}

impl<P: Provider> Indexer<P> {
    /// `addresses` are the escrow and its courts. With `confirmations` = 1 an event counts as soon as it is in a block.
    pub fn new(provider: P, addresses: Vec<Address>, confirmations: u64) -> Self {
        Self { provider, addresses, confirmations: confirmations.max(1), span: Mutex::default() }
    }

    /// What follows `cursor`: whole blocks, with about 2,000 events at most.
    pub async fn read(&self, cursor: &Cursor) -> Result<(Head, Reading), Error> {
        let head = endpoint::header(&self.provider, BlockNumberOrTag::Latest).await?;
        let confirmed = head.number().saturating_sub(self.confirmations - 1);
        let range = match cursor.block() {
            last if last < confirmed => Some(self.read_range(last + 1, confirmed, &head).await?),
            _ => None,
        };
        // Forks are looked for after the read, so that one in its middle cannot join two chains together.
        let known = range.is_none().then_some(&head);
        let reading = match (self.fork(cursor, head.number(), known).await?, range) {
            (Some(cursor), _) => Reading::Rewound { cursor },
            (None, None) => Reading::Idle,
            (None, Some((end, events))) => {
                if endpoint::header(&self.provider, end.block).await?.hash != end.hash {
                    return Err(endpoint::unsettled(&format!("block {} changed during a read", end.block)));
                }
                Reading::Advanced { cursor: cursor.advanced_to(end), events }
            }
        };
        Ok((Head { block: head.number(), time: head.time() }, reading))
    }

    /// The calldata of a transaction.
    pub async fn input(&self, transaction: B256) -> Result<Bytes, Error> {
        #[derive(Debug, Deserialize)]
        struct Transaction {
            #[serde(default)]
            input: Bytes,
            /// Tempo's own kind of transaction makes several.
            #[serde(default)]
            calls: Vec<Transaction>,
        }
        let found: Option<Transaction> =
            endpoint::ask(&self.provider, "eth_getTransactionByHash", (transaction,)).await?;
        let missing = || endpoint::unsettled(&format!("it lacks transaction {transaction}"));
        let Transaction { input, calls } = found.ok_or_else(missing)?;
        Ok(calls.into_iter().map(|call| call.input).chain([input]).flatten().collect())
    }

    /// Where to go back to, if the chain contradicts the cursor. One that is only shorter may be a lagging node's.
    async fn fork(
        &self,
        cursor: &Cursor,
        head: u64,
        known: Option<&Header>,
    ) -> Result<Option<Cursor>, Error> {
        let comparable = cursor.marks().partition_point(|mark| mark.block <= head);
        let mut agreed = comparable;
        while agreed > 0 && !self.is_in_chain(cursor.marks()[agreed - 1], known).await? {
            agreed -= 1;
        }
        Ok((agreed < comparable).then(|| cursor.rewound_to(agreed)))
    }

    async fn is_in_chain(&self, mark: Mark, known: Option<&Header>) -> Result<bool, Error> {
        Ok(match known {
            Some(header) if header.number() == mark.block => header.hash == mark.hash,
            _ => endpoint::header(&self.provider, mark.block).await?.hash == mark.hash,
        })
    }

    fn span(&self) -> MutexGuard<'_, Span> {
        self.span.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
