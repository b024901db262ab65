//! Finds out, before any money moves, which of the buyer's tests can be split.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use holdback_protocol::evidence::{Outcome, Run, TestResult};
use holdback_protocol::paths::{folders_above, is_within};
use holdback_protocol::spec::{Pins, RunnerKind, Split};
use serde::{Deserialize, Serialize};

use super::{Obstacle, Splitting};
use crate::fault::Fault;
use crate::ownership::{Ownership, test_folder_of};
use crate::runners::{Notes, conventions};
use crate::site::{Groundwork, Observation, Purpose, Site};
use crate::submission::Work;
use crate::paths::file_name;
use crate::runners::pytest::list;

/// What a runner needs in order to start, though the provider may change it.
const MANIFESTS: [&str; 8] = [
    "package.json",
    "tsconfig.json",
    "pyproject.toml",
    "setup.cfg",
    "go.mod",
    "go.sum",
    "pom.xml",
    "Makefile",
];

/// What the provider's side must not hold.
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

    fn leaves_changeable(&self, site: &Site, path: &str) -> bool {
        site.project.rules.breach(path).is_none() && !self.covers(path)
    }

    fn covers(&self, path: &str) -> bool {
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

fn is_named_as_a_test(path: &str) -> bool {
    let name = file_name(path);
    is_surely_a_test(path)
        || (name.starts_with("test_") && name.ends_with(".py"))
        || name.ends_with("_test.py")
        || [".test.", ".spec."].iter().any(|part| name.contains(part))
}

/// The top-level modules of the repository that a pytest task's tests import.
pub(crate) fn guess(site: &Site, notes: &Notes, withheld: &Withheld) -> Split {
    let is_providers = |name: &&String| {
        let places = notes.list(list::ROOTS).iter().flat_map(|root| {
            [format!("{name}.py"), format!("{name}/__init__.py")].map(|file| Path::new(root).join(file))
        });
        places
            .filter_map(|it| it.to_str().map(str::to_owned))
            .any(|it| site.base_has(&it) && !withheld.covers(&it))
    };
    Split { python: notes.list(list::IMPORTED).iter().filter(is_providers).cloned().collect(), ..Split::default() }
}

/// Runs the buyer's own `work` split, and compares that with its `shared` run, from which the pins came.
pub(crate) fn try_out(
    site: &Site,
    split: &Split,
    work: &Work,
    groundwork: &Groundwork,
    purpose: Purpose,
    shared: (&Run, &Pins),
) -> Result<Splitting, Fault> {
    Trial::run(site, split, work, groundwork, purpose)?.judge(&groundwork.withheld, shared)
}

/// A split run of the buyer's own code.
pub(crate) struct Trial<'a> {
    site: &'a Site,
    split: &'a Split,
    /// The provider's files, where no plugin says which test uses one.
    changeable: Vec<String>,
    tried: Observation,
}

impl<'a> Trial<'a> {
    pub fn run(
        site: &'a Site,
        split: &'a Split,
        work: &Work,
        groundwork: &Groundwork,
        purpose: Purpose,
    ) -> Result<Self, Fault> {
        let runner = site.project.task().tests.runner;
        let mut changeable = if runner == RunnerKind::Pytest { Vec::new() } else { site.base_files() };
        changeable.retain(|path| {
            groundwork.withheld.leaves_changeable(site, path)
                && !MANIFESTS.iter().any(|name| Path::new(path).ends_with(name))
        });
        // pytest's plugin says which test uses such a file, and cargo cannot build without them. With any other
        // runner, a test that needs one shows by failing.
        let absent = if runner == RunnerKind::Cargo { &[][..] } else { &changeable };
        let tried = site.observe_split(split, work, groundwork, purpose, absent)?;
        Ok(Self { site, split, changeable, tried })
    }

