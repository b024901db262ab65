//! One method for each of the node's routes. A job that comes back has terms that hash to its id.

use std::path::Path;

use alloy::primitives::{Address, B256, Bytes};
use futures_util::stream::{self, Stream, TryStreamExt};
use holdback_api::{
    Account, Allowance, Authority, Errand, Feedback, Job, JobView, Link, LinkRequest, NewTender, NewWebhook,
    Page, Posting, Quote, Submitted, Task, Tender, Webhook, Work,
};
use holdback_protocol::escrow::{Acceptance, State};
use holdback_protocol::receipt::{RECEIPT_BYTES_MAX, Signed};
use holdback_protocol::sealed::{ENVELOPE_BYTES_MAX, Envelope};
use reqwest::Method;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::io::AsyncWriteExt;
use url::form_urlencoded::byte_serialize;

use crate::error::trust;
use crate::http::{self, Answer};
use crate::request::Request;
use crate::{Client, Error};

const PAGE_ITEMS: usize = 200;
const FILE_BYTES_MAX: u64 = 4 << 30;

/// Which tenders to list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TenderView {
    Mine,
    Open,
}

impl Client {
    /// Streams a package that `holdback_grader::package::pack` made.
    pub async fn post_task(&self, package: &Path) -> Result<Task, Error> {
        self.call(Request::file("/v1/tasks", package).await?).await
    }

    pub async fn task(&self, id: B256) -> Result<Task, Error> {
        self.call(Request::get(format!("/v1/tasks/{id}"))).await
    }

    pub async fn post_job(&self, posting: &Posting) -> Result<Job, Error> {
        self.call_for_job(self.deployment().job_id(&posting.terms), Request::json("/v1/jobs", posting)).await
    }

    /// Newest first. Each page is fetched when the stream reaches it.
    pub fn jobs(&self, view: JobView, state: Option<State>) -> impl Stream<Item = Result<Job, Error>> + Send {
        let state = state.map(|state| format!("&state={state}")).unwrap_or_default();
        let listed = self.paged(format!("/v1/jobs?view={view:?}{state}&limit={PAGE_ITEMS}").to_lowercase());
        listed.and_then(move |job: Job| std::future::ready(self.check_terms(&job).map(|()| job)))
    }

    pub async fn job(&self, id: B256) -> Result<Job, Error> {
        self.call_for_job(id, Request::get(format!("/v1/jobs/{id}"))).await
    }

    /// Answers once nothing is pending, or after at most 30 `seconds`.
    pub async fn job_within(&self, id: B256, seconds: u8) -> Result<Job, Error> {
        self.call_for_job(id, Request::get(format!("/v1/jobs/{id}?wait={seconds}"))).await
    }

    pub async fn post_acceptance(&self, acceptance: &Signed<Acceptance>) -> Result<Job, Error> {
        let id = acceptance.message.jobId;
        self.call_for_job(id, Request::json(format!("/v1/jobs/{id}/acceptance"), acceptance)).await
    }

    /// Streams the provider's package into `file`, for `holdback_grader::package::check_out`.
    pub async fn base(&self, id: B256, file: &Path) -> Result<(), Error> {
        self.download(format!("/v1/jobs/{id}/base"), file).await
    }

    pub(crate) async fn download(&self, target: String, file: &Path) -> Result<(), Error> {
        let save = async |mut answer: Answer| {
            let (mut file, mut length) = (tokio::fs::File::create(file).await?, 0);
            while let Some(chunk) = answer.chunk().await? {
                length += chunk.len() as u64;
                if length > FILE_BYTES_MAX {
                    return Err(http::too_long(FILE_BYTES_MAX));
                }
                file.write_all(&chunk).await?;
            }
            Ok(file.flush().await?)
        };
        self.exchange(Request::get(target), save).await
    }

    pub async fn post_submission(
        &self,
        id: B256,
        attempt: u8,
        signature: &Bytes,
        envelope: &Envelope,
    ) -> Result<Submitted, Error> {
        let target = format!("/v1/jobs/{id}/submissions?attempt={attempt}&signature={signature}");
        self.call(Request::octets(target, envelope.to_bytes())).await
    }

    pub async fn envelope(&self, id: B256, number: u32) -> Result<Envelope, Error> {
        let request = Request::get(format!("/v1/jobs/{id}/submissions/{number}/envelope"));
        Ok(Envelope::from_bytes(&self.exchange(request, |answer| answer.bytes(ENVELOPE_BYTES_MAX)).await?)?)
    }

