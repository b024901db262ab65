//! What a job costs: log-normal, with a level for each niche and a factor for each agent. Nothing in it has a unit, so
//! prices of any scale give the same choices.

use super::field::{ASKED, Field};
use crate::reputation::Cell;

/// Variances of a logarithm: between agents, between one agent's categories, and between its niches in one.
const BETWEEN_AGENTS: f64 = 4.0;
const BETWEEN_CATEGORIES: f64 = 0.21;
const BETWEEN_NICHES: f64 = 0.04;
/// The variance between jobs until some are seen, and how many jobs that guess is worth.
const BETWEEN_JOBS: f64 = 0.64;
const GUESS_WEIGHT: f64 = 2.0;
/// An agent's own variance counts once it has about this many jobs.
const POOLED_WEIGHT: f64 = 8.0;
/// An agent is worth trying as far as this many jobs could settle its cost.
const TRIAL_JOBS: f64 = 10.0;
const FITTING_ROUNDS: usize = 8;
/// Stands in for a price of zero.
pub(super) const NOTHING_USD: f64 = 1e-12;

#[derive(Clone, Copy)]
pub(super) struct Cost {
    /// The logarithm of the expected cost.
    pub log_mean: f64,
    /// The standard deviation of that.
    pub spread: f64,
    /// The share of the spread that a short trial would resolve.
    pub learnable: f64,
    /// Some cost of this very agent is behind it.
    pub is_own: bool,
}

impl Cost {
    pub fn known(usd: f64) -> Self {
        Self { log_mean: usd.max(NOTHING_USD).ln(), spread: 0.0, learnable: 1.0, is_own: true }
    }
}

#[derive(Clone, Copy)]
struct Normal {
    mean: f64,
    variance: f64,
}

impl Normal {
    fn given(self, value: f64, precision: f64) -> Self {
        let variance = 1.0 / (1.0 / self.variance + precision);
        Self { mean: variance * (self.mean / self.variance + value * precision), variance }
    }

    fn widened(self, by: f64) -> Self {
        Self { variance: self.variance + by, ..self }
    }
}

struct Model<'a> {
    field: &'a Field,
    /// For each column, the variance between jobs and the usual agent's log cost.
    noise: Vec<f64>,
    levels: Vec<f64>,
}

pub(super) fn posteriors(field: &Field) -> Vec<Cost> {
    let model = Model::fit(field);
    let is_any_free =
        field.rows.iter().any(|row| !has_paid(row) && row.iter().any(|(_, cell)| cell.free > 0.0));
    let posterior = |row: &Vec<(usize, Cell)>| match model.posterior(row) {
        // All who may be free cost the same, so that success decides among them and the untried get their turn.
        Cost { is_own, .. } if is_any_free && !has_paid(row) => Cost { is_own, ..Cost::known(0.0) },
        cost => cost,
    };
    field.rows.iter().map(posterior).collect()
}

fn has_paid(row: &[(usize, Cell)]) -> bool {
    row.iter().any(|(_, cell)| cell.cost.weight > 0.0)
}

/// The degrees of freedom in the scatter of its costs.
fn freedom(cell: &Cell) -> f64 {
    (cell.cost.weight - 1.0).max(0.0)
}

impl<'a> Model<'a> {
    /// Takes turns between the niches' levels and the agents' factors.
    fn fit(field: &'a Field) -> Self {
        let guess = (BETWEEN_JOBS * GUESS_WEIGHT, GUESS_WEIGHT);
        let noise = field.column_means(guess, |_, _, cell| (cell.cost.scatter, freedom(cell)));
        let mut model = Self { field, noise, levels: Vec::new() };
        let seen = field.rows.iter().filter(|row| has_paid(row)).count().max(1) as f64;
        let mut factors = vec![0.0; field.rows.len()];
        for _ in 0..FITTING_ROUNDS {
            model.levels = field.column_means((0.0, 0.0), |agent, column, cell| {
                let precision = model.precision(column, cell, BETWEEN_CATEGORIES + BETWEEN_NICHES);
                (precision * (cell.cost.mean - factors[agent]), precision)
            });
            factors = field.rows.iter().map(|row| model.factor(row, |_| true).mean).collect();
            // The usual agent's factor is zero, or levels and factors could drift apart.
            let usual = factors.iter().sum::<f64>() / seen;
            factors.iter_mut().for_each(|factor| *factor -= usual);
            model.levels.iter_mut().for_each(|level| *level += usual);
        }
        if model.levels[ASKED].is_nan() {
            model.levels[ASKED] = model.level_by_analogy();
        }
        model
    }

    /// For a niche in which nobody has spent anything yet.
    fn level_by_analogy(&self) -> f64 {
        let mean = |is_only_near: bool| {
            let columns = self.levels.iter().zip(&self.field.is_in_category);
            let known = columns.filter(|(level, is_near)| !level.is_nan() && (**is_near || !is_only_near));
            let (sum, count) = known.fold((0.0, 0.0), |(sum, count), (level, _)| (sum + level, count + 1.0));
            (count > 0.0).then(|| sum / count)
        };
        mean(true).or_else(|| mean(false)).unwrap_or(0.0)
    }

    /// Of a cell's mean, as a witness of something from which it differs by the variance `apart`.
    fn precision(&self, column: usize, cell: &Cell, apart: f64) -> f64 {
        cell.cost.weight / (self.noise[column] + apart * cell.cost.weight)
    }

    fn update(
        &self,
        belief: Normal,
        row: &[(usize, Cell)],
        apart: f64,
        uses: impl Fn(usize) -> bool,
    ) -> Normal {
        let used = row.iter().filter(|(column, cell)| uses(*column) && cell.cost.weight > 0.0);
        used.fold(belief, |belief, (column, cell)| {
            belief.given(cell.cost.mean - self.levels[*column], self.precision(*column, cell, apart))
        })
    }

    fn factor(&self, row: &[(usize, Cell)], uses: impl Fn(usize) -> bool) -> Normal {
        self.update(
            Normal { mean: 0.0, variance: BETWEEN_AGENTS },
            row,
            BETWEEN_CATEGORIES + BETWEEN_NICHES,
            uses,
        )
    }

    fn posterior(&self, row: &[(usize, Cell)]) -> Cost {
        let is_near = |column: usize| self.field.is_in_category[column];
        let category = self.factor(row, |column| !is_near(column)).widened(BETWEEN_CATEGORIES);
        let niche = self.update(category, row, BETWEEN_NICHES, |column| is_near(column) && column != ASKED);
        let Normal { mean, variance } =
            self.update(niche.widened(BETWEEN_NICHES), row, 0.0, |column| column == ASKED);

        let own = row.iter().find(|(column, _)| *column == ASKED).map(|(_, cell)| *cell).unwrap_or_default();
        let noise = (self.noise[ASKED] * POOLED_WEIGHT + own.cost.scatter) / (POOLED_WEIGHT + freedom(&own));
        let (paid, free) =
            row.iter().fold((0.0, 0.0), |sums, (_, cell)| (sums.0 + cell.cost.weight, sums.1 + cell.free));
        let paying_share = (paid + 0.5f64.powf(free)) / (paid + free + 0.5f64.powf(free));
        Cost {
            log_mean: self.levels[ASKED] + mean + noise / 2.0 + paying_share.ln(),
            spread: variance.sqrt(),
            learnable: (variance / (variance + self.noise[ASKED] / TRIAL_JOBS)).sqrt(),
            is_own: paid + free > 0.0,
        }
    }
}
