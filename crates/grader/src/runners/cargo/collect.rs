//! Turns what the helper reported into an observation.
//!
//! Anyone in the sandbox can report. So a report only ever adds a result, each must match the one build of
//! its program, and the run is complete only if cargo got to its end, by when the real ones were all made.

use std::collections::{BTreeMap, BTreeSet};

use holdback_protocol::evidence::{Ending, Finding, Outcome, TestResult};
use holdback_protocol::spec::Guard;

use super::layout::{Layout, joined, parent, text};
use super::messages::{Build, Event, Execution, Plan};
use super::{instrument, log};
use crate::bench::{Bench, Ran};
use crate::fault::Fault;
use crate::runners::Observed;

/// What libtest exits with when a test failed.
const TESTS_FAILED: i32 = 101;
/// Looking for a failure's message takes a pass over the log.
const EXPLAINED_MAX: usize = 1_000;
/// No patch makes a longer path, and each folder of a module's is tried.
const MODULE_BYTES_MAX: usize = 1024;

pub fn observe(bench: &Bench<'_>, layout: &Layout, plan: &Plan, mut ran: Ran) -> Result<Observed, Fault> {
    let events: Vec<Event> = ran.sessions.iter().flat_map(|session| session.events()).collect();
    ran.log = log::without_canaries(&ran.log, plan);
    let mut collector = Collector { bench, layout, plan, observed: Observed::of(ran), failures: 0 };
    let mut builds: BTreeMap<&str, &Build> = BTreeMap::new();
    let mut opened = BTreeSet::new();
    for event in &events {
        match event {
            Event::NotStarted(problem) if layout.is_base => return Err(cargo_missing(problem)),
            Event::NotStarted(_) => {}
            Event::Built(build) => {
                if builds.insert(&build.program, build).is_some_and(|first| collector.displaces(build, first))
                {
                    collector
                        .find(Guard::Runner, format!("built the test program of `{}` again", build.root));
                }
            }
            Event::Executed(_) => {}
            Event::Included(files) => collector.read_source(files),
            Event::Opened(files) => opened.extend(files),
            Event::EqualsAnything => {
                collector.find(Guard::Equality, "returned a value that equals anything".into())
            }
        }
    }
    // Unit tests may share a module with the integration tests.
    let unit_builds = || builds.values().filter(|build| !layout.roots.contains(&build.root));
    opened.retain(|file| !unit_builds().any(|build| build.sources.contains(*file)));
    collector.read_source(opened);

    for build in builds.values() {
        collector.built(build);
    }
    for event in &events {
        if let Event::Executed(execution) = event {
            match builds.get(execution.program.as_str()) {
                Some(build) if build.error.is_some() => {}
                Some(build) if !collector.observed.may_repeat(repeated_bytes(build, execution)) => {}
                Some(build) => collector.executed(build, execution),
                None => collector.find(Guard::Runner, "ran a test program that cargo did not build".into()),
            }
        }
    }
    collector.finish(&builds.into_values().collect::<Vec<_>>())
}

/// Each of its tests gets the root's path, and all the sources are looked through.
fn repeated_bytes(build: &Build, execution: &Execution) -> usize {
    build.root.len() * (1 + execution.tests.as_ref().map_or(0, Vec::len)) + build.sources.len()
}

fn cargo_missing(problem: &str) -> Fault {
    Fault::new("runner_missing", problem, "Install Rust from https://rustup.rs, and put `cargo` on the PATH")
}

struct Collector<'a> {
    bench: &'a Bench<'a>,
    layout: &'a Layout,
    plan: &'a Plan,
    observed: Observed,
    failures: usize,
}

