//! Evidence to verdict. The grader and `verify` both call [`decide`], and nothing else decides.

mod changes;
mod tally;

use serde::{Deserialize, Serialize};

pub use self::changes::{breach, broken_term};
pub use self::tally::{Tally, pinned_counts};
use crate::digest::Digest;
use crate::evidence::{Ending, Evidence, Isolation, Run};
use crate::judging::Standing;
use crate::spec::{Guard, Spec, TestTerms};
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
    /// The same whenever one change is graded against the same tests: it covers no timing, log, machine or
    /// optional test.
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
    let binding = tally.results.values().filter(|test| !spec.pins.is_optional(&test.id, &test.file));
    let outcomes: Vec<_> = binding.filter(|_| is_repeatable).map(|test| (&test.id, test.outcome)).collect();
    let result = (&spec.base.tree, spec.bundle, &spec.tests, &evidence.changes, reason.code, outcomes);
    let result_digest = match &spec.documents {
        None => Digest::of_json(&result),
        Some(documents) => Digest::of_json(&(result, documents)),
    };
    Verdict { verdict, reason, tests: tally.counts(), result_digest }
}

fn because(code: ReasonCode, message: impl Into<String>) -> Reason {
    Reason { code, message: message.into() }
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
