//! Holds the tests' results against the pins.

use std::collections::{BTreeMap, BTreeSet};

use super::{Counts, Reason, ReasonCode, because};
use crate::evidence::{Evidence, Outcome, Run, TestResult};
use crate::spec::{Pins, Spec};
use crate::text::counted;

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
    /// Tests that count, and took the word of the provider's side.
    provider_decided: BTreeSet<&'a str>,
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
        let binding = || results.values().filter(|test| !pins.is_optional(&test.id, &test.file));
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
        let provider_decided = ids(&|test| test.provider_decided);
        let mut silent_files = BTreeSet::new();
        if let Some(run) = runs.first() {
            missing.extend(pins.required.iter().map(String::as_str).filter(|id| !results.contains_key(id)));
            let passing = results.values().filter(|test| test.outcome == Outcome::Passed);
            let yielding: BTreeSet<&String> = passing.map(|test| &test.file).collect();
            let barren = pins.uncollected.iter().filter(|file| !yielding.contains(file));
            let broken = run.broken_files.iter().filter(|file| !pins.is_optional(file, file));
            silent_files.extend(barren.chain(broken).map(String::as_str));
        }
        Self { results, failed, dodged, missing, silent_files, provider_decided }
    }

    pub(super) fn counts(&self) -> Counts {
        let passed = self.results.values().filter(|test| test.outcome == Outcome::Passed).count();
        let unreported = self.missing.iter().filter(|id| !self.results.contains_key(*id)).count();
        let failed = self.failed.len() + self.dodged.len() + self.missing.len();
        Counts { passed, failed, skipped: self.results.len() + unreported - passed - failed }
    }

    pub(super) fn reason(&self, spec: &Spec, runs: &[Run]) -> Reason {
        let listed = |code, names: &BTreeSet<&str>, noun, deed| {
            let first = names.first()?;
            let count = counted(names.len(), noun);
            Some(match names.len() {
                _ if spec.tests.hidden => because(code, format!("{count} {deed}")),
                1 => because(code, format!("{count} {deed}: {first}")),
                _ => because(code, format!("{count} {deed}, first {first}")),
            })
        };
        let is_strict = spec.tests.split.as_ref().is_some_and(|split| split.strict);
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
                    &self.provider_decided,
                    "test",
                    "left the decision to the code",
                )
                .filter(|_| is_strict)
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
