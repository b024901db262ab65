//! Guesses from names alone what the base's run will note. A wrong guess costs time, and nothing else.

use std::collections::BTreeSet;

use holdback_protocol::paths::{folders_above, is_within};

use super::list;
use crate::ownership::{Ownership, test_folder_of};
use crate::paths::file_name;
use crate::runners::Notes;
use crate::site::Site;

pub(super) fn notes(site: &Site) -> Notes {
    let mut modules = site.unchanged().list("");
    modules.retain(|path| path.ends_with(".py"));
    let words = site.project.task().tests.command.iter().flat_map(|word| word.split_whitespace());
    let paths = words.map(|word| word.trim_start_matches("./").trim_end_matches('/'));
    let asked: Vec<&str> = paths.filter(|place| modules.iter().any(|path| is_within(path, place))).collect();

    let is_collected = |path: &&String| {
        (file_name(path).starts_with("test_") || path.ends_with("_test.py"))
            && (asked.is_empty() || asked.iter().any(|place| is_within(path, place)))
    };
    let test_files: BTreeSet<String> = modules.iter().filter(is_collected).cloned().collect();
    let folders: BTreeSet<&str> = test_files.iter().flat_map(|path| folders_above(path)).collect();
    let is_loaded_with_them = |path: &&String| {
        let is_beside = folders_above(path).next_back().is_some_and(|folder| folders.contains(folder));
        is_beside
            && file_name(path) != "__init__.py"
            && (test_folder_of(path).is_some() || file_name(path) == "conftest.py")
    };
    let sources = modules.iter().filter(is_loaded_with_them).cloned().collect();

    let ownership = Ownership::new(&site.project, &Notes::default());
    let buyers = modules.iter().filter(|path| ownership.is_buyers(path)).cloned().collect();
    let lists = [(list::TEST_SOURCES, sources), (list::BUYERS, buyers)];
    Notes {
        test_files,
        installed: site.toolchain.installed.clone(),
        lists: lists.map(|(name, list)| (name.to_owned(), list)).into(),
    }
}
