//! One submission's way from its arrival to a settled verdict.

use alloy::primitives::{Address, B256};
use holdback_api::{Feedback, Outcome, SubmittedState};
use holdback_protocol::escrow::{Acknowledgement, State, Subject, Submission, Verdict};
use holdback_protocol::evidence::Evidence;
use holdback_protocol::judging::{Findings, Review};
use holdback_protocol::receipt::{Signature, Signed};
use serde::{Deserialize, Serialize};

use super::{Cause, Commission, JobFile, Link, Standing, Traced};
use crate::examiner::Signoff;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub provider: Address,
    pub payee: Address,
    pub round: u32,
    pub attempt: u8,
    pub submitted_at: u64,
    pub origin: Origin,
    /// The work's digest. A push has none until it is graded.
    pub content: Option<B256>,
    pub acknowledgement: Option<Signature>,
    pub run: Option<Traced>,
    /// Once set it never changes, so that an attempt has one verdict, unless the chain undoes a commitment that it names.
    pub verdict: Option<Signed<Verdict>>,
    pub outcome: Option<Outcome>,
    #[serde(default)]
    pub held: Option<Held>,
    pub ended: Option<Ended>,
    pub note: Option<String>,
    /// Gradings that were undecided, and when to try again.
    pub tries: u32,
    pub retry_at: u64,
    /// It keeps killing workers, and is not graded again unless an operator asks.
    pub is_parked: bool,
    /// None if the node graded it itself.
    pub signoff: Option<Signoff>,
}

