//! What a receipt holds. Times are Unix seconds.

use alloy_primitives::{Address, B256};
use serde::{Deserialize, Serialize};

use super::{IssuerKey, Signature, is_by_key};
use crate::digest::Digest;
use crate::escrow::{
    self, Acceptance, Deployment, Panel, Payouts, Ruling, State, Subject, Submission, Terms, Transfer,
};
use crate::evidence::{Evidence, Recorded};
use crate::spec::Spec;
use crate::verdict::{Counts, Decision, ReasonCode, Verdict, decide, pinned_counts};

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
    /// This provider's newest graded submission since it accepted, if there is one.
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
    /// Not at all: the money came through the job's deposit address. In a receipt, `payment` is there if a key signed
    /// the whole deposit over to that address.
    Deposit { payment: Option<Box<Transfer>> },
}

impl Consent {
    /// Whom reputations and limits know as the buyer: for a prepaid balance, its owner.
    pub fn principal(&self, terms: &Terms) -> Address {
        if let Self::Delegate { owner, .. } = *self { owner } else { terms.buyer }
    }

    /// Without a payment that a receipt could not prove. The escrow ignores one that fails, so it may be anything.
    pub fn provable(&self, deployment: &Deployment, terms: &Terms) -> Self {
        let Self::Deposit { payment } = self else { return self.clone() };
        let address = deployment.deposit_address(deployment.job_id(terms));
        let is_signed =
            |it: &Transfer| is_by_key(it.from, deployment.transfer_hash(it, address), &it.signature);
        Self::Deposit { payment: payment.clone().filter(|it| it.value >= terms.deposit() && is_signed(it)) }
    }

    /// Who, besides `terms.buyer`, acts as this job's buyer. Only the chain knows whether a delegate still may.
    pub fn agents(&self) -> Vec<Address> {
        match *self {
            Self::Payment(_) | Self::Deposit { .. } => Vec::new(),
            Self::Delegate { owner, delegate, .. } if owner == delegate => vec![owner],
            Self::Delegate { owner, delegate, .. } => vec![delegate, owner],
        }
    }

    /// The same consent with its signature's true kind, whatever the sender called it.
    pub fn classified(&self, deployment: &Deployment, terms: &Terms) -> Self {
        match self {
            Self::Deposit { .. } => self.clone(),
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
    /// The git branch that the verifier took the work from. The submission's signature is then on the `Mandate` for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// None in a copy that withholds it, which only a FAIL's may.
    pub evidence: Option<Evidence>,
    pub conclusion: Conclusion,
    pub verdict: Signed<escrow::Verdict>,
    /// Where the escrow counted the verdict, if it did. Needed once a window has ended, since that began here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub included: Option<Inclusion>,
}

impl Attempt {
    pub fn new(
        spec: &Spec,
        submission: Signed<Submission>,
        evidence: Evidence,
        verdict: Signed<escrow::Verdict>,
        included: Option<Inclusion>,
    ) -> Self {
        let conclusion = Conclusion::from(&decide(spec, &evidence));
        Self { submission, source: None, evidence: Some(evidence), conclusion, verdict, included }
    }
}

/// A [`Verdict`] without its prose, which may be reworded without voiding old receipts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conclusion {
    pub verdict: Decision,
    pub reason: ReasonCode,
    /// Of pinned tests alone where the evidence is withheld.
    pub tests: Counts,
    /// None where the evidence is withheld: it has no salt, so each test's outcome could be found by guessing.
    pub result_digest: Option<Digest>,
}

impl Conclusion {
    /// What is left of the conclusion from `evidence` for one who may not see that.
    pub fn withholding(self, spec: &Spec, evidence: &Evidence) -> Self {
        Self { tests: pinned_counts(spec, evidence), result_digest: None, ..self }
    }
}

impl From<&Verdict> for Conclusion {
    fn from(verdict: &Verdict) -> Self {
        Self {
            verdict: verdict.verdict,
            reason: verdict.reason.code,
            tests: verdict.tests,
            result_digest: Some(verdict.result_digest),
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
    /// The provider's own time for work and grading ran out.
    Lapse,
    /// The buyer paid without a verdict.
    Approval(Signature),
    /// The provider gave up.
    Abandonment(Signature),
    /// The buyer withdrew a job that nobody held.
    Cancellation { round: u32, signature: Signature },
    /// The arbiter decided a job that a challenge or a hold had stopped. Build it with [`Cause::ruling`].
    Ruling {
        ruling: Ruling,
        panel: Panel,
        /// An entry for each member.
        signatures: Vec<Option<Signature>>,
    },
    /// The arbiter let the time for a ruling on such a job run out.
    CaseExpired { subject: Subject },
}

impl Receipt {
    /// Drops the signatures that the attempt's own make needless. Checking signatures is most of verifying.
    pub fn without_repeats(mut self) -> Self {
        // A FAIL's evidence may yet be withheld, and the key that it names with it.
        let passed = self.attempt.as_ref().is_some_and(|attempt| attempt.verdict.message.passed);
        if passed && self.is_issuer_in_evidence() {
            self.issuer.endorsement = None;
        }
        if let (Some(attempt), Cause::Verdict) = (&mut self.attempt, &self.settlement.cause) {
            attempt.included.take_if(|included| *included == self.settlement.included);
        }
        if let (Some(accepted), Some(_)) = (&mut self.acceptance, &self.attempt) {
            accepted.signature = None;
        }
        self
    }

    /// The copy of a FAIL's receipt for one who may learn only its reason code and counts of pinned tests. Any other
    /// receipt comes back whole.
    pub fn withholding_evidence(mut self) -> Self {
        if let Some(attempt) = self.attempt.as_mut().filter(|attempt| !attempt.verdict.message.passed)
            && let Some(evidence) = attempt.evidence.take()
        {
            attempt.conclusion = attempt.conclusion.withholding(&self.spec, &evidence);
        }
        self
    }

    /// The attempt's evidence, unless there is no attempt or this copy withholds it.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.attempt.as_ref()?.evidence.as_ref()
    }

    /// The trajectory in [`Self::evidence`], if that has one.
    pub fn recorded(&self) -> Option<&Recorded> {
        self.evidence()?.trajectory.as_deref()
    }

    /// Where the escrow counted the attempt's verdict, if the receipt says.
    pub fn verdict_included(&self) -> Option<Inclusion> {
        let settled = (self.settlement.cause == Cause::Verdict).then_some(self.settlement.included);
        self.attempt.as_ref()?.included.or(settled)
    }

    pub(super) fn is_issuer_in_evidence(&self) -> bool {
        self.evidence().is_some_and(|evidence| evidence.issuer == Some(self.issuer.key))
    }

    /// The last second at which the attempt's verdict could be challenged, if this receipt leaves that open.
    pub fn challengeable_until(&self) -> Option<u64> {
        let Settlement { cause, state, included, .. } = &self.settlement;
        let is_open = match state {
            State::Paid => self.terms.pays_at_once(),
            state => matches!(state, State::Passed | State::Failed),
        };
        (*cause == Cause::Verdict && self.terms.is_disputable() && is_open)
            .then(|| included.time.saturating_add(self.terms.window.into()))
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
