//! `holdback job accept`, `base` and `link`: what a provider does before it has work to submit.

use std::path::PathBuf;
use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_client::Client;
use holdback_grader::package;
use holdback_protocol::escrow::{Outcome, State, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::text::printable;
use serde_json::json;

use super::{backing, describe, find};
use crate::layout::row;
use crate::remote::evidence::Evidence;
use crate::remote::ids::{Prefix, short};
use crate::remote::saved::{self, SavedJob};
use crate::remote::{Access, waiting};
use crate::{terminal, typed};

/// Take a funded job, and lock the stake that it asks for
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdback job accept 7c1e --payee 0xSAVINGS")]
pub struct Accept {
    /// The job's id
    job: Prefix,
    /// Be paid at another address, whose stake is then locked. Its owner must have enrolled you
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    payee: Option<Address>,
}

/// Get the code to work on, as a git repository with one commit
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdback job base 7c1e --out copy")]
pub struct Base {
    /// The job's id
    job: Prefix,
    /// A new or empty folder [default: job-ID]
    #[arg(long, short, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

/// Let each push to a GitHub branch submit its head
///
/// Prints what to enter in the repository's webhook settings. A push that is graded spends an attempt.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdback job link 7c1e https://github.com/me/fork.git --branch work")]
pub struct Link {
    /// The job's id
    job: Prefix,
    /// The HTTPS URL that the node fetches from
    repository: String,
    /// The branch whose pushes count
    #[arg(long, default_value = "work")]
    branch: String,
}

pub async fn accept(arguments: &Accept, access: &Access) -> anyhow::Result<ExitCode> {
    let client = access.connect().await?;
    let job = find::job(&client, &arguments.job).await?;
    if job.state == State::Funded {
        tell_of_stake(access, &client, &job.terms, job.terms.due(client.now()), arguments.payee).await?;
    }
    SavedJob::save(&client, &job.terms, None)?;
    let job = waiting("Waiting for the chain", client.accept(&job, arguments.payee)).await?;
    saved::keep(&client, &job).await?;
    access.report(&job, &describe::job(&job))
}

/// What a pass pays the provider.
pub fn share_of(terms: &Terms) -> Amount {
    terms.payouts(Outcome::Paid { attempts_used: 0 }).map(|payouts| payouts.provider).unwrap_or_default()
}

/// Before a provider signs for work that would be `due` then: who would judge it, and what it would lock.
pub async fn tell_of_stake(
    access: &Access,
    client: &Client,
    terms: &Terms,
    due: u64,
    payee: Option<Address>,
) -> anyhow::Result<()> {
    backing::tell(access, client, terms).await?;
    if terms.stake != 0 {
        let (stake, owner) = (Amount::from_units(terms.stake), payee.unwrap_or(client.address()));
        let end =
            typed::utc(due.saturating_add(terms.gradingTime.into()).saturating_add(terms.window.into()));
        terminal::note(&format!(
            "The job locks {stake} of the stake of {owner}, until {end} at the latest or until its case ends. \
             A proven forgery also loses all that other jobs have not locked"
        ));
    }
    Ok(())
}

pub async fn base(arguments: &Base, access: &Access) -> anyhow::Result<ExitCode> {
    let client = access.connect().await?;
    let job = find::job(&client, &arguments.job).await?;
    let id = short(job.id);
    let folder = arguments.out.clone().unwrap_or_else(|| format!("job-{id}").into());
    let download = tempfile::NamedTempFile::new()?;
    terminal::progress("Fetching the base");
    client.base(job.id, download.path()).await?;
    package::check_out(download.path(), &folder)?;
    if job.terms.is_disputable() && !job.roles.is_empty() {
        Evidence::of(job.id)?.keep_base(download.path())?;
    }
    let name = folder.to_string_lossy();
    let typed = shlex::try_quote(&name).unwrap_or_default();
    access.report(
        &json!({ "job": job.id, "folder": name, "commit": job.task.map(|task| task.commit) }),
        &format!("The base is in {name}. It is a stranger's code, so run it with care\n\nNext: change it, then holdback job submit {id} {typed}"),
    )
}

pub async fn link(arguments: &Link, access: &Access) -> anyhow::Result<ExitCode> {
    let client = access.connect().await?;
    let job = find::job(&client, &arguments.job).await?;
    let link = client.link(&job, &arguments.repository, &arguments.branch).await?;
    let url = format!("{}{}", client.url(), link.path);
    let settings =
        row("Payload URL", &url) + &row("Content type", "application/json") + &row("Secret", &link.secret);
    access.report(
        &json!({ "job": job.id, "url": url, "secret": link.secret }),
        &format!("Add a webhook for pushes to {}:\n{settings}", printable(&arguments.repository)),
    )
}
