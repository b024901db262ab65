//! `holdback ticket`: small jobs with no escrow, for their buyer and their provider.

pub mod collect;
pub mod shadows;

use std::path::PathBuf;
use std::process::ExitCode;

use futures_util::{StreamExt, TryStreamExt};
use holdback_api::tickets::{Ticket, TicketState};
use holdback_client::{Bought, Client, Commission};
use holdback_grader::package;
use holdback_protocol::money::Amount;
use holdback_protocol::text::printable;
use serde_json::json;

use crate::commands::exit_code;
use crate::commands::job::parts::Parts;
use crate::commands::job::submit;
use crate::layout::{headline, row, tally, words};
use crate::remote::channels::SavedChannel;
use crate::remote::ids::{Prefix, short};
use crate::remote::{Access, waiting};
use crate::terminal::{self, hinted};
use crate::typed::utc;

/// Of the newest. Older ones need their whole id.
const SEARCHED_MAX: usize = 5000;
const LISTED_MAX: usize = 200;

/// Follow, do and collect tickets: the small jobs that `holdback buy` orders
///
/// A ticket has one attempt and no arbiter. `holdback work` does them too. Exits 1 for one that ends unpaid.
#[derive(clap::Args)]
#[command(after_help = "As a provider:
  holdback ticket list --waiting
  holdback ticket base 7c1e --out copy
  holdback ticket submit 7c1e copy")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List your newest tickets
    List {
        /// Only those that wait for your work, oldest first
        #[arg(long)]
        waiting: bool,
    },
    /// Show where a ticket stands
    Show {
        /// The ticket's id
        ticket: Prefix,
    },
    /// Get a git repository at the ticket's base
    Base {
        /// The ticket's id
        ticket: Prefix,
        /// The folder to make [default: ticket-ID]
        #[arg(long, short, value_name = "FOLDER")]
        out: Option<PathBuf>,
    },
    /// Send work, and wait until it is paid for or has failed
    Submit {
        /// The ticket's id
        ticket: Prefix,
        /// The folder that `holdback ticket base` made, a patch file, or `-` for standard input
        #[arg(default_value = ".")]
        work: PathBuf,
        #[command(flatten)]
        parts: Parts,
    },
    /// Turn a ticket down. Its buyer pays nothing
    Decline {
        /// The ticket's id
        ticket: Prefix,
    },
    /// Wait for a ticket to end, and save its receipt and any work that you paid for
    Collect {
        /// The ticket's id
        ticket: Prefix,
        /// The folder to write to [default: work-ID]
        #[arg(long, short, value_name = "FOLDER")]
        out: Option<PathBuf>,
        /// The task that it was ordered for, to tell the graded changes from those left out
        #[arg(long, default_value = "holdback.toml", value_name = "FILE")]
        task: PathBuf,
    },
    /// Show how providers stand against those who shadow them. Exits 1 if one has declined
    Shadows,
}

pub fn run(Arguments { action, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        let client = access.connect().await?;
        match action {
            Action::List { waiting } => list(access, &client, *waiting).await,
            Action::Shadows => shadows::run(access, &client).await,
            Action::Show { ticket } => report(access, &find(&client, ticket).await?),
            Action::Base { ticket, out } => {
                base(access, &client, &find(&client, ticket).await?, out.clone()).await
            }
            Action::Submit { ticket, work, parts } => {
                let (work, ticket) = (submit::read(work)?, find(&client, ticket).await?);
                parts.send(&client, Commission::Ticket(ticket.id), &work).await?;
                send(access, &client, &ticket, &work).await
            }
            Action::Decline { ticket } => {
                let ticket = require_open(find(&client, ticket).await?)?;
                report(access, client.answer(&[(&ticket, None)]).await?.first().unwrap_or(&ticket))
            }
            Action::Collect { ticket, out, task } => {
                collect::run(access, &client, find(&client, ticket).await?.id, task, out.clone(), json!({}))
                    .await
            }
        }
    })
}

pub fn report(access: &Access, ticket: &Ticket) -> anyhow::Result<ExitCode> {
    access.report(ticket, &describe(ticket))
}