    /// A submission as it was sent. Hold it against the digest that a verdict or a hold names.
    pub async fn patch(&self, id: B256, number: u32) -> Result<Vec<u8>, Error> {
        let request = Request::get(format!("/v1/jobs/{id}/submissions/{number}/patch"));
        self.exchange(request, |answer| answer.bytes(ENVELOPE_BYTES_MAX)).await
    }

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
        self.exchange(request, |answer| answer.bytes(RECEIPT_BYTES_MAX)).await
    }

    pub async fn post_cancellation(&self, id: B256, authority: &Authority) -> Result<Job, Error> {
        self.call_for_job(id, Request::json(format!("/v1/jobs/{id}/cancellation"), authority)).await
    }

    pub async fn post_abandonment(&self, id: B256, authority: &Authority) -> Result<Job, Error> {
        self.call_for_job(id, Request::json(format!("/v1/jobs/{id}/abandonment"), authority)).await
    }

    pub async fn post_approval(&self, id: B256, authority: &Authority) -> Result<Job, Error> {
        self.call_for_job(id, Request::json(format!("/v1/jobs/{id}/approval"), authority)).await
    }

    pub async fn post_refund(&self, id: B256) -> Result<Job, Error> {
        self.call_for_job(id, Request::new(Method::POST, format!("/v1/jobs/{id}/refund"))).await
    }

    pub async fn post_link(&self, id: B256, link: &LinkRequest) -> Result<Link, Error> {
        self.call(Request::json(format!("/v1/jobs/{id}/link"), link)).await
    }

    pub async fn post_tender(&self, tender: &NewTender) -> Result<Tender, Error> {
        let posted: Tender = self.call(Request::json("/v1/tenders", tender)).await?;
        trust(posted.terms == tender.terms, "the tender has other terms than those posted").map(|()| posted)
    }

    pub fn tenders(&self, view: TenderView) -> impl Stream<Item = Result<Tender, Error>> + Send {
        self.paged(format!("/v1/tenders?view={view:?}&limit={PAGE_ITEMS}").to_lowercase())
    }

    pub async fn tender(&self, id: B256) -> Result<Tender, Error> {
        self.call(Request::get(format!("/v1/tenders/{id}"))).await
    }

    pub async fn delete_tender(&self, id: B256) -> Result<(), Error> {
        self.call::<IgnoredAny>(Request::new(Method::DELETE, format!("/v1/tenders/{id}"))).await.map(drop)
    }

    pub async fn post_quote(&self, tender: B256, quote: &Quote) -> Result<Tender, Error> {
        self.call(Request::json(format!("/v1/tenders/{tender}/quotes"), quote)).await
    }

    pub async fn post_webhook(&self, url: &str) -> Result<Webhook, Error> {
        self.call(Request::json("/v1/webhooks", &NewWebhook { url: url.into() })).await
    }

    pub fn webhooks(&self) -> impl Stream<Item = Result<Webhook, Error>> + Send {
        self.paged("/v1/webhooks".into())
    }

    pub async fn delete_webhook(&self, id: B256) -> Result<(), Error> {
        self.call::<IgnoredAny>(Request::new(Method::DELETE, format!("/v1/webhooks/{id}"))).await.map(drop)
    }

    pub async fn account(&self, address: Address) -> Result<Account, Error> {
        self.call(Request::get(format!("/v1/accounts/{address}"))).await
    }

    pub async fn allowance(&self, owner: Address, delegate: Address) -> Result<Allowance, Error> {
        self.call(Request::get(format!("/v1/accounts/{owner}/delegates/{delegate}"))).await
    }

    pub async fn post_errand(&self, errand: &holdback_chain::Errand) -> Result<Errand, Error> {
        self.call(Request::json("/v1/errands", errand)).await
    }

    pub async fn post_faucet(&self) -> Result<Errand, Error> {
        self.call(Request::new(Method::POST, "/v1/faucet")).await
    }

    /// Answers once the errand has ended, or after at most 30 `seconds`.
    pub async fn errand_within(&self, id: B256, seconds: u8) -> Result<Errand, Error> {
        self.call(Request::get(format!("/v1/errands/{id}?wait={seconds}"))).await
    }

    async fn call_for_job(&self, id: B256, request: Request) -> Result<Job, Error> {
        let job: Job = self.call(request).await?;
        trust(job.id == id, "it is about another job")?;
        self.check_terms(&job).map(|()| job)
    }

    pub(crate) fn check_terms(&self, job: &Job) -> Result<(), Error> {
        trust(self.deployment().job_id(&job.terms) == job.id, "the job's terms do not hash to its id")
    }

    pub(crate) fn paged<T: DeserializeOwned + Send>(
        &self,
        first: String,
    ) -> impl Stream<Item = Result<T, Error>> + Send {
        let pages = stream::try_unfold(Some(first.clone()), move |target| {
            let after = format!("{first}{}after=", if first.contains('?') { '&' } else { '?' });
            async move {
                let Some(target) = target else { return Ok::<_, Error>(None) };
                let Page::<T> { items, next } = self.call(Request::get(&target)).await?;
                let next = next.map(|next| after + &byte_serialize(next.as_bytes()).collect::<String>());
                trust(next.as_ref() != Some(&target), "its list goes round in a circle")?;
                Ok(Some((stream::iter(items.into_iter().map(Ok)), next)))
            }
        });
        pages.try_flatten()
    }
}
