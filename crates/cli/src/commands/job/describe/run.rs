//! The recorded runs behind a job's work, for people.

use holdback_api::{AgentRun, RunView};
use holdback_protocol::text::counted;
use holdback_protocol::trajectory::{Level, Totals};

use crate::layout::{row, words};

pub fn run_in_brief(run: &RunView) -> String {
    let cost = run.totals.map(|totals| format!(", {}", totals.usd)).unwrap_or_default();
    format!("{}{cost}, {}", run.level, audit(run))
}

fn audit(run: &RunView) -> &'static str {
    match run.audited {
        _ if run.forged => "forged",
        None => "undecided",
        Some(true) => "graded by the node",
        Some(false) => "not audited",
    }
}

pub fn run(run: &RunView) -> String {
    let level = match run.level {
        Level::Software => "software, which is a key and no more".into(),
        level => level.to_string(),
    };
    let chance =
        run.rate_per_million.map(|rate| format!("; an audit had a chance of {}%", f64::from(rate) / 1e4));
    let mut text = row("Attestation", level);
    text.extend(run.totals.map(|totals| row("Cost", cost(&totals))));
    text += &row("Audit", format!("{}{}", audit(run), chance.unwrap_or_default()));
    text + &run.note.iter().map(|note| row("", note)).collect::<String>()
}

fn cost(totals: &Totals) -> String {
    let calls = counted(totals.model_calls as usize, "model call");
    format!("{}{}, for {calls}", if totals.estimated > 0 { "at most " } else { "" }, totals.usd)
}

pub fn agent_run(run: &AgentRun) -> String {
    let stand = run.submission.map_or(words(run.state), |number| format!("submission {number}"));
    let spent = run.totals.map(|totals| format!(", {}", cost(&totals))).unwrap_or_default();
    let note = run.note.iter().filter_map(|note| note.lines().next()).map(|note| format!(" ({note})"));
    row(&format!("Run {}", run.number), format!("{}: {stand}{spent}{}", run.agent, note.collect::<String>()))
}
