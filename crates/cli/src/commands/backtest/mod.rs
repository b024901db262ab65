//! `holdback backtest`: what each way of choosing would have solved and spent, on known outcomes.

mod numbers;
mod outcomes;
mod plot;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use holdback_protocol::text::{counted, printable};
use holdback_trust::routing::backtest::{Policy, Try, play};
use serde::Serialize;

use self::outcomes::Outcomes;
use crate::terminal;

const CURVE_POINTS: usize = 100;

/// Compare ways of choosing among agents, on a table of their known outcomes
///
/// Each policy meets each task once, in a seeded order and from a cold start, and sees only the result of the agent that
/// it chose. `default` is the router of `holdback run` and `holdback hire`.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdback backtest outcomes.csv --seeds 20 --plot backtest.svg")]
pub struct Arguments {
    /// A CSV file with the columns agent, task, category, resolved and cost_usd
    file: PathBuf,
    /// How many orders to play
    #[arg(long, default_value_t = 20, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    seeds: u32,
    /// The first order's seed
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Where to draw tasks solved against dollars spent
    #[arg(long, default_value = "backtest.svg", value_name = "FILE")]
    plot: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// Means over the seeds.
#[derive(Serialize)]
struct Score {
    policy: &'static str,
    solved: f64,
    cost_usd: f64,
    /// All solved over all spent. Null if nothing was.
    solved_per_dollar: Option<f64>,
    /// That of the worst seed, and of the best.
    range: Option<(f64, f64)>,
    /// The share of the tasks that each agent got.
    agents: BTreeMap<String, f64>,
    /// Dollars and tasks solved, at even steps through the tasks.
    #[serde(skip)]
    curve: Vec<(f64, f64)>,
}

pub fn run(Arguments { file, seeds, seed, plot, json }: &Arguments) -> anyhow::Result<ExitCode> {
    if plot.canonicalize().is_ok_and(|plot| file.canonicalize().is_ok_and(|file| file == plot)) {
        return Err(terminal::hinted(
            "out_exists",
            "The plot would overwrite the table",
            "Name another file with --plot",
        ));
    }
    let outcomes = outcomes::read(file)?;
    let lonely = outcomes.tasks.iter().filter(|task| task.tries.len() == 1).count();
    if lonely > 0 && outcomes.agents.len() > 1 {
        let problem =
            "only one agent to choose. Check that a task and its category are spelt alike in each row";
        terminal::warning(&format!("For {}, there is {problem}", counted(lonely, "task")));
    }
    let seeds = u64::from(*seed)..u64::from(*seed) + u64::from(*seeds);
    let scores = std::thread::scope(|scope| {
        let (outcomes, seeds) = (&outcomes, &seeds);
        let plays = Policy::ALL.map(|policy| scope.spawn(move || score(outcomes, policy, seeds.clone())));
        plays.map(|play| play.join().expect("a backtest does not panic"))
    });
    terminal::write_file(plot, plot::draw(&scores).as_bytes())?;
    let (tasks, agents, seeds) = (outcomes.tasks.len(), outcomes.agents.len(), seeds.count());
    if *json {
        let (plot, [Score { solved, cost_usd, .. }, ..]) = (plot.to_string_lossy(), &scores);
        terminal::print_json(
            &serde_json::json!({"solved": solved, "cost_usd": cost_usd, "tasks": tasks, "agents": agents, "seeds": seeds, "policies": scores, "plot": plot}),
        )?;
    } else {
        let [tasks, agents, seeds] =
            [(tasks, "task"), (agents, "agent"), (seeds, "seed")].map(|(count, noun)| counted(count, noun));
        terminal::print(&format!(
            "{tasks}, {agents}, means of {seeds}\n\n{}\nWrote {}",
            table(&scores),
            plot.display()
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn score(outcomes: &Outcomes, policy: Policy, seeds: std::ops::Range<u64>) -> Score {
    let (count, tasks) = (seeds.clone().count() as f64, outcomes.tasks.len());
    let (mut steps, mut uses, mut ratios) =
        (vec![(0.0, 0.0); CURVE_POINTS], vec![0u64; outcomes.agents.len()], Vec::new());
    for seed in seeds {
        let (mut spent, mut solved) = (0.0, 0.0);
        for (place, Try { agent, passed, cost_usd }) in
            play(&outcomes.tasks, policy, seed).into_iter().enumerate()
        {
            let step = &mut steps[place * CURVE_POINTS / tasks];
            *step = (step.0 + cost_usd, step.1 + f64::from(passed));
            (spent, solved, uses[agent]) = (spent + cost_usd, solved + f64::from(passed), uses[agent] + 1);
        }
        ratios.extend((spent > 0.0).then(|| solved / spent));
    }
    let (mut cost_usd, mut solved) = (0.0, 0.0);
    let add = |step: (f64, f64)| {
        (cost_usd, solved) = (cost_usd + step.0, solved + step.1);
        (cost_usd / count, solved / count)
    };
    let curve = steps.into_iter().map(add).collect();
    let shares =
        outcomes.agents.iter().cloned().zip(uses.into_iter().map(|uses| uses as f64 / count / tasks as f64));
    Score {
        policy: name(policy),
        solved: solved / count,
        cost_usd: cost_usd / count,
        solved_per_dollar: (cost_usd > 0.0).then(|| solved / cost_usd),
        range: ratios.iter().copied().reduce(f64::min).zip(ratios.iter().copied().reduce(f64::max)),
        agents: shares.filter(|(_, share)| *share > 0.0).collect(),
        curve,
    }
}

fn name(policy: Policy) -> &'static str {
    match policy {
        Policy::Default => "default",
        Policy::PlainThompson => "plain-thompson",
        Policy::NoExploration => "no-exploration",
        Policy::QualityAlone => "quality-alone",
        Policy::Random => "random",
        Policy::Hindsight => "hindsight",
    }
}

fn table(scores: &[Score]) -> String {
    let mut text = format!(
        "{:<15}{:>10}{:>20}{:>9}{:>11}  Chosen most\n",
        "Policy", "Solved/$", "Worst to best seed", "Solved", "Spent"
    );
    for Score { policy, solved, cost_usd, solved_per_dollar, range, agents, .. } in scores {
        let (ratio, spent) =
            (solved_per_dollar.map_or("-".into(), figure), format!("${}", figure(*cost_usd)));
        let range =
            range.map_or("-".into(), |(worst, best)| format!("{} to {}", figure(worst), figure(best)));
        let most = agents.iter().max_by(|one, other| one.1.total_cmp(other.1));
        let most = most
            .map(|(agent, share)| format!("{} ({:.0}%)", printable(agent), 100.0 * share))
            .unwrap_or_default();
        text += &format!("{policy:<15}{ratio:>10}{range:>20}{solved:>9.1}{spent:>11}  {most}\n");
    }
    text
}

/// With at least three digits that count, at any scale of prices.
fn figure(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 12.0) as usize } else { 0 };
    format!("{value:.decimals$}")
}
