//! Chooses among a team's own agents, and moves on to the next after a failure while the budget lasts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use holdback_api::Forecast;
use holdback_grader::Fault;
use holdback_harness::Agent;
use holdback_jobs::{random_bytes, system_time};
use holdback_market::{dollars, forecast};
use holdback_protocol::text::printable;
use holdback_protocol::trajectory::{Stop, Usd};
use holdback_protocol::verdict::Decision;
use holdback_trust::reputation::Reputation;
use holdback_trust::routing::{Aim, Candidate, Exploration, Request, choose, estimate};
use serde::{Deserialize, Serialize};

use super::experience::{self, LocalReceipt};
use super::report::RunReport;
use crate::commands::search::success;
use crate::layout::words;
use crate::terminal::{self, hinted};

#[derive(clap::Args)]
pub struct RoutingOptions {
    /// Take the agent that is expected to be best, and try none to learn about it
    #[arg(long)]
    no_explore: bool,
    /// Run only one agent: the likeliest to pass, whatever it costs within the budget
    #[arg(long)]
    one_chance: bool,
    /// The seed of the first choice. With the same receipts it gives the same choice [default: a random one]
    #[arg(long)]
    seed: Option<u32>,
}

pub struct Turn<'a> {
    /// From 1.
    pub number: usize,
    pub agent: &'a Agent,
    pub budget: Option<Usd>,
}

/// One decision of the router.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pick {
    agent: String,
    seed: u32,
    /// Who would have been chosen with exploration off.
    leader: String,
    forecasts: BTreeMap<String, Forecast>,
}

#[derive(Default, Serialize)]
pub struct Routed {
    spent: Usd,
    /// In their order. The rest of the result is the last one's.
    runs: Vec<RoutedRun>,
    /// Those that could not be started.
    skipped: BTreeSet<String>,
}

#[derive(Serialize)]
struct RoutedRun {
    #[serde(flatten)]
    pick: Pick,
    verdict: Decision,
    usd: Usd,
    trajectory: Option<String>,
}

pub fn run(
    options: &RoutingOptions,
    team: &BTreeMap<String, Agent>,
    category: &str,
    budget: Option<Usd>,
    run_turn: impl Fn(Turn<'_>) -> anyhow::Result<RunReport>,
) -> anyhow::Result<RunReport> {
    let run_and_keep = |name: &String, number, budget, pick: Option<&Pick>| {
        let (agent, start) = (&team[name], Instant::now());
        let report = run_turn(Turn { number, agent, budget })?;
        // Being cut off at what others left of the budget says nothing of an agent.
        let is_starved = number > 1 && report.record.stop == Some(Stop::OverBudget);
        if let Some(seal) = report.record.seal.clone().filter(|_| !is_starved) {
            let (seconds, category, pick) = (start.elapsed().as_secs_f64(), category.into(), pick.cloned());
            let receipt =
                LocalReceipt { agent: name.clone(), category, time: system_time(), seconds, pick, seal };
            receipt
                .keep(agent)
                .unwrap_or_else(|error| terminal::warning(&format!("No receipt was kept: {error}")));
        }
        anyhow::Ok(report)
    };
    if let Some(name) = team.keys().next().filter(|_| team.len() == 1) {
        return run_and_keep(name, 1, budget, None);
    }
    let (reputations, mut routed, mut last) = (experience::reputations(team)?, Routed::default(), None);
    let first_seed = options
        .seed
        .unwrap_or_else(|| random_bytes().iter().fold(0, |seed, byte| seed << 8 | u32::from(*byte)));
    loop {
        let (left, turn) = (budget.map(|budget| budget.saturating_sub(routed.spent)), routed.runs.len());
        let seed = first_seed.wrapping_add(turn as u32);
        let Some(pick) = options.pick(team, &reputations, &routed, category, left, seed) else { break };
        terminal::progress(&pick.for_people());
        let report = match run_and_keep(&pick.agent, turn + 1, left, Some(&pick)) {
            Err(error) if is_not_installed(&error) && routed.skipped.len() + 1 < team.len() => {
                terminal::warning(&format!("`{}` is passed over: {error}", printable(&pick.agent)));
                routed.skipped.insert(pick.agent);
                continue;
            }
            Err(error) if last.is_some() => {
                terminal::report_error(&error);
                break;
            }
            report => report?,
        };
        let (verdict, usd) = (report.graded.verdict, report.record.cost.unwrap_or_default().usd);
        let trajectory = report.record.trajectory.as_ref().map(|path| path.to_string_lossy().into_owned());
        routed.spent = routed.spent + usd;
        routed.runs.push(RoutedRun { pick, verdict, usd, trajectory });
        let is_halted = matches!(report.record.stop, Some(Stop::Interrupted | Stop::OverBudget));
        last = Some(report);
        if verdict != Decision::Fail
            || is_halted
            || options.one_chance
            || budget.is_none_or(|all| routed.spent >= all)
        {
            break;
        }
    }
    let hint = "Raise --budget, or name one agent with --agent";
    let last = last
        .ok_or_else(|| hinted("over_budget", "Every agent is expected to cost more than the budget", hint))?;
    Ok(RunReport { routing: Some(routed), ..last })
}

fn is_not_installed(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Fault>().is_some_and(|fault| fault.code == "agent_missing")
}

impl RoutingOptions {
    fn pick(
        &self,
        team: &BTreeMap<String, Agent>,
        reputations: &[Reputation],
        routed: &Routed,
        category: &str,
        budget: Option<Usd>,
        seed: u32,
    ) -> Option<Pick> {
        let names: Vec<&String> = team.keys().collect();
        let candidates: Vec<_> =
            reputations.iter().map(|reputation| Candidate { reputation, price_usd: None }).collect();
        let request = Request {
            niche: experience::niche(category),
            now: system_time(),
            budget_usd: budget.map(dollars),
            aim: if self.one_chance { Aim::Success } else { Aim::PerDollar },
            exploration: if self.no_explore || self.one_chance {
                Exploration::Off
            } else {
                Exploration::Hopeful
            },
        };
        let is_untried = |agent: usize| {
            !routed.skipped.contains(names[agent])
                && routed.runs.iter().all(|run| run.pick.agent != *names[agent])
        };
        let choice = choose(&candidates, is_untried, &request, seed.into())?;
        let estimates = estimate(&candidates, &request.niche, request.now);
        let forecasts = team.keys().cloned().zip(estimates.iter().map(forecast)).collect();
        Some(Pick {
            agent: names[choice.chosen].clone(),
            seed,
            leader: names[choice.leader].clone(),
            forecasts,
        })
    }
}

impl Pick {
    fn for_people(&self) -> String {
        let Self { agent, seed, leader, forecasts } = self;
        let cost =
            forecasts[agent].spend_usd.map_or("cost unknown".into(), |usd| format!("about ${usd:.4} a run"));
        let why = if agent == leader { String::new() } else { format!(" over `{leader}`, to learn more") };
        format!("Choosing `{agent}`{why}: success {}, {cost}, seed {seed}", success(&forecasts[agent]))
    }
}

impl Routed {
    pub fn for_people(&self) -> String {
        let run = |run: &RoutedRun| {
            format!("{}: {} for {}", printable(&run.pick.agent), words(run.verdict), run.usd)
        };
        let all = if self.runs.len() > 1 { format!(". {} in all", self.spent) } else { String::new() };
        format!("{:<13}{}{all}\n", "Agents", self.runs.iter().map(run).collect::<Vec<_>>().join("; "))
    }
}
