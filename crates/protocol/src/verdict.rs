//! Evidence to verdict. The grader and `verify` both call [`decide`], and nothing else decides.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::evidence::{Change, Ending, EntryKind, Evidence, Isolation, Outcome, Run, TestResult};
use crate::judging::Standing;
use crate::paths::{Breach, PathRules, PathTerms};
use crate::spec::{Guard, Pins, Spec, TestTerms};
use crate::text::counted;
use crate::trajectory::{Condition, Shown};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Pass,
    Fail,
    /// Nobody's fault. It moves no money.
    Undecided,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReasonCode {
    TestsPassed,
    PatchInvalid,
    NoChange,
    ProtectedPath,
    OutsideWritable,
    SymlinkEscapes,
    Tampering,
    Timeout,
    OutputLimit,
    MemoryLimit,
    TestsFailed,
    TestsMissing,
    ProviderDecided,
    /// A call that the terms ask for is not in the trajectory.
    CallMissing,
    /// The evidence lacks a run that the terms call for.
    NotGraded,
    /// The checks passed, and no judge has had the last word yet.
    NotJudged,
    JudgedInvalid,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reason {
    pub code: ReasonCode,
    pub message: String,
}

/// Counts of the buyer's tests. Those that never reported count as failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verdict {
    pub verdict: Decision,
    pub reason: Reason,
    pub tests: Counts,
    /// The same whenever one change is graded against the same tests: it covers no timing, log or machine.
    pub result_digest: Digest,
}

impl Verdict {
    /// The patch is as agreed, whatever the terms ask of the run that made it, or a judge may yet find.
    pub fn patch_passes(&self) -> bool {
        matches!(self.reason.code, ReasonCode::TestsPassed | ReasonCode::CallMissing | ReasonCode::NotJudged)
    }
}

/// Derives the verdict that `evidence` supports under `spec`.
pub fn decide(spec: &Spec, evidence: &Evidence) -> Verdict {
    decide_run(spec, evidence, evidence.trajectory.as_ref().map_or(&[], |recorded| &recorded.extract.shown))
}

/// [`decide`], with the steps of a trajectory that is not in the evidence yet. The caller has checked them.
pub fn decide_run(spec: &Spec, evidence: &Evidence, shown: &[Shown]) -> Verdict {
    let tally = Tally::new(&spec.pins, &evidence.runs);
    let reason = broken_term(&spec.paths, evidence.patch_problem.as_deref(), &evidence.changes)
        .filter(|reason| reason.code != ReasonCode::NoChange || spec.run.calls.is_empty())
        .or_else(|| missing_run(spec, &evidence.runs))
        .or_else(|| tampering(spec, &evidence.runs))
        .or_else(|| evidence.runs.iter().find_map(|run| broken_limit(spec, run.ending)))
        .unwrap_or_else(|| tally.reason(spec, &evidence.runs));
    let is_last_word = reason.code != ReasonCode::TestsPassed || spec.run.calls.is_empty();
    let reason = if is_last_word { reason } else { with_calls(spec, shown, &reason.message) };
    let is_for_judges = reason.code == ReasonCode::TestsPassed && spec.judge().is_some();
    let reason = if is_for_judges { as_judged(spec, evidence) } else { reason };
    let verdict = match reason.code {
        ReasonCode::TestsPassed => Decision::Pass,
        ReasonCode::NotGraded | ReasonCode::NotJudged => Decision::Undecided,
        _ => Decision::Fail,
    };
    let is_repeatable = !evidence.runs.iter().any(|run| run.ending.was_cut_short());
    let outcomes: Vec<_> =
        tally.results.values().filter(|_| is_repeatable).map(|test| (&test.id, test.outcome)).collect();
    let result = (&spec.base.tree, spec.bundle, &spec.tests, &evidence.changes, reason.code, outcomes);
    let result_digest = match &spec.documents {
        None => Digest::of_json(&result),
        Some(documents) => Digest::of_json(&(result, documents)),
    };
    Verdict { verdict, reason, tests: tally.counts(), result_digest }
}