    pub fn judge(self, withheld: &Withheld, (shared, pins): (&Run, &Pins)) -> Result<Splitting, Fault> {
        let Self { site, split, changeable, tried } = self;
        let runner = site.project.task().tests.runner;
        if tried.run.ending.was_cut_short()
            || (runner == RunnerKind::Pytest && shared.complete && !tried.run.complete)
        {
            let hint =
                "Raise the limit that it met, leave out the test at which it stops, or remove [tests.split]";
            let fault = site.project.complain(
                "tests.split",
                "the tests do not get to their end under split isolation",
                hint,
            );
            return Err(Fault { code: "split_fails", ..fault }.with_log(&tried.log));
        }

        let mut limits: BTreeMap<&str, Vec<Obstacle>> = BTreeMap::new();
        for entry in tried.notes.list(list::LIMITS) {
            if let [scope, code, detail] = entry.splitn(3, '\0').collect::<Vec<_>>()[..]
                && (code != "files" || withheld.leaves_changeable(site, detail))
            {
                limits.entry(scope).or_default().push(Obstacle::new(code, detail));
            }
        }
        if runner != RunnerKind::Pytest {
            let files: BTreeSet<&str> = shared
                .tests
                .iter()
                .map(|it| &*it.file)
                .chain(pins.uncollected.iter().map(|it| &**it))
                .collect();
            let mentions = Mentions::new(site, &changeable, withheld);
            limits.extend(files.into_iter().filter_map(|file| Some((file, vec![mentions.of(file)?]))));
        }
        Ok(compare(split, shared, pins, &tried, &limits))
    }
}

fn compare(
    split: &Split,
    shared: &Run,
    pins: &Pins,
    tried: &Observation,
    limits: &BTreeMap<&str, Vec<Obstacle>>,
) -> Splitting {
    let met = |id: &str, file: &str| -> Vec<&Obstacle> {
        let scopes: BTreeSet<&str> = [id, file, ""].into_iter().chain(folders_above(file)).collect();
        let scopes = scopes
            .into_iter()
            .rev()
            .filter(|scope| !scope.is_empty() || file.is_empty() || !split.python.is_empty());
        scopes.filter_map(|scope| limits.get(scope)).flatten().collect()
    };
    let message = |name: &str| tried.messages.get(name).map_or("", String::as_str);
    let results: BTreeMap<&str, &TestResult> = tried.run.tests.iter().map(|test| (&*test.id, test)).collect();
    let mut splitting = Splitting { python: split.python.clone(), ..Splitting::default() };
    for test in shared.tests.iter().filter(|test| pins.required.contains(&test.id)) {
        let (result, met) = (results.get(&*test.id), met(&test.id, &test.file));
        let passes = result.is_some_and(|it| it.outcome == Outcome::Passed);
        let unexplained = match result {
            None if tried.run.broken_files.contains(&test.file) => {
                Some(Obstacle::new("differs", message(&test.file)))
            }
            None => Some(Obstacle::new("ids", "")),
            Some(_) if !passes && test.outcome == Outcome::Passed => {
                Some(Obstacle::new("differs", message(&test.id)))
            }
            Some(_) => None,
        };
        let known = met.iter().find(|it| it.voids_a_pass()).or(met.first().filter(|_| !passes));
        if let Some(obstacle) = known.map(|it| (*it).clone()).or(unexplained) {
            splitting.unsplit.insert(test.id.clone(), obstacle);
        } else {
            splitting.split += 1;
            splitting
                .provider_decided
                .extend(result.filter(|it| it.provider_decided).map(|it| it.id.clone()));
        }
    }
    for file in &pins.uncollected {
        let lacking = message(file)
            .split_once("No module named '")
            .and_then(|(_, rest)| rest.split(['\'', '.']).next());
        let unnamed = lacking
            .filter(|name| !split.python.iter().any(|it| it == name))
            .map(|it| Obstacle::new("files", it));
        let obstacle = met(file, file).into_iter().find(|it| it.voids_a_pass()).cloned().or(unnamed);
        splitting.stranded.extend(obstacle.map(|it| (file.clone(), it)));
    }
    let known: BTreeSet<&String> =
        shared.tests.iter().map(|test| &test.id).chain(&shared.broken_files).collect();
    let seen = tried
        .run
        .tests
        .iter()
        .filter(|test| !test.inline)
        .map(|test| &test.id)
        .chain(&tried.run.broken_files);
    splitting.optional =
        seen.filter(|name| !known.contains(name) && !pins.required.contains(*name)).cloned().collect();
    splitting
}

/// Reads test source for the provider's files, where no plugin can say what a test used.
struct Mentions<'a> {
    site: &'a Site,
    withheld: &'a Withheld,
    /// Each changeable file, also without its ending, as `require` names it.
    paths: BTreeSet<&'a str>,
    /// How a Rust test reaches the provider's crates.
    words: Vec<String>,
}

impl<'a> Mentions<'a> {
    fn new(site: &'a Site, changeable: &'a [String], withheld: &'a Withheld) -> Self {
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
    fn of(&self, file: &str) -> Option<Obstacle> {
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
