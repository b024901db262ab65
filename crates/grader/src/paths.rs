//! Paths inside the repository, as text.

use std::collections::BTreeSet;

/// What follows the last slash.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(crate) fn has_below(paths: &BTreeSet<String>, folder: &str) -> bool {
    let prefix = format!("{folder}/");
    paths.range(prefix.clone()..).next().is_some_and(|path| path.starts_with(&prefix))
}
