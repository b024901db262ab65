//! Which of the buyer's files are kept from the provider's cell.

use std::collections::BTreeSet;

use holdback_protocol::paths::folders_above;
use serde::{Deserialize, Serialize};

use crate::ownership::{Ownership, test_folder_of};
use crate::paths::file_name;
use crate::runners::pytest::list;
use crate::runners::{Notes, conventions};
use crate::site::Site;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Withheld {
    /// The buyer's files and folders, the bundle's among them.
    pub buyers: BTreeSet<String>,
    /// Those of them that the base has.
    pub in_base: BTreeSet<String>,
    /// Test source, which never goes along with a folder.
    pub sources: BTreeSet<String>,
}

impl Withheld {
    pub fn of(site: &Site, notes: &Notes) -> Self {
        let mut ownership = Ownership::new(&site.project, notes);
        let base = site.base_files();
        ownership.folders.extend(conventions::tests_folders(site.project.task().tests.runner, &base));
        let mut sources = notes.test_files.clone();
        sources.extend(notes.list(list::TEST_SOURCES).iter().cloned());
        // Tests that the command does not run may still spell out what it expects.
        let is_unrun_test = |path: &&String| {
            let is_among_tests = test_folder_of(path).is_some() || !path.contains('/');
            is_surely_a_test(path) || (is_named_as_a_test(path) && is_among_tests)
        };
        sources.extend(base.iter().filter(is_unrun_test).cloned());
        sources.extend(ownership.files.iter().filter(|path| is_named_as_a_test(path)).cloned());
        let named = base.iter().filter(|path| ownership.is_buyers(path) || path.ends_with(".pyc"));
        let mut buyers: BTreeSet<String> =
            ownership.files.iter().chain(named).chain(&sources).cloned().collect();
        buyers.retain(|path| !folders_above(path).any(|folder| ownership.folders.contains(folder)));
        buyers.extend(ownership.folders);
        let in_base = buyers.iter().filter(|path| site.base_has(path)).cloned().collect();
        Self { buyers, in_base, sources }
    }

    pub(super) fn leaves_changeable(&self, site: &Site, path: &str) -> bool {
        site.project.rules.breach(path).is_none() && !self.covers(path)
    }

    pub(super) fn covers(&self, path: &str) -> bool {
        folders_above(path).chain([path]).any(|it| self.buyers.contains(it))
    }
}

/// Even beside the source, where `test_bench.py` or `api.spec.json` may be a part of the product.
fn is_surely_a_test(path: &str) -> bool {
    let (stem, ending) = path.rsplit_once('.').unwrap_or_default();
    match ending {
        "py" => file_name(stem) == "conftest",
        "go" => stem.ends_with("_test"),
        "rb" => stem.ends_with("_spec") && test_folder_of(path).is_some(),
        "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => {
            stem.ends_with(".test") || stem.ends_with(".spec")
        }
        _ => ending == "bats",
    }
}

pub(super) fn is_named_as_a_test(path: &str) -> bool {
    let name = file_name(path);
    is_surely_a_test(path)
        || (name.starts_with("test_") && name.ends_with(".py"))
        || name.ends_with("_test.py")
        || [".test.", ".spec."].iter().any(|part| name.contains(part))
}
