//! Which files are the buyer's, whatever a submission does to them.

use std::collections::BTreeSet;

use holdback_protocol::paths::{Globs, folders_above};

use crate::paths::{file_name, has_below};
use crate::project::Project;
use crate::runners::Notes;

pub(crate) const TEST_FOLDERS: [&str; 6] = ["test", "tests", "testing", "__tests__", "spec", "specs"];
const INTERPRETERS: [&str; 6] = ["sh", "bash", "python", "python3", "node", "env"];

pub(crate) struct Ownership {
    /// The bundle, the test files, and the scripts that the command starts.
    pub files: BTreeSet<String>,
    /// Folders such as `tests`, whose helpers and data are as much the test as its assertions.
    pub folders: BTreeSet<String>,
    named: Globs,
}

impl Ownership {
    pub fn new(project: &Project, notes: &Notes) -> Self {
        let bundled = project.bundle.iter().flat_map(|bundle| &bundle.paths);
        let mut files: BTreeSet<String> = bundled.chain(&notes.test_files).cloned().collect();
        let folders = files.iter().filter_map(|file| test_folder_of(file)).map(str::to_owned).collect();
        files.extend(scripts(&project.task().tests.command));
        // The task's reader has compiled these once already.
        Self { files, folders, named: Globs::new(&project.task().tests.files).unwrap_or_default() }
    }

    pub fn is_buyers(&self, path: &str) -> bool {
        self.files.contains(path)
            || folders_above(path).any(|folder| self.folders.contains(folder))
            || self.named.covering(path).is_some()
    }

    /// Whether `path` is a folder that holds one of the buyer's files.
    pub fn is_above(&self, path: &str) -> bool {
        has_below(&self.files, path)
    }
}

/// The innermost folder above `file` that is named as tests' folders are.
pub(crate) fn test_folder_of(file: &str) -> Option<&str> {
    folders_above(file).rfind(|folder| TEST_FOLDERS.contains(&file_name(folder)))
}

/// Files that a command would execute to start the tests: `./check.sh`, `sh ci/test.sh`, `make test`.
fn scripts(command: &[String]) -> Vec<String> {
    let words: Vec<&str> = command.iter().flat_map(|word| word.split_whitespace()).collect();
    let mut scripts = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let previous = index.checked_sub(1).map(|before| words[before]);
        let is_started =
            previous.is_none_or(|it| INTERPRETERS.contains(&it) || matches!(it, "-c" | "&&" | ";"));
        if is_started && *word == "make" {
            scripts.extend(["GNUmakefile", "makefile", "Makefile"].map(str::to_owned));
        } else if is_started && word.contains(['/', '.']) && !word.starts_with(['/', '-']) {
            scripts.push(word.trim_start_matches("./").to_owned());
        }
    }
    scripts
}
