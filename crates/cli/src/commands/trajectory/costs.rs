//! `holdback trajectory costs`: what each agent has cost for each task that it solved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use holdback_harness::files;
use holdback_protocol::text::printable;
use holdback_protocol::trajectory::{Deed, Usd};
use holdback_protocol::verdict::Decision;
use serde::Serialize;

use super::show::words;
use super::source::Source;
use crate::terminal::{self, hinted};

const AGENT_CHARACTERS_MAX: usize = 100;

/// Show what each agent has cost per solved task
///
/// Failed and unfinished runs count towards the cost.
#[derive(clap::Args)]
pub struct Arguments {
    /// Runs, or folders of runs [default: all that `holdback run` and `holdback work` have kept]
    #[arg(value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Tally {
    agent: String,
    runs: u64,
    solved: u64,
    /// Runs that crashed, or were not graded.
    unfinished: u64,
    /// Runs in whose cost a bound stands in for a figure.
    estimated: u64,
    usd: Usd,
    usd_per_solved: Option<Usd>,
}

pub fn run(Arguments { folders, json }: &Arguments) -> anyhow::Result<ExitCode> {
    let kept = [crate::options::home()?.join("runs")];
    let mut runs = Vec::new();
    for folder in if folders.is_empty() { &kept[..usize::from(kept[0].exists())] } else { folders } {
        runs.extend(runs_in(folder)?);
    }
    runs.sort();
    runs.dedup();
    let mut tallies = BTreeMap::new();
    for run in runs {
        if let Err(error) = count(run, &mut tallies) {
            terminal::warning(&format!("Left out: {error}"));
        }
    }
    let mut tallies: Vec<Tally> = tallies.into_values().collect();
    tallies.sort_by_key(|tally| (tally.usd_per_solved.is_none(), tally.usd_per_solved));
    if *json {
        terminal::print_json(&serde_json::json!({"agents": tallies}))?;
    } else if tallies.is_empty() {
        terminal::print("No runs yet. Make one with `holdback run TASK -- COMMAND...`");
    } else {
        terminal::print(&table(&tallies));
    }
    Ok(ExitCode::SUCCESS)
}

fn runs_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let inside = folder.canonicalize().and_then(|folder| {
        let entries = folder.read_dir()?.map(|entry| entry.map(|entry| entry.path()));
        entries.chain([Ok(folder)]).collect::<Result<Vec<_>, _>>()
    });
    let inside = inside.map_err(|error| {
        let problem = format!("Could not read {}: {error}", folder.display());
        hinted("file_unreadable", problem, "Name a run's folder, or a folder of them")
    })?;
    Ok(inside.into_iter().filter(|path| path.join(files::BODY).is_file()).collect())
}

fn count(path: PathBuf, tallies: &mut BTreeMap<String, Tally>) -> anyhow::Result<()> {
    let mut agent = None;
    let body = Source { path, key: None }.read(|step, parts| {
        if step.deed == Deed::Launched {
            agent.get_or_insert_with(|| words(parts));
        }
        false
    })?;
    let Some(agent) = agent else { return Ok(()) };
    let verdict = body.extract.and_then(|extract| extract.seal.summary.verdict).map(|(decision, _)| decision);
    let tally = tallies.entry(agent.clone()).or_insert_with(|| Tally { agent, ..Tally::default() });
    tally.runs += 1;
    tally.solved += u64::from(verdict == Some(Decision::Pass));
    tally.unfinished += u64::from(matches!(verdict, None | Some(Decision::Undecided)));
    tally.estimated += u64::from(body.totals.estimated > 0);
    tally.usd = tally.usd + body.totals.usd;
    tally.usd_per_solved = (tally.solved > 0).then(|| tally.usd.times_rounded_up(1, tally.solved.into()));
    Ok(())
}

fn table(tallies: &[Tally]) -> String {
    let millionths =
        |usd: Usd| Usd::from_picos(usd.picos().div_ceil(1_000_000).saturating_mul(1_000_000)).to_string();
    let mut text = format!("{:>12} {:>12} {:>7} {:>5}  Agent\n", "Per solved", "Spent", "Solved", "Runs");
    for Tally { agent, runs, solved, usd, usd_per_solved, estimated, .. } in tallies {
        let (each, spent) = (usd_per_solved.map_or("-".into(), millionths), millionths(*usd));
        let agent = printable(&agent.chars().take(AGENT_CHARACTERS_MAX).collect::<String>());
        let note = if *estimated > 0 { " (partly estimated)" } else { "" };
        text += &format!("{each:>12} {spent:>12} {solved:>7} {runs:>5}  {agent}{note}\n");
    }
    text
}
