//! `holdback log`: look at a node's receipt log.

use std::path::PathBuf;
use std::process::ExitCode;

use holdback_api::Log;
use holdback_client::LogReader;
use holdback_protocol::text::printable;
use serde_json::json;

use crate::remote::Access;
use crate::remote::log::remembering;
use crate::terminal;
use crate::typed::utc;

/// Show a node's receipt log, and check that it has only grown since you last looked
///
/// It needs no wallet.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback log --out today.checkpoint
  holdback verify job.receipt.json --since today.checkpoint --node http://127.0.0.1:8402")]
pub struct Arguments {
    /// Save the newest checkpoint, for `holdback verify --since`
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    access: Access,
}

pub fn run(Arguments { out, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        let client = access.connect_as_anyone().await?;
        let Log { anchored, anchor_due, .. } = client.log().await?;
        let read = async |reader: &mut LogReader| {
            Ok((reader.newest().map(|seen| seen.head().size), reader.checkpoint().await?))
        };
        let (seen, checkpoint) = remembering(&client, access.repin, read).await?;
        let (origin, head) = (checkpoint.origin(), checkpoint.head());
        let rest = anchor_due.map(|due| format!("; the rest is due at {}", utc(due))).unwrap_or_default();
        let history = match seen {
            Some(size) => format!("agrees with the checkpoint of size {size} that you saw before"),
            None => "this is the first checkpoint that you see; it is remembered".to_owned(),
        };
        let mut text = format!(
            "Log       {}\nEntries   {}\nRoot      {}\nAnchored  {anchored}, says the node{rest}\nHistory   {history}\n",
            printable(origin),
            head.size,
            head.root
        );
        if let Some(out) = out {
            terminal::write_file(out, checkpoint.to_string().as_bytes())?;
            text += &format!("Saved     {}\n", out.display());
        }
        let value = json!({
            "origin": origin, "size": head.size, "root": head.root, "anchored": anchored, "anchor_due": anchor_due,
            "seen_before": seen, "checkpoint": checkpoint.to_string(),
        });
        access.report(&value, &text)
    })
}
