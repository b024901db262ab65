//! `holdback webhook`: have a node post your events to a URL.

use std::process::ExitCode;

use futures_util::TryStreamExt;
use holdback_api::Webhook;
use holdback_protocol::text::printable;
use serde_json::json;

use crate::remote::Access;
use crate::remote::ids::{Prefix, short};

/// Have a node post your jobs' events to a URL
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback webhook add https://example.com/holdback
  holdback webhook remove 7c1e")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a URL, and print the secret that signs its deliveries (Standard Webhooks)
    Add {
        /// Where the node posts events
        url: String,
    },
    /// List your webhooks. With --json it prints their secrets too
    List,
    /// Remove a webhook by its id, or the beginning of it
    Remove {
        /// The webhook's id
        id: Prefix,
    },
}

pub fn run(Arguments { action, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        let client = access.connect().await?;
        match action {
            Action::Add { url } => {
                let added = client.post_webhook(url).await?;
                access.report(&added, &format!("{}\nSecret: {}", line(&added), printable(&added.secret)))
            }
            Action::List => {
                let all: Vec<Webhook> = client.webhooks().try_collect().await?;
                let text = all.iter().map(line).collect::<Vec<_>>().join("\n");
                access.report(&json!({ "webhooks": all }), if all.is_empty() { "No webhooks" } else { &text })
            }
            Action::Remove { id } => {
                let all: Vec<_> = client.webhooks().map_ok(|webhook| webhook.id).try_collect().await?;
                let id = id.among(all, "webhook of yours", "See `holdback webhook list`")?;
                client.delete_webhook(id).await?;
                access.report(&json!({ "removed": id }), &format!("Removed webhook {}", short(id)))
            }
        }
    })
}

fn line(webhook: &Webhook) -> String {
    let failing = match webhook.failures {
        0 => String::new(),
        failures => format!("  (failed {failures} in a row)"),
    };
    format!("{}  {}{failing}", short(webhook.id), printable(&webhook.url))
}
