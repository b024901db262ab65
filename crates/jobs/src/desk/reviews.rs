//! A reviewer's view of held work, and its decision.

use alloy::primitives::{Address, B256};
use holdback_api::{HeldWork, NewReview, Page};
use holdback_protocol::digest::Digest;
use holdback_protocol::judging::{Findings, Review};
use holdback_protocol::money::Amount;

use super::{Desk, Paging};
use crate::denial::{DenialKind, DeskError, Result, missing, only};
use crate::examiner::{Answer, Question};
use crate::file::{Grading, Held, JobFile, shelf};
use crate::stored::blob;

impl Desk {
    /// Newest first, and without the texts or a model's reason.
    pub async fn held_works(&self, caller: Address, paging: Paging) -> Result<Page<HeldWork>> {
        self.require_reviewer(caller)?;
        self.page(shelf::HELD, None, paging, |file: JobFile| {
            listed(&file).filter(|_| is_impartial(&file, caller))
        })
        .await
    }

    pub async fn held_work(&self, caller: Address, id: B256) -> Result<HeldWork> {
        let file = self.file_to_review(caller, id).await?;
        let (Some(work), Some((index, _)), Some(posted)) =
            (listed(&file), file.under_review(&file.standing()), &file.posted)
        else {
            return Err(not_held());
        };
        let Answer::Read(Some(texts)) =
            self.ask_about(id, posted, &file.entries[index], Question::Read).await?
        else {
            return Err(DenialKind::Busy.because(
                "unavailable",
                "The node could not read the work just now",
                "Ask again",
            ));
        };
        let findings = self.whole_findings(&work.findings).await?;
        Ok(HeldWork { input: Some(texts.input), result: Some(texts.result), findings, ..work })
    }

    pub async fn review(
        &self,
        caller: Address,
        id: B256,
        NewReview { pays, signature }: NewReview,
    ) -> Result<()> {
        self.take_review(id, Review { reviewer: caller, pays, witness: None, signature }).await
    }

    /// For a reviewer who is signed in. `salt` is that of the findings that it was shown.
    pub async fn witness_review(&self, reviewer: Address, id: B256, salt: Digest, pays: bool) -> Result<()> {
        let work = listed(&self.file_to_review(reviewer, id).await?).filter(|it| it.findings.salt == salt);
        let findings = self.whole_findings(&work.ok_or_else(not_held)?.findings).await?;
        let signature = self.parts.keys.sign_hash(findings.review_hash(pays));
        self.take_review(id, Review { reviewer, pays, witness: Some(self.verifier()), signature }).await
    }

    /// The first review stays.
    async fn take_review(&self, id: B256, review: Review) -> Result<()> {
        let (caller, file) = (review.reviewer, self.file_to_review(review.reviewer, id).await?);
        let is_given = |file: &JobFile| {
            file.entries.iter().flat_map(|it| &it.held).any(|it| it.review.as_ref() == Some(&review))
        };
        if is_given(&file) {
            return Ok(());
        }
        let (index, held) = file
            .under_review(&file.standing())
            .map(|(index, held)| (index, held.clone()))
            .ok_or_else(not_held)?;
        if !review.is_signed(&self.whole_findings(&held.findings).await?) {
            let detail = format!("The key {caller} did not sign this review of these findings");
            return Err(DenialKind::Invalid.because(
                "signature_invalid",
                detail,
                "Read the held work again, and sign that",
            ));
        }
        let decide = |file: &mut JobFile| {
            if is_given(file) {
                return Ok(());
            } else if file.under_review(&file.standing()) != Some((index, &held)) || self.now() > held.until {
                return Err(not_held());
            }
            let entry = &mut file.entries[index];
            (entry.held, entry.retry_at) = (Some(Held { review: Some(review.clone()), ..held.clone() }), 0);
            Ok(())
        };
        self.change("review", file, decide).await.map(drop)
    }

    /// With the model's reason, which a row does not hold.
    async fn whole_findings(&self, findings: &Findings) -> Result<Findings> {
        let Grading { evidence, .. } = self.require(blob::held(findings.salt)).await?;
        evidence
            .judgement
            .map(|it| it.findings)
            .ok_or_else(|| DeskError::Damaged("held work's findings".into()))
    }

    async fn file_to_review(&self, caller: Address, id: B256) -> Result<JobFile> {
        self.require_reviewer(caller)?;
        let file = self.file(id).await?.ok_or_else(|| missing("job", id))?;
        if is_impartial(&file, caller) {
            Ok(file)
        } else {
            Err(only("a reviewer who is no party to the job", "review its work"))
        }
    }

    fn require_reviewer(&self, caller: Address) -> Result<()> {
        let is_named = self.parts.policy.reviewers.contains(&caller);
        is_named.then_some(()).ok_or_else(|| only("a reviewer that the operator has named", "see held work"))
    }
}

fn is_impartial(file: &JobFile, caller: Address) -> bool {
    file.roles(caller).is_empty() && file.entries.iter().all(|entry| entry.payee != caller)
}

fn listed(file: &JobFile) -> Option<HeldWork> {
    let ((_, held), summary) = (file.under_review(&file.standing())?, &file.posted.as_ref()?.summary);
    Some(HeldWork {
        job: file.id,
        title: summary.title.clone(),
        price: Amount::from_units(file.terms.price),
        judge: summary.documents.as_ref()?.judge.clone()?,
        findings: held.findings.clone(),
        until: held.until,
        input: None,
        result: None,
    })
}

fn not_held() -> DeskError {
    let detail = "The job has no work that waits for a review";
    DenialKind::Conflict.because("wrong_state", detail, "See `holdback review list`")
}
