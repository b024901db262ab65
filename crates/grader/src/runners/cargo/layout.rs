//! Where a repository keeps its Rust tests: found on the base, and remembered for later runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use crate::bench::Bench;
use crate::paths::file_name;
use crate::runners::Notes;

/// Marks a crate that `cargo vendor` copied.
pub const CHECKSUMS: &str = ".cargo-checksum.json";

const PACKAGES: &str = "cargo-packages";
const ROOTS: &str = "cargo-roots";
const MODULES: &str = "cargo-modules";
const UNITS: &str = "cargo-units";
const VENDORED: &str = "cargo-vendored";
const FEATURES: &str = "cargo-features";

#[derive(Clone, Default)]
pub struct Layout {
    pub is_base: bool,
    /// Folders that hold a `Cargo.toml`; the repository's own is empty.
    pub packages: BTreeSet<String>,
    /// The first file of each integration test.
    pub roots: BTreeSet<String>,
    /// Their other files that declare tests.
    pub modules: BTreeSet<String>,
    /// Files with unit tests that the provider cannot change.
    pub units: BTreeSet<String>,
    /// Folders of vendored crates, which are built once like any other dependency.
    pub vendored: BTreeSet<String>,
    /// Features that the tests ask about.
    pub features: BTreeSet<String>,
}

impl Layout {
    pub fn of(bench: &Bench<'_>) -> Self {
        if bench.notes.lists.contains_key(PACKAGES) {
            Self::from_notes(bench.notes)
        } else {
            Self::find(bench)
        }
    }

    pub fn from_notes(notes: &Notes) -> Self {
        let list = |name| notes.list(name).clone();
        Self {
            is_base: false,
            packages: list(PACKAGES),
            roots: list(ROOTS),
            modules: list(MODULES),
            units: list(UNITS),
            vendored: list(VENDORED),
            features: list(FEATURES),
        }
    }

    pub fn into_notes(self) -> Notes {
        let test_files = self.roots.union(&self.modules).cloned().collect();
        let lists = [
            (PACKAGES, self.packages),
            (ROOTS, self.roots),
            (MODULES, self.modules),
            (UNITS, self.units),
            (VENDORED, self.vendored),
            (FEATURES, self.features),
        ];
        Notes {
            test_files,
            lists: lists.map(|(name, list)| (name.to_owned(), list)).into(),
            ..Notes::default()
        }
    }

    /// The text of every file with the buyer's tests.
    pub fn read(&self, bench: &Bench<'_>) -> BTreeMap<String, String> {
        let paths = self.roots.iter().chain(&self.modules).chain(&self.units);
        paths.filter_map(|path| Some((path.clone(), text(bench, path)?))).collect()
    }

    /// Every integration test that cargo could be asked for. The run shows which ones the command wants.
    fn find(bench: &Bench<'_>) -> Self {
        let files = bench.list("");
        let vendored: BTreeSet<String> = files
            .iter()
            .filter(|file| file.ends_with(CHECKSUMS))
            .map(|file| parent(file).to_owned())
            .collect();
        let folders = files.iter().filter_map(|file| file.strip_suffix("Cargo.toml"));
        let folders = folders
            .filter_map(|folder| folder.strip_suffix('/'))
            .filter(|folder| !is_fixture(folder) && !vendored.contains(*folder));
        let packages: BTreeSet<String> = folders.chain([""]).map(String::from).collect();

        let is_discovered = |file: &&String| {
            let file = file.strip_suffix("/main.rs").or_else(|| file.strip_suffix(".rs")).unwrap_or_default();
            let folder = parent(file);
            file_name(folder) == "tests" && packages.contains(parent(folder))
        };
        let mut roots: BTreeSet<String> = files.iter().filter(is_discovered).cloned().collect();
        for package in &packages {
            let manifest = text(bench, &joined(package, "Cargo.toml")).and_then(|text| text.parse().ok());
            let manifest: toml::Table = manifest.unwrap_or_default();
            let declared = manifest.get("test").and_then(toml::Value::as_array).into_iter().flatten();
            roots.extend(declared.filter_map(|test| Some(joined(package, test.get("path")?.as_str()?))));
        }
        Self { is_base: true, packages, roots, vendored, ..Self::default() }
    }
}

/// Whether a package lies among the data of another's tests.
fn is_fixture(folder: &str) -> bool {
    parent(folder)
        .split('/')
        .any(|name| matches!(name, "tests" | "fixtures" | "testdata" | "vendor" | "target"))
}

pub fn text(bench: &Bench<'_>, path: &str) -> Option<String> {
    String::from_utf8(bench.read(path)?).ok()
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// `path` as seen from `folder`, without `.` and `..`.
pub fn joined(folder: &str, path: &str) -> String {
    let mut names = Vec::new();
    for component in Path::new(folder).join(path).components() {
        match component {
            Component::Normal(name) => names.push(name.to_string_lossy().into_owned()),
            Component::ParentDir => drop(names.pop()),
            _ => {}
        }
    }
    names.join("/")
}
