//! `holdback provider`: get listed in a node's directory.

mod file;
mod identity;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_api::{Manifest, Provider};
use holdback_client::Client;
use holdback_protocol::escrow::State;
use holdback_protocol::text::printable;
use serde_json::json;

use crate::layout::{row, words};
use crate::remote::ids::{Prefix, short};
use crate::remote::{Access, if_found, waiting};
use crate::terminal::hinted;
use crate::typed;

const FILE: &str = "provider.toml";

/// Get listed, so that buyers find you and the router hires you
#[derive(clap::Args)]
#[command(after_help = "In order, with a wallet that has money:
  holdback provider init
  holdback stake add 10    # and --arbiter, here and in the manifest, if the node suggests none
  holdback provider publish
  holdback provider trial
  holdback work --budget 1 -- my-agent")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a manifest to fill in
    Init {
        /// Where to write it
        #[arg(default_value = FILE)]
        file: PathBuf,
    },
    /// Sign a manifest, and list it in place of your earlier one
    Publish {
        /// TOML or JSON
        #[arg(default_value = FILE)]
        file: PathBuf,
    },
    /// Get the job that you must pass to become active
    Trial,
    /// Show a listing. For your own, check in, and see what it lacks
    Show {
        /// Whose listing [default: your own]
        #[arg(value_parser = typed::address)]
        provider: Option<Address>,
    },
    /// Make an ERC-8004 agent of your listing, or bring its registration file up to date. Your wallet pays the gas
    Register(identity::Rpc),
    /// Have a job's outcome recorded as an ERC-8004 validation. Your wallet pays the gas of the request
    Validate {
        /// The job's id
        job: Prefix,
        #[command(flatten)]
        rpc: identity::Rpc,
    },
    /// Leave the directory. Your reputation stays
    Withdraw,
}

pub fn run(Arguments { action, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        let provider = match action {
            Action::Init { file } => return init(access, file),
            Action::Publish { file } => {
                let (written, client) = (file::read(file)?, access.connect().await?);
                list(
                    &client,
                    Manifest {
                        provider: client.address(),
                        owner: written.owner.unwrap_or(client.address()),
                        ..written.manifest
                    },
                )
                .await?
            }
            Action::Trial => return trial(access).await,
            Action::Show { provider: Some(address) } => {
                access.connect_as_anyone().await?.provider(*address).await?
            }
            Action::Show { provider: None } => own(&access.connect().await?).await?,
            Action::Register(rpc) => identity::register(access, rpc).await?,
            Action::Validate { job, rpc } => return identity::validate(access, rpc, job).await,
            Action::Withdraw => {
                access.connect().await?.withdraw_listing().await?;
                return access.report(&json!({"listed": false}), "You are not listed any more");
            }
        };
        access.report(&provider, &described(&provider))
    })
}

fn init(access: &Access, file: &Path) -> anyhow::Result<ExitCode> {
    std::fs::File::create_new(file).and_then(|mut made| made.write_all(file::EXAMPLE.as_bytes())).map_err(
        |error| {
            hinted(
                "file_unwritable",
                format!("Could not make {}: {error}", file.display()),
                "Edit it, or name another file",
            )
        },
    )?;
    let text = format!("Wrote {}\n\nNext: edit it, then holdback provider publish", file.display());
    access.report(&json!({"file": file.to_string_lossy()}), &text)
}

/// Dates the manifest after the one that the node has, and keeps that one's agent unless it names its own.
async fn list(client: &Client, manifest: Manifest) -> anyhow::Result<Provider> {
    let earlier =
        if_found(client.provider(client.address()).await)?.map(|provider| provider.listing.manifest);
    let issued_at =
        client.now().max(earlier.as_ref().map_or(0, |earlier| earlier.issued_at.saturating_add(1)));
    let mut manifest = Manifest {
        issued_at,
        agent_id: manifest.agent_id.or(earlier.and_then(|it| it.agent_id)),
        ..manifest
    };
    let listed = loop {
        match client.list(manifest.clone()).await {
            // A listing that was withdrawn a moment ago may be of this very second.
            Err(error) if error.code() == "manifest_stale" && manifest.issued_at < issued_at + 5 => {
                manifest.issued_at += 1;
            }
            listed => break listed?,
        }
    };
    if manifest.agent_id.is_some() || listed.agent.is_none() {
        return Ok(listed);
    }
    // The node kept it from a listing that was withdrawn.
    Ok(client
        .list(Manifest { issued_at: manifest.issued_at + 1, agent_id: listed.agent, ..manifest })
        .await?)
}

async fn own(client: &Client) -> anyhow::Result<Provider> {
    if_found(client.check_in().await)?.ok_or_else(|| {
        hinted(
            "not_listed",
            format!("{} is not listed at this node", client.address()),
            "Run `holdback provider publish`",
        )
    })
}

async fn trial(access: &Access) -> anyhow::Result<ExitCode> {
    let client = access.connect().await?;
    own(&client).await?;
    let job = waiting("Waiting for the node to make a trial", client.trial()).await?;
    let id = short(job.id);
    let text = match job.state {
        State::Paid => format!("You have passed trial {id}"),
        _ => format!(
            "Your trial is job {id}: a few lines of shell, due by {}. It pays next to nothing.\n\n\
             Next: holdback work --once --job {id} --budget 1 -- YOUR-AGENT",
            typed::utc(job.terms.deadline)
        ),
    };
    access.report(&job, &text)
}

fn described(provider: &Provider) -> String {
    let manifest = &provider.listing.manifest;
    let mut text = row("Provider", manifest.provider) + &row("Name", &manifest.name);
    text.extend(manifest.description.iter().map(|description| row("About", description)));
    text.extend((manifest.owner != manifest.provider).then(|| row("Owner", manifest.owner)));
    text.extend(
        manifest
            .capabilities
            .iter()
            .map(|it| row("Offers", format!("{} for {}: {}", it.category, it.price, it.description))),
    );
    text.extend(manifest.proof.iter().map(|proof| row("Proof", words(proof))));
    text.extend(manifest.endpoints.iter().map(|it| row("Endpoint", format!("{}: {}", it.name, it.url))));
    let verified = if provider.domain_verified { "verified" } else { "not verified" };
    text.extend(manifest.domain.iter().map(|domain| row("Domain", format!("{verified}: {domain}"))));
    text.extend(manifest.agent_id.map(|agent| row("Agent", agent)));
    text += &row("Stake", format!("{}, of the {} that it needs", provider.stake, provider.stake_needed));
    let state = match (provider.active, provider.present) {
        (true, true) => "active",
        (true, false) => "active, and passed over by the router until it checks in",
        _ => "not active",
    };
    text += &row("State", format!("{state}. It last checked in at {}", typed::utc(provider.checked_at)));
    text.extend(
        provider
            .problems
            .iter()
            .map(|it| format!("\n{}\n  {}\n", printable(&it.message), printable(&it.mend))),
    );
    text
}
