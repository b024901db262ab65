//! Finds a run's body and its key.

use std::path::{Path, PathBuf};

use holdback_harness::{Body, ReadError, files, read_body};
use holdback_protocol::trajectory::{BODY_HEADER, EXTRACT_BYTES_MAX, Parts, Step, TrajectoryKey};

use crate::terminal::hinted;
use crate::written;

const KEY_FILE_BYTES_MAX: usize = 1024;

#[derive(clap::Args)]
pub struct Source {
    /// A run's folder, or a file from it
    #[arg(value_name = "RUN")]
    pub path: PathBuf,
    /// The file with the body's key [default: `key` beside the body]
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
}

impl Source {
    pub fn body(&self) -> PathBuf {
        if self.path.is_dir() { self.path.join(files::BODY) } else { self.path.clone() }
    }

    /// The start of any other file. It is read once, so it may be a pipe.
    pub fn unless_body(&self) -> anyhow::Result<Option<Vec<u8>>> {
        let name = &BODY_HEADER[..BODY_HEADER.len() - 1];
        if self.body().is_file() && start_of(&self.body(), name.len())? == name {
            return Ok(None);
        }
        start_of(&self.body(), EXTRACT_BYTES_MAX + 1).map(Some)
    }

    pub fn key(&self) -> anyhow::Result<TrajectoryKey> {
        if self.unless_body()?.is_some() {
            return Err(self.refuse(&ReadError::OtherFile));
        }
        let file = self.key.clone().unwrap_or_else(|| self.body().with_file_name(files::KEY));
        let hint = "Give the run's `key` file with --key. A buyer gets it from `holdback job collect`";
        let bytes = start_of(&file, KEY_FILE_BYTES_MAX).map_err(|_| {
            hinted("key_missing", format!("There is no key to read at {}", file.display()), hint)
        })?;
        TrajectoryKey::from_file(&bytes).ok_or_else(|| {
            let problem = format!("{} is no run's key, or that of a newer Holdback", file.display());
            hinted("key_invalid", problem, hint)
        })
    }

    /// For a command that has no use for a body that is flawed.
    pub fn read(&self, visit: impl FnMut(&Step, &Parts) -> bool) -> anyhow::Result<Body> {
        read_body(&self.body(), &self.key()?, &[], visit).map_err(|error| self.refuse(&error))
    }

    pub fn refuse(&self, error: &ReadError) -> anyhow::Error {
        let hint = match error {
            ReadError::Flaw(_) => "Check that the key is this run's, or get the body again",
            _ => "Name a run's folder, or its trajectory.bin",
        };
        hinted("trajectory_invalid", format!("{}: {error}", self.body().display()), hint)
    }
}

pub fn start_of(file: &Path, bytes_max: usize) -> anyhow::Result<Vec<u8>> {
    written::start_of(file, bytes_max as u64).map_err(|error| {
        let hint = "Name the folder or the file that `holdback run` printed";
        hinted("file_unreadable", format!("Could not read {}: {error}", file.display()), hint)
    })
}
