//! `holdback job receipt`: saves a job's receipt with its proof.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use holdback_client::CheckedReceipt;
use holdback_protocol::receipt;
use serde_json::json;

use super::{describe, find};
use crate::layout::row;
use crate::remote::Access;
use crate::remote::ids::{Prefix, short};
use crate::terminal;

/// Fetch a job's receipt, verify it, and save it with its proof from the node's log
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdback job receipt 7c1e --out job.receipt.json")]
pub struct Arguments {
    /// The job's id
    job: Prefix,
    /// Which of the job's steps, counted from 1 [default: the newest that has a receipt]
    #[arg(long, value_name = "NUMBER")]
    step: Option<u32>,
    /// The file to write, or `-` for standard output [default: ID.receipt.json]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub async fn run(arguments: &Arguments, access: &Access) -> anyhow::Result<ExitCode> {
    let client = access.connect().await?;
    let job = find::job(&client, &arguments.job).await?;
    let CheckedReceipt { file, verified, .. } = client.receipt(job.id, arguments.step).await?;
    let out = arguments.out.clone().unwrap_or_else(|| format!("{}.receipt.json", short(job.id)).into());
    if out == Path::new("-") {
        terminal::print(&String::from_utf8_lossy(&file));
        return Ok(ExitCode::SUCCESS);
    }
    terminal::write_file(&out, &file)?;
    let receipt::Settlement { state, payouts, .. } = verified.receipt.settlement;
    let mut text = row("Receipt", out.display()) + &row("State", state);
    text.extend(payouts.map(describe::payouts));
    let (proof, words) = access.save_proof(&client, &verified.receipt, &out).await?;
    text.extend(Some(words).filter(|words| !words.is_empty()).map(|words| format!("\n{words}")));
    access.report(
        &json!({ "job": job.id, "receipt": out.to_string_lossy(), "state": state, "payouts": payouts, "proof": proof }),
        &(text + "\n`holdback verify` says what it proves, and what rests on whose word"),
    )
}
