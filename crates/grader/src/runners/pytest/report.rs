//! Turns the plugin's events into observations.

use std::collections::{BTreeMap, BTreeSet};

use holdback_protocol::evidence::{Finding, Outcome, TestResult};
use holdback_protocol::spec::Guard;
use serde::Deserialize;

use super::{buyers_modules, is_base, list};
use crate::bench::{Bench, Ran};
use crate::fault::Fault;
use crate::paths::file_name;
use crate::runners::Observed;

/// pytest's exit codes for a run that got to its end: all passed, some failed, none collected.
const ORDERLY_ENDS: [i32; 3] = [0, 1, 5];
const USAGE_ERROR: i32 = 4;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Loading {
        file: String,
    },
    Loaded {
        file: String,
    },
    Broken {
        file: String,
        message: String,
    },
    SkippedFile {
        file: String,
        /// The code under test had no say in it.
        is_fixed: bool,
    },
    Collected {
        tests: Vec<Announced>,
    },
    Ended {
        /// Its position among those that this session announced.
        test: usize,
        outcome: Outcome,
        message: String,
        #[serde(default)]
        provider_decided: bool,
    },
    Finding {
        guard: Guard,
        detail: String,
    },
    Note {
        list: String,
        entries: Vec<String>,
    },
    Finished {
        status: i32,
    },
}

#[derive(Deserialize)]
struct Announced {
    id: String,
    file: String,
    inline: bool,
    waived: bool,
}

pub fn observe(bench: &Bench<'_>, ran: Ran) -> Result<Observed, Fault> {
    let mut sessions: Vec<Vec<Event>> =
        ran.sessions.iter().map(|session| session.events().collect()).collect();
    let mut seen = Observed::of(ran);
    seen.notes = bench.notes.clone();
    let expected = bench.notes.list(list::SESSIONS).len();
    if !bench.pinning && expected > 0 && sessions.len() > expected {
        sessions.truncate(expected);
        let detail = "connected to the grader's report channel".to_owned();
        seen.findings.insert(Finding { guard: Guard::Runner, detail });
    }
    let statuses: Vec<Option<i32>> =
        sessions.into_iter().map(|events| read(bench, events, &mut seen)).collect();
    let is_orderly = |status: &Option<i32>| status.is_some_and(|status| ORDERLY_ENDS.contains(&status));
    seen.complete = !statuses.is_empty() && statuses.iter().all(is_orderly);
    if is_base(bench) {
        check_start(&seen, &statuses)?;
        want_skipped_files(&mut seen);
    }
    if bench.pinning {
        take_notes(bench, &mut seen, statuses.len());
    } else {
        mark_inline(bench, &mut seen);
    }
    Ok(seen)
}

/// Adds what one run of pytest said, and gives its exit status if it got that far.
fn read(bench: &Bench<'_>, events: Vec<Event>, seen: &mut Observed) -> Option<i32> {
    let skipped_before = bench.notes.list(list::SKIPPED);
    let mut tests: Vec<TestResult> = Vec::new();
    let mut ended = BTreeSet::new();
    let mut loading = BTreeSet::new();
    let mut status = None;
    for event in events {
        match event {
            Event::Loading { file } => {
                loading.insert(file);
            }
            Event::Loaded { file } => {
                loading.remove(&file);
            }
            Event::Broken { file, message } => {
                seen.messages.insert(file.clone(), message);
                seen.broken_files.insert(file);
            }
            Event::SkippedFile { file, is_fixed } => {
                loading.remove(&file);
                if bench.pinning {
                    seen.notes.lists.entry(list::SKIPPED.to_owned()).or_default().insert(file);
                } else if !is_fixed && !skipped_before.contains(&file) {
                    seen.messages.insert(file.clone(), "It skipped itself".to_owned());
                    seen.broken_files.insert(file);
                }
            }
            Event::Collected { tests: announced } => {
                tests.extend(announced.into_iter().map(|test| TestResult {
                    id: test.id,
                    file: test.file,
                    outcome: if test.waived { Outcome::Waived } else { Outcome::NotRun },
                    inline: test.inline,
                    provider_decided: false,
                }))
            }
            Event::Ended { test: position, outcome, message, provider_decided } => {
                let Some(test) = tests.get_mut(position) else { continue };
                if ended.insert(position) || test.outcome == Outcome::Passed {
                    test.outcome = outcome;
                }
                test.provider_decided |= provider_decided;
                if !message.is_empty() && seen.may_repeat(test.id.len()) {
                    seen.messages.entry(test.id.clone()).or_insert(message);
                }
            }
            Event::Finding { guard, detail } => {
                seen.findings.insert(Finding { guard, detail });
            }
            Event::Note { list, entries } if bench.pinning => {
                seen.notes.lists.entry(list).or_default().extend(entries);
            }
            Event::Note { .. } => {}
            Event::Finished { status: code } => status = status.or(Some(code)),
        }
    }
    if !bench.pinning {
        // No test of such a file is pinned, so nothing else would hold a skip against the submission.
        let dodged =
            |test: &&TestResult| test.outcome == Outcome::Skipped && skipped_before.contains(&test.file);
        seen.broken_files.extend(tests.iter().filter(dodged).map(|test| test.file.clone()));
    }
    seen.broken_files.extend(loading);
    seen.tests.extend(tests);
    status
}