/// Counts the tests that the terms require, and no other: code can invent tests to spell a message in their number.
pub fn pinned_counts(spec: &Spec, evidence: &Evidence) -> Counts {
    if evidence.runs.is_empty() {
        return Counts::default();
    }
    let (results, required) = (Tally::new(&spec.pins, &evidence.runs).results, &spec.pins.required);
    let reported = required.iter().filter_map(|id| results.get(id.as_str()));
    let passed = reported.filter(|test| test.outcome == Outcome::Passed).count();
    Counts { passed, failed: required.len() - passed, skipped: 0 }
}

fn because(code: ReasonCode, message: impl Into<String>) -> Reason {
    Reason { code, message: message.into() }
}

/// The term that rules a submission out before any test runs.
pub fn broken_term(paths: &PathTerms, patch_problem: Option<&str>, changes: &[Change]) -> Option<Reason> {
    if let Some(problem) = patch_problem {
        return Some(because(ReasonCode::PatchInvalid, problem));
    } else if changes.is_empty() {
        return Some(because(ReasonCode::NoChange, "The submission changes nothing"));
    }
    let rules = match PathRules::new(paths) {
        Ok(rules) => rules,
        Err(problem) => {
            return Some(because(ReasonCode::NotGraded, format!("Unreadable path term: {problem}")));
        }
    };
    let breaches: Vec<Reason> =
        changes.iter().filter_map(|change| breach(&rules, &paths.writable, change)).collect();
    let gravest =
        breaches.iter().find(|reason| reason.code == ReasonCode::ProtectedPath).or(breaches.first())?;
    Some(match breaches.len() - 1 {
        0 => gravest.clone(),
        more => because(gravest.code, format!("{} (and {})", gravest.message, counted(more, "more path"))),
    })
}

/// The path term that one change breaks.
pub fn breach(rules: &PathRules, writable: &[String], change: &Change) -> Option<Reason> {
    let path = &change.path;
    let escapes = change.now.as_ref().is_some_and(|entry| entry.kind == EntryKind::EscapingSymlink);
    let is_link = change
        .now
        .as_ref()
        .is_some_and(|entry| !matches!(entry.kind, EntryKind::File | EntryKind::Executable));
    Some(match if is_link { rules.breach_by_link(path) } else { rules.breach(path) } {
        Some(Breach::Protected { pattern }) => {
            because(ReasonCode::ProtectedPath, format!("`{path}` is protected by `{pattern}`"))
        }
        Some(Breach::OutsideWritable) if writable.is_empty() => {
            because(ReasonCode::OutsideWritable, format!("`{path}` was changed, and no path is writable"))
        }
        Some(Breach::OutsideWritable) => because(
            ReasonCode::OutsideWritable,
            format!("`{path}` is outside the writable paths `{}`", writable.join("`, `")),
        ),
        None if escapes => {
            because(ReasonCode::SymlinkEscapes, format!("`{path}` is a symlink that leaves the repository"))
        }
        None => return None,
    })
}

fn as_judged(spec: &Spec, evidence: &Evidence) -> Reason {
    let standing = evidence.judgement.as_ref().map(|it| it.standing(spec.digest(), evidence.submission));
    match standing {
        Some(Standing::Valid(why)) => {
            because(ReasonCode::TestsPassed, format!("The checks passed, and {why}"))
        }
        Some(Standing::Invalid(why)) => {
            because(ReasonCode::JudgedInvalid, format!("The checks passed, but {why}"))
        }
        Some(Standing::Held) => {
            because(ReasonCode::NotJudged, "The checks passed, and the work is held for a person")
        }
        Some(Standing::Unsound) => {
            because(ReasonCode::NotGraded, "The judges' findings are not signed for this work")
        }
        None => because(ReasonCode::NotJudged, "The checks passed, and no judge has seen the work"),
    }
}

