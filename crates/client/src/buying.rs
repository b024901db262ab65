//! A buyer's steps: pin a task, make terms, consent, fund, and take the work.

use std::path::Path;
use std::time::Duration;

use alloy::primitives::{Address, B256};
use holdback_api::{Job, Posting, Task, TaskState};
use holdback_protocol::escrow::{Approval, Cancellation, State, Terms, Verdict};
use holdback_protocol::evidence::Isolation;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::Consent;
use holdback_protocol::sealed::{Envelope, SealingKey, SealingSecret, WorkKey};
use reqwest::Method;

use crate::client::unix_seconds;
use crate::error::trust;
use crate::request::{Request, sha256};
use crate::{Client, Error, Signer, TEST_CHAIN_ID, random_bytes};

const POLL_FIRST: Duration = Duration::from_millis(50);
const POLL_MAX: Duration = Duration::from_secs(1);
/// A node's clock and its grading time decide how long money stays locked, so both are bounded.
const CLOCK_LEAD_SECONDS_MAX: u64 = 3600;
const GRADING_SLACK_SECONDS_MAX: u32 = 24 * 3600;
const GRADING_RUNS_MAX: u32 = 4;

/// What a buyer decides about a job. Times are seconds.
// It can gain no field: programs build it, and the command line finds a saved posting by the hash of its JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Offer {
    /// None lets anyone accept, or asks for quotes.
    pub provider: Option<Address>,
    /// For a tender, the budget.
    pub price: Amount,
    /// The most that the verifier may charge for each attempt.
    pub fee_max: Amount,
    pub attempts: u8,
    /// Counted from now.
    pub deadline: u32,
    /// How long a provider may hold the job. Zero means until the deadline.
    pub work_time: u32,
    /// How long the price waits, or the verdict can be challenged. With an arbiter, zero means the node's least.
    pub window: u32,
    /// Who rules on a challenge. With none, every verdict stands.
    pub arbiter: Option<Address>,
    /// What the provider locks. With an arbiter, None means the price for an attested task or for an open job under
    /// shared isolation. Otherwise it means nothing.
    pub stake: Option<Amount>,
}

impl Offer {
    /// The fee that is allowed unless the buyer says otherwise: 0.05 USDC.
    pub const FEE_MAX: Amount = Amount::from_units(50_000);

    /// Open to anyone, for a day, with one attempt.
    pub fn new(price: Amount) -> Self {
        let (fee_max, deadline) = (Self::FEE_MAX, 24 * 3600);
        Self {
            provider: None,
            price,
            fee_max,
            attempts: 1,
            deadline,
            work_time: 0,
            window: 0,
            arbiter: None,
            stake: None,
        }
    }
}

impl Client {
    /// Uploads the file that `holdback pack` writes, and waits until the node has found it fit or unfit.
    ///
    /// The spec is the node's word: hold it against your own files before you make terms of it.
    pub async fn pin(&self, package: &Path) -> Result<Task, Error> {
        let (mut task, mut pause) = (self.post_task(package).await?, POLL_FIRST);
        while task.state == TaskState::Pinning {
            tokio::time::sleep(pause).await;
            pause = POLL_MAX.min(pause * 3 / 2);
            task = self.task(task.id).await?;
        }
        Ok(task)
    }

    /// The node's fee for each attempt, if the offer allows it.
    pub fn fee_for(&self, offer: &Offer) -> Result<Amount, Error> {
        let (asked, allowed) = (self.node().fee, offer.fee_max);
        if asked <= allowed { Ok(asked) } else { Err(Error::FeeTooHigh { asked, allowed }) }
    }

    /// The terms of a new job. They have a fresh salt, so each call makes another job. It sends nothing.
    pub fn terms(&self, task: &Task, offer: &Offer) -> Result<Terms, Error> {
        let (Some(spec), Some(grading_time), TaskState::Fit) =
            (&task.spec, task.grading_time_min, task.state)
        else {
            return Err(Error::Unfit);
        };
        let work = B256::new(spec.digest().0);
        trust(task.work == Some(work), "the task's digest is not that of its spec")?;
        let testing = spec.tests.timeout_seconds.saturating_mul(GRADING_RUNS_MAX);
        let testing = testing.saturating_add(spec.judge().map_or(0, |judge| judge.review_seconds));
        trust(
            grading_time <= testing.saturating_add(GRADING_SLACK_SECONDS_MAX),
            "it wants over a day more for grading than the tests can take",
        )?;
        // A test chain's clock is often put forward.
        trust(
            self.now() <= unix_seconds() + CLOCK_LEAD_SECONDS_MAX
                || self.deployment().chain_id == TEST_CHAIN_ID,
            "its clock is over an hour ahead of this machine's",
        )?;
        let (window, disputes) = match offer.arbiter {
            None => (offer.window, Address::ZERO),
            Some(_) if offer.window > 0 => (offer.window, self.node().court),
            Some(_) => (self.node().window_for(spec.category.as_deref()), self.node().court),
        };
        let is_exposed = spec.run.attested.is_some()
            || (offer.provider.is_none() && spec.isolation() == Isolation::Shared);
        let stake = offer.stake.or(offer.arbiter.filter(|_| is_exposed).map(|_| offer.price));
        let terms = Terms {
            work,
            salt: random_bytes().into(),
            buyer: self.buyer(),
            provider: offer.provider.unwrap_or_default(),
            verifier: self.node().verifier,
            price: offer.price.units(),
            verifierFee: self.fee_for(offer)?.units(),
            attempts: offer.attempts,
            deadline: self.now().saturating_add(offer.deadline.into()),
            workTime: offer.work_time,
            gradingTime: grading_time,
            window,
            arbiter: offer.arbiter.unwrap_or_default(),
            disputes,
            stake: stake.unwrap_or_default().units(),
            ..Terms::default()
        };
        terms.validate_at(self.now())?;
        Ok(terms)
    }

