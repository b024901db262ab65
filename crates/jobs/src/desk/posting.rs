//! Takes a buyer's signed terms, to be funded.

use alloy::primitives::{Address, B256};
use holdback_api::{Job, Posting, Summary};
use holdback_chain::Call;
use holdback_protocol::escrow::{State, Terms};
use holdback_protocol::receipt::Consent;
use serde::{Deserialize, Serialize};

use super::{Desk, Queue, TaskFile, Writing};
use crate::denial::{DenialKind, DeskError, Result, only};
use crate::file::{JobFile, Posted, Request};
use crate::shop::CUSTOMER;
use crate::stored::{self, JOB, blob};

/// A submission is never refused for want of room, which could make it late. New jobs are.
const QUEUE: Queue = Queue { kind: JOB, what: "submissions", each_max: 250, shared_max: 1000 };

/// What the chain does not say of a job. With it, a lost file is rebuilt whole.
#[derive(Serialize, Deserialize)]
pub(crate) struct PostingBlob {
    pub terms: Terms,
    pub consent: Consent,
    pub posted: Posted,
}

impl Desk {
    /// Posts a job. The same terms are the same job, however often they are sent.
    pub async fn post(&self, caller: Address, posting: Posting) -> Result<Job> {
        let (id, terms) = (self.deployment().job_id(&posting.terms), &posting.terms);
        let consent = self.checked_consent(caller, &posting)?;
        let acceptance =
            posting.acceptance.clone().map(|signed| self.checked_acceptance(id, signed)).transpose()?;
        let funding = Call::Fund { consent: consent.clone(), acceptance };
        loop {
            let before = self.file(id).await?;
            if let Some(file) = &before
                && is_posted(file, caller, &posting)?
            {
                return Ok(file.view(caller, self.now()));
            }
            let (task_version, task, summary) = self.admit_posting(caller, &posting).await?;
            let Posting { delivery_key, public, shareable, .. } = posting;
            let keys = self.generation_for(id).await?;
            let posted =
                Posted { author: caller, task: task.id, summary, delivery_key, public, shareable, keys };
            let mut file =
                before.clone().unwrap_or_else(|| JobFile::new(id, terms.clone(), consent.clone(), None));
            file.posted = Some(posted.clone());
            if file.standing().state == State::Unfunded {
                // A deposit may have arrived already.
                if !matches!(consent, Consent::Deposit { .. }) {
                    self.require_room(QUEUE, terms.buyer).await?;
                }
                if !self.can_fund(&funding, terms, id).await? {
                    continue;
                }
                (file.consent, file.refusal) = (consent.clone(), None);
                file.requests = vec![Request { call: funding.clone(), by: caller, round: 0, at: self.now() }];
            }

            let mut writing = Writing::default();
            self.count_faucet_job(&mut writing, &file).await?;
            self.draw_subsidy(&mut writing, caller, &file).await?;
            if let Some(tender) = posting.tender {
                self.award(&mut writing, caller, tender, &file).await?;
            }
            if !task.is_used {
                writing.batch.put(TaskFile { is_used: true, ..task }.row(task_version));
            }
            self.keep_posting(&file).await?;
            self.stage(&mut writing, before.as_ref(), &mut file);
            if self.commit("post", writing).await? {
                return Ok(file.view(caller, self.now()));
            } else if let Some(winner) = self.file(id).await? {
                // This request's blob may have come after that of the one that won.
                self.keep_posting(&winner).await?;
            }
        }
    }

    /// Makes the file's posting the one that would rebuild the job. None is removed, so a crash leaves one.
    async fn keep_posting(&self, file: &JobFile) -> Result<()> {
        let Some(posted) = file.posted.clone() else { return Ok(()) };
        let posting = PostingBlob { terms: file.terms.clone(), consent: file.consent.clone(), posted };
        let mut kept = self.postings(file.id).await?;
        let number = kept.len() as u32;
        if kept.pop().is_some_and(|last| stored::encode(&last) == stored::encode(&posting)) {
            return Ok(());
        }
        self.keep(blob::posting(file.id, number), &posting).await
    }

    /// Oldest first.
    pub(crate) async fn postings(&self, id: B256) -> Result<Vec<PostingBlob>> {
        let mut postings = Vec::new();
        while let Some(next) = self.recall(blob::posting(id, postings.len() as u32)).await? {
            postings.push(next);
        }
        Ok(postings)
    }

    /// That of an earlier try, so that twins of one request keep the same blob.
    async fn generation_for(&self, id: B256) -> Result<u32> {
        let newest = self.parts.keys.generation();
        let earlier = if newest == 0 { None } else { self.postings(id).await?.pop() };
        Ok(earlier.map_or(newest, |earlier| earlier.posted.keys))
    }

