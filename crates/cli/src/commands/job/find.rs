//! From the beginning of an id to the job or tender that it names.

use alloy::primitives::B256;
use futures_util::{StreamExt, TryStreamExt};
use holdback_api::{Job, Tender};
use holdback_client::{Client, JobView, TenderView};

use crate::remote::ids::{Prefix, short};
use crate::remote::if_found;
use crate::remote::saved::{self, SavedJob};
use crate::terminal::hinted;

/// Of each list. Older ones need their whole id.
const SEARCHED_MAX: usize = 5000;

pub enum Subject {
    Job(Box<Job>),
    Tender(Box<Tender>),
}

impl Subject {
    pub fn into_job(self) -> anyhow::Result<Job> {
        let tender = match self {
            Self::Job(job) => return Ok(*job),
            Self::Tender(tender) => tender,
        };
        let hint = match tender.job {
            Some(job) => format!("It became job {}", short(job)),
            None => {
                "A provider answers it with `holdback job quote`, and its buyer with `holdback job award`"
                    .into()
            }
        };
        Err(hinted("not_a_job", format!("{} is a tender, not a job", short(tender.id)), hint))
    }
}

/// What is found of a party's job is saved.
pub async fn subject(client: &Client, typed: &Prefix) -> anyhow::Result<Subject> {
    let id = id(client, typed).await?;
    if let Some(job) = if_found(client.job(id).await)? {
        saved::keep(client, &job).await?;
        return Ok(Subject::Job(job.into()));
    }
    if_found(client.tender(id).await)?.map(|tender| Subject::Tender(tender.into())).ok_or_else(|| {
        let problem =
            format!("This node has no job or tender {} that {} may see", short(id), client.address());
        hinted(
            "not_found",
            problem,
            "Check --wallet and --node. An open job is hidden once somebody else takes it",
        )
    })
}

pub async fn job(client: &Client, typed: &Prefix) -> anyhow::Result<Job> {
    subject(client, typed).await?.into_job()
}

pub async fn tender(client: &Client, typed: &Prefix) -> anyhow::Result<Tender> {
    match subject(client, typed).await? {
        Subject::Tender(tender) => Ok(*tender),
        Subject::Job(job) => {
            let problem = format!("{} is a job, so its price is fixed", short(job.id));
            Err(hinted("not_a_tender", problem, "A provider takes it with `holdback job accept`"))
        }
    }
}

async fn id(client: &Client, typed: &Prefix) -> anyhow::Result<B256> {
    if let Some(id) = typed.whole() {
        return Ok(id);
    }
    // A stranger could search for terms whose id begins as one of the user's own does.
    let mut ids = if typed.is_long() { SavedJob::ids()? } else { Vec::new() };
    let jobs = |view| client.jobs(view, None).map_ok(|job| job.id).take(SEARCHED_MAX);
    if !ids.iter().any(|id| typed.begins(*id)) {
        let tenders = |view| client.tenders(view).map_ok(|tender| tender.id).take(SEARCHED_MAX);
        let jobs = jobs(JobView::Mine).chain(jobs(JobView::Open));
        ids = jobs.chain(tenders(TenderView::Mine)).chain(tenders(TenderView::Open)).try_collect().await?;
    }
    if !ids.iter().any(|id| typed.begins(*id)) {
        ids = jobs(JobView::Arbiter).chain(jobs(JobView::Public)).try_collect().await?;
    }
    typed.among(ids, "job or tender that you may see", "See `holdback job list`, and check --wallet")
}
