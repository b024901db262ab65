//! `holdback job list` and `show`.

use std::process::ExitCode;

use alloy::primitives::B256;
use futures_util::{StreamExt, TryStreamExt};
use holdback_api::{Job, Tender};
use holdback_client::{JobView, TenderView};
use holdback_protocol::escrow::{State, Terms};
use serde_json::json;

use super::backing::Backing;
use super::describe;
use super::dispute::Dispute;
use super::find::{self, Subject};
use crate::layout::row;
use crate::remote::ids::Prefix;
use crate::remote::{Access, Direct, Source};
use crate::terminal;
use crate::typed::{self, utc};

/// List your jobs and tenders, newest first, or those that anyone may take
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  holdback job list --open\n  holdback job list --buyer --state paid --json"
)]
pub struct List {
    /// Funded jobs that anyone may accept, and tenders that take quotes
    #[arg(long, group = "view")]
    open: bool,
    /// Jobs that anyone may read, and so check
    #[arg(long, group = "view")]
    public: bool,
    /// Only those that you pay for
    #[arg(long, group = "view")]
    buyer: bool,
    /// Only those that you work on, or are named for
    #[arg(long, group = "view")]
    provider: bool,
    /// Only jobs that are unfunded, funded, accepted, passed, failed, challenged, paid or refunded
    #[arg(long, value_parser = state)]
    state: Option<State>,
    /// The most to list. Jobs come before tenders
    #[arg(long, default_value_t = 50, value_name = "COUNT")]
    limit: usize,
    /// Print only their whole ids
    #[arg(long)]
    ids: bool,
}

/// Show a job or a tender
///
/// For a party it saves what the ways out need: the terms, and the encrypted work so far.
#[derive(clap::Args)]
pub struct Show {
    /// The id of a job or tender
    id: Prefix,
    #[command(flatten)]
    direct: Direct,
}

fn state(typed: &str) -> Result<State, &'static str> {
    typed::named(typed).map_err(|_| "no job has that state")
}

pub async fn list(arguments: &List, access: &Access) -> anyhow::Result<ExitCode> {
    let client = access.connect().await?;
    let (job_view, tender_view) = match arguments {
        List { open: true, .. } => (JobView::Open, TenderView::Open),
        List { public: true, .. } => (JobView::Public, TenderView::Mine),
        List { buyer: true, .. } => (JobView::Buyer, TenderView::Mine),
        List { provider: true, .. } => (JobView::Provider, TenderView::Mine),
        _ => (JobView::Mine, TenderView::Mine),
    };
    let jobs: Vec<Job> = client.jobs(job_view, arguments.state).take(arguments.limit).try_collect().await?;
    let tenders = client.tenders(tender_view).try_filter(|tender| {
        let is_other_side = if tender.task_id.is_some() { arguments.provider } else { arguments.buyer };
        std::future::ready(!is_other_side)
    });
    let tenders_max =
        if arguments.state.is_some() || arguments.public { 0 } else { arguments.limit - jobs.len() };
    let tenders: Vec<Tender> = tenders.take(tenders_max).try_collect().await?;

    if arguments.ids {
        let ids: Vec<B256> =
            jobs.iter().map(|job| job.id).chain(tenders.iter().map(|tender| tender.id)).collect();
        return access.report(&ids, &ids.iter().map(|id| format!("{id}\n")).collect::<String>());
    }
    let lines: String =
        jobs.iter().map(describe::job_line).chain(tenders.iter().map(describe::tender_line)).collect();
    let text = match lines.is_empty() {
        true if arguments.open => "No job is open".into(),
        true => "No jobs. --open lists those that anyone may take".into(),
        false => {
            format!("{:<10}  {:<10}  {:>12}  {:<23}  TITLE\n{lines}", "ID", "STATE", "PRICE", "DEADLINE")
        }
    };
    if jobs.len() + tenders.len() == arguments.limit && !access.json {
        terminal::note("There may be more; raise --limit");
    }
    access.report(&json!({ "jobs": jobs, "tenders": tenders }), &text)
}

pub async fn show(arguments: &Show, access: &Access) -> anyhow::Result<ExitCode> {
    if arguments.direct.is_chosen() {
        return show_on_chain(arguments, access).await;
    }
    let client = access.connect().await?;
    match find::subject(&client, &arguments.id).await? {
        Subject::Job(job) => {
            let backing = backing(&Source::Node(client), &job.terms, job.state).await?;
            access.report(&job, &describe::backed_job(&job, &backing))
        }
        Subject::Tender(tender) => access.report(&tender, &describe::tender(&tender)),
    }
}

async fn show_on_chain(arguments: &Show, access: &Access) -> anyhow::Result<ExitCode> {
    let (id, chain) = arguments.direct.connect_for(access, &arguments.id, None).await?;
    let job = Dispute::on_chain(&chain, id).await?;
    let (terms, backing) = (&job.terms, backing(&Source::Chain(chain.into()), &job.terms, job.state).await?);
    let mut text = row("Job", id) + &row("State", job.state) + &row("Buyer", terms.buyer);
    text.extend(job.provider.map(|provider| row("Provider", provider)));
    text += &(row("Deposit", describe::deposit(terms))
        + &describe::times(terms)
        + &describe::guarantee(terms)
        + &backing);
    match job.state {
        State::Funded | State::Accepted => {
            text += &row("Refundable", format!("after {}", utc(terms.grading_end())))
        }
        State::Passed | State::Failed => text.extend(job.until.map(|end| row("Window ends", utc(end)))),
        _ => {}
    }
    access.report(&job, &(text + &job.rows()))
}

/// Rows about the job's arbiter, if it has one. While a verdict is still to come, it warns of weak backing.
async fn backing(source: &Source, terms: &Terms, state: State) -> anyhow::Result<String> {
    if !terms.is_disputable() {
        return Ok(String::new());
    }
    let panel = match source.panel(terms.arbiter).await {
        Ok(panel) => panel,
        // The escrow funds a job whether or not its arbiter is registered, and its ways out must still be shown.
        Err(error) => {
            terminal::warning(&format!("The arbiter's panel could not be read: {error}"));
            return Ok(String::new());
        }
    };
    let backing = Backing { panel, verifiers_pot: source.stake_of(terms.verifier, terms.arbiter).await?.pot };
    if matches!(state, State::Funded | State::Accepted) {
        backing.warn(terms, source.now().await?);
    }
    Ok(backing.rows())
}
