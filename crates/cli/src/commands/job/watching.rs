//! `holdback job watch`: prints a job's events until it ends.

use std::process::ExitCode;
use std::time::Duration;

use alloy::primitives::B256;
use holdback_api::{Event, Job, Role};
use holdback_client::{Client, EventFilter};
use holdback_protocol::escrow::State;
use serde_json::json;

use super::describe;
use super::find::{self, Subject};
use crate::commands::exit_code;
use crate::layout::words;
use crate::remote::ids::{Prefix, short};
use crate::remote::{Access, if_found, saved};
use crate::terminal;
use crate::typed::utc;

/// A watch outlasts a node's restart.
const WATCH_PATIENCE: Duration = Duration::from_secs(600);
/// Not every change is an event for this caller: a tender may go to somebody else.
const WATCH_REREAD: Duration = Duration::from_secs(10);

/// Print events as they happen, until the job ends or the tender closes
///
/// For a buyer it saves each submission's ciphertext at once, so that paid work outlives the node. It follows a case to
/// its end, but does not wait for one on a job that is paid. Exits 0 if the job is paid or the tender awarded, and 1
/// otherwise. With --json it prints one line for each event, and one for the end.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  holdback job watch 7c1e\n  holdback job watch --json --after 120")]
pub struct Arguments {
    /// The id of a job or tender [default: all of yours, without end]
    id: Option<Prefix>,
    /// Start after the event with this id [default: at the first]
    #[arg(long, value_name = "EVENT")]
    after: Option<u64>,
}

pub async fn run(arguments: &Arguments, access: &Access) -> anyhow::Result<ExitCode> {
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
