//! Holds a settlement by ruling, or by a case's expiry, against the arbiter that the terms name.

use alloy_primitives::Bytes;

use super::audit::Audit;
use super::{Cause, FaultCode, Signature};
use crate::escrow::{Deployment, Member, Panel, Party, Ruling, State, Subject, Terms};
use crate::times::rfc3339;

impl Cause {
    /// The cause for a ruling that the court took with `signatures`. It keeps those that the court counted.
    pub fn ruling(
        deployment: &Deployment,
        terms: &Terms,
        ruling: Ruling,
        panel: Panel,
        signatures: &[Bytes],
    ) -> Self {
        let hash = deployment.signing_hash(&ruling);
        let counted = |(seat, member): (usize, &Member)| {
            let bytes = signatures.get(seat).filter(|bytes| !bytes.is_empty())?;
            (member.address != terms.verifier).then(|| Signature::by(member.address, hash, bytes.clone()))
        };
        let signatures = panel.members.iter().enumerate().map(counted).collect();
        Self::Ruling { ruling, panel, signatures }
    }
}

impl Audit<'_> {
    /// The state that the ruling leads to, or nothing if the job cannot have had a case in the escrow.
    pub(super) fn ruling(
        &mut self,
        ruling: &Ruling,
        panel: &Panel,
        signatures: &[Option<Signature>],
    ) -> Option<State> {
        let (_, opening_end) = self.opening(self.subject()?)?;
        self.same("The ruling's job", ruling.jobId, "the receipt is for", self.receipt.job_id);
        if ruling.pays && ruling.party() == Some(Party::Provider) {
            self.fault(FaultCode::Settlement, "The ruling pays a provider whom it finds at fault");
        }
        let (time, end) = (self.time(), opening_end.saturating_add(panel.ruling_time.into()));
        if time > end {
            let (time, end) = (rfc3339(time), rfc3339(end));
            self.fault(FaultCode::Timing, format!("The ruling came at {time}, but no case ran past {end}"));
        }
        let (found, named) = (panel.address(), self.receipt.terms.arbiter);
        if found != named {
            self.same("The panel's address", found, "the terms' arbiter is", named);
        } else if let Err(error) = panel.validate() {
            self.fault(FaultCode::Terms, format!("No court would know this arbiter: {error}"));
        } else {
            self.quorum(ruling, panel, signatures);
        }
        Some(if ruling.pays { State::Paid } else { State::Refunded })
    }

    /// As [`Self::ruling`], for a case on `subject` that nobody ruled on.
    pub(super) fn case_expired(&mut self, subject: Subject) -> Option<State> {
        let (opening_start, _) = self.opening(self.subject().filter(|found| *found == subject)?)?;
        if self.time() <= opening_start.saturating_add(Panel::RULING_TIME_MIN.into()) {
            let message = format!("The arbiter still had time to rule at {}", rfc3339(self.time()));
            self.fault(FaultCode::Timing, message);
        }
        Some(if subject == Subject::Pass { State::Paid } else { State::Refunded })
    }

    /// What a case that stopped the job must have been about. A pass that is paid at once is never stopped.
    fn subject(&self) -> Option<Subject> {
        let receipt = self.receipt;
        let verdict = receipt.attempt.as_ref().map(|attempt| &attempt.verdict.message);
        let counted = verdict.filter(|verdict| verdict.attempt == receipt.settlement.attempts_used);
        match counted.map_or(State::Accepted, |verdict| receipt.terms.state_after(verdict)) {
            _ if !receipt.terms.is_disputable() => None,
            State::Accepted => Some(Subject::Hold),
            State::Passed => Some(Subject::Pass),
            State::Failed => Some(Subject::Fail),
            _ => None,
        }
    }

    /// The first and the last second at which a case on `subject` could have been opened.
    fn opening(&mut self, subject: Subject) -> Option<(u64, u64)> {
        let accepted = self.receipt.acceptance.as_ref()?.included.time;
        Some(match (subject, self.receipt.verdict_included()) {
            (Subject::Hold, verdict) => (verdict.map_or(accepted, |it| it.time), self.receipt.due()),
            (_, Some(began)) => (began.time, began.time.saturating_add(self.receipt.terms.window.into())),
            (_, None) => {
                self.fault(FaultCode::Timing, "The receipt does not say when the window began");
                (0, u64::MAX)
            }
        })
    }

    fn quorum(&mut self, ruling: &Ruling, panel: &Panel, signatures: &[Option<Signature>]) {
        if signatures.len() != panel.members.len() {
            let message = "The ruling's signatures are not one entry for each member of the panel";
            return self.fault(FaultCode::Signature, message);
        }
        let mut count = 0;
        for (member, signature) in panel.members.iter().zip(signatures) {
            let Some(signature) = signature.as_ref().filter(|it| !it.bytes().is_empty()) else { continue };
            if member.address != self.receipt.terms.verifier {
                self.signed_by_member(member.address, ruling, signature);
                count += 1;
            }
        }
        if count < panel.threshold {
            let message = format!(
                "The ruling needs {} of the panel's signatures and has {count}; the verifier's never counts",
                panel.threshold
            );
            self.fault(FaultCode::Signature, message);
        }
    }

    fn time(&self) -> u64 {
        self.receipt.settlement.included.time
    }
}
