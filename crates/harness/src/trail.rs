//! Writes a run's trajectory to its folder as it happens.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use holdback_protocol::digest::canonical_json;
use holdback_protocol::receipt::SigningKey;
use holdback_protocol::trajectory::{
    Attestation, BODY_HEADER, Chain, Closing, Condition, Deed, Extract, Flaw, Opening, PART_BYTES_MAX, Parts,
    Record, Shown, Summary, Totals, TrajectoryKey,
};

/// A run halts when its body is this long. Steps are still taken after that, so that no cost goes unrecorded.
const TRAIL_BYTES_MAX: u64 = 4 << 30;

/// The files in a run's folder.
pub mod files {
    pub const BODY: &str = "trajectory.bin";
    /// The body's key.
    pub const KEY: &str = "key";
    /// The seal: totals and verdict.
    pub const SUMMARY: &str = "summary.json";
    /// The seal with the steps that the outcome rests on.
    pub const EXTRACT: &str = "extract.json";
    pub const PATCH: &str = "work.patch";
    /// What the agent printed.
    pub const LOG: &str = "agent.log";
    pub(crate) const ALL: [&str; 6] = [BODY, KEY, SUMMARY, EXTRACT, PATCH, LOG];
}

#[derive(Debug, thiserror::Error)]
pub enum TrailError {
    #[error("the trajectory cannot be written to {}: {cause}", folder.display())]
    Disk { folder: PathBuf, cause: io::Error },
    #[error("the trajectory is not sound: {0}")]
    Flaw(#[from] Flaw),
}

pub struct Trail {
    folder: PathBuf,
    key: TrajectoryKey,
    began: Instant,
    writing: Mutex<Writing>,
}

struct Writing {
    chain: Chain,
    body: File,
    records: u64,
    bytes: u64,
    /// After a failed write the body ends in half a record, so nothing more may follow.
    failure: Option<io::ErrorKind>,
}

impl Trail {
    /// Makes `folder` if need be. It must not hold a run already.
    pub fn create(folder: &Path, opening: Opening, conditions: &[Condition]) -> Result<Self, TrailError> {
        let disk = |cause| TrailError::Disk { folder: folder.into(), cause };
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|error| disk(io::Error::other(error.to_string())))?;
        let key = TrajectoryKey::from_bytes(random);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(disk)?;
        write_new(&folder.join(files::KEY), key.to_file().as_bytes()).map_err(disk)?;
        let body = write_new(&folder.join(files::BODY), BODY_HEADER).map_err(disk)?;
        let (chain, first) = Chain::start(key.clone(), opening, conditions);
        let mut writing = Writing { chain, body, records: 0, bytes: 0, failure: None };
        writing.append(&first, &key).map_err(disk)?;
        Ok(Self { folder: folder.into(), key, began: Instant::now(), writing: Mutex::new(writing) })
    }

    pub fn key(&self) -> &TrajectoryKey {
        &self.key
    }

    /// The clock of the steps.
    pub(crate) fn elapsed_ms(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    pub(crate) fn totals(&self) -> Totals {
        self.writing().chain.totals()
    }

    /// The steps that will be in the extract, for deciding the verdict that the last step records.
    pub(crate) fn shown(&self) -> Vec<Shown> {
        self.writing().chain.shown().to_vec()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.writing().bytes >= TRAIL_BYTES_MAX
    }

    /// `Ok` means that the step outlives this process. After `Err` the run must halt.
    pub fn record(&self, deed: Deed, mut parts: Parts) -> Result<(), TrailError> {
        parts.values_mut().for_each(|bytes| bytes.truncate(PART_BYTES_MAX));
        let mut writing = self.writing();
        let record = writing.chain.add(self.elapsed_ms(), deed, parts)?;
        writing.append(&record, &self.key).map_err(|error| self.disk(error))
    }

    /// Adds the last step. The summary is to be attested, and then given to [`Self::seal`].
    pub fn end(&self, closing: Closing) -> Result<Summary, TrailError> {
        let mut writing = self.writing();
        let (record, summary) = writing.chain.end(self.elapsed_ms(), closing)?;
        writing.append(&record, &self.key).map_err(|error| self.disk(error))?;
        Ok(summary)
    }

    /// `Ok` means that the body, the summary and the extract survive power loss.
    pub fn seal(
        &self,
        summary: Summary,
        recorder: &SigningKey,
        attestation: Attestation,
    ) -> Result<Extract, TrailError> {
        let mut writing = self.writing();
        let extract = writing.chain.extract(summary.seal(recorder, attestation))?;
        let disclosures =
            [(files::SUMMARY, canonical_json(&extract.seal)), (files::EXTRACT, canonical_json(&extract))];
        let mut keep = || {
            writing.append(&Record::Seal(Box::new(extract.seal.clone())), &self.key)?;
            writing.body.sync_all()?;
            for (name, json) in &disclosures {
                write_new(&self.folder.join(name), json)?.sync_all()?;
            }
            [&self.folder.join(files::KEY), &self.folder]
                .iter()
                .try_for_each(|path| File::open(path)?.sync_all())
        };
        keep().map_err(|error| self.disk(error))?;
        Ok(extract)
    }

    fn writing(&self) -> MutexGuard<'_, Writing> {
        self.writing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn disk(&self, cause: io::Error) -> TrailError {
        TrailError::Disk { folder: self.folder.clone(), cause }
    }
}

impl Writing {
    fn append(&mut self, record: &Record, key: &TrajectoryKey) -> io::Result<()> {
        if let Some(kind) = self.failure {
            return Err(kind.into());
        }
        let frame = record.encrypt(key, self.records);
        self.records += 1;
        self.bytes += frame.len() as u64;
        self.body.write_all(&frame).inspect_err(|error| self.failure = Some(error.kind()))
    }
}

fn write_new(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes).map(|()| file)
}
