//! `holdback demo`: whole jobs, from funding to receipt, on a chain inside the process.

mod folder;
mod market;
mod story;
mod town;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use holdback_grader::{Grader, Project};
use holdback_jobs::FitTask;
use holdback_protocol::money::Amount;
use holdback_protocol::task::Pay;
use holdback_protocol::verdict::Decision;
use serde_json::json;

use self::folder::Folder;
use self::market::Market;
use super::UNUSABLE;
use crate::runtime::block_on;
use crate::terminal;

/// For a task with no `[pay]`.
const DEFAULT_PAY: Pay =
    Pay { price: Amount::from_units(1_000_000), deadline_seconds: 86_400, fee: None, attempts: 1 };

/// Fund, grade and settle jobs on an embedded chain with test money, and leave their receipts
///
/// With no arguments, three providers try a small Rust task: one fixes it, one also edits CI, and one cheats.
/// Exits 0 once every job is paid or refunded, and 2 if the task is not fit to fund or a verdict is undecided.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback demo
  holdback demo --serve
  holdback demo holdback.toml fix.patch --out receipts --json")]
pub struct Arguments {
    /// A task of your own, to settle in place of the sample
    #[arg(requires = "patch")]
    task: Option<PathBuf>,
    /// Its submission: a patch file, `-` for standard input, or a commit or branch
    patch: Option<OsString>,
    /// Where to leave the receipts; each run makes a new folder inside
    #[arg(long, value_name = "DIR", default_value = "holdback-demo")]
    out: PathBuf,
    /// How often to run the tests again before funding, to find those that pass by chance
    #[arg(long, value_name = "N", default_value_t = 2)]
    repeats: u8,
    /// Run a node instead, fill it with real jobs, and sign in to its dashboard. Ctrl-C ends it
    #[arg(long, conflicts_with = "task")]
    serve: bool,
    /// With --serve: where to listen [default: a free port of this machine]
    #[arg(long, value_name = "ADDR", requires = "serve")]
    listen: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// A submission that gets a job of its own.
struct Entry {
    /// The stem of its files.
    name: &'static str,
    headline: &'static str,
    patch: Vec<u8>,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    if arguments.serve {
        return town::serve(&Folder::create_in(&arguments.out)?, arguments.listen.as_deref(), arguments.json);
    }
    let judge = |project| {
        FitTask::judge(
            Grader::prepare(project, &terminal::progress)?,
            arguments.repeats.into(),
            &terminal::progress,
        )
    };
    let (folder, task, entries) = match arguments.task.as_ref().zip(arguments.patch.as_ref()) {
        Some((file, patch)) => {
            let project = Project::open(file)?;
            let entry =
                Entry { name: "job", headline: "Your submission", patch: project.read_submission(patch)? };
            let task = judge(project)?;
            let folder = Folder::create_in(&arguments.out)?;
            folder.link_task(file)?;
            (folder, task, vec![entry])
        }
        None => {
            let folder = Folder::create_in(&arguments.out)?;
            let entries = folder.write_sample()?;
            let task = judge(Project::open(folder.path())?)?;
            (folder, task, entries)
        }
    };
    block_on(play(arguments, &folder, &task, &entries))
}

async fn play(
    arguments: &Arguments,
    folder: &Folder,
    task: &FitTask,
    entries: &[Entry],
) -> anyhow::Result<ExitCode> {
    let tell = |text: String| {
        if !arguments.json {
            terminal::print(&text);
        }
    };
    let pay = task.grader().project().task().pay.as_ref().unwrap_or(&DEFAULT_PAY);
    terminal::progress("Deploying the escrow on an embedded chain");
    let market = Market::open(task, pay, entries.len()).await?;
    let before = market.balances().await?;
    tell(story::opening(task, pay));

    let (mut jobs, mut receipts, mut all_decided) = (Vec::new(), Vec::new(), true);
    for (index, entry) in entries.iter().enumerate() {
        tell(story::heading(index, entries.len(), entry.headline));
        let outcome = market.run_job(index, &entry.patch).await?;
        let receipt = folder.save(entry, &outcome.receipt)?;
        let verdict = outcome.verdict.as_ref().map_or(Decision::Undecided, |verdict| verdict.verdict);
        if let Err(fault) = &outcome.verdict {
            terminal::report_error(&fault.clone().into());
            all_decided = false;
        }
        tell(story::job(&outcome, &receipt));
        jobs.push(json!({
            "name": entry.name,
            "verdict": verdict,
            "reason": outcome.verdict.as_ref().ok().map(|verdict| &verdict.reason),
            "state": outcome.verified.receipt.settlement.state,
            "payouts": outcome.verified.receipt.settlement.payouts,
            "receipt": absolute(&receipt)?,
            "gas": outcome.gas_used,
        }));
        receipts.push(receipt);
    }

    market.collect_fees().await?;
    let after = market.balances().await?;
    if arguments.json {
        let balances = before.iter().zip(&after);
        let balances = balances
            .map(|((name, before), (_, after))| json!({ "account": name, "before": before, "after": after }));
        let balances: Vec<_> = balances.collect();
        terminal::print_json(&json!({ "jobs": jobs, "balances": balances, "verifier": market.verifier() }))?;
    }
    tell(story::balances(&before, &after) + &story::next_steps(&receipts, market.verifier()));
    Ok(ExitCode::from(if all_decided { 0 } else { UNUSABLE }))
}

/// A program that reads the result may be in another folder.
fn absolute(path: &Path) -> std::io::Result<String> {
    Ok(std::path::absolute(path)?.to_string_lossy().into_owned())
}