pub fn describe(ticket: &Ticket) -> String {
    let Ticket { id, state, mode, terms, title, outcome, transaction, note, .. } = ticket;
    let [price, fee] = [terms.price, terms.fee].map(Amount::from_units);
    let rows = [
        Some(row("Ticket", id)),
        Some(title).filter(|title| !title.is_empty()).map(|title| row("Task", title)),
        Some(row("State", words(state))),
        note.as_ref().map(|note| row("Why", note)),
        outcome.as_ref().map(|it| row("Verdict", format!("{}: {}", headline(it.verdict), tally(it.tests)))),
        terms.trusted.then(|| row("Verdict", "None: the provider is trusted")),
        Some(row("Price", format!("{price}, and a fee of {fee} ({})", words(mode)))),
        Some(row("Provider", terms.provider)),
        (!terms.origin.is_zero()).then(|| row("Origin", terms.origin)),
        (!terms.channel.is_zero()).then(|| row("Channel", short(terms.channel))),
        (*state == TicketState::Ordered).then(|| row("Due", utc(terms.deadline))),
        transaction.map(|hash| row("Transaction", hash)),
    ];
    rows.into_iter().flatten().collect()
}

async fn find(client: &Client, typed: &Prefix) -> anyhow::Result<Ticket> {
    let id = match typed.whole() {
        Some(id) => id,
        None => {
            let listed = client.tickets().take(SEARCHED_MAX).map_ok(|ticket| ticket.id);
            typed.among(
                listed.try_collect::<Vec<_>>().await?,
                "ticket of yours",
                "See `holdback ticket list`",
            )?
        }
    };
    Ok(client.ticket_now(id).await?)
}

async fn list(access: &Access, client: &Client, is_waiting: bool) -> anyhow::Result<ExitCode> {
    let tickets = match is_waiting {
        true => client.waiting_tickets(0).await?,
        false => client.tickets().take(LISTED_MAX).try_collect().await?,
    };
    let line = |it: &Ticket| {
        let price = Amount::from_units(it.terms.price);
        format!("{}  {:<9}{price:>14}  {}\n", short(it.id), words(it.state), printable(&it.title))
    };
    let text: String = tickets.iter().map(line).collect();
    access.report(
        &json!({ "tickets": tickets }),
        if tickets.is_empty() { "There is no such ticket" } else { &text },
    )
}

async fn base(
    access: &Access,
    client: &Client,
    ticket: &Ticket,
    out: Option<PathBuf>,
) -> anyhow::Result<ExitCode> {
    let (id, download) = (short(ticket.id), tempfile::NamedTempFile::new()?);
    let folder = out.unwrap_or_else(|| format!("ticket-{id}").into());
    client.ticket_base(ticket.id, download.path()).await?;
    package::check_out(download.path(), &folder)?;
    let name = folder.to_string_lossy();
    let next = format!("holdback ticket submit {id} {}", shlex::try_quote(&name).unwrap_or_default());
    let text = format!(
        "The base is in {name}. It is a stranger's code, so run it with care\n\nNext: change it, then {next}"
    );
    access.report(&json!({ "ticket": ticket.id, "folder": name }), &text)
}

async fn send(access: &Access, client: &Client, ticket: &Ticket, work: &[u8]) -> anyhow::Result<ExitCode> {
    if ticket.state != TicketState::Ordered {
        terminal::note(
            "The ticket takes no more work, so this is not graded. What follows is what became of it",
        );
    }
    SavedChannel::refresh(client, ticket.terms.channel).await?;
    client.answer(&[(ticket, Some(work))]).await?;
    let Bought { ticket, feedback, .. } =
        waiting("Waiting for its verdict and its payment", client.collect(&[ticket.id])).await?.remove(0);
    SavedChannel::refresh(client, ticket.terms.channel).await?;
    let verdict =
        ticket.outcome.as_ref().zip(feedback.as_ref()).map(|(it, told)| submit::for_people(it, told));
    access.report(
        &json!({ "ticket": ticket, "feedback": feedback }),
        &(verdict.unwrap_or_default() + &describe(&ticket)),
    )?;
    Ok(exit_code(ticket.state == TicketState::Paid))
}

fn require_open(ticket: Ticket) -> anyhow::Result<Ticket> {
    if matches!(ticket.state, TicketState::Ordered | TicketState::Void) {
        return Ok(ticket);
    }
    Err(hinted("wrong_state", "The ticket has its work already", "See `holdback ticket show`"))
}
