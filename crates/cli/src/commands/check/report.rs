//! A grading's result, as JSON and as text.

use std::process::ExitCode;

use holdback_grader::{Failure, Fault, Feedback, Graded, Grader};
use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::{Confinement, Isolation, Outcome, Run, TestResult};
use holdback_protocol::judging::Findings;
use holdback_protocol::text::{counted, printable};
use holdback_protocol::verdict::{Counts, Decision, Reason, ReasonCode};
use serde::Serialize;

use crate::commands::{REFUSED, UNUSABLE};
use crate::layout::{failed_tests, headline, name_of, tally};
use crate::terminal::{log_tail, quoted};

const MESSAGE_LINES_SHOWN: usize = 6;

#[derive(Serialize)]
pub struct Report {
    pub verdict: Decision,
    pub reason: Why,
    pub tests: Counts,
    pub result_digest: Option<Digest>,
    /// `None` if no test ran.
    pub isolation: Option<Isolation>,
    pub confinement: Option<Confinement>,
    /// Empty for hidden tests.
    pub failures: Vec<Failure>,
    /// Changed files that steer the tests, of which the buyer's version was graded.
    pub left_out: Vec<String>,
    /// What a reader should know before trusting the verdict.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub passed: Vec<String>,
    #[serde(skip)]
    pub skipped: Vec<String>,
    #[serde(skip)]
    pub log: String,
}

#[derive(Serialize)]
pub struct Why {
    pub code: String,
    pub message: String,
    /// What to do next.
    pub hint: String,
}

impl Why {
    fn of(reason: Reason, base: &str, is_secret: bool) -> Self {
        let hint = next_step(reason.code, base, is_secret);
        Self { code: name_of(reason.code), message: reason.message, hint }
    }
}

impl Report {
    pub fn of(grader: &Grader, graded: Graded, reveal: bool) -> Self {
        let Graded { evidence, verdict, feedback } = graded;
        let is_secret = grader.spec().tests.hidden && !reveal;
        let Feedback { failures, passed, skipped, log } =
            if is_secret { Feedback::default() } else { feedback };
        let run = evidence.runs.first();
        let hint = grader.spec().documents.as_ref().and_then(|_| next_step_for_document(verdict.reason.code));
        let why = Why::of(verdict.reason, &grader.spec().base.commit, is_secret);
        let judged = evidence.judgement.iter().map(|judgement| {
            let Findings { screened_by, source, .. } = &judgement.findings;
            let judge = source
                .as_ref()
                .map(|it| format!(", and judged by {}", printable(&it.model)))
                .unwrap_or_default();
            format!(
                "Screened by {}{judge}. A node's judges may decide otherwise.",
                printable(&screened_by.join(", "))
            )
        });
        Self {
            verdict: verdict.verdict,
            reason: Why { hint: hint.map_or(why.hint, Into::into), ..why },
            tests: verdict.tests,
            result_digest: Some(verdict.result_digest),
            isolation: run.map(|run| run.isolation),
            confinement: run.map(|run| run.confinement.clone()),
            failures,
            left_out: evidence.changes.iter().filter(|it| it.left_out).map(|it| it.path.clone()).collect(),
            notes: run.into_iter().flat_map(|run| notes(grader, run)).chain(judged).collect(),
            passed,
            skipped,
            log,
        }
    }

    pub fn undecided(fault: Fault) -> Self {
        let reason = Why { code: fault.code.into(), message: fault.problem, hint: fault.hint };
        Self::untested(Decision::Undecided, reason, fault.log)
    }

    /// A FAIL on a term that needs no test.
    pub fn refused(reason: Reason, base: &str) -> Self {
        Self::untested(Decision::Fail, Why::of(reason, base, true), String::new())
    }

    fn untested(verdict: Decision, reason: Why, log: String) -> Self {
        Self {
            verdict,
            reason,
            tests: Counts::default(),
            result_digest: None,
            isolation: None,
            confinement: None,
            failures: Vec::new(),
            left_out: Vec::new(),
            notes: Vec::new(),
            passed: Vec::new(),
            skipped: Vec::new(),
            log,
        }
    }

