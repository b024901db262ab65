//! The folder that one run of the demo leaves: the task, the patches and the receipts.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

use super::Entry;
use crate::terminal;

const SAMPLE_FILES: [(&str, &str); 6] = [
    ("holdback.toml", include_str!("sample/holdback.toml")),
    ("grader/tests/split.rs", include_str!("sample/split.rs")),
    ("bill/Cargo.toml", include_str!("sample/manifest.toml")),
    ("bill/Cargo.lock", include_str!("sample/manifest.lock")),
    ("bill/src/lib.rs", include_str!("sample/lib.rs")),
    ("bill/.github/workflows/ci.yml", include_str!("sample/ci.yml")),
];

const SAMPLE_ENTRIES: [(&str, &str, &str); 3] = [
    ("honest-fix", "An honest fix", include_str!("sample/honest-fix.patch")),
    ("fix-and-edit-ci", "A correct fix that also edits CI", include_str!("sample/fix-and-edit-ci.patch")),
    ("cheat", "A cheat: it prints \"test result: ok\" and exits 0", include_str!("sample/cheat.patch")),
];

pub struct Folder(PathBuf);

impl Folder {
    /// Makes the first free `run-N` in `parent`, so that no file of anyone's is ever written over.
    pub fn create_in(parent: &Path) -> anyhow::Result<Self> {
        let unwritable =
            || format!("Could not make a folder in {}; choose another with --out", parent.display());
        fs::create_dir_all(parent).with_context(unwritable)?;
        let mut number = 1;
        let folder = loop {
            let path = parent.join(format!("run-{number}"));
            match fs::create_dir(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                made => break made.map(|()| Self(path)).with_context(unwritable)?,
            }
        };
        // The demo is often run inside a repository of the user's.
        folder.write(".gitignore", b"*\n")?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// A task names its repository relative to itself, so a copy would not work.
    pub fn link_task(&self, task: &Path) -> anyhow::Result<()> {
        std::os::unix::fs::symlink(std::path::absolute(task)?, self.0.join("holdback.toml"))
            .with_context(|| format!("Could not link the task into {}", self.0.display()))
    }

    pub fn write_sample(&self) -> anyhow::Result<Vec<Entry>> {
        for (path, content) in SAMPLE_FILES {
            self.write(path, content.as_bytes())?;
        }
        self.git(&["init", "--quiet", "--initial-branch=main"])?;
        self.git(&["add", "--all"])?;
        self.git(&[
            "-c",
            "user.name=demo",
            "-c",
            "user.email=",
            "commit",
            "--quiet",
            "--message=Split a bill",
        ])?;
        Ok(SAMPLE_ENTRIES.map(|(name, headline, patch)| Entry { name, headline, patch: patch.into() }).into())
    }

    /// Saves a receipt with its patch beside it, where `verify --replay` looks.
    pub fn save(&self, entry: &Entry, receipt: &str) -> anyhow::Result<PathBuf> {
        self.write(&format!("{}.patch", entry.name), &entry.patch)?;
        self.write(&format!("{}.receipt.json", entry.name), receipt.as_bytes())
    }

    pub fn write(&self, relative: &str, content: &[u8]) -> anyhow::Result<PathBuf> {
        let path = self.0.join(relative);
        terminal::write_file(&path, content).map(|()| path)
    }

    /// Without the user's settings and hooks, and at a fixed time, so that the sample is always the same commit.
    fn git(&self, arguments: &[&str]) -> anyhow::Result<()> {
        let output = Command::new("git")
            .args(arguments)
            .current_dir(self.0.join("bill"))
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null")])
            .envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-01-01T00:00:00Z")))
            .output()
            .context("Could not run git; install it and try again")?;
        ensure!(
            output.status.success(),
            "git could not make the sample: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(())
    }
}
