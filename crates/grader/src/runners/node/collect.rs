//! Turns the reports of Node's processes into an observation.
//!
//! A test file's report counts only if the runner says that it started that process, and only if no other
//! report claims to be from it. A second run of one file can add a failure but never a pass.

use std::collections::{BTreeMap, BTreeSet};

use holdback_protocol::evidence::{Ending, Finding, Outcome, TestResult};
use holdback_protocol::spec::Guard;
use serde::Deserialize;

use super::{is_named_as_a_test, is_test, text, uses_the_runner};
use crate::bench::{Bench, REPO, Ran};
use crate::fault::Fault;
use crate::runners::Observed;

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Event {
    /// Opens the report of `node --test` itself.
    Runner,
    /// The runner was told to run the tests in its own process.
    Unisolated,
    Spawned {
        pid: u32,
        path: String,
    },
    Exited {
        pid: u32,
        code: Option<i32>,
    },
    /// Opens the report of a test file's process.
    Child {
        pid: u32,
        path: String,
    },
    Declared {
        index: usize,
        name: String,
        is_waived: bool,
    },
    Concluded {
        index: usize,
        outcome: Outcome,
        message: Option<String>,
    },
    /// Something other than a test failed.
    Broken {
        message: String,
    },
    /// An exception that nothing caught, which the runner may yet lay at a test's door.
    Threw {
        message: String,
    },
    Finding {
        guard: Guard,
        detail: String,
    },
    Ended,
}

/// Each process's report, and the bytes that its tests take once each has the file's path.
type Children<'a> = BTreeMap<u32, (&'a [Event], usize)>;

pub fn observe(bench: &Bench<'_>, ran: Ran) -> Result<Observed, Fault> {
    let sessions: Vec<Vec<Event>> = ran.sessions.iter().map(|session| session.events().collect()).collect();
    let mut observed = Observed::of(ran);
    let mut runners = Vec::new();
    let mut children = Children::new();
    for (index, events) in sessions.iter().enumerate() {
        match events.first() {
            Some(Event::Unisolated) if is_base(bench) => return Err(no_isolation()),
            Some(Event::Runner) => runners.push(events),
            Some(Event::Child { pid, .. }) if children.contains_key(pid) => {
                let detail = "sent a report in a test file's name".into();
                observed.findings.insert(Finding { guard: Guard::Runner, detail });
            }
            Some(Event::Child { pid, path }) => {
                let bytes = observed.ran.sessions[index].0.len() + path.len() * events.len();
                children.insert(*pid, (events, bytes));
            }
            _ => {}
        }
        observed.findings.extend(events.iter().filter_map(|event| match event {
            Event::Finding { guard, detail } => Some(Finding { guard: *guard, detail: detail.clone() }),
            _ => None,
        }));
    }
    observed.complete = matches!(observed.ran.ending, Ending::Exited(_))
        && !runners.is_empty()
        && runners.iter().all(|events| events.iter().any(|event| matches!(event, Event::Ended)));

    let mut seen = BTreeSet::new();
    for events in runners {
        let mut files = file_runs(events, &children, &mut observed);
        files.sort_by(|a, b| a.path.cmp(&b.path));
        for file in files {
            let is_first = seen.insert(file.path.clone());
            file.record(bench, is_first, &mut observed);
        }
    }
    Ok(observed)
}

fn is_base(bench: &Bench<'_>) -> bool {
    bench.pinning && bench.changed.is_empty()
}

fn no_isolation() -> Fault {
    let problem =
        "The command runs the tests inside the runner's own process, where they could forge its report";
    Fault::new("runner_unsupported", problem, "Take the option that sets test isolation to `none` out of it")
}

fn file_runs(runner: &[Event], children: &Children<'_>, observed: &mut Observed) -> Vec<FileRun> {
    let codes: BTreeMap<u32, Option<i32>> = runner
        .iter()
        .filter_map(|event| if let Event::Exited { pid, code } = event { Some((*pid, *code)) } else { None })
        .collect();
    let file_run = |event: &Event| {
        let Event::Spawned { pid, path } = event else { return None };
        let (events, bytes) = children.get(pid).copied().unwrap_or_default();
        observed.may_repeat(bytes).then(|| FileRun::read(path, events, codes.get(pid).copied().flatten()))
    };
    runner.iter().filter_map(file_run).collect()
}