fn with_calls(spec: &Spec, shown: &[Shown], tests_passed: &str) -> Reason {
    if let Some(Condition { method, url, .. }) = spec.run.unmet(shown) {
        let message = format!("No recorded run shows `{method} {url}` made and answered as agreed");
        return because(ReasonCode::CallMissing, message);
    }
    let made = format!("{} made and answered as agreed", counted(spec.run.calls.len(), "call"));
    let message = if spec.tests == TestTerms::none() { made } else { format!("{tests_passed}, and {made}") };
    because(ReasonCode::TestsPassed, message)
}

fn missing_run(spec: &Spec, runs: &[Run]) -> Option<Reason> {
    let expected: &[Isolation] = match &spec.tests.split {
        None if spec.runs_nothing() => &[Isolation::Split],
        None => &[Isolation::Shared],
        Some(_) if spec.pins.unsplit.is_empty() => &[Isolation::Split],
        Some(_) => &[Isolation::Split, Isolation::Shared],
    };
    let as_agreed = runs.iter().map(|run| &run.isolation).eq(expected);
    (!as_agreed).then(|| because(ReasonCode::NotGraded, "The tests were not run under the agreed isolation"))
}

fn tampering(spec: &Spec, runs: &[Run]) -> Option<Reason> {
    let finding = runs
        .iter()
        .flat_map(|run| &run.findings)
        .find(|finding| !spec.tests.allow.contains(&finding.guard) && !spec.pins.excused.contains(finding))?;
    let deed = match finding.guard {
        _ if !spec.tests.hidden => &finding.detail,
        Guard::Canary => "made a test pass that must fail",
        Guard::Runner => "changed the test runner",
        Guard::Equality => "returned an object that equals anything",
        Guard::Introspection => "looked into a running test",
        Guard::TestSource => "read the tests' source",
        Guard::TestFiles => "changed the buyer's files while the tests ran",
    };
    Some(because(ReasonCode::Tampering, format!("The submission {deed}")))
}

fn broken_limit(spec: &Spec, ending: Ending) -> Option<Reason> {
    let (code, deed) = match ending {
        Ending::TimedOut => {
            (ReasonCode::Timeout, format!("did not end within {} s", spec.tests.timeout_seconds))
        }
        Ending::OutputLimit => {
            (ReasonCode::OutputLimit, format!("printed more than {} bytes", spec.limits.output_bytes))
        }
        Ending::MemoryLimit => (
            ReasonCode::MemoryLimit,
            format!("needed more than {} MiB of memory", spec.limits.memory_bytes >> 20),
        ),
        Ending::Exited(_) | Ending::Signalled(_) => return None,
    };
    Some(because(code, format!("The tests {deed}")))
}

/// The buyer's tests, sorted by what they mean for the verdict.
pub struct Tally<'a> {
    /// The result that counts for each test.
    pub results: BTreeMap<&'a str, &'a TestResult>,
    pub failed: BTreeSet<&'a str>,
    /// Tests that had to pass and were skipped.
    pub dodged: BTreeSet<&'a str>,
    /// Tests that had to pass and never reported.
    pub missing: BTreeSet<&'a str>,
    /// Test files that did not load, or yielded nothing.
    pub silent_files: BTreeSet<&'a str>,
}

