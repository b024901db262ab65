//! Holds a submission's changes against the path terms.

use super::{Reason, ReasonCode, because};
use crate::evidence::{Change, EntryKind};
use crate::paths::{Breach, PathRules, PathTerms};
use crate::text::counted;

/// The term that rules a submission out before any test runs.
pub fn broken_term(paths: &PathTerms, patch_problem: Option<&str>, changes: &[Change]) -> Option<Reason> {
    if let Some(problem) = patch_problem {
        return Some(because(ReasonCode::PatchInvalid, problem));
    } else if changes.is_empty() {
        return Some(because(ReasonCode::NoChange, "The submission changes nothing"));
    }
    let rules = match PathRules::new(paths) {
        Ok(rules) => rules,
        Err(problem) => {
            return Some(because(ReasonCode::NotGraded, format!("Unreadable path term: {problem}")));
        }
    };
    let breaches: Vec<Reason> =
        changes.iter().filter_map(|change| breach(&rules, &paths.writable, change)).collect();
    let gravest =
        breaches.iter().find(|reason| reason.code == ReasonCode::ProtectedPath).or(breaches.first())?;
    Some(match breaches.len() - 1 {
        0 => gravest.clone(),
        more => because(gravest.code, format!("{} (and {})", gravest.message, counted(more, "more path"))),
    })
}

/// The path term that one change breaks.
pub fn breach(rules: &PathRules, writable: &[String], change: &Change) -> Option<Reason> {
    let path = &change.path;
    let escapes = change.now.as_ref().is_some_and(|entry| entry.kind == EntryKind::EscapingSymlink);
    let is_link = change
        .now
        .as_ref()
        .is_some_and(|entry| !matches!(entry.kind, EntryKind::File | EntryKind::Executable));
    Some(match if is_link { rules.breach_by_link(path) } else { rules.breach(path) } {
        Some(Breach::Protected { pattern }) => {
            because(ReasonCode::ProtectedPath, format!("`{path}` is protected by `{pattern}`"))
        }
        Some(Breach::OutsideWritable) if writable.is_empty() => {
            because(ReasonCode::OutsideWritable, format!("`{path}` was changed, and no path is writable"))
        }
        Some(Breach::OutsideWritable) => because(
            ReasonCode::OutsideWritable,
            format!("`{path}` is outside the writable paths `{}`", writable.join("`, `")),
        ),
        None if escapes => {
            because(ReasonCode::SymlinkEscapes, format!("`{path}` is a symlink that leaves the repository"))
        }
        None => return None,
    })
}
