//! The time that blocks carry: the system's, moved forward on request.

use std::time::{SystemTime, UNIX_EPOCH};

#[derive(Default)]
pub(crate) struct Clock {
    offset_seconds: i128,
    next_block: Option<u64>,
}

impl Clock {
    /// The timestamp of a block mined now. Blocks may share a second, so that a busy chain does
    /// not run ahead of the deadlines that people set by their own clocks.
    pub(crate) fn after(&self, parent: u64) -> u64 {
        let shifted = (system_seconds() + self.offset_seconds).clamp(0, u64::MAX.into()) as u64;
        self.next_block.unwrap_or(shifted).max(parent)
    }

    /// Returns the whole offset so far, as anvil does.
    pub(crate) fn advance(&mut self, seconds: u64) -> i128 {
        self.offset_seconds += i128::from(seconds);
        self.offset_seconds
    }

    pub(crate) fn pin_next_block(&mut self, timestamp: u64) {
        self.next_block = Some(timestamp);
    }

    /// Time runs on from a pinned timestamp once a block has used it.
    pub(crate) fn block_mined(&mut self) {
        if let Some(timestamp) = self.next_block.take() {
            self.offset_seconds = i128::from(timestamp) - system_seconds();
        }
    }
}

fn system_seconds() -> i128 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs().into())
}
