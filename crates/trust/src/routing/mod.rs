//! Chooses among agents by solved tasks per dollar, from posteriors that borrow across agents, categories and niches.

pub mod backtest;
mod cost;
mod field;
mod success;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use special::Error;

use crate::reputation::{Niche, Reputation};
use cost::Cost;
use field::Field;
use success::Success;

/// Draws are centred this many standard deviations on the hopeful side, and spread by this share of that. Draws from
/// the whole posterior would drop the leader whenever its own came out low, and pay for that in dollars.
const HOPE: f64 = 1.4;
const HOPE_SPREAD: f64 = 0.3;
/// Trying a dearer agent costs more, so its hope shrinks by this power of its cost over the leader's.
const THRIFT: f64 = 0.15;
/// Once the others have run this often, an agent that has run once gets twice the hope, or one dear run could shut it out.
const SECOND_CHANCE_AFTER: f64 = 50.0;

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub reputation: &'a Reputation,
    /// What a hire costs the chooser. None for its own agent, whose cost is the metered spend.
    pub price_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    PerDollar,
    /// For a job that cannot be tried again.
    Success,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exploration {
    /// The best expected score wins.
    Off,
    /// Thompson sampling from the hopeful side of each posterior.
    Hopeful,
    /// Thompson sampling from the whole of it, for comparison.
    Plain,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub niche: Niche,
    /// In Unix seconds.
    pub now: u64,
    /// Whoever clearly costs more is left out.
    pub budget_usd: Option<f64>,
    pub aim: Aim,
    pub exploration: Exploration,
}

/// What is expected of one candidate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub success: f64,
    /// It lies within these with 90% certainty.
    pub success_interval: (f64, f64),
    /// The weight of its own outcomes in the category.
    pub evidence: f64,
    /// The metered spend for a job, passed or failed. None if none of its own is on record.
    pub spend_usd: Option<f64>,
    /// The geometric mean in the category.
    pub seconds: Option<f64>,
    /// Expected success over expected cost. None if there is neither a price nor any spend on record.
    pub per_dollar: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    /// Its place among the candidates.
    pub chosen: usize,
    /// Who would have been chosen with exploration off.
    pub leader: usize,
}

struct Belief {
    success: Success,
    cost: Cost,
}

impl Belief {
    /// The logarithm of the score, `z` standard deviations from what is expected.
    fn score(&self, aim: Aim, z: f64) -> f64 {
        let cost_spread = if aim == Aim::PerDollar { self.cost.spread } else { 0.0 };
        // Success and cost share the surprise by how unsure each is.
        let spread = self.success.spread().hypot(cost_spread).max(f64::MIN_POSITIVE);
        let success = self.success.at(z * self.success.spread() / spread).ln();
        if aim == Aim::Success {
            success
        } else {
            success - self.cost.log_mean + z * cost_spread * cost_spread / spread
        }
    }
}

