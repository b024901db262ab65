//! What a receipt holds. Times are Unix seconds.

use alloy_primitives::{Address, B256};
use serde::{Deserialize, Serialize};

use super::{IssuerKey, Signature};
use crate::digest::Digest;
use crate::escrow::{self, Acceptance, Deployment, Payouts, State, Submission, Terms};
use crate::evidence::Evidence;
use crate::spec::Spec;
use crate::verdict::{Counts, Decision, ReasonCode, Verdict};

pub const RECEIPT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    pub issuer: Issuer,
    pub deployment: Deployment,
    pub job_id: B256,
    pub terms: Terms,
    /// What `terms.work` is the digest of.
    pub spec: Spec,
    pub consent: Consent,
    /// None if no provider held the job.
    pub acceptance: Option<Accepted>,
    /// The provider's newest graded submission, if there is one.
    pub attempt: Option<Attempt>,
    pub settlement: Settlement,
}

/// The key that signs the envelope, and its right to speak for the job's verifier.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    pub algorithm: Algorithm,
    pub key: IssuerKey,
    /// The verifier's signature on [`super::ReceiptKey`]. Needed unless the attempt's evidence names the key.
    pub endorsement: Option<Signature>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Algorithm {
    Ed25519,
}

/// How the buyer agreed to the terms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Consent {
    /// By signing the EIP-3009 payment whose nonce is the job's id.
    Payment(Signature),
    /// By the signature of `delegate` on [`escrow::Spending`], to pay from the prepaid balance of `owner`.
    /// The owner may be its own delegate.
    Delegate { owner: Address, delegate: Address, signature: Signature },
}

impl Consent {
    /// Who, besides `terms.buyer`, acts as this job's buyer. Only the chain knows whether a delegate still may.
    pub fn agents(&self) -> Vec<Address> {
        match *self {
            Self::Payment(_) => Vec::new(),
            Self::Delegate { owner, delegate, .. } if owner == delegate => vec![owner],
            Self::Delegate { owner, delegate, .. } => vec![delegate, owner],
        }
    }

    /// The same consent with its signature's true kind, whatever the sender called it.
    pub fn classified(&self, deployment: &Deployment, terms: &Terms) -> Self {
        match self {
            Self::Payment(signature) => Self::Payment(Signature::by(
                terms.buyer,
                deployment.funding_hash(terms),
                signature.bytes().clone(),
            )),
            &Self::Delegate { owner, delegate, ref signature } => {
                let signature =
                    Signature::by(delegate, deployment.delegate_hash(terms), signature.bytes().clone());
                Self::Delegate { owner, delegate, signature }
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signed<M> {
    pub message: M,
    pub signature: Signature,
}

/// Where and when the chain recorded something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inclusion {
    pub transaction: B256,
    pub block: u64,
    pub time: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Accepted {
    pub message: Acceptance,
    /// Needed unless there is an attempt, whose submission names the same job, round and payee.
    pub signature: Option<Signature>,
    /// The provider's work time counts from here.
    pub included: Inclusion,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attempt {
    pub submission: Signed<Submission>,
    pub evidence: Evidence,
    pub conclusion: Conclusion,
    pub verdict: Signed<escrow::Verdict>,
}

/// A [`Verdict`] without its prose, which may be reworded without voiding old receipts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conclusion {
    pub verdict: Decision,
    pub reason: ReasonCode,
    pub tests: Counts,
    pub result_digest: Digest,
}

impl From<&Verdict> for Conclusion {
    fn from(verdict: &Verdict) -> Self {
        Self {
            verdict: verdict.verdict,
            reason: verdict.reason.code,
            tests: verdict.tests,
            result_digest: verdict.result_digest,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settlement {
    pub cause: Cause,
    /// Where the job stood afterwards.
    pub state: State,
    /// Verdicts that the escrow had counted by then, over all providers. Each cost one fee.
    pub attempts_used: u8,
    /// Who got what over the job's whole life. None until the job ends.
    pub payouts: Option<Payouts>,
    pub included: Inclusion,
}

/// What moved the job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Cause {
    /// The attempt's verdict was applied.
    Verdict,
    /// The window after the attempt's verdict ended with no challenge.
    WindowEnded,
    /// The time for work and grading ran out.
    Expiry,
    /// The buyer paid without a verdict.
    Approval(Signature),
    /// The provider gave up.
    Abandonment(Signature),
    /// The buyer withdrew a job that nobody held.
    Cancellation { round: u32, signature: Signature },
}

impl Receipt {
    /// Drops the signatures that the attempt's own make needless. Checking signatures is most of verifying.
    pub fn without_repeats(mut self) -> Self {
        if self.is_issuer_in_evidence() {
            self.issuer.endorsement = None;
        }
        if let (Some(accepted), Some(_)) = (&mut self.acceptance, &self.attempt) {
            accepted.signature = None;
        }
        self
    }

    pub(super) fn is_issuer_in_evidence(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.evidence.issuer == Some(self.issuer.key))
    }

    /// Where the provider's share goes.
    pub fn payee(&self) -> Option<Address> {
        self.acceptance.as_ref().map(|accepted| accepted.message.payee)
    }

    /// The last second at which work could be submitted.
    pub fn due(&self) -> u64 {
        self.acceptance
            .as_ref()
            .map_or(self.terms.deadline, |accepted| self.terms.due(accepted.included.time))
    }
}