/// Refuses a command that does not get as far as collecting tests on the base.
fn check_start(seen: &Observed, statuses: &[Option<i32>]) -> Result<(), Fault> {
    let log = &seen.ran.log;
    let is_silent = seen.tests.is_empty() && seen.broken_files.is_empty();
    let says = |words: &[&str]| words.iter().any(|word| log.contains(word));
    let fault = if !is_silent || seen.complete || seen.ran.ending.was_cut_short() {
        return Ok(());
    } else if says(&[
        "No module named pytest",
        "No module named 'pytest'",
        "pytest: not found",
        "pytest: command not",
    ]) {
        Fault::new(
            "runner_missing",
            "The test command cannot find pytest",
            "Install it with `python3 -m pip install pytest`, or activate the environment that has it",
        )
    } else if says(&["No module named 'holdback_pytest'"]) {
        Fault::new(
            "command_failed",
            "The test command replaces or ignores PYTHONPATH, through which Holdback loads its pytest plugin",
            "Set PYTHONPATH in `tests.env`, or extend it in the command: PYTHONPATH=$PYTHONPATH:src",
        )
    } else if statuses.is_empty() {
        Fault::new(
            "command_failed",
            "The test command ended without starting pytest, or hid PYTEST_ADDOPTS from it",
            "Call pytest directly: command = [\"python3\", \"-m\", \"pytest\"]",
        )
    } else {
        let error = log
            .lines()
            .find(|line| line.contains("error: ") || line.starts_with("ERROR: ") && !line.contains("usage:"));
        let is_usage = statuses.contains(&Some(USAGE_ERROR)) || says(&["usage:"]);
        let deed =
            if is_usage { "refused its arguments or settings" } else { "stopped before it found a test" };
        Fault::new(
            "command_failed",
            format!("pytest {deed}{}", error.map(|line| format!(": {}", line.trim())).unwrap_or_default()),
            "Run `tests.command` in a fresh clone with the bundle laid over it, and install the plugins that it needs",
        )
    };
    Err(fault.with_log(log))
}

/// Where nothing else fails on the base, files that skip themselves must be waiting for the work.
fn want_skipped_files(seen: &mut Observed) {
    let is_settled =
        |test: &TestResult| test.inline || !matches!(test.outcome, Outcome::Failed | Outcome::NotRun);
    if seen.broken_files.is_empty() && seen.tests.iter().all(is_settled) {
        let skipped = seen.notes.list(list::SKIPPED).iter().filter(|file| file.ends_with(".py"));
        seen.broken_files.extend(skipped.cloned());
    }
}

fn take_notes(bench: &Bench<'_>, seen: &mut Observed, sessions: usize) {
    let files: BTreeSet<&String> = (seen.tests.iter().filter(|test| !test.inline).map(|test| &test.file))
        .chain(&seen.broken_files)
        .chain(seen.notes.list(list::SKIPPED))
        .collect();
    let imported = seen.notes.list(list::IMPORTED);
    // A module that the tests import, and that asserts nothing, is source whatever its name.
    let is_source = |file: &String| {
        let stem = file_name(file).strip_suffix(".py");
        stem.is_some_and(|stem| imported.contains(stem))
            && bench.is_writable(file)
            && !bench.is_buyers(file)
            && !file.split('/').any(|folder| folder == "tests" || folder == "test")
            && !bench.read(file).is_some_and(|text| String::from_utf8_lossy(&text).contains("assert"))
    };
    let files = files.into_iter().filter(|file| bench.read(file).is_some()).cloned();
    let (sources, tests): (BTreeSet<String>, BTreeSet<String>) = files.partition(is_source);
    seen.broken_files.retain(|file| !sources.contains(file));
    seen.tests.iter_mut().for_each(|test| test.inline |= sources.contains(&test.file));
    seen.notes.test_files.extend(tests);
    let mut lists = BTreeMap::from([(list::BUYERS, buyers_modules(bench))]);
    if seen.complete {
        lists.insert(list::SESSIONS, (0..sessions).map(|number| number.to_string()).collect());
    }
    for (name, entries) in lists {
        seen.notes.lists.entry(name.to_owned()).or_default().extend(entries);
    }
}

/// Whatever pytest finds in a file that the submission wrote decides nothing.
fn mark_inline(bench: &Bench<'_>, seen: &mut Observed) {
    seen.tests.iter_mut().for_each(|test| test.inline |= bench.changed.contains(&test.file));
    seen.broken_files.retain(|file| !bench.changed.contains(file));
}