impl<'a> Tally<'a> {
    pub fn new(pins: &'a Pins, runs: &'a [Run]) -> Self {
        let mut results: BTreeMap<&str, &TestResult> = BTreeMap::new();
        for (index, run) in runs.iter().enumerate() {
            let counts_here = |test: &&TestResult| {
                pins.unsplit.contains(&test.id) == (index > 0)
                    && (!test.inline || pins.required.contains(&test.id))
            };
            for test in run.tests.iter().filter(counts_here) {
                // A second report of one test can never mend the first.
                let kept = results.entry(&test.id).or_insert(test);
                if kept.outcome == Outcome::Passed {
                    *kept = test;
                }
            }
        }
        let is_optional = |test: &TestResult| {
            !pins.required.contains(&test.id)
                && [&test.id, &test.file].iter().any(|name| pins.optional.contains(*name))
        };
        let binding = || results.values().filter(|test| !is_optional(test));
        let ids = |keep: &dyn Fn(&TestResult) -> bool| -> BTreeSet<&'a str> {
            binding().filter(|test| keep(test)).map(|test| test.id.as_str()).collect()
        };
        let failed = ids(&|test| test.outcome == Outcome::Failed);
        let dodged = ids(&|test| match test.outcome {
            Outcome::Skipped => pins.required.contains(&test.id) || pins.uncollected.contains(&test.file),
            Outcome::Waived => pins.required.contains(&test.id),
            _ => false,
        });
        let mut missing = ids(&|test| test.outcome == Outcome::NotRun);
        let mut silent_files = BTreeSet::new();
        if let Some(run) = runs.first() {
            missing.extend(pins.required.iter().map(String::as_str).filter(|id| !results.contains_key(id)));
            let passing = results.values().filter(|test| test.outcome == Outcome::Passed);
            let yielding: BTreeSet<&String> = passing.map(|test| &test.file).collect();
            let barren = pins.uncollected.iter().filter(|file| !yielding.contains(file));
            let broken = run.broken_files.iter().filter(|file| !pins.optional.contains(*file));
            silent_files.extend(barren.chain(broken).map(String::as_str));
        }
        Self { results, failed, dodged, missing, silent_files }
    }

    fn counts(&self) -> Counts {
        let passed = self.results.values().filter(|test| test.outcome == Outcome::Passed).count();
        let unreported = self.missing.iter().filter(|id| !self.results.contains_key(*id)).count();
        let failed = self.failed.len() + self.dodged.len() + self.missing.len();
        Counts { passed, failed, skipped: self.results.len() + unreported - passed - failed }
    }

    fn reason(&self, spec: &Spec, runs: &[Run]) -> Reason {
        let listed = |code, names: &BTreeSet<&str>, noun, deed| {
            let first = names.first()?;
            let count = counted(names.len(), noun);
            Some(match names.len() {
                _ if spec.tests.hidden => because(code, format!("{count} {deed}")),
                1 => because(code, format!("{count} {deed}: {first}")),
                _ => because(code, format!("{count} {deed}, first {first}")),
            })
        };
        let strict = spec.tests.split.as_ref().is_some_and(|split| split.strict);
        let trusting = self.results.values().filter(|test| strict && test.provider_decided);
        let trusting = trusting.map(|test| test.id.as_str()).filter(|id| !spec.pins.optional.contains(*id));
        let passed = self.counts().passed;
        let noun = if spec.documents.is_some() { "check" } else { "test" };
        listed(ReasonCode::TestsFailed, &self.failed, noun, "failed")
            .or_else(|| listed(ReasonCode::TestsMissing, &self.dodged, "test", "skipped instead of passing"))
            .or_else(|| {
                listed(ReasonCode::TestsMissing, &self.silent_files, "test file", "did not load or finish")
            })
            .or_else(|| listed(ReasonCode::TestsMissing, &self.missing, "pinned test", "never reported"))
            .or_else(|| {
                listed(
                    ReasonCode::ProviderDecided,
                    &trusting.collect(),
                    "test",
                    "left the decision to the code",
                )
            })
            .unwrap_or_else(|| {
                if passed == 0 || runs.iter().any(|run| !run.complete) {
                    because(
                        ReasonCode::TestsMissing,
                        "The test runner stopped before it had reported in full",
                    )
                } else {
                    because(ReasonCode::TestsPassed, format!("{} passed", counted(passed, noun)))
                }
            })
    }
}
