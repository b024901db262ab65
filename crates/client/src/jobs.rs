//! Sending and reading tasks, jobs and what belongs to them, with no wait for the chain.

use std::path::Path;

use alloy::primitives::B256;
use alloy::sol_types::SolStruct;
use futures_util::{Stream, TryStreamExt};
use holdback_api::{Authority, Feedback, Job, JobView, Posting, Task, Work};
use holdback_protocol::escrow::State;
use holdback_protocol::receipt::RECEIPT_BYTES_MAX;
use holdback_protocol::sealed::{ENVELOPE_BYTES_MAX, Envelope};

use crate::error::trust;
use crate::request::Request;
use crate::{Client, Error};

impl Client {
    /// As [`Client::pin`], with no wait: the task may still be `pinning`.
    pub async fn post_task(&self, package: &Path) -> Result<Task, Error> {
        self.call(Request::file("/v1/tasks", package).await?).await
    }

    /// A task that this account has uploaded.
    pub async fn task(&self, id: B256) -> Result<Task, Error> {
        self.call(Request::get(format!("/v1/tasks/{id}"))).await
    }

    /// As [`Client::post`], with no wait for the chain.
    pub async fn post_job(&self, posting: &Posting) -> Result<Job, Error> {
        self.call_for_job(self.deployment().job_id(&posting.terms), Request::json("/v1/jobs", posting)).await
    }

    /// Newest first.
    pub fn jobs(&self, view: JobView, state: Option<State>) -> impl Stream<Item = Result<Job, Error>> + Send {
        let state = state.map(|state| format!("&state={state}")).unwrap_or_default();
        let listed = self.paged(format!("/v1/jobs?view={view:?}{state}").to_lowercase());
        listed.and_then(move |job: Job| std::future::ready(self.check_terms(&job).map(|()| job)))
    }

    /// A job as this account may see it.
    pub async fn job(&self, id: B256) -> Result<Job, Error> {
        self.call_for_job(id, Request::get(format!("/v1/jobs/{id}"))).await
    }

    /// Answers once nothing is pending, or after at most 30 `seconds`.
    pub(crate) async fn job_within(&self, id: B256, seconds: u8) -> Result<Job, Error> {
        self.call_for_job(id, Request::get(format!("/v1/jobs/{id}?wait={seconds}"))).await
    }

    /// Streams the provider's package into `file`.
    pub async fn base(&self, id: B256, file: &Path) -> Result<(), Error> {
        self.download(format!("/v1/jobs/{id}/base"), file).await
    }

    /// A submission's ciphertext. Keep it: with the key that a pass carries, it opens without the node.
    pub async fn envelope(&self, id: B256, number: u32) -> Result<Envelope, Error> {
        let request = Request::get(format!("/v1/jobs/{id}/submissions/{number}/envelope"));
        Ok(Envelope::from_bytes(&self.fetch(request, ENVELOPE_BYTES_MAX).await?)?)
    }

    /// A submission as it was sent. Hold it against the digest that a verdict or a hold names.
    pub async fn patch(&self, id: B256, number: u32) -> Result<Vec<u8>, Error> {
        let request = Request::get(format!("/v1/jobs/{id}/submissions/{number}/patch"));
        self.fetch(request, ENVELOPE_BYTES_MAX).await
    }

    /// Why a submission passed or failed, as far as this account may know.
    pub async fn feedback(&self, id: B256, number: u32) -> Result<Feedback, Error> {
        self.call(Request::get(format!("/v1/jobs/{id}/submissions/{number}/feedback"))).await
    }

    /// The node's word on what was graded. [`Client::open_paid_work`] needs no trust.
    pub async fn work(&self, id: B256) -> Result<Work, Error> {
        self.call(Request::get(format!("/v1/jobs/{id}/work"))).await
    }

    /// Not verified, as [`Client::receipt`] is. `step` counts the job's steps from 1; none means the newest.
    pub async fn receipt_file(&self, id: B256, step: Option<u32>) -> Result<Vec<u8>, Error> {
        let query = step.map(|step| format!("?step={step}")).unwrap_or_default();
        let request = Request::get(format!("/v1/jobs/{id}/receipt{query}"));
        self.fetch(request, RECEIPT_BYTES_MAX).await
    }

    /// Signs a message about a job whose terms hash to its id.
    pub(crate) async fn authority(
        &self,
        job: &Job,
        message: &(impl SolStruct + Sync),
    ) -> Result<Authority, Error> {
        self.check_terms(job)?;
        Ok(Authority { signature: self.sign(message).await?.bytes().clone() })
    }

    /// Signs a party's decision, and sends it to the job's route of that name.
    pub(crate) async fn decide(
        &self,
        job: &Job,
        route: &str,
        message: &(impl SolStruct + Sync),
    ) -> Result<Job, Error> {
        let authority = self.authority(job, message).await?;
        self.call_for_job(job.id, Request::json(format!("/v1/jobs/{}/{route}", job.id), &authority)).await
    }

    pub(crate) async fn call_for_job(&self, id: B256, request: Request) -> Result<Job, Error> {
        let job: Job = self.call(request).await?;
        trust(job.id == id, "it is about another job")?;
        self.check_terms(&job).map(|()| job)
    }

    pub(crate) fn check_terms(&self, job: &Job) -> Result<(), Error> {
        trust(self.deployment().job_id(&job.terms) == job.id, "the job's terms do not hash to its id")
    }
}
