//! Reads test source for the provider's files, where no plugin can say what a test used.

use std::collections::BTreeSet;
use std::path::Path;

use holdback_protocol::paths::is_within;
use holdback_protocol::spec::RunnerKind;

use super::withheld::is_named_as_a_test;
use super::{Obstacle, Withheld};
use crate::ownership::test_folder_of;
use crate::site::Site;

pub(super) struct Mentions<'a> {
    site: &'a Site,
    withheld: &'a Withheld,
    /// Each changeable file, also without its ending, as `require` names it.
    paths: BTreeSet<&'a str>,
    /// How a Rust test reaches the provider's crates.
    words: Vec<String>,
}

impl<'a> Mentions<'a> {
    pub fn new(site: &'a Site, changeable: &'a [String], withheld: &'a Withheld) -> Self {
        let stems =
            changeable.iter().filter_map(|path| Some(path.rsplit_once('.')?.0)).filter(|it| it.contains('/'));
        let mut words = Vec::new();
        if site.project.task().tests.runner == RunnerKind::Cargo {
            words.extend(["CARGO_BIN_EXE_", "cargo_bin"].map(str::to_owned));
            for file in site.base_files().iter().filter(|it| Path::new(it).ends_with("Cargo.toml")) {
                let manifest: toml::Table = site.buyers_text(file).parse().unwrap_or_default();
                let names =
                    ["package", "lib"].into_iter().filter_map(|it| manifest.get(it)?.get("name")?.as_str());
                words.extend(names.map(|name| format!("{}::", name.replace('-', "_"))));
            }
        }
        Self { site, withheld, paths: changeable.iter().map(String::as_str).chain(stems).collect(), words }
    }

    /// For a test of no known file, any of the buyer's may be the one. Helpers beside a file count as part of it.
    pub fn of(&self, file: &str) -> Option<Obstacle> {
        if !self.words.is_empty() && test_folder_of(file).is_none() {
            return Some(Obstacle::new("files", "the crate that they lie in"));
        }
        let is_helper = |it: &&String| {
            let is_code =
                [".rs", ".js", ".cjs", ".mjs", ".ts", ".py", ".sh"].iter().any(|end| it.ends_with(end));
            let stem = Path::new(it).with_extension("");
            let stem = if stem.ends_with("mod") { stem.parent() } else { Some(&*stem) };
            let name = stem.and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned();
            let is_beside = test_folder_of(file).is_some_and(|folder| is_within(it, folder));
            is_code
                && (file.is_empty() || (is_beside && !is_named_as_a_test(it) && self.imports(file, &name)))
        };
        let buyers: Vec<String> =
            self.withheld.buyers.iter().flat_map(|it| self.site.buyers_files(it)).collect();
        [file]
            .into_iter()
            .chain(buyers.iter().filter(is_helper).map(String::as_str))
            .find_map(|it| self.in_text(it))
    }

    fn imports(&self, file: &str, name: &str) -> bool {
        let text = self.site.buyers_text(file);
        [format!("mod {name};"), format!("./{name}"), format!("import {name}"), format!("from {name} ")]
            .iter()
            .any(|form| text.contains(form))
    }

    fn in_text(&self, file: &str) -> Option<Obstacle> {
        let text = self.site.buyers_text(file);
        let tokens = text.split(|letter: char| !letter.is_alphanumeric() && !"/._-".contains(letter));
        let mut paths =
            tokens.filter(|it| it.contains(['/', '.'])).map(|it| it.trim_start_matches(['.', '/']));
        let word = self.words.iter().map(String::as_str).find(|word| text.contains(word));
        word.or_else(|| paths.find(|it| self.paths.contains(it))).map(|it| Obstacle::new("files", it))
    }
}