/// The judges have left the work to a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Held {
    pub findings: Findings,
    pub until: u64,
    pub review: Option<Review>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    Signed(Signature),
    Pushed(Push),
    /// The node ran an agent for the provider.
    Ran(Commission),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Push {
    pub link: Link,
    pub commit: String,
    /// By the forge's clock. Its webhooks may arrive out of order.
    pub pushed_at: u64,
    /// The branch's head until this push.
    pub before: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ended {
    Superseded,
    Dropped,
}

/// The blob that a verdict's evidence digest leads to.
#[derive(Serialize, Deserialize)]
pub(crate) struct Grading {
    /// As it was just before its verdict was signed.
    pub entry: Entry,
    pub evidence: Evidence,
    pub feedback: Feedback,
}

impl Origin {
    /// The provider's signature on the submission; or else its mandate, with the source that this names.
    pub fn signature_and_source(&self) -> (Signature, Option<String>) {
        match self {
            Self::Signed(signature) => (signature.clone(), None),
            Self::Pushed(push) => (push.link.mandate.clone(), Some(push.link.source())),
            Self::Ran(commission) => (commission.mandate.clone(), Some(commission.source.clone())),
        }
    }
}

impl Entry {
    pub fn new(standing: &Standing, attempt: u8, origin: Origin, now: u64) -> Option<Self> {
        let acceptance = standing.acceptance()?;
        Some(Self {
            provider: acceptance.provider,
            payee: acceptance.payee,
            round: standing.round,
            attempt,
            submitted_at: now,
            origin,
            content: None,
            acknowledgement: None,
            run: None,
            verdict: None,
            outcome: None,
            held: None,
            ended: None,
            note: None,
            tries: 0,
            retry_at: 0,
            is_parked: false,
            signoff: None,
        })
    }

    /// Held work that came by no submission. It is never graded here.
    pub fn held(standing: &Standing, content: B256, now: u64) -> Option<Self> {
        let attempt = standing.attempts_used.saturating_add(1);
        Some(Self {
            content: Some(content),
            ended: Some(Ended::Dropped),
            note: Some("It came with the provider's hold".into()),
            ..Self::new(standing, attempt, Origin::Signed(Signature::Sent), now)?
        })
    }

    pub fn submission(&self, job: B256) -> Option<Submission> {
        let Self { provider, payee, round, attempt, .. } = *self;
        Some(Submission { jobId: job, provider, payee, round, attempt, content: self.content? })
    }

    pub fn acknowledged(&self, job: B256) -> Option<Acknowledgement> {
        let Self { provider, round, attempt, submitted_at, .. } = *self;
        Some(Acknowledgement {
            jobId: job,
            provider,
            round,
            attempt,
            content: self.content?,
            submittedAt: submitted_at,
        })
    }

    pub fn signed_acknowledgement(&self, job: B256) -> Option<Signed<Acknowledgement>> {
        Some(Signed { message: self.acknowledged(job)?, signature: self.acknowledgement.clone()? })
    }

    pub fn push(&self) -> Option<&Push> {
        match &self.origin {
            Origin::Pushed(push) => Some(push),
            Origin::Signed(_) | Origin::Ran(_) => None,
        }
    }

    /// Whether the chain would count a verdict on it next.
    pub fn is_next(&self, standing: &Standing) -> bool {
        self.ended.is_none()
            && standing.state == State::Accepted
            && (standing.round, standing.provider()) == (self.round, Some(self.provider))
            && standing.attempts_used.checked_add(1) == Some(self.attempt)
    }

    /// Whether it can still be counted: next, after an earlier one, or once undone steps are mined again.
    pub fn is_live(&self, standing: &Standing) -> bool {
        let may_hold = standing.round < self.round
            || (standing.round == self.round
                && standing.provider().is_none_or(|holder| holder == self.provider));
        self.ended.is_none() && standing.is_undecided() && may_hold && standing.attempts_used < self.attempt
    }
}

impl JobFile {
    pub fn state_of(&self, entry: &Entry, standing: &Standing) -> SubmittedState {
        let is_its_verdict =
            |cause: &Cause| matches!(cause, Cause::Verdict(signed @ Some(_)) if *signed == entry.verdict);
        if self.moves.iter().any(|step| is_its_verdict(&step.cause)) {
            SubmittedState::Settled
        } else if entry.ended == Some(Ended::Superseded) {
            SubmittedState::Superseded
        } else if !entry.is_live(standing) {
            SubmittedState::Dropped
        } else if entry.verdict.is_some() {
            SubmittedState::Settling
        } else {
            SubmittedState::Grading
        }
    }

    /// The index of the submission that waits for a grader.
    pub fn to_grade(&self, standing: &Standing) -> Option<usize> {
        let next = self.entries.iter().position(|entry| entry.is_next(standing))?;
        self.entries[next].verdict.is_none().then_some(next)
    }

    /// The index of the submission that would be graded or replayed now, if it were not parked.
    pub fn parked(&self, standing: &Standing) -> Option<usize> {
        self.to_grade(standing)
            .or_else(|| self.to_pursue(standing))
            .filter(|index| self.entries[*index].is_parked)
    }

    /// The index of the submission that waits for a person.
    pub fn under_review(&self, standing: &Standing) -> Option<(usize, &Held)> {
        let index = self.to_grade(standing)?;
        Some((index, self.entries[index].held.as_ref().filter(|held| held.review.is_none())?))
    }

    /// The index of the work that is held, or else of the one with the holder's newest settled verdict.
    pub fn at_issue(&self, standing: &Standing) -> Option<usize> {
        let held = self.case().filter(|case| case.subject == Subject::Hold).map(|case| case.grounds);
        self.entries.iter().rposition(|entry| match held {
            Some(_) => (entry.round, entry.content) == (standing.round, held),
            None => entry.verdict.is_some() && entry.verdict == standing.verdict,
        })
    }

    /// What a case is about. A hold may name any work, and must not hide a claim that the chain has.
    pub fn before_the_panel(&self, standing: &Standing) -> Option<usize> {
        let at_issue = self.at_issue(standing);
        let is_bound = |entry: &Entry| {
            let draw = entry.draw().filter(|draw| entry.round == standing.round && draw.cast.is_some());
            draw.is_some_and(|draw| draw.committed.is_some() || at_issue.is_none())
        };
        let is_hold = self.case().is_some_and(|case| case.subject == Subject::Hold);
        self.entries.iter().position(is_bound).filter(|_| is_hold).or(at_issue)
    }

    /// The index of the submission that the buyer has bought: what passed or a ruling paid for, or else the holder's
    /// newest. A pass gave the buyer its key, so a challenge takes nothing back until it is upheld.
    pub fn bought(&self, standing: &Standing) -> Option<usize> {
        if let Some(case) = self.case() {
            let is_bought = if case.is_open() { case.subject == Subject::Pass } else { case.pays };
            return self.at_issue(standing).filter(|_| is_bought);
        } else if !matches!(standing.state, State::Passed | State::Paid) {
            return None;
        }
        let passed = standing.verdict.as_ref().filter(|verdict| verdict.message.passed);
        self.entries.iter().rposition(|entry| match passed {
            Some(verdict) => entry.verdict.as_ref() == Some(verdict),
            None => {
                (entry.round, Some(entry.provider)) == (standing.round, standing.provider())
                    && entry.content.is_some()
            }
        })
    }
}
