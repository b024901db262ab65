//! Gathers what is signed about a job, and takes its parties' ratings.

use alloy::primitives::{Address, B256};
use holdback_api::{Page, PastJob, Scored, SignedRuling, Testimony};
use holdback_protocol::escrow::{Rating, State};
use holdback_protocol::receipt::{self, Receipt, Signed};

use super::TESTIFIED;
use super::scoring::{ScoreFile, scored_shelf};
use crate::denial::{DenialKind, Result, missing, only, wrong_state};
use crate::desk::{Desk, Paging, Writing};
use crate::file::{Cause, JobFile, Standing};
use crate::stored::{JOB, blob};

impl Writing {
    /// Has the job scored again, in the transaction that changes what its testimony says.
    pub(crate) fn testify(&mut self, before: Option<&JobFile>, file: &JobFile) {
        let has_steps = |file: &JobFile| {
            file.moves.iter().any(|step| !matches!(step.cause, Cause::Funding | Cause::Acceptance { .. }))
        };
        let is_same = |before: &JobFile| {
            (&before.moves, &before.docket, before.posted.is_some())
                == (&file.moves, &file.docket, file.posted.is_some())
        };
        if (has_steps(file) || before.is_some_and(has_steps)) && !before.is_some_and(is_same) {
            self.batch.feed(TESTIFIED, JOB, file.id.to_string());
        }
    }
}

impl Desk {
    /// The jobs that count for or against the caller. The node's own wallet gets everybody's.
    pub async fn scored(&self, caller: Address, paging: Paging) -> Result<Page<Scored>> {
        self.page(&scored_shelf(caller), None, paging, |score: ScoreFile| Some(Scored { job: score.job }))
            .await
    }

    /// The newest that count for or against a listed provider.
    pub async fn past_jobs(&self, provider: Address) -> Result<Vec<PastJob>> {
        let own = |score: ScoreFile| {
            let merit = score.merits.into_iter().rfind(|merit| merit.provider == provider)?;
            Some(PastJob {
                time: merit.time,
                category: merit.category,
                price: merit.price,
                passed: merit.passed?,
            })
        };
        Ok(self.page(&scored_shelf(provider), None, Paging { after: None, limit: 100 }, own).await?.items)
    }

    /// A provider gets its own part.
    pub async fn testimony(&self, caller: Address, id: B256) -> Result<Testimony> {
        let file = self.file(id).await?.ok_or_else(|| missing("job", id))?;
        let sees_all = caller == self.verifier() || file.buyers().contains(&caller);
        if !sees_all && !file.providers().contains(&caller) {
            return Err(missing("job", id));
        }
        let (mut receipts, mut ratings) =
            (self.receipts_of(&file, caller).await?, self.ratings_of(&file).await?);
        receipts
            .retain(|it| sees_all || it.acceptance.as_ref().is_some_and(|it| it.message.provider == caller));
        ratings.retain(|rating| holdback_market::may_rate(&receipts, &rating.message));
        let receipts = receipts.into_iter().map(|receipt| self.sealed(&file, receipt)).collect();
        Ok(Testimony { version: Testimony::VERSION, receipts, ruling: self.ruling_of(&file), ratings })
    }

    /// Each party rates the other once, when the provider's part is over.
    pub async fn rate(&self, caller: Address, id: B256, signed: Signed<Rating>) -> Result<Signed<Rating>> {
        let (file, rating) = (self.file_for(caller, id).await?, signed.message);
        if rating.jobId != id || !(1..=5).contains(&rating.stars) {
            let detail = "A rating names this job, and gives from 1 to 5 stars";
            return Err(DenialKind::Invalid.because("rating_invalid", detail, "Sign another"));
        } else if rating.rater != caller || !rated_pairs(&file).contains(&(caller, rating.subject)) {
            return Err(only(
                "a job's buyer and provider",
                "rate each other. For a prepaid balance, that is its owner",
            ));
        }
        let merits = holdback_market::merits(&self.receipts_of(&file, caller).await?, None, &[]);
        if !merits.iter().any(|merit| [caller, rating.subject].contains(&merit.provider)) {
            return Err(wrong_state(
                file.standing().state,
                "can be rated once its provider has finished or left",
            ));
        }
        let hash = self.deployment().signing_hash(&rating);
        let signature = self.signed_by(caller, hash, signed.signature.bytes().clone(), "rating").await?;
        let name = blob::rating(id, caller, rating.subject);
        self.keep(name.clone(), &Signed { message: rating.clone(), signature }).await?;
        let (kept, mut writing): (Signed<Rating>, _) = (self.require(name).await?, Writing::default());
        writing.batch.feed(TESTIFIED, JOB, id.to_string());
        self.commit("rating", writing).await?;
        if kept.message != rating {
            let detail = format!("You gave {} of 5 stars for this job", kept.message.stars);
            return Err(DenialKind::Conflict.because("already_rated", detail, "A rating cannot be changed"));
        }
        Ok(kept)
    }

    pub(super) async fn receipts_of(&self, file: &JobFile, reader: Address) -> Result<Vec<Receipt>> {
        let mut receipts = Vec::new();
        for index in 0..file.moves.len() {
            if !self.is_excused(file, index).await? {
                receipts.extend(self.receipt_of_step(file, index, reader).await?);
            }
        }
        Ok(receipts)
    }

    /// Work that came in time and got no verdict is the node's failure, which the step's receipt would make the
    /// provider's. It is noted in a blob, since the chain does not show such work.
    async fn is_excused(&self, file: &JobFile, index: usize) -> Result<bool> {
        let before = Standing::after(&file.terms, &file.moves[..index]);
        if file.moves[index].cause != Cause::Time || before.state != State::Accepted {
            return Ok(false);
        }
        let (name, newest) =
            (blob::excuse(file.id, before.round), file.entries.iter().rfind(|it| it.round == before.round));
        if newest.is_some_and(|it| {
            it.submission(file.id).is_some() && (it.verdict.is_none() || it.verdict != before.verdict)
        }) {
            self.keep(name.clone(), &true).await?;
        }
        Ok(self.recall::<bool>(name).await?.is_some())
    }

    pub(super) async fn ratings_of(&self, file: &JobFile) -> Result<Vec<Signed<Rating>>> {
        let mut ratings = Vec::new();
        for (rater, subject) in rated_pairs(file) {
            ratings.extend(self.recall(blob::rating(file.id, rater, subject)).await?);
        }
        Ok(ratings)
    }

    pub(super) fn ruling_of(&self, file: &JobFile) -> Option<SignedRuling> {
        let receipt::Cause::Ruling { ruling, panel, signatures } = file.ruling(self.deployment())? else {
            return None;
        };
        Some(SignedRuling { ruling, panel, signatures })
    }
}

/// Each rater with its subject.
fn rated_pairs(file: &JobFile) -> Vec<(Address, Address)> {
    file.providers()
        .into_iter()
        .flat_map(|provider| [(file.payer(), provider), (provider, file.payer())])
        .collect()
}
