//! Plays routing policies over known outcomes: each task once, in a seeded order, from a cold start, and seeing only
//! the chosen agent's result.

use std::collections::BTreeMap;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::cost::NOTHING_USD;
use super::{Aim, Candidate, Exploration, Request, best, choose, uniform};
use crate::reputation::{Niche, Outcome, Reputation};

/// One task, and how each agent that tried it did. Only those can be chosen for it.
pub struct Task {
    pub category: String,
    pub tries: Vec<Try>,
}

#[derive(Clone, Copy, Debug)]
pub struct Try {
    /// Agents count from 0.
    pub agent: usize,
    pub passed: bool,
    pub cost_usd: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// The router as `holdback run` uses it.
    Default,
    PlainThompson,
    NoExploration,
    QualityAlone,
    Random,
    /// The agent with the most solved per dollar in each category, which no policy can know.
    Hindsight,
}

impl Policy {
    pub const ALL: [Self; 6] = [
        Self::Default,
        Self::PlainThompson,
        Self::NoExploration,
        Self::QualityAlone,
        Self::Random,
        Self::Hindsight,
    ];
}

/// The tries that `policy` chose, in their order.
pub fn play(tasks: &[Task], policy: Policy, seed: u64) -> Vec<Try> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut order: Vec<(u64, &Task)> = tasks.iter().map(|task| (random.next_u64(), task)).collect();
    order.sort_by_key(|(place, _)| *place);
    let agents = tasks.iter().flat_map(|task| &task.tries).map(|it| it.agent + 1).max().unwrap_or(0);
    let (aim, exploration) = match policy {
        Policy::Default => (Aim::PerDollar, Exploration::Hopeful),
        Policy::PlainThompson => (Aim::PerDollar, Exploration::Plain),
        Policy::NoExploration => (Aim::PerDollar, Exploration::Off),
        Policy::QualityAlone => (Aim::Success, Exploration::Plain),
        Policy::Random => {
            let any = |task: &Task| {
                task.tries.get((uniform(&mut random) * task.tries.len() as f64) as usize).copied()
            };
            return order.into_iter().map(|(_, task)| task).filter_map(any).collect();
        }
        Policy::Hindsight => return in_hindsight(&order, agents),
    };
    // With exploration off the first of equals wins, and that must not depend on the file's order.
    let mut seats: Vec<usize> = (0..agents).collect();
    seats.sort_by_cached_key(|_| random.next_u64());
    let mut reputations = vec![Reputation::default(); agents];
    let route = |(_, task): (u64, &Task)| {
        let mut tries = vec![None; agents];
        task.tries.iter().for_each(|it| tries[seats[it.agent]] = Some(*it));
        let niche = Niche::new(&task.category, None, None);
        let request = Request { niche, now: 0, budget_usd: None, aim, exploration };
        let candidates: Vec<_> =
            reputations.iter().map(|reputation| Candidate { reputation, price_usd: None }).collect();
        let seat = choose(&candidates, |seat| tries[seat].is_some(), &request, random.next_u64())?.chosen;
        let seen = tries[seat]?;
        let (passed, cost_usd) = (Some(seen.passed), Some(seen.cost_usd));
        reputations[seat].observe(&Outcome {
            time: 0,
            niche: request.niche,
            passed,
            cost_usd,
            seconds: None,
            hire: None,
        });
        Some(seen)
    };
    order.into_iter().filter_map(route).collect()
}

fn in_hindsight(order: &[(u64, &Task)], agents: usize) -> Vec<Try> {
    let mut totals = BTreeMap::<&str, Vec<(f64, f64)>>::new();
    for (_, task) in order {
        let totals = totals.entry(&task.category).or_insert_with(|| vec![(0.0, NOTHING_USD); agents]);
        for it in &task.tries {
            totals[it.agent] = (totals[it.agent].0 + f64::from(it.passed), totals[it.agent].1 + it.cost_usd);
        }
    }
    let pick = |(_, task): &(u64, &Task)| {
        let per_dollar = |it: &Try| totals[&*task.category][it.agent].0 / totals[&*task.category][it.agent].1;
        best(task.tries.iter().map(per_dollar).enumerate()).map(|place| task.tries[place])
    };
    order.iter().filter_map(pick).collect()
}