    /// Who pays for this client's jobs: its own account, or its owner's prepaid balance.
    pub fn buyer(&self) -> Address {
        self.owner.map_or(self.address(), |owner| self.deployment().prepaid_buyer(owner))
    }

    /// Agrees to the terms and pays their deposit. Whoever holds it can fund that one job, until its deadline.
    pub async fn consent(&self, terms: &Terms) -> Result<Consent, Error> {
        if !self.deployment().takes_authorizations() {
            return Err(Error::NoAuthorizations);
        }
        self.panel_of(terms).await?;
        Ok(match self.owner {
            None => Consent::Payment(self.sign_hash(self.deployment().funding_hash(terms)).await?),
            Some(owner) => {
                let signature = self.sign_hash(self.deployment().delegate_hash(terms)).await?;
                Consent::Delegate { owner, delegate: self.address(), signature }
            }
        })
    }

    /// A private job, ready to send. Keep it until it is funded: sending it again can never fund a second job.
    pub async fn posting(&self, task: B256, terms: Terms) -> Result<Posting, Error> {
        let delivery_key = delivery_key(&*self.signer, self.deployment().job_id(&terms));
        let consent = self.consent(&terms).await?;
        Ok(Posting {
            task,
            terms,
            consent,
            delivery_key,
            acceptance: None,
            tender: None,
            public: false,
            shareable: false,
        })
    }

    /// Sends a posting, and waits until the chain holds its deposit.
    pub async fn post(&self, posting: &Posting) -> Result<Job, Error> {
        self.until(self.post_job(posting).await?, |job| job.state != State::Unfunded).await
    }

    /// Ends a job that nobody holds. All that is left of the deposit comes back.
    pub async fn cancel(&self, job: &Job) -> Result<Job, Error> {
        let sent =
            self.decide(job, "cancellation", &Cancellation { jobId: job.id, round: job.round }).await?;
        self.until(sent, |job| job.state == State::Refunded).await
    }

    /// Pays the job's provider without a verdict.
    pub async fn approve(&self, job: &Job) -> Result<Job, Error> {
        let nobody = Error::WrongState { state: job.state, consequence: "there is no provider to pay" };
        let provider = job.provider.ok_or(nobody)?;
        let sent =
            self.decide(job, "approval", &Approval { jobId: job.id, provider, round: job.round }).await?;
        self.until(sent, |job| job.state == State::Paid).await
    }

    /// Takes the exit that the clock allows: a refund, the end of a window or of a case, or an open job's reopening.
    pub async fn refund(&self, id: B256) -> Result<Job, Error> {
        let is_over = |job: &Job| {
            (job.payouts.is_some() && !job.has_open_case())
                || (job.state == State::Funded && job.pending.is_none())
        };
        let request = Request::new(Method::POST, format!("/v1/jobs/{id}/refund"));
        self.until(self.call_for_job(id, request).await?, is_over).await
    }

    /// The very bytes that a pass was given for. The verdict is in the job's receipt.
    pub fn open_paid_work(&self, envelope: &Envelope, pass: &Verdict) -> Result<Vec<u8>, Error> {
        let work = open_with_key(&*self.signer, pass.jobId, envelope, &pass.wrappedKey)?;
        trust(sha256(&work) == pass.submission, "the sealed work is not the work that passed").map(|()| work)
    }
}

pub(crate) fn delivery_secret(signer: &dyn Signer, job_id: B256) -> SealingSecret {
    SealingSecret::from_seed(signer.delivery_seed(job_id))
}

/// The key to which a pass or a ruling wraps the key of the work, if `signer` posted the job.
pub fn delivery_key(signer: &dyn Signer, job_id: B256) -> SealingKey {
    delivery_secret(signer, job_id).public()
}

/// Opens sealed work with the key that a pass or a ruling carried to the signer who posted the job. It needs no node.
pub fn open_with_key(
    signer: &dyn Signer,
    job_id: B256,
    envelope: &Envelope,
    wrapped_key: &[u8],
) -> Result<Vec<u8>, Error> {
    Ok(envelope.open(job_id, &WorkKey::unwrap(wrapped_key, job_id, &delivery_secret(signer, job_id))?)?)
}