fn beliefs(field: &Field, candidates: &[Candidate<'_>]) -> Vec<Belief> {
    let belief = |((success, spend), candidate): ((Success, Cost), &Candidate<'_>)| Belief {
        success,
        cost: candidate.price_usd.map_or(spend, Cost::known),
    };
    success::posteriors(field).into_iter().zip(cost::posteriors(field)).zip(candidates).map(belief).collect()
}

/// One for each candidate. Each depends on the others too, since they show how hard and how dear such jobs are.
pub fn estimate(candidates: &[Candidate<'_>], niche: &Niche, now: u64) -> Vec<Estimate> {
    let field = Field::of(candidates, niche, now);
    let estimate = |(agent, (success, spend)): (usize, (Success, Cost))| {
        let spend_usd = spend.is_own.then(|| spend.log_mean.exp());
        let cost = candidates[agent].price_usd.or(spend_usd);
        let in_category = || field.rows[agent].iter().filter(|(column, _)| field.is_in_category[*column]);
        let timed: f64 = in_category().map(|(_, cell)| cell.latency.weight).sum();
        let log_seconds: f64 = in_category().map(|(_, cell)| cell.latency.weight * cell.latency.mean).sum();
        Estimate {
            success: success.mean(),
            success_interval: (success.quantile(0.05), success.quantile(0.95)),
            evidence: in_category().map(|(_, cell)| cell.outcomes()).sum(),
            spend_usd,
            seconds: (timed > 0.0).then(|| (log_seconds / timed).exp()),
            per_dollar: cost.map(|usd| success.mean() / usd.max(cost::NOTHING_USD)),
        }
    };
    success::posteriors(&field).into_iter().zip(cost::posteriors(&field)).enumerate().map(estimate).collect()
}

/// The same arguments give the same choice. Those for which `is_open` says no are only learned from. None if nobody
/// is left within the budget.
pub fn choose(
    candidates: &[Candidate<'_>],
    is_open: impl Fn(usize) -> bool,
    request: &Request,
    seed: u64,
) -> Option<Choice> {
    let beliefs = beliefs(&Field::of(candidates, &request.niche, request.now), candidates);
    let is_affordable = |agent: usize| {
        let Cost { is_own, log_mean, spread, .. } = beliefs[agent].cost;
        let cost = candidates[agent].price_usd.or(is_own.then(|| (log_mean - spread).exp()));
        request.budget_usd.zip(cost).is_none_or(|(budget, cost)| cost <= budget)
    };
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut open: Vec<usize> =
        (0..candidates.len()).filter(|agent| is_open(*agent) && is_affordable(*agent)).collect();
    let is_barren = |agent: &usize| beliefs[*agent].success.is_barren;
    if !open.iter().all(is_barren) {
        // It may have been mended, so it gets a turn, ever more rarely.
        let explores = request.exploration != Exploration::Off;
        open.retain(|agent| {
            !is_barren(agent) || (explores && uniform(&mut random) * beliefs[*agent].success.tried < 1.0)
        });
    }
    let are_all_barren = open.iter().all(is_barren);
    let leading = open.iter().filter(|agent| are_all_barren || !is_barren(agent));
    let leader = best(leading.map(|agent| (*agent, beliefs[*agent].score(request.aim, 0.0))))?;
    let is_late = beliefs.iter().map(|belief| belief.success.tried).sum::<f64>() > SECOND_CHANCE_AFTER;
    let drawn = |agent: usize| {
        let Cost { log_mean, learnable, .. } = beliefs[agent].cost;
        let thrift = (THRIFT * (beliefs[leader].cost.log_mean - log_mean).min(0.0)).exp();
        let has_run_once =
            candidates[agent].price_usd.is_none() && (0.5..1.5).contains(&beliefs[agent].success.tried);
        let hope = if is_late && has_run_once { 2.0 * HOPE } else { HOPE };
        let z = match request.exploration {
            Exploration::Off => 0.0,
            Exploration::Plain => normal(&mut random),
            Exploration::Hopeful if beliefs[agent].success.is_slumping => 0.0,
            Exploration::Hopeful if request.aim == Aim::Success => {
                HOPE * (1.0 + HOPE_SPREAD * normal(&mut random))
            }
            Exploration::Hopeful => hope * thrift * learnable * (1.0 + HOPE_SPREAD * normal(&mut random)),
        };
        (agent, beliefs[agent].score(request.aim, z))
    };
    Some(Choice { chosen: best(open.into_iter().map(drawn))?, leader })
}

/// The first of equals.
fn best(scores: impl Iterator<Item = (usize, f64)>) -> Option<usize> {
    scores.min_by(|one, other| other.1.total_cmp(&one.1)).map(|(agent, _)| agent)
}

/// Strictly between 0 and 1.
fn uniform(random: &mut ChaCha8Rng) -> f64 {
    ((random.next_u64() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
}

fn normal(random: &mut ChaCha8Rng) -> f64 {
    std::f64::consts::SQRT_2 * (2.0 * uniform(random) - 1.0).inv_error()
}