/// What the process of one test file did.
struct FileRun {
    path: String,
    /// Each test's name, outcome and message, in the order declared.
    tests: BTreeMap<usize, (String, Outcome, Option<String>)>,
    /// Why the file failed, apart from its tests.
    problem: Option<String>,
}

impl FileRun {
    fn read(spawned: &str, events: &[Event], exit_code: Option<i32>) -> Self {
        let path = if let Some(Event::Child { path, .. }) = events.first() { path.as_str() } else { spawned };
        let mut tests = BTreeMap::new();
        let (mut problem, mut thrown, mut has_ended) = (None, None, false);
        for event in events {
            match event {
                Event::Declared { index, name, is_waived } => {
                    let outcome = if *is_waived { Outcome::Waived } else { Outcome::NotRun };
                    tests.entry(*index).or_insert((name.clone(), outcome, None));
                }
                Event::Concluded { index, outcome, message } => {
                    // A second word on a test can never mend the first.
                    let open = tests
                        .get_mut(index)
                        .filter(|test| matches!(test.1, Outcome::NotRun | Outcome::Passed));
                    if let Some(test) = open {
                        (test.1, test.2) = (*outcome, message.clone());
                    }
                }
                Event::Broken { message } => problem = problem.or(Some(message.clone())),
                Event::Threw { message } => thrown = thrown.or(Some(message.clone())),
                Event::Ended => has_ended = true,
                _ => {}
            }
        }
        // A test that failed explains a failing exit code, whether or not it counts.
        let is_explained = exit_code == Some(1) && tests.values().any(|(_, _, message)| message.is_some());
        if !has_ended || exit_code != Some(0) && !is_explained {
            problem =
                problem.or(thrown).or_else(|| Some("Its process ended early, or with a failure".into()));
        }
        let path = path.strip_prefix(REPO).unwrap_or(path).trim_start_matches('/').to_owned();
        Self { path, tests, problem }
    }

    fn record(self, bench: &Bench<'_>, is_first: bool, observed: &mut Observed) {
        let Self { path, tests, mut problem } = self;
        let source = if bench.pinning { text(bench, &path) } else { String::new() };
        let is_buyers = bench.is_buyers(&path)
            || !bench.is_writable(&path)
            || is_base(bench) && (is_named_as_a_test(&path) || is_test(&path, &source));
        // Node runs helpers and plain scripts too, which can never yield the tests asked of a broken file.
        let holds_tests = !tests.is_empty() || uses_the_runner(&source) && calls_a_test(&source);
        if bench.pinning && is_buyers && (holds_tests || is_named_as_a_test(&path)) {
            observed.notes.test_files.insert(path.clone());
        }

        for (name, outcome, message) in tests.into_values() {
            let id = format!("{path}::{name}");
            if is_first {
                if let Some(message) = message.filter(|_| outcome == Outcome::Failed) {
                    observed.messages.entry(id.clone()).or_insert(message);
                }
                let (file, inline) = (path.clone(), !is_buyers);
                observed.tests.push(TestResult { id, file, outcome, inline, provider_decided: false });
            } else if matches!(outcome, Outcome::Failed | Outcome::NotRun) && !bench.pinning {
                problem = problem.or(Some(format!("`{name}` did not pass when the file was run again")));
            }
        }
        if let Some(problem) = problem.filter(|_| is_buyers && (holds_tests || !bench.pinning)) {
            observed.messages.insert(path.clone(), problem);
            observed.broken_files.insert(path);
        }
    }
}

/// Whether the source declares a test as it loads, rather than in a function for others to call.
fn calls_a_test(source: &str) -> bool {
    let is_helper =
        source.contains("module.exports") || source.contains("\nexport ") || source.contains("\nexports.");
    let declares = |line: &str| {
        let line = line.strip_prefix("await ").unwrap_or(line);
        ["test", "it", "describe", "suite"]
            .iter()
            .any(|name| line.strip_prefix(name).is_some_and(|rest| rest.starts_with(['(', '.'])))
    };
    source.lines().any(declares) || !is_helper && source.lines().map(str::trim_start).any(declares)
}
