//! Reads a patch as people and models save it, and applies it to the base in memory: whole and forwards, or
//! not at all.
//!
//! `git apply` is not used because it refuses many such files and needs an index of the whole repository.

mod apply;
mod binary;
mod envelope;
mod fit;
mod forms;
mod hunks;
mod names;
mod parse;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub(crate) use self::names::check as check_path;
use crate::fault::Fault;
use crate::git::{Kind, Tree};

pub(crate) const PATCH_BYTES_MAX: usize = 32 << 20;
pub(crate) const FILES_MAX: usize = 20_000;
/// All changed files together, however small the patch that makes them.
pub(crate) const RESULT_BYTES_MAX: usize = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Blob {
    pub kind: Kind,
    pub content: Vec<u8>,
}

/// One path that differs from the base.
#[derive(Clone, Debug)]
pub(crate) struct Difference {
    pub before: Option<Blob>,
    pub after: Option<Blob>,
    /// The path that the patch says it was renamed from.
    pub moved_from: Option<String>,
}

pub(crate) type Differences = BTreeMap<String, Difference>;

#[derive(Debug)]
pub(crate) enum Refusal {
    /// The submission's fault, in words that name the file and the hunk.
    Invalid(String),
    Fault(Fault),
}

impl Refusal {
    /// For a caller that gives no verdict.
    pub fn into_fault(self, hint: &str) -> Fault {
        match self {
            Self::Invalid(problem) => Fault::new("patch_invalid", problem, hint),
            Self::Fault(fault) => fault,
        }
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<String> for Refusal {
    fn from(problem: String) -> Self {
        Self::Invalid(problem)
    }
}

/// How the tree that `patch` yields differs from `base`.
pub(crate) fn apply(patch: &[u8], base: &Tree) -> Result<Differences, Refusal> {
    if patch.len() > PATCH_BYTES_MAX {
        return Err(format!("The patch is larger than {} MiB", PATCH_BYTES_MAX >> 20).into());
    }
    let text = forms::normalise(patch);
    if text.trim_ascii().is_empty() {
        return Ok(Differences::new());
    }
    let lines: Vec<&[u8]> = text.split_inclusive(|byte| *byte == b'\n').collect();
    let mut commits = parse::commits(&lines)?;
    if commits.is_empty() {
        commits.extend(envelope::files(&lines)?);
    }
    match commits.iter().map(Vec::len).sum() {
        0 => return Err("The submission holds no unified diff".to_owned().into()),
        1..=FILES_MAX => {}
        _ => return Err(format!("The patch changes more than {FILES_MAX} files").into()),
    }
    // `git log -p` lists the newest commit first, unless it was given --reverse.
    let is_log = commits.len() > 1 && lines.iter().any(|line| parse::starts_log_entry(line));
    match is_log.then(|| apply::commits(commits.iter().rev(), base)) {
        Some(Ok(differences)) => Ok(differences),
        _ => apply::commits(commits.iter(), base),
    }
}

/// A line without its ending.
fn bare(line: &[u8]) -> &[u8] {
    let end = line.iter().rposition(|byte| !matches!(byte, b'\r' | b'\n')).map_or(0, |last| last + 1);
    &line[..end]
}
