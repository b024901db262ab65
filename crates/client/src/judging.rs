//! Judged work: a reviewer's steps, and those before the tribunal.

use std::path::Path;

use alloy::primitives::B256;
use futures_util::Stream;
use holdback_api::{HeldWork, NewReview};
use holdback_chain::tribunal::{self, Act, Charter, Payment, Trial};
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;

use crate::error::trust;
use crate::funds::VALID_SECONDS;
use crate::request::Request;
use crate::{Chain, Client, Error, Signer, random_bytes};

impl Client {
    /// For one of the node's reviewers. Newest first.
    pub fn held_works(&self) -> impl Stream<Item = Result<HeldWork, Error>> + Send {
        self.paged("/v1/reviews".into())
    }

    /// With its input and result.
    pub async fn held_work(&self, job: B256) -> Result<HeldWork, Error> {
        let work: HeldWork = self.call(Request::get(format!("/v1/jobs/{job}/review"))).await?;
        trust(work.job == job, "it is about another job").map(|()| work)
    }

    /// `work` is as [`Client::held_work`] gave it.
    pub async fn review(&self, work: &HeldWork, pays: bool) -> Result<(), Error> {
        let signature = self.signer.signature(work.findings.review_hash(pays)).await?;
        let request = Request::json(format!("/v1/jobs/{}/review", work.job), &NewReview { pays, signature });
        self.send(request).await
    }

    /// For a judge that has been drawn. It streams a dossier into `file`.
    pub async fn brief(&self, job: B256, file: &Path) -> Result<(), Error> {
        self.download(format!("/v1/jobs/{job}/brief"), file).await
    }
}

/// The wallet that pays for gas is the one that acts.
impl Chain {
    /// How a job's case stands before the tribunal.
    pub async fn trial(&self, terms: &Terms) -> Result<Trial, Error> {
        Ok(tribunal::trial(self.provider(), self.deployment(), terms).await?)
    }

    /// The tribunal's fixed rules.
    pub async fn charter(&self) -> Result<Charter, Error> {
        Ok(Charter::read(self.provider(), self.deployment()).await?)
    }

    /// Returns the transaction.
    pub async fn act(&self, act: Act) -> Result<B256, Error> {
        Ok(holdback_chain::send(self.provider(), &act.message(self.deployment())).await?.tx_hash)
    }

    /// Stakes, so as to be drawn for panels. Returns the transaction.
    pub async fn stake_as_judge(&self, amount: Amount, judge: &dyn Signer) -> Result<B256, Error> {
        self.act(Act::Stake(self.payment(amount, random_bytes().into(), judge).await?)).await
    }

    /// It pays a bond as large as the case's.
    pub async fn appeal(&self, terms: &Terms, party: &dyn Signer) -> Result<B256, Error> {
        let bond = self.case(terms).await?.map(|case| case.bond).unwrap_or_default();
        self.act(Act::Appeal(
            terms.clone(),
            self.payment(bond, Payment::appeal_nonce(self.deployment().job_id(terms)), party).await?,
        ))
        .await
    }

    async fn payment(&self, amount: Amount, nonce: B256, payer: &dyn Signer) -> Result<Payment, Error> {
        let unsigned = Payment {
            amount,
            valid_before: self.now().await? + VALID_SECONDS,
            nonce,
            signature: Default::default(),
        };
        let signature = payer.signature(unsigned.signing_hash(self.deployment(), payer.address())).await?;
        Ok(Payment { signature, ..unsigned })
    }
}
