//! Holds a provider's own work against the terms that the buyer signed, with the provider's copy of the task.

use holdback_api::Feedback;
use holdback_grader::{Fault, Graded, Grader, Progress, Project};
use holdback_protocol::evidence::Evidence;
use holdback_protocol::spec::{Pins, Spec};
use holdback_protocol::verdict::{Decision, ReasonCode, decide};

use super::answering::{feedback_of, permit, prepare};
use super::{Scrutiny, Undertaking};
use crate::fault;

/// Further gradings that must agree with a pass before it is claimed.
const REPEATS: usize = 2;
const FAILURES_TOLD: usize = 20;
const MESSAGE_CHARACTERS_TOLD: usize = 2000;

pub(super) struct Checker<'a> {
    spec: &'a Spec,
    means: Means,
}

enum Means {
    Paths(Box<Project>),
    Tests(Box<Grader>),
}

/// What a patch is worth, whatever the terms ask of the run that made it.
pub(super) struct Checked {
    /// None if no test can be run here. It names the signed spec.
    pub evidence: Option<Evidence>,
    /// Its `message` is the reason.
    pub objection: Option<Feedback>,
}

impl<'a> Checker<'a> {
    pub fn new(project: Project, undertaking: &'a Undertaking) -> Result<Self, Fault> {
        let Undertaking { spec, permissions, scrutiny, .. } = undertaking;
        let as_handed_out = Spec {
            bundle: spec.bundle.filter(|_| !spec.tests.hidden),
            reference: None,
            pins: Pins { from_reference: false, ..spec.pins.clone() },
            ..spec.clone()
        };
        if let Some(difference) = project.differs_from(&as_handed_out) {
            let problem = format!("The package is not the task that the buyer signed: {difference}");
            return Err(fault("package_invalid", problem, "Tell the node's operator".into()));
        }
        let means = if *scrutiny == Scrutiny::Paths || spec.tests.hidden {
            permit(&project, *permissions)?;
            Means::Paths(project.into())
        } else {
            Means::Tests(prepare(project, *permissions)?.into())
        };
        Ok(Self { spec, means })
    }

    pub fn project(&self) -> &Project {
        match &self.means {
            Means::Paths(project) => project,
            Means::Tests(grader) => grader.project(),
        }
    }

    pub fn check(&self, patch: &[u8], progress: Progress<'_>) -> Result<Checked, Fault> {
        let Means::Tests(grader) = &self.means else {
            let broken = self.project().broken_term(patch)?;
            let broken =
                broken.filter(|it| it.code != ReasonCode::NoChange || self.spec.run.calls.is_empty());
            let objection = broken.map(|reason| Feedback { message: reason.message, ..Feedback::default() });
            return Ok(Checked { evidence: None, objection });
        };
        let Graded { evidence, verdict: own, feedback } = grader.grade(patch, progress)?;
        let evidence = Evidence { spec: self.spec.digest(), ..evidence };
        // Without the reference, other tests may have been found unfit for splitting. Our own pins are then all there is.
        let verdict = Some(decide(self.spec, &evidence)).filter(|it| it.verdict != Decision::Undecided);
        let verdict = verdict.unwrap_or(own);
        let objection = (!verdict.patch_passes()).then(|| feedback_of(&evidence, verdict, feedback));
        Ok(Checked { evidence: Some(evidence), objection })
    }

    /// Why the verifier's grading of any work could differ from ours.
    pub fn doubt(&self) -> Result<Option<String>, Fault> {
        let Means::Tests(grader) = &self.means else {
            return Ok(Some("the tests cannot be run here".into()));
        };
        let (here, agreed) = (&grader.spec().environment, &self.spec.environment);
        Ok(if here.digest != agreed.digest {
            Some("this machine's tools are not those that the terms pin".into())
        } else if here.setup != agreed.setup {
            Some("the task's `setup` makes other files here than the terms pin".into())
        } else if !grader.controls(self.spec)?.is_as_pinned {
            Some("the tests do not behave on the base as they did when they were pinned".into())
        } else {
            None
        })
    }

    /// Why an audit could fail this patch, which has passed with `evidence`.
    pub fn doubt_of(&self, patch: &[u8], evidence: &Evidence) -> Result<Option<String>, Fault> {
        let first = decide(self.spec, evidence);
        if !first.patch_passes() {
            return Ok(Some("the tests were not run under the agreed isolation".into()));
        }
        for _ in 0..REPEATS {
            let again = self.check(patch, &|_| ())?.evidence.map(|evidence| decide(self.spec, &evidence));
            if again.is_none_or(|again| again.result_digest != first.result_digest) {
                return Ok(Some("the tests do not end alike each time".into()));
            }
        }
        Ok(None)
    }
}

/// Why work did not pass, as an agent is told it.
pub fn told(Feedback { message, failures, left_out, log }: &Feedback) -> String {
    let mut text = format!("The work so far is in the workspace, and it did not pass: {message}\n");
    for failure in failures.iter().take(FAILURES_TOLD) {
        let message: String = failure.message.chars().take(MESSAGE_CHARACTERS_TOLD).collect();
        text += &format!("\n{}:\n{message}\n", failure.id);
    }
    if !left_out.is_empty() {
        text += &format!("\nChanges to these files do not count: {}\n", left_out.join(", "));
    }
    if !log.trim().is_empty() {
        text += &format!("\nThe tests' output ended:\n{}\n", tail(log));
    }
    text
}

pub(super) fn tail(log: &str) -> String {
    log.chars().skip(log.chars().count().saturating_sub(MESSAGE_CHARACTERS_TOLD)).collect()
}
