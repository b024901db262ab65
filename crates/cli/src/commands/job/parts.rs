//! The parts that work was made with, for the commands that submit and collect a job or a ticket.

use std::path::{Path, PathBuf};

use holdback_client::{Client, Commission};
use holdback_protocol::receipt::RECEIPT_BYTES_MAX;
use holdback_protocol::receipt::composite::PARTS_MAX;
use serde_json::{Value, json};

use crate::remote::problem_of;
use crate::terminal::{self, hinted};
use crate::written;

const COMPOSITE: &str = "composite.json";

#[derive(clap::Args)]
pub struct Parts {
    /// The receipt of work that you bought and built this on, or its composite.json; may be given several times
    #[arg(long = "part", value_name = "FILE", num_args = 1..)]
    files: Vec<PathBuf>,
}

impl Parts {
    /// Before the work, so that a refusal spends no attempt.
    pub async fn send(&self, client: &Client, of: Commission, work: &[u8]) -> anyhow::Result<()> {
        let (mut parts, mut bytes) = (Vec::new(), 0);
        for file in &self.files {
            let part = written::bytes(file, RECEIPT_BYTES_MAX as u64 >> 20)?;
            bytes += part.len();
            if bytes > RECEIPT_BYTES_MAX || parts.len() == PARTS_MAX {
                return Err(hinted("parts_invalid", "The parts are too many, or too large", "Name fewer"));
            }
            parts.push(part);
        }
        if !parts.is_empty() {
            client.name_parts(of, work, &parts).await?;
        }
        Ok(())
    }
}

/// Writes the composite beside the receipt in `folder`, if there is one. Adds its path to `value`, and returns the same
/// in words. The work is paid for whatever became of its parts, so a fault of theirs is only a warning.
pub async fn save(
    client: &Client,
    of: Commission,
    folder: &Path,
    value: &mut Value,
) -> anyhow::Result<String> {
    let (receipt, file) = (std::fs::read(folder.join(super::collected::RECEIPT))?, folder.join(COMPOSITE));
    match client.composite(of, &receipt).await {
        Ok(Some((composite, _))) => {
            terminal::write_file(&file, &composite)?;
            value["composite"] = json!(file.to_string_lossy());
            let about = "The receipt, with those of the parts that the provider bought. Check it with `holdback verify`";
            return Ok(format!("{}\n  {about}\n", file.display()));
        }
        Ok(None) => {}
        Err(error) => {
            let problem = problem_of(error.into());
            terminal::warning(&format!("The receipts of the work's parts were not saved. {problem}"));
            value["composite_problem"] = json!(problem);
        }
    }
    Ok(String::new())
}
