//! What `watch` and `work` keep between runs, for one wallet on one deployment.

use std::fs::File;
use std::path::PathBuf;

use alloy::primitives::{Address, B256, hex};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::Deployment;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::disk;
use crate::options::home;

const FILE: &str = "memory.json";

/// Only one process holds it, or two would each spend the whole budget.
pub struct Memory<Kept> {
    pub folder: PathBuf,
    pub kept: Kept,
    _lock: File,
}

impl<Kept: Default + Serialize + DeserializeOwned> Memory<Kept> {
    pub fn open(command: &str, deployment: &Deployment, wallet: Address) -> anyhow::Result<Self> {
        let folder = home()?.join(command).join(&Digest::of_json(&(deployment, wallet)).hex()[..32]);
        let busy = format!("Another `holdback {command}` is running with this wallet");
        let lock = disk::lock(&folder.join("lock"), &busy)?;
        Ok(Self { kept: disk::load(&folder.join(FILE))?.unwrap_or_default(), folder, _lock: lock })
    }

    pub fn save(&self) -> anyhow::Result<()> {
        disk::save(&self.folder.join(FILE), &self.kept)
    }

    /// Of a file that belongs to one job.
    pub fn path(&self, id: B256, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", hex::encode(id)))
    }
}
