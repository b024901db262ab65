//! `holdback trajectory costs`: what each agent has cost for each task that it solved.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::B256;
use holdback_harness::files;
use holdback_protocol::text::printable;
use holdback_protocol::trajectory::{Deed, Usd};
use holdback_protocol::verdict::Decision;
use serde::Serialize;

use super::show::command_line;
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
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Tally {
    agent: String,
    models: BTreeSet<String>,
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
    let (mut tallies, mut seen) = (BTreeMap::new(), BTreeSet::new());
    for run in runs {
        if let Err(error) = count(run, &mut seen, &mut tallies) {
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
    if folder.is_file() {
        return Ok(vec![folder.into()]);
    }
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

/// `seen` holds the salts of the runs' first steps, by which a copy is known.
fn count(
    path: PathBuf,
    seen: &mut BTreeSet<B256>,
    tallies: &mut BTreeMap<(String, BTreeSet<String>), Tally>,
) -> anyhow::Result<()> {
    let (mut agent, mut models, mut salt) = (None, BTreeSet::new(), None);
    let body = Source { path, key: None }.read(|step, parts| {
        salt.get_or_insert(step.salt);
        match &step.deed {
            Deed::Launched => _ = agent.get_or_insert_with(|| command_line(parts)),
            Deed::Model { model, .. } => _ = models.insert(model.clone()),
            _ => {}
        }
        false
    })?;
    let Some(agent) = agent.filter(|_| salt.is_some_and(|salt| seen.insert(salt))) else { return Ok(()) };
    let verdict = body.extract.and_then(|extract| extract.seal.summary.verdict).map(|(decision, _)| decision);
    let tally = tallies.entry((agent.clone(), models.clone())).or_insert_with(|| Tally {
        agent,
        models,
        ..Tally::default()
    });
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
    for Tally { agent, models, runs, solved, usd, usd_per_solved, estimated, .. } in tallies {
        let (each, spent) = (usd_per_solved.map_or("-".into(), millionths), millionths(*usd));
        let agent = printable(&agent.chars().take(AGENT_CHARACTERS_MAX).collect::<String>());
        let models: String = models.iter().map(|model| format!(" [{}]", printable(model))).collect();
        let note = if *estimated > 0 { " (partly estimated)" } else { "" };
        text += &format!("{each:>12} {spent:>12} {solved:>7} {runs:>5}  {agent}{models}{note}\n");
    }
    text
}
