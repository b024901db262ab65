//! `holdback job list`, `show` and `watch`.

use std::process::ExitCode;
use std::time::Duration;

use alloy::primitives::B256;
use futures_util::{StreamExt, TryStreamExt};
use holdback_api::{Event, Job, Role, Tender};
use holdback_client::{Client, EventFilter, JobView, TenderView};
use holdback_protocol::escrow::{State, Terms};
use serde_json::json;

use super::backing::Backing;
use super::describe;
use super::disputing::Dispute;
use super::find::{self, Subject};
use crate::commands::exit_code;
use crate::remote::ids::{Prefix, short};
use crate::remote::{Access, Direct, Source, saved, if_found};
use crate::terminal;
use crate::typed::{utc, self};
use crate::layout::{row, words};

/// A watch outlasts a node's restart.
const WATCH_PATIENCE: Duration = Duration::from_secs(600);
/// Not every change is an event for this caller: a tender may go to somebody else.
const WATCH_REREAD: Duration = Duration::from_secs(10);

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

/// Print events as they happen, until the job ends or the tender closes
///
/// For a buyer it saves each submission's ciphertext at once, so that paid work outlives the node. It follows a case to
/// its end, but does not wait for one on a job that is paid. Exits 0 if the job is paid or the tender awarded, and 1
/// otherwise. With --json it prints one line for each event, and one for the end.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  holdback job watch 7c1e\n  holdback job watch --json --after 120")]
pub struct Watch {
    /// The id of a job or tender [default: all of yours, without end]
    id: Option<Prefix>,
    /// Start after the event with this id [default: at the first]
    #[arg(long, value_name = "EVENT")]
    after: Option<u64>,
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

pub async fn watch(arguments: &Watch, access: &Access) -> anyhow::Result<ExitCode> {
    let client = access.connect().await?.with_patience(WATCH_PATIENCE);
    let mut filter = EventFilter { after: arguments.after, subject: None, follow: true };
    let Some(typed) = &arguments.id else {
        let mut events = client.events(filter);
        while let Some(event) = events.next().await? {
            reread_job(&client, event.subject).await?;
            print(access, &event);
        }
        return Ok(ExitCode::SUCCESS);
    };
    let mut subject = find::subject(&client, typed).await?;
    let id = match &subject {
        Subject::Job(job) => job.id,
        Subject::Tender(tender) => tender.id,
    };
    filter.subject = Some(id);
    let mut events = client.events(filter);
    let mut has_lost_sight = false;
    let waiting = || terminal::passing_progress("Waiting for the next event");
    waiting();
    while !has_lost_sight && success(&subject).is_none() {
        let event = tokio::time::timeout(WATCH_REREAD, events.next()).await.ok().transpose()?.flatten();
        let now = match subject {
            Subject::Job(_) => reread_job(&client, id).await?.map(|job| Subject::Job(job.into())),
            Subject::Tender(_) => {
                if_found(client.tender(id).await)?.map(|tender| Subject::Tender(tender.into()))
            }
        };
        if let Some(event) = event {
            filter.after = Some(event.id);
            print(access, &event);
            waiting();
        }
        has_lost_sight = now.is_none();
        subject = now.unwrap_or(subject);
    }
    let mut rest = client.events(EventFilter { follow: false, ..filter });
    while let Some(event) = rest.next().await? {
        print(access, &event);
    }
    terminal::print(&match (&subject, access.json) {
        (_, true) if has_lost_sight => json!({ "gone": id }).to_string(),
        (_, false) if has_lost_sight => format!("{} has gone to somebody else", short(id)),
        (Subject::Job(job), true) => json!({ "job": job }).to_string(),
        (Subject::Job(job), false) => format!("\n{}", describe::job(job)),
        (Subject::Tender(tender), true) => json!({ "tender": tender }).to_string(),
        (Subject::Tender(tender), false) => format!("\n{}", describe::tender(tender)),
    });
    Ok(exit_code(success(&subject) == Some(true)))
}

async fn reread_job(client: &Client, id: B256) -> anyhow::Result<Option<Job>> {
    let job = if_found(client.job(id).await)?;
    if let Some(job) = &job {
        saved::keep(client, job).await?;
    }
    Ok(job)
}

/// None while there is more to wait for.
fn success(subject: &Subject) -> Option<bool> {
    match subject {
        Subject::Tender(tender) => (!tender.open).then_some(tender.job.is_some()),
        Subject::Job(job) => match job.state {
            _ if job.has_open_case() => None,
            State::Paid => Some(!job.is_clawed_back()),
            State::Refunded => Some(false),
            State::Unfunded if job.pending.is_none() && job.roles.contains(&Role::Buyer) => Some(false),
            _ => None,
        },
    }
}

fn print(access: &Access, event: &Event) {
    terminal::print(&match access.json {
        true => json!(event).to_string(),
        false => format!("{}  {}  {}", utc(event.time), short(event.subject), words(event.kind)),
    });
}
