//! Takes from a submission the changes that break a path term. It needs the task and the base, but no tests.

use std::collections::BTreeMap;

use holdback_protocol::verdict::{Reason, breach, broken_term};
use serde::Serialize;

use crate::fault::Fault;
use crate::patch::Refusal;
use crate::project::Project;
use crate::submission::Submission;

pub struct Fixed {
    /// The changes that remain, as git would write them. Empty if none do.
    pub patch: Vec<u8>,
    pub dropped: Vec<Dropped>,
}

#[derive(Serialize)]
pub struct Dropped {
    pub path: String,
    pub reason: String,
}

impl Project {
    pub fn fix(&self, submission: &[u8]) -> Result<Fixed, Fault> {
        let mut submission = Submission::apply(submission, self)
            .map_err(|refusal| refusal.into_fault("Only a patch that applies to the base can be fixed"))?;
        let mut dropped = Vec::new();
        // Dropping one symlink can change where another leads.
        loop {
            let changes = submission.changes(&self.tree)?;
            let broken = changes.iter().filter_map(|it| {
                Some((it.path.clone(), breach(&self.rules, &self.task().paths.writable, it)?.message))
            });
            let mut reasons: BTreeMap<String, String> = broken.collect();
            if reasons.is_empty() {
                break;
            }
            reasons.extend(moved_into(&reasons, &submission));
            submission.left_out = reasons.keys().cloned().collect();
            submission.leave_out_clashes();
            for path in std::mem::take(&mut submission.left_out) {
                submission.differences.remove(&path);
                let reason = reasons
                    .remove(&path)
                    .unwrap_or_else(|| format!("`{path}` would replace a path that stays"));
                dropped.push(Dropped { path, reason });
            }
        }
        Ok(Fixed { patch: submission.to_patch(self, &|_| true)?, dropped })
    }

    /// The term that rules a submission out before any test would run.
    pub fn broken_term(&self, submission: &[u8]) -> Result<Option<Reason>, Fault> {
        let (problem, changes) = match Submission::apply(submission, self) {
            Ok(applied) => (None, applied.changes(&self.tree)?),
            Err(Refusal::Invalid(problem)) => (Some(problem), Vec::new()),
            Err(Refusal::Fault(fault)) => return Err(fault),
        };
        Ok(broken_term(&self.task().paths, problem.as_deref(), &changes))
    }
}

/// Files that were moved to a dropped path. They must stay, or the fix would delete them.
fn moved_into(dropped: &BTreeMap<String, String>, submission: &Submission) -> Vec<(String, String)> {
    let deleted =
        submission.differences.iter().filter(|(path, it)| it.after.is_none() && !dropped.contains_key(*path));
    let moved = deleted.filter_map(|(path, gone)| {
        let is_target = |target: &&String| {
            let target = &submission.differences[*target];
            target.moved_from.as_ref() == Some(path)
                || (target.before.is_none() && target.after == gone.before)
        };
        Some((
            path.clone(),
            format!("`{path}` stays, since it may not move to `{}`", dropped.keys().find(is_target)?),
        ))
    });
    moved.collect()
}