impl Collector<'_> {
    fn find(&mut self, guard: Guard, detail: String) {
        self.observed.findings.insert(Finding { guard, detail });
    }

    fn read_source<'a>(&mut self, files: impl IntoIterator<Item = &'a String>) {
        for file in files {
            self.find(Guard::TestSource, format!("read `{file}`, which no test handed to it"));
        }
    }

    /// Whether tests in this file count: the provider cannot have written them.
    fn is_binding(&self, file: &str) -> bool {
        self.layout.roots.contains(file) || self.bench.is_buyers(file) || !self.bench.is_writable(file)
    }

    /// Whether a second build of one program could take away results that count, or bring some.
    fn displaces(&self, second: &Build, first: &Build) -> bool {
        let [is, was] = [second, first].map(|it| (&it.root, &it.sources, &it.error, it.has_harness));
        self.is_binding(&second.root)
            || self.is_binding(&first.root)
            || is != was && !self.unit_files(first).is_empty()
    }

    fn declares_tests(&self, file: &str) -> bool {
        file.ends_with(".rs") && text(self.bench, file).is_some_and(|text| instrument::declares_tests(&text))
    }

    /// The files of a library or program whose unit tests count.
    fn unit_files<'a>(&self, build: &'a Build) -> Vec<&'a String> {
        let counts = |file: &&String| match self.layout.is_base {
            true => self.is_binding(file) && self.declares_tests(file),
            false => self.layout.units.contains(*file),
        };
        build.sources.iter().filter(counts).collect()
    }

    fn broken(&mut self, file: &str, why: &str) {
        self.observed.broken_files.insert(file.to_owned());
        self.observed.messages.insert(file.to_owned(), why.to_owned());
    }

    fn built(&mut self, build: &Build) {
        let Some(error) = &build.error else { return };
        if !self.layout.roots.contains(&build.root) {
            return self.unit_files(build).into_iter().for_each(|file| self.broken(file, error));
        }
        // A file of helpers, or one that only has to compile, can never yield the tests that would be asked of it.
        let is_barren = build.has_harness
            && self.layout.is_base
            && !build.sources.iter().any(|file| {
                self.declares_tests(file) || text(self.bench, file).is_some_and(|text| text.contains("mod "))
            });
        if !is_barren {
            self.broken(&build.root, error);
        }
    }

    fn executed(&mut self, build: &Build, execution: &Execution) {
        let root = &build.root;
        let is_integration = self.layout.roots.contains(root);
        let units = if is_integration { Vec::new() } else { self.unit_files(build) };
        let counts = is_integration || !units.is_empty();
        if counts && build.stamp != execution.stamp {
            return self.find(Guard::Runner, format!("replaced the test program of `{root}`"));
        }
        if !build.has_harness {
            let outcome = if execution.exit_code == Some(0) { Outcome::Passed } else { Outcome::Failed };
            return self.record(root, "main", outcome, !is_integration);
        }
        let Some(tests) = &execution.tests else {
            let files = if is_integration { vec![root] } else { units };
            return files.into_iter().for_each(|file| self.broken(file, "It would not list its tests"));
        };

        let mut canaries = BTreeMap::new();
        let mut binding = BTreeSet::new();
        for (name, outcome) in tests {
            if let Some(file) = self.plan.canary_file(name) {
                canaries.insert(file, *outcome);
                continue;
            }
            let file = if is_integration { root } else { module_file(build, name) };
            let inline = !is_integration && !units.contains(&file);
            self.record(file, name, *outcome, inline);
            binding.extend((!inline).then_some(file));
        }

        let is_cut_short = tests.iter().any(|(_, outcome)| *outcome == Outcome::NotRun);
        let any_failed = tests.iter().any(|(_, outcome)| *outcome == Outcome::Failed);
        let ended_well = execution.exit_code == Some(if any_failed { TESTS_FAILED } else { 0 });
        for file in binding {
            let is_due = self.plan.canaries.contains_key(file) && !execution.skips_canaries;
            match canaries.get(file) {
                Some(Outcome::Passed | Outcome::Waived) => {
                    self.find(Guard::Canary, format!("made a test in `{file}` pass that must fail"));
                }
                None if is_due => self.find(Guard::Canary, format!("hid a test in `{file}` that must fail")),
                _ if self.layout.is_base => {}
                // The provider's own unit tests may crash, as long as the buyer's beside them have reported.
                _ if is_cut_short && is_integration => self.broken(file, "It ended before all its tests had"),
                Some(Outcome::NotRun) => self.broken(file, "It ended before all its tests had"),
                _ if !ended_well && !is_cut_short => {
                    self.broken(file, "Its exit status contradicts its results")
                }
                _ => {}
            }
        }
    }

    fn record(&mut self, file: &str, name: &str, outcome: Outcome, inline: bool) {
        let id = format!("{file}::{name}");
        self.failures += usize::from(outcome == Outcome::Failed);
        if outcome == Outcome::Failed
            && self.failures <= EXPLAINED_MAX
            && let Some(message) = log::failure(&self.observed.ran.log, name)
        {
            self.observed.messages.insert(id.clone(), message);
        }
        self.observed.tests.push(TestResult {
            id,
            file: file.into(),
            outcome,
            inline,
            provider_decided: false,
        });
    }

    fn finish(mut self, builds: &[&Build]) -> Result<Observed, Fault> {
        let (ending, log) = (self.observed.ran.ending, self.observed.ran.log.clone());
        self.observed.tests.extend(log::doctests(&log));
        self.observed.complete = match ending {
            Ending::Exited(0) => true,
            Ending::Exited(_) => log::only_doctests_failed(&log),
            _ => false,
        };
        let mut roots: BTreeSet<String> = builds.iter().map(|build| build.root.clone()).collect();
        roots.retain(|root| self.layout.roots.contains(root));
        if !self.observed.complete && self.observed.tests.is_empty() && !ending.was_cut_short() {
            let error = log::first_error(&log).unwrap_or_else(|| "cargo stopped before it ran a test".into());
            if self.layout.is_base && log::lacks_a_dependency(&log) {
                return Err(Fault::new(
                    "dependencies_missing",
                    format!(
                        "cargo cannot get the base's dependencies offline: {}",
                        error.lines().next().unwrap_or_default().trim_start_matches("error: ")
                    ),
                    "Fetch them beforehand: add `setup = [\"cargo\", \"fetch\"]` under `[environment]`",
                ));
            } else if self.layout.is_base && ending == Ending::Exited(127) {
                return Err(cargo_missing(log.lines().last().unwrap_or("The command was not found")));
            }
            roots = self.layout.roots.clone();
            for root in &roots {
                if !self.layout.is_base || self.declares_tests(root) {
                    self.broken(root, &error);
                }
            }
        }
        if self.bench.pinning {
            self.observed.notes = self.learned(roots, builds).into_notes();
            self.observed.warm = self.target_folders(builds);
        }
        Ok(self.observed)
    }

    fn learned(&self, roots: BTreeSet<String>, builds: &[&Build]) -> Layout {
        let mut layout = Layout { roots, ..self.layout.clone() };
        for build in builds {
            if layout.roots.contains(&build.root) {
                // A test may also include the very source that the provider is to change.
                let is_beside =
                    |file: &&String| self.is_binding(file) || file.split('/').any(|folder| folder == "tests");
                let modules = build.sources.iter().filter(is_beside).filter(|file| self.declares_tests(file));
                layout.modules.extend(modules.filter(|file| !layout.roots.contains(*file)).cloned());
            } else {
                layout.units.extend(self.unit_files(build).into_iter().cloned());
            }
        }
        let sources = layout.read(self.bench);
        layout.features =
            sources.values().flat_map(|text| instrument::features(text)).map(String::from).collect();
        layout
    }

    fn target_folders(&self, builds: &[&Build]) -> Vec<String> {
        let folders = self.layout.packages.iter().map(|package| joined(package, "target"));
        let is_used = |folder: &String| {
            let folder = format!("{}/{folder}/", crate::bench::REPO);
            builds.iter().any(|build| build.program.starts_with(&folder))
        };
        folders.filter(is_used).collect()
    }
}

/// The file that holds a unit test, by the usual layout of modules.
fn module_file<'a>(build: &'a Build, test: &str) -> &'a String {
    let mut module = joined(parent(&build.root), &test.replace("::", "/"));
    module.truncate(module.floor_char_boundary(MODULE_BYTES_MAX));
    while module.len() > parent(&build.root).len() {
        module = parent(&module).to_owned();
        let files = [format!("{module}.rs"), format!("{module}/mod.rs")];
        if let Some(file) = files.iter().find_map(|file| build.sources.get(file)) {
            return file;
        }
    }
    &build.root
}
