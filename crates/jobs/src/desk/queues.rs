//! Keeps one account from filling a queue that all share.

use alloy::primitives::Address;

use super::Desk;
use crate::denial::{DenialKind, Result};

/// A queue takes an account's first entry until it is this many times as long as `shared_max`.
const NEWCOMERS_FACTOR: i64 = 10;

#[derive(Clone, Copy)]
pub(crate) struct Queue {
    pub kind: &'static str,
    /// Its entries, in words.
    pub what: &'static str,
    pub each_max: i64,
    /// Beyond this, it takes only from accounts that have nothing in it.
    pub shared_max: i64,
}

impl Desk {
    /// Returns how many entries the account has in the queue.
    pub(crate) async fn require_room(&self, queue: Queue, account: Address) -> Result<i64> {
        let Queue { kind, what, each_max, shared_max } = queue;
        let (all, own) = self.parts.store.backlog_with_lane(kind, &account.to_string()).await?;
        if own < each_max && all < if own == 0 { NEWCOMERS_FACTOR * shared_max } else { shared_max } {
            return Ok(own);
        }
        let detail = format!("{all} {what} already wait for their grading, and {own} of them are yours");
        Err(DenialKind::Busy.because("busy", detail, "Try again in a few minutes"))
    }
}
