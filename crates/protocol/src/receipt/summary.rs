//! What verifying a receipt showed, and what it had to take on somebody's word.

use serde::Serialize;

use super::settlement::shares;
use super::{Attempt, Cause, Consent, Receipt, Verified};
use crate::draw::Beacon;
use crate::evidence::{Recorded, Vouched};
use crate::money::Amount;
use crate::times::rfc3339;

/// A claim that only a signature stands behind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Assumption {
    pub claim: &'static str,
    /// The verifier's address, the key that issues its receipts, or the address of a provider who vouches for its run.
    pub signer: String,
    /// The option of `holdback verify` that checks it, if any can.
    pub checked_by: Option<&'static str>,
}

impl Assumption {
    fn new(claim: &'static str, signer: impl ToString, checked_by: Option<&'static str>) -> Self {
        Self { claim, signer: signer.to_string(), checked_by }
    }
}

impl Verified {
    /// The checks that this receipt passed, for people.
    pub fn checked(&self) -> Vec<String> {
        let receipt = &self.receipt;
        let mut checked = vec![
            "The envelope is intact, and the job's id covers its terms, pinned task, chain and token"
                .to_owned(),
        ];
        if self.account_signatures.is_empty() && self.sent_messages.is_empty() {
            checked.push(
                "Each party's signature is its own, and the verifier endorsed the receipt's key".into(),
            );
        }
        if let Some(attempt) = &receipt.attempt {
            checked.extend(checked_of(attempt, receipt));
        }
        if let Some(Recorded { vouched, .. }) = receipt.recorded() {
            checked.push("The trajectory is of this job, provider, attempt, task and work".into());
            if vouched.as_ref().is_some_and(|vouched| vouched.round.is_some()) {
                checked
                    .push("The draw follows from the beacon's round and the time of the commitment".into());
            }
        }
        if let Consent::Delegate { owner, .. } = receipt.consent {
            checked.push(format!("The buyer's address is the prepaid balance of {owner}"));
        }
        if let Consent::Deposit { payment: Some(payment) } = &receipt.consent {
            checked.push(format!("{} signed a payment to the deposit address of these terms", payment.from));
        }
        if let Cause::Ruling { panel, .. } = &receipt.settlement.cause {
            let (needed, all) = (panel.threshold, panel.members.len());
            checked.push(format!(
                "The panel is the terms' arbiter, and the ruling has the {needed} of {all} signatures that it needs"
            ));
        }
        checked.push(match receipt.settlement.payouts {
            Some(_) => "Every payout follows from the terms".into(),
            None => "The job's state follows from the terms".into(),
        });
        checked
    }

    pub fn assumptions(&self) -> Vec<Assumption> {
        let receipt = &self.receipt;
        let by_issuer = |claim, checked_by| Assumption::new(claim, receipt.issuer.key, checked_by);
        let mut assumptions = vec![by_issuer("The chain holds this settlement", Some("--rpc-url"))];
        if let Some(attempt) = &receipt.attempt {
            assumptions.extend(assumed_of(attempt, receipt));
        }
        if matches!(receipt.settlement.cause, Cause::Expiry | Cause::Lapse) {
            assumptions.push(by_issuer("No other work was submitted in time", None));
        }
        if matches!(receipt.consent, Consent::Delegate { owner, delegate, .. } if owner != delegate) {
            let claim = "The owner let this delegate spend its prepaid balance, and the caps were kept";
            assumptions.push(by_issuer(claim, Some("--rpc-url")));
        }
        if matches!(receipt.consent, Consent::Deposit { .. }) {
            assumptions.push(by_issuer("The buyer, who signed no terms, asked for these", None));
        }
        assumptions
    }

    /// Each party that got something when the job ended.
    pub fn payments(&self) -> Vec<(&'static str, Amount)> {
        let all = self.receipt.settlement.payouts.into_iter().flat_map(shares);
        all.filter(|(_, amount)| *amount != Amount::ZERO).collect()
    }
}

fn checked_of(attempt: &Attempt, receipt: &Receipt) -> Vec<String> {
    let has_evidence = attempt.evidence.is_some();
    let origin = match (has_evidence, attempt.source.is_some()) {
        (true, true) if receipt.recorded().is_some() => {
            "The evidence is for this task, and the provider signed for the agent that made the work"
        }
        (true, true) => {
            "The evidence is for this task, and the provider signed for the branch that the work is from"
        }
        (true, false) => "The evidence is for this task and the submission that the provider signed",
        (false, true) => "The provider signed for the branch that the work is from",
        (false, false) => "The verdict is on the submission that the provider signed",
    };
    let (submitted, due) = (attempt.verdict.message.submittedAt, receipt.due());
    let timing = if submitted <= due { "in time" } else { "late" };
    let mut checked = vec![origin.to_owned()];
    checked.extend(has_evidence.then(|| "The verdict follows from the evidence".to_owned()));
    checked.push(format!("The work came {timing}: submitted {}, due {}", rfc3339(submitted), rfc3339(due)));
    checked
}

fn assumed_of(attempt: &Attempt, receipt: &Receipt) -> Vec<Assumption> {
    let by_verifier = |claim, checked_by| Assumption::new(claim, receipt.terms.verifier, checked_by);
    let by_issuer = |claim, checked_by| Assumption::new(claim, receipt.issuer.key, checked_by);
    let by_provider =
        |claim, checked_by| Assumption::new(claim, attempt.submission.message.provider, checked_by);
    let (recorded, replay) = (receipt.recorded(), Some("--replay"));
    let vouched = recorded.and_then(|recorded| recorded.vouched.as_ref());
    let graded = "The evidence is what grading the submission gives";
    let mut assumed = match (&attempt.evidence, vouched) {
        (Some(_), Some(Vouched { audited: false, .. })) => vec![by_provider(graded, replay)],
        (Some(_), _) => vec![by_verifier(graded, replay)],
        (None, _) => vec![
            by_verifier("The work failed: this copy holds no evidence for that", replay),
            by_issuer("The reason and the counts are the evidence's", replay),
        ],
    };
    if receipt.spec.judge().is_some() {
        let claim =
            "Models were to decide this job. They said what is recorded, and any reviewer was the operator's";
        assumed.push(by_verifier(claim, None));
    }
    if recorded.is_some() {
        let claim = "The run went as recorded, and cost what was metered";
        assumed.push(if vouched.is_some() { by_provider(claim, None) } else { by_issuer(claim, None) });
    }
    if let Some(Vouched { lot, round: Some(_), .. }) = vouched {
        assumed.push(by_verifier("The escrow logged the draw's lot at that time", Some("--rpc-url")));
        if lot.beacon != Beacon::QUICKNET {
            assumed.push(by_verifier("The provider did not know the beacon's round in advance", None));
        }
    }
    if attempt.source.is_some() && recorded.is_none() {
        assumed.push(by_verifier("The work is what the provider pushed to its branch", None));
    }
    if !attempt.verdict.message.wrappedKey.is_empty() {
        assumed.push(by_verifier("The key in the verdict opens the work for the buyer", None));
    }
    assumed.push(by_verifier("The work was submitted when the verdict says", None));
    assumed
}
