//! The chance of success: a Beta posterior whose prior is how others do in the niche, moved by how this agent does
//! elsewhere.

use special::{Beta, Error};

use super::field::{ASKED, Field};
use crate::reputation::{Cell, MEMORY};

/// The prior is worth this many outcomes, and so, at most, is each other category.
const PRIOR_WEIGHT: f64 = 6.0;
/// An agent's own outcomes displace up to this share of its prior, as they do its older outcomes.
const PRIOR_DISPLACED: f64 = 0.7;
/// Recent outcomes that lie this many standard deviations below an agent's long run are a slump.
const SLUMP: f64 = 1.5;
/// The category's other niches are worth at most this many together.
const NEIGHBOURS_WEIGHT: f64 = 20.0;
/// No agent speaks for a niche with more than this many outcomes, since the most used ones are the best.
const VOICE_WEIGHT: f64 = 2.0;
/// An agent is barren once its passes weigh next to nothing beside this much, which is eight outcomes.
const BARREN_OUTCOMES: f64 = 6.5;
const BARREN_PASSES: f64 = 0.05;

#[derive(Clone, Copy)]
pub(super) struct Success {
    alpha: f64,
    beta: f64,
    /// Its doubt then stands for a fall that may go on, and is no ground for hope.
    pub is_slumping: bool,
    /// It passes nothing, here or anywhere. Its prior keeps its chance above zero, so a low price would make it the leader.
    pub is_barren: bool,
    /// The weight of its outcomes in the long run, in all categories.
    pub tried: f64,
}

impl Success {
    pub fn mean(&self) -> f64 {
        self.alpha / (self.alpha + self.beta)
    }

    /// The standard deviation of its logarithm, roughly.
    pub fn spread(&self) -> f64 {
        (self.beta / (self.alpha * (self.alpha + self.beta + 1.0))).sqrt()
    }

    pub fn quantile(&self, share: f64) -> f64 {
        share.inv_inc_beta(self.alpha, self.beta, self.alpha.ln_beta(self.beta))
    }

    /// The mean, moved as far as the quantile at `z` standard deviations lies from the median.
    pub fn at(&self, z: f64) -> f64 {
        if z == 0.0 {
            return self.mean();
        }
        let share = (0.5 + 0.5 * (z / std::f64::consts::SQRT_2).error()).clamp(1e-6, 1.0 - 1e-6);
        (self.mean() * self.quantile(share) / self.quantile(0.5)).clamp(f64::MIN_POSITIVE, 1.0)
    }
}

/// The share of `weight` that counts if it may be worth `most`.
fn capped(weight: f64, most: f64) -> f64 {
    most / (most + weight)
}

pub(super) fn posteriors(field: &Field) -> Vec<Success> {
    let usual = field.column_means((1.0, 2.0), |_, _, cell| {
        let share = capped(cell.outcomes(), VOICE_WEIGHT);
        (share * cell.passes, share * cell.outcomes())
    });
    let posterior = |row: &Vec<(usize, Cell)>| {
        let (mut own, mut near, mut lead, mut elsewhere) = ((0.0, 0.0), (0.0, 0.0), 0.0, PRIOR_WEIGHT);
        for (column, cell) in row {
            if *column == ASKED {
                own = (cell.passes, cell.fails);
            } else if field.is_in_category[*column] {
                near = (near.0 + cell.passes, near.1 + cell.fails);
            } else {
                let share = capped(cell.outcomes(), PRIOR_WEIGHT);
                lead += share * (cell.passes - usual[*column] * cell.outcomes());
                elsewhere += share * cell.outcomes();
            }
        }
        let prior = (usual[ASKED] + lead / elsewhere).clamp(0.05, 0.95);
        let share = capped(near.0 + near.1, NEIGHBOURS_WEIGHT);
        let recent = (own.0 + near.0, own.0 + own.1 + near.0 + near.1);
        let weight = PRIOR_WEIGHT * (1.0 - PRIOR_DISPLACED * (recent.1 / MEMORY).min(1.0));
        let in_category = row.iter().filter(|(column, _)| field.is_in_category[*column]);
        let overall =
            row.iter().fold((0.0, 0.0), |sums, (_, cell)| (sums.0 + cell.passes, sums.1 + cell.outcomes()));
        Success {
            is_barren: [recent, overall]
                .iter()
                .any(|(passes, all)| *passes < BARREN_PASSES && *all >= BARREN_OUTCOMES),
            tried: row.iter().map(|(_, cell)| cell.long_run.1).sum(),
            alpha: weight * prior + share * near.0 + own.0,
            beta: weight * (1.0 - prior) + share * near.1 + own.1,
            is_slumping: is_slump(recent, in_category.map(|(_, cell)| cell.long_run)),
        }
    };
    field.rows.iter().map(posterior).collect()
}

/// Each pair is passes and all outcomes.
fn is_slump((passes, all): (f64, f64), long_run: impl Iterator<Item = (f64, f64)>) -> bool {
    let long_run = long_run.fold((1.0, 2.0), |sums, more| (sums.0 + more.0, sums.1 + more.1));
    let rate = long_run.0 / long_run.1;
    rate * all - passes > SLUMP * (all * rate * (1.0 - rate)).sqrt()
}
