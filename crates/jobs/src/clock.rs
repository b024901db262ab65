//! The time that deadlines are held against, in Unix seconds.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) const DAY_SECONDS: u64 = 24 * 3600;

/// An idle chain's newest block is behind our clock, and a test chain's may be ahead of it. The later one counts.
#[derive(Clone)]
pub struct Clock {
    source: Arc<dyn Fn() -> u64 + Send + Sync>,
    chain_lead_seconds: Arc<AtomicU64>,
}

impl Default for Clock {
    fn default() -> Self {
        Self::new(system_time)
    }
}

impl Clock {
    pub fn new(source: impl Fn() -> u64 + Send + Sync + 'static) -> Self {
        Self { source: Arc::new(source), chain_lead_seconds: Arc::default() }
    }

    pub fn now(&self) -> u64 {
        (self.source)().saturating_add(self.chain_lead_seconds.load(Ordering::Relaxed))
    }

    /// Without the chain's lead.
    pub(crate) fn own(&self) -> u64 {
        (self.source)()
    }

    /// Told the time of each new block.
    pub(crate) fn observe(&self, block_time: u64) {
        self.chain_lead_seconds.store(block_time.saturating_sub((self.source)()), Ordering::Relaxed);
    }
}

/// For what processes on several machines agree on, such as leases, whatever the chain's clock does.
pub fn system_time() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs())
}

/// The wait after so many failures in a row: 2 s, doubling up to about four minutes.
pub(crate) fn backoff_seconds(failures: u32) -> u64 {
    1 << failures.clamp(1, 8)
}
