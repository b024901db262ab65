//! The workers whose answers a node takes.

use holdback_queue::WorkerKey;
use holdback_store::Store;
use serde::{Deserialize, Serialize};

use crate::clock::DAY_SECONDS;
use crate::denial::Result;
use crate::system_time;

const ROSTER: &str = "workers";
const DOUBT_SECONDS: u64 = DAY_SECONDS;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Roster {
    pub workers: Vec<Admitted>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Admitted {
    pub key: WorkerKey,
    /// How often no other worker has seconded it.
    pub contradicted: u32,
    /// Until then, in Unix seconds, none of its answers counts alone.
    pub doubted_until: u64,
}

impl Roster {
    pub async fn read(store: &Store) -> Result<Self> {
        Ok(super::read(store, ROSTER).await?.1)
    }

    /// Running nodes follow within a second.
    pub async fn change<T>(store: &Store, edit: impl Fn(&mut Self) -> T) -> Result<T> {
        super::change(store, ROSTER, edit).await
    }

    /// It also ends any doubt.
    pub fn admit(&mut self, key: WorkerKey) {
        match self.workers.iter_mut().find(|worker| worker.key == key) {
            Some(known) => known.doubted_until = 0,
            None => self.workers.push(Admitted { key, contradicted: 0, doubted_until: 0 }),
        }
    }

    /// Returns whether it was admitted.
    pub fn dismiss(&mut self, key: WorkerKey) -> bool {
        self.workers.extract_if(.., |worker| worker.key == key).count() > 0
    }

    pub(crate) fn doubt(&mut self, key: WorkerKey, now: u64) {
        for worker in self.workers.iter_mut().filter(|worker| worker.key == key) {
            (worker.contradicted, worker.doubted_until) = (worker.contradicted + 1, now + DOUBT_SECONDS);
        }
    }

    pub(crate) fn doubts(&self, key: WorkerKey) -> bool {
        self.workers.iter().any(|worker| worker.key == key && worker.doubted_until > system_time())
    }
}
