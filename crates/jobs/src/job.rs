//! A funded job, and what the verifier remembers of it for its receipts.

use alloy::primitives::B256;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{Acceptance, State, Submission, Terms};
use holdback_protocol::receipt::{Accepted, Attempt, Consent, Signed};
use holdback_protocol::spec::Spec;

/// Terms that a buyer and a provider have both signed.
#[derive(Clone, Debug)]
pub struct Order {
    pub terms: Terms,
    pub consent: Consent,
    pub acceptance: Signed<Acceptance>,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) id: B256,
    pub(crate) spec: Spec,
    pub(crate) terms: Terms,
    pub(crate) consent: Consent,
    pub(crate) accepted: Accepted,
    pub(crate) state: State,
    /// The newest attempt that the escrow counted.
    pub(crate) attempt: Option<Attempt>,
    pub(crate) gas_used: u64,
}

impl Job {
    pub fn id(&self) -> B256 {
        self.id
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    pub fn state(&self) -> State {
        self.state
    }

    /// By the chain's receipts, over all of the job's transactions so far.
    pub fn gas_used(&self) -> u64 {
        self.gas_used
    }

    pub(crate) fn attempts_used(&self) -> u8 {
        self.attempt.as_ref().map_or(0, |attempt| attempt.verdict.message.attempt)
    }

    pub(crate) fn next_submission(&self, content: Digest) -> Submission {
        let Acceptance { provider, payee, round, .. } = self.accepted.message;
        let attempt = self.attempts_used().saturating_add(1);
        Submission { jobId: self.id, provider, payee, round, attempt, content: content.0.into() }
    }
}

/// A submission that arrived in time. However long grading takes, the deadline applies to this moment.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub(crate) submission: Signed<Submission>,
    pub(crate) submitted_at: u64,
}