    pub(crate) async fn admit_posting(
        &self,
        caller: Address,
        posting: &Posting,
    ) -> Result<(u64, TaskFile, Summary)> {
        let (version, task, summary) = self.admit(caller, posting.task, &posting.terms).await?;
        self.require_stake(&posting.terms, &summary)?;
        if posting.public && summary.hidden {
            let detail = "A public job shows its tests to everyone, and this task's are hidden";
            return Err(DenialKind::Invalid.because("terms_invalid", detail, "Choose one of the two"));
        } else if posting.shareable && !summary.is_repeatable() {
            let detail =
                "Work for a task with a [run] or a [judge] cannot be repeated, so it cannot be shared";
            return Err(DenialKind::Invalid.because("terms_invalid", detail, "Leave out --shareable"));
        } else if !posting.delivery_key.is_usable() {
            let detail = "Nothing can be encrypted to this delivery key";
            return Err(DenialKind::Invalid.because("key_invalid", detail, "Give an X25519 public key"));
        }
        Ok((version, task, summary))
    }

    /// The consent with its true kind of signature. The chain checks the signature itself.
    fn checked_consent(&self, caller: Address, posting: &Posting) -> Result<Consent> {
        let (deployment, terms) = (self.deployment(), &posting.terms);
        let may_post = match posting.consent {
            Consent::Payment(_) => caller == terms.buyer,
            Consent::Deposit { .. } => [terms.buyer, CUSTOMER].contains(&caller),
            Consent::Delegate { owner, delegate, .. } => {
                [owner, delegate].contains(&caller) && terms.buyer == deployment.prepaid_buyer(owner)
            }
        };
        let refusal = || only("the terms' buyer, or the delegate that spends for it,", "post this job");
        may_post.then(|| posting.consent.classified(deployment, terms)).ok_or_else(refusal)
    }

    /// False if a twin of this request has funded the job meanwhile.
    async fn can_fund(&self, funding: &Call, terms: &Terms, id: B256) -> Result<bool> {
        let Err(error) = self.rehearse(&funding.message(self.deployment(), terms)).await else {
            return Ok(true);
        };
        match error {
            _ if self.file(id).await?.is_some_and(|file| !file.was_refused()) => Ok(false),
            DeskError::Denied(denial) if denial.code == "wrong_state" => {
                let detail = "The chain has this job, and the node has not confirmed that yet";
                Err(DenialKind::Busy.because(
                    "unconfirmed",
                    detail,
                    "Send the same request again in a moment",
                ))
            }
            error => Err(error),
        }
    }
}

/// Whether there is nothing left to do for this posting.
fn is_posted(file: &JobFile, caller: Address, posting: &Posting) -> Result<bool> {
    if file.was_refused() {
        // Anyone whose consent the chain now takes may try again.
        return Ok(false);
    } else if !file.buyers().contains(&caller) && caller != CUSTOMER {
        return Err(only("its buyer", "post a job that is funded already"));
    }
    let Some(posted) = &file.posted else { return Ok(false) };
    let fields = [
        ("task", posted.task == posting.task),
        ("delivery_key", posted.delivery_key == posting.delivery_key),
        ("public", posted.public == posting.public),
        ("shareable", posted.shareable == posting.shareable),
    ];
    match fields.into_iter().find(|(_, is_same)| !is_same) {
        None => Ok(true),
        Some((field, _)) => {
            let detail = format!("This job was posted before, with another `{field}`");
            Err(DenialKind::Conflict.because(
                "already_posted",
                detail,
                "For a second job, choose another salt",
            ))
        }
    }
}

#[cfg(test)]
mod tests {
    use holdback_protocol::receipt::Signature;

    use super::*;
    use crate::desk::Fit;
    use crate::system_time;
    use crate::testing::{Fixture, spec};

    #[tokio::test]
    async fn a_job_is_rebuilt_from_the_posting_that_came_after_a_refused_one() {
        let Fixture { desk, chain, folder: _folder } = Fixture::new().await;
        let (buyer, work) = (Address::repeat_byte(0xb), B256::from(spec().digest().0));
        let task = TaskFile {
            id: B256::ZERO,
            owner: buyer,
            uploaded_at: system_time(),
            is_pinning: false,
            fit: Some(Fit { work, summary: (&spec()).into(), grading_time_min: 1 }),
            problems: Vec::new(),
            warnings: Vec::new(),
            is_used: false,
        };
        desk.save("task", task.row(0)).await.unwrap();
        let terms = Terms {
            work,
            buyer,
            provider: Address::repeat_byte(0xc),
            verifier: desk.verifier(),
            price: 1,
            verifierFee: desk.parts.policy.fee.units(),
            attempts: 1,
            deadline: desk.now() + 3600,
            gradingTime: 1,
            ..Terms::default()
        };
        for public in [true, false] {
            let posting = Posting {
                task: task.id,
                terms: terms.clone(),
                consent: Consent::Payment(Signature::Sent),
                delivery_key: desk.parts.keys.sealing_key(),
                acceptance: None,
                tender: None,
                public,
                shareable: false,
            };
            let gas = "0x5208";
            chain.push_success(&gas);
            let id = desk.post(buyer, posting).await.unwrap().id;
            let kept = desk.postings(id).await.unwrap().pop().unwrap();
            assert_eq!(kept.posted.public, public);

            let refuse = |file: &mut JobFile| Ok(file.requests.pop());
            desk.change("refusal", desk.file(id).await.unwrap().unwrap(), refuse).await.unwrap();
        }
    }
}
