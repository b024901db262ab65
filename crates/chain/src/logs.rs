//! Searches for logs through an endpoint that caps how many blocks or results one query may have.

use std::ops::{Range, RangeInclusive};

use alloy::providers::Provider;
use alloy::rpc::types::{Filter, Log};

use crate::Error;
use crate::endpoint::{self, is_rate_limit, is_refusal};

/// An answer with this many logs may have been cut short without a word.
pub(crate) const LOGS_TRUSTED_MAX: usize = 1_000;
const BLOCKS_MAX: u64 = 10_000;
const SUCCESSES_BEFORE_GROWING: u32 = 3;

/// The logs that match a filter in a range of blocks, oldest first.
pub(crate) struct Search {
    filter: Filter,
    unread: Range<u64>,
    span: Span,
}

impl Search {
    pub fn new(filter: Filter, blocks: RangeInclusive<u64>) -> Self {
        Self { filter, unread: *blocks.start()..blocks.end().saturating_add(1), span: Span::default() }
    }

    /// The logs of as many more blocks as the endpoint allows at once. None after the last block.
    pub async fn next_page(&mut self, provider: &impl Provider) -> Result<Option<Vec<Log>>, Error> {
        while !self.unread.is_empty() {
            let (first, blocks) =
                (self.unread.start, self.span.blocks().min(self.unread.end - self.unread.start));
            let query = self.filter.clone().select(first..=first + (blocks - 1));
            match endpoint::ask::<Vec<Log>>(provider, "eth_getLogs", (query,)).await {
                Ok(logs) if logs.len() < LOGS_TRUSTED_MAX || blocks == 1 => {
                    self.span.succeeded_with(blocks);
                    self.unread.start += blocks;
                    return Ok(Some(logs));
                }
                Ok(_) => self.span.shrink_to(blocks / 2),
                Err(Error::Rpc(error)) if blocks > 1 && is_refusal(&error) && !is_rate_limit(&error) => {
                    self.span.shrink_to(blocks / 2);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    pub async fn all(mut self, provider: &impl Provider) -> Result<Vec<Log>, Error> {
        let mut found = Vec::new();
        while let Some(logs) = self.next_page(provider).await? {
            found.extend(logs);
        }
        Ok(found)
    }
}

/// How many blocks to ask for at once, learned from what the endpoint refuses.
pub(crate) struct Span {
    blocks: u64,
    successes: u32,
}

impl Default for Span {
    fn default() -> Self {
        Self { blocks: BLOCKS_MAX, successes: 0 }
    }
}

impl Span {
    pub fn blocks(&self) -> u64 {
        self.blocks
    }

    pub fn shrink_to(&mut self, blocks: u64) {
        *self = Self { blocks: blocks.max(1), successes: 0 };
    }

    pub fn succeeded_with(&mut self, blocks: u64) {
        self.successes += u32::from(blocks >= self.blocks);
        if self.successes == SUCCESSES_BEFORE_GROWING {
            *self = Self { blocks: (self.blocks * 2).min(BLOCKS_MAX), successes: 0 };
        }
    }
}
