//! Finds out, before any money moves, which of the buyer's tests can be split.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use holdback_protocol::evidence::{Outcome, Run, TestResult};
use holdback_protocol::paths::folders_above;
use holdback_protocol::spec::{Pins, RunnerKind, Split};

use super::mentions::Mentions;
use super::{Obstacle, Splitting, Withheld};
use crate::fault::Fault;
use crate::runners::Notes;
use crate::runners::pytest::list;
use crate::site::{Groundwork, Observation, Purpose, Site};
use crate::submission::Work;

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
    Split {
        python: notes.list(list::IMPORTED).iter().filter(is_providers).cloned().collect(),
        ..Split::default()
    }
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
