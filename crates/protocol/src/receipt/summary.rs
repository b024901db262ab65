//! What verifying a receipt showed, and what it had to take on somebody's word.

use serde::Serialize;

use super::settlement::shares;
use super::{Cause, Consent, Verified};
use crate::times::rfc3339;
use crate::draw::Beacon;
use crate::evidence::{Recorded, Vouched};
use crate::money::Amount;

/// A claim that only a signature stands behind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Assumption {
    pub claim: &'static str,
    /// The verifier's address, the key that issues its receipts, or the address of a provider who vouches for its run.
    pub signer: String,
    /// The option of `holdback verify` that checks it, if any can.
    pub checked_by: Option<&'static str>,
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
            let submitted = attempt.verdict.message.submittedAt;
            let timing = if submitted <= receipt.due() { "in time" } else { "late" };
            let findings: &[&str] = match attempt.evidence {
                Some(_) if attempt.source.is_some() && receipt.recorded().is_some() => &[
                    "The evidence is for this task, and the provider signed for the agent that made the work",
                    "The verdict follows from the evidence",
                ],
                Some(_) if attempt.source.is_some() => &[
                    "The evidence is for this task, and the provider signed for the branch that the work is from",
                    "The verdict follows from the evidence",
                ],
                None if attempt.source.is_some() => {
                    &["The provider signed for the branch that the work is from"]
                }
                Some(_) => &[
                    "The evidence is for this task and the submission that the provider signed",
                    "The verdict follows from the evidence",
                ],
                None => &["The verdict is on the submission that the provider signed"],
            };
            checked.extend(findings.iter().map(|finding| (*finding).to_owned()));
            let (submitted, due) = (rfc3339(submitted), rfc3339(receipt.due()));
            checked.push(format!("The work came {timing}: submitted {submitted}, due {due}"));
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
            checked.push(format!("The panel is the terms' arbiter, and the ruling has the {needed} of {all} signatures that it needs"));
        }
        checked.push(match receipt.settlement.payouts {
            Some(_) => "Every payout follows from the terms".into(),
            None => "The job's state follows from the terms".into(),
        });
        checked
    }

    pub fn assumptions(&self) -> Vec<Assumption> {
        let receipt = &self.receipt;
        let by_verifier =
            |claim, checked_by| Assumption { claim, signer: receipt.terms.verifier.to_string(), checked_by };
        let by_issuer =
            |claim, checked_by| Assumption { claim, signer: receipt.issuer.key.to_string(), checked_by };
        let mut assumptions = vec![by_issuer("The chain holds this settlement", Some("--rpc-url"))];
        if let Some(attempt) = &receipt.attempt {
            let replay = Some("--replay");
            let provider = attempt.submission.message.provider;
            let by_provider =
                |claim, checked_by| Assumption { claim, signer: provider.to_string(), checked_by };
            let vouched = receipt.recorded().map(|recorded| recorded.vouched.as_ref());
            if attempt.evidence.is_some() {
                let claim = "The evidence is what grading the submission gives";
                assumptions.push(match vouched {
                    Some(Some(Vouched { audited: false, .. })) => by_provider(claim, replay),
                    _ => by_verifier(claim, replay),
                });
            } else {
                assumptions
                    .push(by_verifier("The work failed: this copy holds no evidence for that", replay));
                assumptions.push(by_issuer("The reason and the counts are the evidence's", replay));
            }
            if receipt.spec.judge().is_some() {
                let claim = "Models were to decide this job. They said what is recorded, and any reviewer was the operator's";
                assumptions.push(by_verifier(claim, None));
            }
            if let Some(vouched) = vouched {
                let claim = "The run went as recorded, and cost what was metered";
                assumptions.push(if vouched.is_some() {
                    by_provider(claim, None)
                } else {
                    by_issuer(claim, None)
                });
            }
            if let Some(Some(Vouched { lot, round: Some(_), .. })) = vouched {
                assumptions
                    .push(by_verifier("The escrow logged the draw's lot at that time", Some("--rpc-url")));
                if lot.beacon != Beacon::QUICKNET {
                    assumptions
                        .push(by_verifier("The provider did not know the beacon's round in advance", None));
                }
            }
            if attempt.source.is_some() && vouched.is_none() {
                assumptions.push(by_verifier("The work is what the provider pushed to its branch", None));
            }
            if !attempt.verdict.message.wrappedKey.is_empty() {
                assumptions.push(by_verifier("The key in the verdict opens the work for the buyer", None));
            }
            assumptions.push(by_verifier("The work was submitted when the verdict says", None));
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
