//! What `hire --auto` keeps, so that it funds nothing twice and waits for no absent provider again.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use alloy::primitives::Address;
use holdback_api::{Posting, Route};
use holdback_protocol::digest::Digest;
use serde::{Deserialize, Serialize};

use crate::options::home;
use crate::remote::disk;

const REST_SECONDS: u64 = 24 * 3600;
const RESTING_MAX: usize = 500;

/// One order's hires, oldest first. Each is saved before it is sent.
pub struct Memory {
    pub hires: Vec<Hire>,
    path: PathBuf,
    _lock: File,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hire {
    pub route: Route,
    pub posting: Posting,
}

impl Memory {
    pub fn open(order: Digest) -> anyhow::Result<Self> {
        let path = home()?.join(format!("hires/{}.json", order.hex()));
        let lock = disk::lock(&path.with_extension("lock"), "The same `holdback hire` is running already")?;
        Ok(Self { hires: disk::load(&path)?.unwrap_or_default(), path, _lock: lock })
    }

    pub fn save(&self) -> anyhow::Result<()> {
        disk::save(&self.path, &self.hires)
    }
}

/// Providers who left one of this user's jobs unaccepted within the last day, with when. It is kept here, since a node
/// could not tell that from a job which was made to be turned down.
pub fn resting(now: u64) -> anyhow::Result<BTreeMap<Address, u64>> {
    let mut resting: BTreeMap<Address, u64> = disk::load(&resting_path()?)?.unwrap_or_default();
    resting.retain(|_, since| now < *since + REST_SECONDS);
    Ok(resting.into_iter().take(RESTING_MAX).collect())
}

pub fn rest(provider: Address, now: u64) -> anyhow::Result<()> {
    let mut resting = resting(now)?;
    resting.insert(provider, now);
    disk::save(&resting_path()?, &resting)
}

fn resting_path() -> anyhow::Result<PathBuf> {
    Ok(home()?.join("hires/resting.json"))
}
