//! The time that blocks carry: the system's, moved forward on request.

use std::time::{SystemTime, UNIX_EPOCH};

use alloy_rlp::{RlpDecodable, RlpEncodable};

#[derive(Clone, Copy, Default, RlpEncodable, RlpDecodable)]
#[rlp(trailing)]
pub(crate) struct Clock {
    ahead_seconds: u64,
    behind_seconds: u64,
    next_block: Option<u64>,
}

impl Clock {
    /// The timestamp of a block mined now. Blocks may share a second, so that a busy chain does
    /// not run ahead of the deadlines that people set by their own clocks.
    pub(crate) fn after(&self, parent: u64) -> u64 {
        let shifted = system_seconds().saturating_add(self.ahead_seconds).saturating_sub(self.behind_seconds);
        self.next_block.unwrap_or(shifted).max(parent)
    }

    pub(crate) fn offset_seconds(&self) -> i128 {
        i128::from(self.ahead_seconds) - i128::from(self.behind_seconds)
    }

    pub(crate) fn advanced(self, seconds: u64) -> Self {
        Self { ahead_seconds: self.ahead_seconds.saturating_add(seconds), ..self }
    }

    pub(crate) fn pinned(self, timestamp: u64) -> Self {
        Self { next_block: Some(timestamp), ..self }
    }

    /// Time runs on from a pinned timestamp once a block has used it.
    pub(crate) fn after_a_block(self) -> Self {
        let Some(timestamp) = self.next_block else { return self };
        let system = system_seconds();
        Self {
            ahead_seconds: timestamp.saturating_sub(system),
            behind_seconds: system.saturating_sub(timestamp),
            next_block: None,
        }
    }
}

fn system_seconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs())
}
