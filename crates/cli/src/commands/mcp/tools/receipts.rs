//! Fetching and verifying receipts.

use std::path::{Path, PathBuf};

use holdback_protocol::receipt::{Fault, FaultCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::jobs::{add_standing, show};
use super::values::{self, Operand};
use super::{Effect, Tool};
use crate::commands::mcp::call::Call;
use crate::commands::mcp::program::Line;
use crate::commands::mcp::refusal::{Outcome, Refusal};

/// A receipt that is cut is of no use, so one that might be is left out.
const SHOWN_BYTES_MAX: u64 = 30 << 10;

pub fn all() -> Vec<Tool> {
    vec![
        Tool::new(
            "get_receipt",
            Effect::Reads,
            "Fetch a job's signed receipt: the state and payouts that it shows, and its text if that is under 30 KiB. To check \
             it, give verify_receipt the job's id. Needs a node and a wallet.",
            get,
        ),
        Tool::new(
            "verify_receipt",
            Effect::Reads,
            "Verify a receipt: derive its verdict from its evidence and its payouts from its terms, and say what rests on whose \
             signature. Give one of `job`, `file` and `receipt`. Only `job` needs a node and a wallet, and only it shows a later ruling.",
            verify,
        ),
    ]
}

/// Returns the receipt's file in `folder`, which has its proof from the log beside it.
fn fetch(call: &Call, job: &str, step: Option<u32>, folder: &Path) -> Outcome<(PathBuf, Value)> {
    let file = std::path::absolute(folder.join("receipt.json"))?;
    let line = Line::new("job receipt").option("step", step).path("out", &file).operand(values::job(job)?);
    Ok((file, call.run(line)?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Which {
    /// The job's id, or its beginning.
    job: String,
    /// Which of the job's steps, counted from 1. By default the newest that has a receipt.
    step: Option<u32>,
}

fn get(call: &Call, Which { job, step }: Which) -> Outcome<Value> {
    let folder = tempfile::tempdir()?;
    let (file, fetched) = fetch(call, &job, step, folder.path())?;
    let bytes = file.metadata()?.len();
    let text = (bytes <= SHOWN_BYTES_MAX).then(|| std::fs::read_to_string(&file)).transpose()?;
    let mut answer = json!({
        "job": fetched["job"], "state": fetched["state"], "payouts": fetched["payouts"], "bytes": bytes, "receipt": text,
    });
    add_standing(&mut answer, &show(call, &job)?);
    Ok(answer)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Source {
    /// The id of a job, whose newest receipt is fetched.
    job: Option<String>,
    /// A receipt's file.
    file: Option<String>,
    /// A receipt's text.
    receipt: Option<String>,
    /// Fail unless this verifier's address or receipt key signed it. Without it, anyone may have.
    trust: Option<String>,
}

fn verify(call: &Call, Source { job, file, receipt, trust }: Source) -> Outcome<Value> {
    let folder = tempfile::tempdir()?;
    let receipt = match (&job, file, receipt) {
        (Some(job), None, None) => Operand::named(fetch(call, job, None, folder.path())?.0),
        (None, Some(file), None) => Operand::named(call.folder().existing("file", &file)?),
        (None, None, Some(text)) => Operand::holding(&text)?,
        _ => return Err(Refusal::argument("Give exactly one of `job`, `file` and `receipt`")),
    };
    let mut report = call.run(Line::new("verify").option("trust", trust).operand(&receipt.name))?;
    if let Some(job) = job {
        add_standing(&mut report, &show(call, &job)?);
    }
    if report["clawed_back"] == true {
        let fault =
            Fault::new(FaultCode::Overturned, "The node says that a ruling has since clawed the price back");
        report["faults"].as_array_mut().into_iter().for_each(|faults| faults.push(json!(fault)));
        (report["status"], report["trusted"]) = ("failed".into(), false.into());
    }
    Ok(report)
}
