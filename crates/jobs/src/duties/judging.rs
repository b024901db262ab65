//! Puts work that has passed its checks before the judges, where the terms ask for that, and waits for a person.

use holdback_api::{Failure, Feedback};
use holdback_protocol::evidence::Evidence;
use holdback_protocol::judging::{Findings, Judgement, Opinion, Standing};
use holdback_protocol::spec::Spec;
use holdback_protocol::verdict::{ReasonCode, decide};

use super::grading::{Delay, require_same_task, undecided};
use crate::Brief;
use crate::clock::system_time;
use crate::desk::Desk;
use crate::examiner::{Answer, Question};
use crate::file::{Entry, Grading, Held, JobFile, Posted};
use crate::stored::blob;

/// A review ends this long before the last second for a verdict.
const SETTLING_SECONDS: u64 = 600;
const LOOK_SECONDS: u64 = 30;

impl Desk {
    /// The evidence with the judges' findings in it, if they are called for. None if the work is now held.
    pub(super) async fn judged(
        &self,
        file: &JobFile,
        posted: &Posted,
        entry: &mut Entry,
        mut evidence: Evidence,
        mut feedback: Feedback,
    ) -> Result<Option<(Evidence, Feedback)>, Delay> {
        if !posted.summary.is_judged() {
            return Ok(Some((evidence, feedback)));
        }
        require_same_task(file, entry, &evidence)?;
        let spec: Spec = self.require(blob::spec(file.terms.work)).await?;
        let Some(terms) =
            spec.documents.clone().filter(|_| decide(&spec, &evidence).reason.code == ReasonCode::NotJudged)
        else {
            return Ok(Some((evidence, feedback)));
        };
        let texts = match self.ask_about(file.id, posted, entry, Question::Read).await? {
            Answer::Read(Some(texts)) => texts,
            other => return Err(other.into()),
        };
        let judge = self
            .parts
            .policy
            .judge
            .as_ref()
            .ok_or_else(|| undecided("no_judge", "The node has no judge".into()))?;
        let brief = Brief { spec: evidence.spec, submission: evidence.submission, terms, texts };
        let judgement = judge.judge(brief).await.map_err(|problem| undecided("judge_failed", problem))?;

        let last = file.standing().until.unwrap_or_default() + u64::from(file.terms.gradingTime);
        let wanted = self.now() + spec.judge().map_or(0, |terms| u64::from(terms.review_seconds));
        let until = wanted.min(last.saturating_sub(SETTLING_SECONDS));
        let is_window_over = self.parts.policy.reviewers.is_empty() || until <= self.now();
        let (findings, judgement) =
            (judgement.findings.clone(), Judgement { review: None, is_window_over, ..judgement });
        let is_held = judgement.standing(evidence.spec, evidence.submission) == Standing::Held;
        feedback.failures.extend(findings.told().map(|message| Failure { id: "judge".into(), message }));
        evidence.judgement = Some(judgement.into());
        if !is_held {
            return Ok(Some((evidence, feedback)));
        }
        self.keep(blob::held(findings.salt), &Grading { entry: entry.clone(), evidence, feedback }).await?;
        // Rows hold nothing of the work, and a model's reason may quote it.
        let source = findings.source.clone().map(|opinion| Opinion { reason: String::new(), ..opinion });
        entry.held = Some(Held { findings: Findings { source, ..findings }, until, review: None });
        (entry.note, entry.retry_at) =
            (Some("It is held for a person to review".into()), self.wake_at(until));
        Ok(None)
    }

    /// None while a person may still come.
    pub(super) async fn after_review(
        &self,
        entry: &mut Entry,
    ) -> Result<Option<(Evidence, Feedback)>, Delay> {
        let Some(Held { findings, until, review }) = entry.held.clone() else { return Ok(None) };
        if review.is_none() && self.now() <= until {
            entry.retry_at = self.wake_at(until);
            return Ok(None);
        }
        let Grading { mut evidence, feedback, .. } = self.require(blob::held(findings.salt)).await?;
        if let Some(judgement) = &mut evidence.judgement {
            (judgement.is_window_over, judgement.review) = (review.is_none(), review);
        }
        Ok(Some((evidence, feedback)))
    }

    /// By the system's clock, which the chain's may run away from.
    fn wake_at(&self, until: u64) -> u64 {
        system_time() + (until + 1).saturating_sub(self.now()).min(LOOK_SECONDS)
    }
}
