//! What an operator watches: the counts of this process, and the lengths of the store's queues.

use std::sync::atomic::AtomicU64;

use holdback_protocol::escrow::State;

use super::Desk;
use crate::denial::Result;
use crate::file::shelf;
use crate::stored::JOB;
use crate::system_time;

/// Since this process started. Times are Unix seconds.
#[derive(Default)]
pub struct Counters {
    pub passes: AtomicU64,
    pub fails: AtomicU64,
    pub undecided: AtomicU64,
    pub rewinds: AtomicU64,
    pub head_block: AtomicU64,
    pub indexed_block: AtomicU64,
    /// When the chain's endpoint last answered.
    pub chain_seen_at: AtomicU64,
    pub relay_errors: AtomicU64,
    pub damaged: AtomicU64,
    pub claims: AtomicU64,
    pub audits: AtomicU64,
    pub false_claims: AtomicU64,
    pub unchallenged: AtomicU64,
    pub beacon_errors: AtomicU64,
}

impl Desk {
    /// How many jobs are in each state.
    pub async fn census(&self) -> Result<Vec<(String, i64)>> {
        let counts = self.parts.store.count_by_state(JOB).await?;
        let count =
            |name: &str| counts.iter().find(|(state, _)| state == name).map_or(0, |(_, count)| *count);
        Ok((0..)
            .map_while(State::from_code)
            .map(|state| (state.to_string(), count(&state.to_string())))
            .collect())
    }

    /// In seconds, since the oldest submission that waits came, or was last tried.
    pub async fn longest_wait(&self) -> Result<u64> {
        Ok(system_time().saturating_sub(self.parts.store.oldest_work(JOB).await?))
    }

    pub async fn parked_count(&self) -> Result<i64> {
        Ok(self.parts.store.shelf_length(shelf::PARKED).await?)
    }

    /// Submissions that wait for a verdict.
    pub async fn backlog(&self) -> Result<i64> {
        Ok(self.parts.store.backlog(JOB).await?)
    }
}
