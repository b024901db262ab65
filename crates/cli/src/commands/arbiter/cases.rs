//! `holdback arbiter cases`: what waits for a ruling, and which case an id names.

use std::process::ExitCode;

use alloy::primitives::{Address, B256};
use futures_util::{StreamExt, TryStreamExt};
use holdback_api::Case;
use holdback_client::{Chain, Client, JobView};
use holdback_protocol::escrow::{Stage, Terms};
use holdback_protocol::money::Amount;
use serde_json::json;

use super::folder::Folder;
use crate::remote::ids::{Prefix, short};
use crate::remote::{Access, Direct};
use crate::terminal::hinted;
use crate::typed::{self, utc};

/// Of a member's cases, newest first.
const LISTED_MAX: usize = 5000;

/// List the cases that wait for your ruling
///
/// A node lists those of every panel that you sit on. It may be the accused, so look with --rpc-url too.
#[derive(clap::Args)]
pub struct Arguments {
    /// Only this panel's. It is needed with --rpc-url
    #[arg(value_parser = typed::address)]
    arbiter: Option<Address>,
    #[command(flatten)]
    direct: Direct,
}

pub async fn run(Arguments { arbiter, direct }: &Arguments, access: &Access) -> anyhow::Result<ExitCode> {
    let (deployment, mut cases) = if direct.is_chosen() {
        let hint = "Give its address: `holdback arbiter cases ADDRESS --rpc-url URL`";
        let arbiter =
            arbiter.ok_or_else(|| hinted("arbiter_missing", "The chain lists cases by panel", hint))?;
        let chain = direct.connect(access, None).await?;
        chain.panel(arbiter).await?;
        let mut cases = Vec::new();
        for (terms, _) in chain.open_cases(arbiter).await? {
            cases.extend(chain.case(&terms).await?.map(|case| (terms, case)));
        }
        (chain.deployment().clone(), cases)
    } else {
        let client = access.connect().await?;
        (client.deployment().clone(), listed(&client).await?)
    };
    cases.retain(|(terms, case)| case.is_open() && arbiter.is_none_or(|arbiter| arbiter == terms.arbiter));
    cases.sort_by_key(|(_, case)| case.until);
    let (mut values, mut text) = (Vec::new(), String::new());
    for (terms, case) in cases {
        let id = deployment.job_id(&terms);
        Folder::of(id)?.keep_terms(&terms)?;
        let (price, due, until) = (Amount::from_units(terms.price), utc(case.evidence_due), utc(case.until));
        text += &format!("{}  {}  {price}  evidence by {due}, ruling by {until}\n", short(id), case.subject);
        values.push(json!({ "job": id, "terms": terms, "case": case }));
    }
    access.report(
        &json!({ "cases": values }),
        if text.is_empty() { "No case waits for a ruling" } else { &text },
    )
}

async fn listed(client: &Client) -> Result<Vec<(Terms, Case)>, holdback_client::Error> {
    let jobs: Vec<_> = client.jobs(JobView::Arbiter, None).take(LISTED_MAX).try_collect().await?;
    Ok(jobs.into_iter().filter_map(|job| Some((job.terms, job.case?))).collect())
}

/// The job that `typed` begins, among the cases that were seen here and those that the node lists.
pub async fn find(typed: &Prefix, client: Option<&Client>) -> anyhow::Result<B256> {
    if let Some(id) = typed.whole() {
        return Ok(id);
    }
    let mut ids = Folder::ids()?;
    if let Some(client) = client {
        let cases = listed(client).await.unwrap_or_default();
        ids.extend(cases.iter().map(|(terms, _)| client.deployment().job_id(terms)));
    }
    typed.among(ids, "case of yours", "See `holdback arbiter cases`, or give the whole id")
}

pub async fn terms_on(chain: &Chain, id: B256) -> anyhow::Result<Terms> {
    match Folder::of(id)?.terms()?.filter(|terms| chain.deployment().job_id(terms) == id) {
        Some(terms) => Ok(terms),
        None => Ok(chain.terms(id).await?),
    }
}

/// Refuses a job whose case cannot be ruled on.
pub fn require_open(id: B256, case: Option<Case>, now: u64) -> anyhow::Result<Case> {
    let (problem, hint) = match case {
        Some(case) if case.is_open() && now <= case.until => return Ok(case),
        Some(Case { stage: Stage::Open, until, .. }) => (
            format!("the time for its ruling ended at {}", utc(until)),
            "Anyone can end it with `holdback job finalize`",
        ),
        Some(Case { stage, .. }) => {
            (format!("its case has ended ({stage})"), "See how it ended with `holdback job show`")
        }
        None => ("nobody has challenged or held it".into(), "See `holdback arbiter cases`"),
    };
    Err(hinted("no_open_case", format!("Job {} cannot be ruled on: {problem}", short(id)), hint))
}
