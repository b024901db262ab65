//! `holdback node`: what an operator does to a node's storage.

mod audit;
mod graders;

use std::path::PathBuf;
use std::process::ExitCode;

use holdback_jobs::rotate_keys;
use holdback_node::{Copied, StartError};
use holdback_protocol::text::counted;
use serde_json::{Value, json};

use crate::options::StorageOptions;
use crate::remote;
use crate::terminal::{self, hinted};

/// Back up, restore, move and audit a node's data, rotate its keys, and admit graders
///
/// These work on the node's storage, so give them the --data, --database and --blobs that `holdback serve` has. Only
/// `restore` and `migrate` need the node to be stopped.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback node backup backups/monday
  holdback node restore backups/monday --data new-data
  holdback node migrate --database postgres://holdback@127.0.0.1/holdback --blobs s3://holdback
  holdback node audit
  holdback node rotate")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// Print the result, or the error, as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten, next_help_heading = "Storage")]
    storage: StorageOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Copy the rows, the blobs and any embedded chain to a new folder. The wallet is not copied
    Backup {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Check a backup, and copy it into an empty database. Nothing is replaced
    Restore {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Move the data folder's rows to --database, its blobs to --blobs, or both
    Migrate,
    Audit(audit::Arguments),
    /// Go on with new keys for receipts and sealed work. Old receipts and their proofs still verify
    Rotate,
    #[command(flatten)]
    Graders(graders::Action),
}

/// A result for programs and for people.
struct Report {
    value: Value,
    text: String,
    code: ExitCode,
}

impl Report {
    fn new(value: Value, text: impl Into<String>) -> Self {
        Self { value, text: text.into(), code: ExitCode::SUCCESS }
    }

    fn of_copy(deed: &str, copied: Copied, next: &str) -> Self {
        let (rows, blobs) = (counted(copied.rows as usize, "row"), counted(copied.blobs as usize, "blob"));
        Self::new(
            json!(copied),
            format!("{deed} {rows} and {blobs}, of {} KiB.\n{next}", copied.blob_bytes.div_ceil(1024)),
        )
    }
}

pub fn run(Arguments { action, json, storage }: &Arguments) -> anyhow::Result<ExitCode> {
    let storage = storage.chosen();
    remote::run(*json, async {
        let report = match action {
            Action::Backup { folder } => {
                let next =
                    "The wallet is not in the backup, and no blob opens without it. Keep a copy apart.";
                let next = &match storage.data.join("chain").exists() {
                    true => next.to_owned(),
                    false => format!(
                        "{next}\n{} has no embedded chain, so none is in it either.",
                        storage.data.display()
                    ),
                };
                Report::of_copy("Backed up", storage.back_up(folder).await.map_err(explained)?, next)
            }
            Action::Restore { folder } => {
                let next = "Put the wallet back, start the node, admit any graders again, and run `holdback node audit`.";
                Report::of_copy("Restored", storage.restore(folder).await.map_err(explained)?, next)
            }
            Action::Migrate => {
                let next = "Start the node with the same options. Once `holdback node audit` passes, what ends in .moved can go.";
                Report::of_copy("Moved", storage.migrate().await.map_err(explained)?, next)
            }
            Action::Audit(arguments) => arguments.run(&storage).await?,
            Action::Rotate => {
                let generation =
                    rotate_keys(&storage.rows().await.map_err(explained)?).await.map_err(explained)?;
                let text = format!(
                    "New jobs get the keys of generation {generation}, on running nodes within seconds. The wallet is the same."
                );
                Report::new(json!({ "generation": generation }), text)
            }
            Action::Graders(action) => action.run(&storage.rows().await.map_err(explained)?).await?,
        };
        terminal::print(&if *json { serde_json::to_string_pretty(&report.value)? } else { report.text });
        Ok(report.code)
    })
}

fn explained(error: impl Into<StartError>) -> anyhow::Error {
    match error.into() {
        StartError::Refused(denial) => hinted(denial.code, denial.detail, denial.hint),
        StartError::InUse => hinted("node_running", "A node is running on this data folder", "Stop it first"),
        other => hinted(
            "storage_failed",
            format!("Could not go on: {other}"),
            "Mend that, and run the command again",
        ),
    }
}
