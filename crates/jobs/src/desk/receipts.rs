//! Writes the receipt for a step of a job.
//!
//! A receipt is derived from the job's file each time, and its signature is deterministic. So it can never
//! disagree with the store or outlive a step that the chain undid.

use alloy::primitives::{Address, B256};
use holdback_protocol::escrow::{Deployment, State};
use holdback_protocol::receipt::{self, Accepted, Attempt, Receipt, Settlement, Signed, SigningKey};
use holdback_protocol::spec::Spec;

use super::Desk;
use crate::denial::{DeskError, Result, only, wrong_state};
use crate::file::{Cause, Grading, Holder, JobFile, Move, Standing};
use crate::stored::blob;

impl Desk {
    /// The receipt of the `step`th step, counted from 1, or else of the newest that has one for the caller.
    pub async fn receipt(&self, caller: Address, id: B256, step: Option<u32>) -> Result<String> {
        let file = self.file_for(caller, id).await?;
        if ![file.buyers(), file.providers()].concat().contains(&caller) && !file.is_public() {
            return Err(only("its parties", "get a job's receipts"));
        }
        let is_asked_for = |index: &usize| step.is_none_or(|step| step as usize == index + 1);
        let is_own = |before: &Standing| {
            let provider = before.provider().unwrap_or(file.terms.provider);
            provider == caller || file.is_public() || file.buyers().contains(&caller)
        };
        let mut steps = (0..file.moves.len()).rev().filter(is_asked_for).filter_map(|index| {
            let before = Standing::after(&file.terms, &file.moves[..index]);
            Some((
                index,
                cause(self.deployment(), &file, index, &before).filter(|_| is_own(&before))?,
                before,
            ))
        });
        let Some((index, cause, before)) = steps.next().filter(|_| file.posted.is_some()) else {
            return Err(wrong_state(file.standing().state, "has no such receipt for you"));
        };
        let receipt = self.assemble(&file, index, cause, before, caller).await?;
        Ok(self.sealed(&file, receipt))
    }

    pub(crate) fn sealed(&self, file: &JobFile, receipt: Receipt) -> String {
        receipt::seal(receipt.without_repeats(), &self.receipt_key(file))
    }

    /// The one that the job was posted under, since its evidence and the log name it.
    fn receipt_key(&self, file: &JobFile) -> SigningKey {
        self.parts.keys.receipts(file.posted.as_ref().map_or(0, |posted| posted.keys))
    }

    /// The receipt of the step at `index` as `reader` may see it, if that step has one.
    pub(crate) async fn receipt_of_step(
        &self,
        file: &JobFile,
        index: usize,
        reader: Address,
    ) -> Result<Option<Receipt>> {
        if file.posted.is_none() || index >= file.moves.len() {
            return Ok(None);
        }
        let before = Standing::after(&file.terms, &file.moves[..index]);
        let Some(cause) = cause(self.deployment(), file, index, &before) else { return Ok(None) };
        match self.assemble(file, index, cause, before, reader).await {
            Err(DeskError::Denied(_)) => Ok(None),
            assembled => assembled.map(Some),
        }
    }

    async fn assemble(
        &self,
        file: &JobFile,
        index: usize,
        cause: receipt::Cause,
        before: Standing,
        caller: Address,
    ) -> Result<Receipt> {
        let (step, after) = (&file.moves[index], Standing::after(&file.terms, &file.moves[..=index]));
        let spec: Spec = self.require(blob::spec(file.terms.work)).await?;
        let accepted = |Holder { acceptance, included, .. }| {
            let unseen = || wrong_state(after.state, "its provider has never sent its acceptance here");
            let Signed { message, signature } = acceptance.ok_or_else(unseen)?;
            Ok::<_, DeskError>(Accepted { message, signature: Some(signature), included })
        };
        let verdict = if cause == receipt::Cause::Verdict { after.verdict.clone() } else { before.verdict };
        let (mut attempt, mut is_withheld) = (None, false);
        if let Some(verdict) = verdict {
            let Grading { entry, evidence, .. } =
                self.require(blob::grading(verdict.message.evidence)).await?;
            let graded = file.entries.iter().position(|entry| entry.verdict.as_ref() == Some(&verdict));
            let sees_work = graded.is_some_and(|index| file.shows_work(index, caller));
            let sees_tests = !spec.tests.hidden || file.buyers().contains(&caller);
            is_withheld = !(verdict.message.passed || (sees_work && sees_tests) || caller == self.verifier());
            let message = entry.submission(file.id).ok_or_else(|| DeskError::Damaged("a grading".into()))?;
            let (signature, source) = entry.origin.signature_and_source();
            let is_its_step =
                |step: &&Move| matches!(&step.cause, Cause::Verdict(Some(it)) if *it == verdict);
            let included = file.moves.iter().find(is_its_step).map(|step| step.included);
            let submission = Signed { message, signature };
            attempt =
                Some(Attempt { source, ..Attempt::new(&spec, submission, evidence, verdict, included) });
        }
        let receipt = Receipt {
            issuer: self.issuer(&self.receipt_key(file)),
            deployment: self.deployment().clone(),
            job_id: file.id,
            terms: file.terms.clone(),
            spec,
            consent: file.consent.provable(self.deployment(), &file.terms),
            acceptance: before.holder.map(accepted).transpose()?,
            attempt,
            settlement: Settlement {
                cause,
                state: after.state,
                attempts_used: after.attempts_used,
                payouts: after.payouts(&file.terms),
                included: step.included,
            },
        };
        Ok(if is_withheld { receipt.withholding_evidence() } else { receipt })
    }
}

/// Nothing for a step that settles nothing.
fn cause(deployment: &Deployment, file: &JobFile, index: usize, before: &Standing) -> Option<receipt::Cause> {
    let step = &file.moves[index];
    Some(match step.cause.clone() {
        Cause::Funding | Cause::Acceptance { .. } | Cause::Verdict(None) => return None,
        Cause::Court if step.state == State::Challenged => return None,
        Cause::Court => file.ruling(deployment)?,
        Cause::Time if before.state == State::Challenged => {
            receipt::Cause::CaseExpired { subject: file.case()?.subject }
        }
        Cause::Time if step.state == State::Funded => receipt::Cause::Lapse,
        Cause::Time if before.is_undecided() => receipt::Cause::Expiry,
        Cause::Time => receipt::Cause::WindowEnded,
        Cause::Verdict(Some(_)) => receipt::Cause::Verdict,
        Cause::Approval(signature) => receipt::Cause::Approval(signature),
        Cause::Abandonment(signature) => receipt::Cause::Abandonment(signature),
        Cause::Cancellation(signature) => receipt::Cause::Cancellation { round: before.round, signature },
    })
}
