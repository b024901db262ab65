//! Holds an attempt's submission, evidence and verdict against each other and against the job.

use super::audit::Audit;
use super::{Attempt, Conclusion, FaultCode, Role};
use crate::digest::Digest;
use crate::escrow::{Mandate, Submission};
use crate::evidence::Evidence;
use crate::verdict::{Counts, Decision, ReasonCode, Verdict, decide};

impl Audit<'_> {
    /// The verdict that the evidence gives, unless that is withheld.
    pub(super) fn attempt(&mut self, attempt: &Attempt, work: Digest) -> Option<Verdict> {
        let derived = attempt.evidence.as_ref().map(|evidence| self.evidence(attempt, evidence, work));
        if derived.is_none() {
            self.withheld(attempt);
        }
        self.messages(attempt);
        derived
    }

    fn evidence(&mut self, attempt: &Attempt, evidence: &Evidence, work: Digest) -> Verdict {
        let derived = decide(&self.receipt.spec, evidence);
        self.conclusion(attempt, &derived);
        let content = Digest(attempt.submission.message.content.0);
        let named = Digest(attempt.verdict.message.evidence.0);
        self.same("The task that was graded", evidence.spec, "the receipt holds", work);
        self.same("The submission that was graded", evidence.submission, "the provider signed", content);
        self.same("The evidence's digest", evidence.digest(), "the verdict names", named);
        if let Some(recorded) = &evidence.trajectory {
            self.recorded(attempt, evidence, recorded);
        }
        derived
    }

    fn conclusion(&mut self, attempt: &Attempt, derived: &Verdict) {
        let signed = if attempt.verdict.message.passed { Decision::Pass } else { Decision::Fail };
        let claimed =
            [signed, attempt.conclusion.verdict].into_iter().find(|claim| *claim != derived.verdict);
        let shout = |decision: Decision| format!("{decision:?}").to_uppercase();
        let reason = &derived.reason.message;
        if let Some(claimed) = claimed {
            let (claimed, derived) = (shout(claimed), shout(derived.verdict));
            let message = format!("The receipt says {claimed}, but its evidence gives {derived}: {reason}");
            self.fault(FaultCode::Verdict, message);
        } else if attempt.conclusion != Conclusion::from(derived) {
            let message =
                format!("The reason, counts or result digest are not what the evidence gives: {reason}");
            self.fault(FaultCode::Verdict, message);
        }
    }

    /// With no evidence to derive it from, a conclusion must at least be one that some FAIL could have.
    fn withheld(&mut self, attempt: &Attempt) {
        let Conclusion { verdict, reason, tests, result_digest } = attempt.conclusion;
        let pinned = self.receipt.spec.pins.required.len();
        let counts_fit = tests == Counts::default()
            || (tests.passed.checked_add(tests.failed) == Some(pinned) && tests.skipped == 0);
        let problem = if attempt.verdict.message.passed || verdict != Decision::Fail {
            "The evidence is withheld, which only a FAIL allows"
        } else if matches!(reason, ReasonCode::TestsPassed | ReasonCode::NotGraded | ReasonCode::NotJudged) {
            "The reason is not one for a FAIL"
        } else if !counts_fit {
            "The counts are not those of the pinned tests"
        } else if result_digest.is_some() {
            "The receipt gives a result digest without the evidence for it"
        } else {
            return;
        };
        self.fault(FaultCode::Verdict, problem);
    }

    fn messages(&mut self, attempt: &Attempt) {
        let (submission, verdict) = (&attempt.submission.message, &attempt.verdict.message);
        let (job_id, content) = (self.receipt.job_id, Digest(submission.content.0));
        self.same("The submission's job", submission.jobId, "the receipt is for", job_id);
        self.same("The verdict's job", verdict.jobId, "the receipt is for", job_id);
        self.same("The verdict's submission", Digest(verdict.submission.0), "the provider signed", content);
        self.same("The verdict's attempt", verdict.attempt, "the provider signed for", submission.attempt);
        if !(1..=self.receipt.terms.attempts).contains(&verdict.attempt) {
            self.fault(FaultCode::Binding, format!("The terms allow no attempt {}", verdict.attempt));
        }
        if !verdict.passed && !verdict.wrappedKey.is_empty() {
            self.fault(FaultCode::Verdict, "A FAIL gives the buyer the key to work that it does not pay for");
        }
        let Some(accepted) = &self.receipt.acceptance else {
            return self.fault(FaultCode::Binding, "Work was graded, but no provider accepted the job");
        };
        let (acceptance, holder) = (&accepted.message, accepted.message.provider);
        self.same("The submission's provider", submission.provider, "the job is held by", holder);
        self.same("The verdict's provider", verdict.provider, "the job is held by", holder);
        self.same("The payee", acceptance.payee, "the provider's submission names", submission.payee);
        self.same("The submission's round", submission.round, "the acceptance is for", acceptance.round);
        self.same("The verdict's round", verdict.round, "the acceptance is for", acceptance.round);
        let signature = &attempt.submission.signature;
        match attempt.source.clone() {
            None => self.signed(Role::Provider, "the submission", submission, signature),
            Some(source) => {
                let Submission { provider, payee, round, .. } = *submission;
                let mandate = Mandate { jobId: job_id, provider, payee, round, source };
                self.signed(Role::Provider, "the mandate for this branch", &mandate, signature);
            }
        }
        let signature = &attempt.verdict.signature;
        match self.receipt.verdict_included() {
            Some(included) => self.logged(Role::Verifier, "the verdict", verdict, signature, included),
            None => self.signed(Role::Verifier, "the verdict", verdict, signature),
        }
    }
}