    /// Whether a fault stood in the way of any grading. That has been shown as an error.
    pub fn is_of_a_fault(&self) -> bool {
        self.verdict == Decision::Undecided && self.result_digest.is_none()
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self.verdict {
            Decision::Pass => 0,
            Decision::Fail => REFUSED,
            Decision::Undecided => UNUSABLE,
        })
    }

    /// `5 passed, 1 failed, 0 skipped, under shared isolation`, if any test ran.
    pub fn tally(&self) -> Option<String> {
        let isolation = if self.isolation? == Isolation::Split { "split" } else { "shared" };
        Some(format!("{}, under {isolation} isolation", tally(self.tests)))
    }

    pub fn for_people(&self) -> String {
        let mut text = format!("{}  {}\n", headline(self.verdict), printable(&self.reason.message));
        text +=
            &self.tally().map_or("      No test was run\n\n".into(), |tally| format!("      {tally}\n\n"));
        text += &failed_tests(self.failures.iter().map(|it| (&*it.id, &*it.message)), MESSAGE_LINES_SHOWN);
        // A failed test explains itself. A crash, a hang or a compile error shows only in the output.
        if self.verdict == Decision::Fail
            && !["tests_failed", "tampering"].contains(&self.reason.code.as_str())
        {
            text += &log_tail(&self.log);
        }
        if !self.left_out.is_empty() && self.isolation.is_some() {
            text += "Left out, since the tests and their settings are the buyer's:\n";
            text += &(quoted(self.left_out.iter().map(String::as_str), "  - ") + "\n");
        }
        self.notes.iter().for_each(|note| text += &format!("note: {note}\n\n"));
        if !self.reason.hint.is_empty() {
            text += &format!("hint: {}", self.reason.hint);
        }
        text
    }
}

fn notes(grader: &Grader, run: &Run) -> Vec<String> {
    let count = |keep: fn(&&TestResult) -> bool| run.tests.iter().filter(keep).count();
    let counted_notes = [
        (
            count(|test| test.inline && test.outcome == Outcome::Failed),
            "inside the submission's own source failed. Such tests decide nothing.",
        ),
        (grader.spec().pins.unsplit.len(), "could not be split, and ran under shared isolation."),
        (count(|test| test.provider_decided), "relied on a yes or no from the submission's side."),
    ];
    let notes = counted_notes.into_iter().filter(|(count, _)| *count > 0);
    let idle = "Every pinned test passes on the base too, so a pass shows only that nothing broke.";
    notes
        .map(|(count, deed)| format!("{} {deed}", counted(count, "test")))
        .chain((grader.passes_on_base() && grader.spec().run.calls.is_empty()).then(|| idle.into()))
        .collect()
}

fn next_step(code: ReasonCode, base: &str, is_secret: bool) -> String {
    let base = base.get(..12).unwrap_or(base);
    match code {
        ReasonCode::TestsPassed => "",
        ReasonCode::PatchInvalid | ReasonCode::NoChange => {
            return format!("Make the patch with `git add -A && git diff --cached --binary {base}`, or name a commit");
        }
        ReasonCode::ProtectedPath | ReasonCode::OutsideWritable | ReasonCode::SymlinkEscapes => {
            "Drop the changes that break the terms: `holdback fix TASK PATCH` writes the patch that remains"
        }
        ReasonCode::Tampering => "Leave the tests and their runner alone. If the work needs this, ask the buyer for `tests.allow`",
        ReasonCode::Timeout => "Look for a loop or a wait that never ends; there is no network in the sandbox",
        ReasonCode::OutputLimit => "Print less",
        ReasonCode::MemoryLimit => "Use less memory; files that the tests write count too",
        ReasonCode::ProviderDecided => "Return plain data, which the tests can compare for themselves",
        ReasonCode::TestsFailed | ReasonCode::TestsMissing if is_secret => {
            "These tests are hidden, so only their counts are shown. Read the task again for cases that you missed"
        }
        ReasonCode::TestsFailed => "Mend the code and check again; --log FILE keeps the tests' whole output",
        ReasonCode::TestsMissing => "Every pinned test must run and pass: look for an error on import, an exit or a skip",
        ReasonCode::CallMissing => "The call counts only if the agent makes it through the gateway, under `holdback run`",
        ReasonCode::NotJudged => "`holdback check` puts the result before your own judges",
        ReasonCode::JudgedInvalid => "Mend what the judge names. On a node, a person may overrule it",
        ReasonCode::NotGraded => "Try again",
    }
    .to_owned()
}

fn next_step_for_document(code: ReasonCode) -> Option<&'static str> {
    match code {
        ReasonCode::PatchInvalid | ReasonCode::NoChange => {
            Some("Give the result itself, as a file of text in UTF-8")
        }
        ReasonCode::TestsFailed => Some("Mend the result and check again"),
        _ => None,
    }
}
