//! The pairs of shadowed tickets, kept beside the wallets. Each is a file, so that several `buy` can run at once.

use std::collections::BTreeMap;
use std::path::PathBuf;

use alloy::primitives::{Address, B256, hex};
use holdback_api::tickets::NewTicket;
use holdback_client::Sampler;
use holdback_protocol::digest::Digest;
use holdback_trust::shadow::Standing as ShadowStanding;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::disk;
use super::saved::PostingSlot;
use crate::options::home;

/// A pair whose outcomes are not known yet. It is saved before its second ticket is sent.
#[derive(Serialize, Deserialize)]
pub struct OpenPair {
    pub first: B256,
    pub provider: Address,
    /// In Unix microseconds.
    pub ordered_at: u64,
    pub second: NewTicket,
    pub second_id: B256,
}

#[derive(Serialize, Deserialize)]
pub struct EndedPair {
    pub first: B256,
    pub provider: Address,
    pub ordered_at: u64,
    pub second_id: B256,
    /// Whether the first and the second passed. None if either ticket is void.
    pub passed: Option<(bool, bool)>,
}

#[derive(Default)]
pub struct Tally {
    pub standing: ShadowStanding,
    pub void: u32,
    pub open: u32,
}

impl OpenPair {
    pub fn load(first: B256) -> anyhow::Result<Option<Self>> {
        disk::load(&path("open", first)?)
    }

    pub fn all() -> anyhow::Result<Vec<Self>> {
        all("open")
    }

    pub fn save(&self) -> anyhow::Result<()> {
        disk::save(&path("open", self.first)?, self)
    }

    /// Where the task waits as it was ordered, if the first's work is to be graded here.
    pub fn package(&self) -> anyhow::Result<PathBuf> {
        Ok(path("open", self.first)?.with_extension("package"))
    }

    pub fn end(self, passed: Option<(bool, bool)>) -> anyhow::Result<()> {
        let Self { first, provider, ordered_at, second_id, .. } = self;
        disk::save(&path("ended", first)?, &EndedPair { first, provider, ordered_at, second_id, passed })?;
        self.discard()
    }

    pub fn discard(&self) -> anyhow::Result<()> {
        [path("open", self.first)?, self.package()?].iter().try_for_each(|file| {
            match std::fs::remove_file(file) {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                    Err(disk::unusable(file, error))
                }
                _ => Ok(()),
            }
        })
    }
}

impl EndedPair {
    pub fn load(first: B256) -> anyhow::Result<Option<Self>> {
        disk::load(&path("ended", first)?)
    }
}

/// For each first provider.
pub fn tallies() -> anyhow::Result<BTreeMap<Address, Tally>> {
    let (mut ended, mut tallies) = (all::<EndedPair>("ended")?, BTreeMap::<_, Tally>::new());
    ended.sort_by_key(|pair| (pair.ordered_at, pair.first));
    for EndedPair { provider, passed, .. } in ended {
        let tally = tallies.entry(provider).or_default();
        match passed {
            Some((first, second)) => tally.standing.observe(first, second),
            None => tally.void += 1,
        }
    }
    OpenPair::all()?.iter().for_each(|pair| tallies.entry(pair.provider).or_default().open += 1);
    Ok(tallies)
}

/// This home's own, so that a command which is run again draws as it did before.
pub fn sampler() -> anyhow::Result<Sampler> {
    let (_turn, file) = (PostingSlot::take(Digest::of(b"sampler"))?, home()?.join("shadows/sampler.json"));
    let Some(secret) = disk::load(&file)? else {
        let sampler = Sampler::random();
        return disk::save(&file, &sampler.secret).map(|()| sampler);
    };
    Ok(Sampler { secret })
}

fn all<T: DeserializeOwned>(folder: &str) -> anyhow::Result<Vec<T>> {
    let files = disk::files_in(&home()?.join("shadows").join(folder));
    let files = files.filter(|file| file.extension().is_some_and(|it| it == "json"));
    files.filter_map(|file| disk::load(&file).transpose()).collect()
}

fn path(folder: &str, first: B256) -> anyhow::Result<PathBuf> {
    Ok(home()?.join(format!("shadows/{folder}/{}.json", hex::encode(first))))
}
