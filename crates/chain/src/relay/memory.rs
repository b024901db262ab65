//! What a relayer notes between ticks to save work and to wait out a lagging node. It can all be lost.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

const RETRY_SECONDS_MAX: u64 = 60;
const GIVEN_UP_PAUSE_SECONDS: u64 = 600;

#[derive(Default)]
pub(super) struct Memory {
    /// The highest block in which a flight was seen to end, and when that was seen.
    pub finished: Option<(u64, u64)>,
    pub batches_fail: bool,
    /// For a nonce whose user is being looked for, the last block that was searched.
    pub searched: HashMap<u64, u64>,
    /// Waiting messages that could not be sent, by id.
    pub held: HashMap<String, Held>,
}

#[derive(Default)]
pub(super) struct Held {
    failures: u32,
    retry_at: u64,
    pub doubt: Option<Doubt>,
}

/// A refusal that may be due to earlier messages that are not mined yet, or to a lagging node.
#[derive(Clone, Copy)]
pub(super) struct Doubt {
    pub since: u64,
    /// The count of used nonces at which those messages are mined.
    pub until_nonce: u64,
}

impl Doubt {
    /// With no flight left there is nothing to wait for, as when the flights ahead were never stored.
    pub fn waits_for(self, unmined: Range<u64>) -> bool {
        unmined.start < self.until_nonce.min(unmined.end)
    }
}

impl Memory {
    /// `unmined` are the nonces that flights have and the chain has not used.
    pub fn is_due(&self, id: &str, now: u64, unmined: Range<u64>) -> bool {
        self.held.get(id).is_none_or(|held| {
            // A clock that was set back must not hold a message for longer than any pause.
            (now >= held.retry_at || held.retry_at - now > GIVEN_UP_PAUSE_SECONDS)
                && held.doubt.is_none_or(|doubt| !doubt.waits_for(unmined))
        })
    }

    pub fn keeps_failing(&self, id: &str) -> bool {
        self.held.get(id).is_some_and(|held| held.failures > 2)
    }

    /// The first failures are tried again at once, since most are the endpoint's and pass.
    pub fn failed(&mut self, id: &str, now: u64) {
        let held = self.held.entry(id.to_owned()).or_default();
        held.retry_at = now.saturating_add((2_u64.saturating_pow(held.failures) / 4).min(RETRY_SECONDS_MAX));
        held.failures = held.failures.saturating_add(1);
    }

    pub fn gave_up(&mut self, id: &str, now: u64) {
        self.held.entry(id.to_owned()).or_default().retry_at = now.saturating_add(GIVEN_UP_PAUSE_SECONDS);
    }

    pub fn keep_only(&mut self, ids: &HashSet<&str>) {
        self.held.retain(|id, _| ids.contains(id.as_str()));
    }
}
