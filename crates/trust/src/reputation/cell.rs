//! One agent's decayed evidence in one niche.

use super::Outcome;

/// What an outcome of weight 1 leaves of those before it.
pub(super) const SUCCESS_DECAY: f64 = 0.95;
/// The weight that a cell's outcomes approach.
pub(crate) const MEMORY: f64 = 1.0 / (1.0 - SUCCESS_DECAY);
/// Costs scatter more than successes and drift less, so they are remembered for longer.
const COST_DECAY: f64 = 0.99;
const HALF_LIFE_SECONDS: f64 = 90.0 * 86_400.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cell {
    pub passes: f64,
    pub fails: f64,
    /// Passes and all outcomes, remembered as long as costs are.
    pub long_run: (f64, f64),
    /// Of the logarithms of costs above zero.
    pub cost: Moments,
    /// The weight of jobs that cost nothing, which has no logarithm.
    pub free: f64,
    /// Of the logarithms of seconds.
    pub latency: Moments,
    updated: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Moments {
    pub weight: f64,
    pub mean: f64,
    /// The weighted sum of squared distances from the mean.
    pub scatter: f64,
}

impl Moments {
    fn add(&mut self, value: f64, weight: f64) {
        if weight > 0.0 && value.is_finite() {
            let distance = value - self.mean;
            self.weight += weight;
            self.mean += distance * weight / self.weight;
            self.scatter += weight * distance * (value - self.mean);
        }
    }

    fn scale(&mut self, factor: f64) {
        self.weight *= factor;
        self.scatter *= factor;
    }
}

impl Cell {
    pub fn outcomes(&self) -> f64 {
        self.passes + self.fails
    }

    pub fn at(mut self, now: u64) -> Self {
        if now > self.updated {
            let left = 0.5f64.powf((now - self.updated) as f64 / HALF_LIFE_SECONDS);
            self.scale(left, left, left);
            self.updated = now;
        }
        self
    }

    pub fn make_room(&mut self, outcome: &Outcome, weight: f64) {
        *self = self.at(outcome.time);
        let left = |decay: f64, is_news: bool| if is_news { decay.powf(weight) } else { 1.0 };
        let is_measured = outcome.cost_usd.is_some() || outcome.seconds.is_some();
        let is_judged = outcome.passed.is_some();
        self.scale(
            left(SUCCESS_DECAY, is_judged),
            left(COST_DECAY, is_judged),
            left(COST_DECAY, is_measured),
        );
    }

    pub fn add(&mut self, outcome: &Outcome, weight: f64) {
        if let Some(passed) = outcome.passed {
            self.long_run = (self.long_run.0 + weight * f64::from(passed), self.long_run.1 + weight);
        }
        match outcome.passed {
            Some(true) => self.passes += weight,
            Some(false) => self.fails += weight,
            None => {}
        }
        match outcome.cost_usd {
            Some(usd) if usd > 0.0 => self.cost.add(usd.ln(), weight),
            Some(_) => self.free += weight,
            None => {}
        }
        if let Some(seconds) = outcome.seconds {
            self.latency.add(seconds.max(1.0).ln(), weight);
        }
    }

    fn scale(&mut self, success: f64, long_run: f64, cost: f64) {
        self.long_run = (self.long_run.0 * long_run, self.long_run.1 * long_run);
        self.passes *= success;
        self.fails *= success;
        self.free *= cost;
        self.cost.scale(cost);
        self.latency.scale(cost);
    }
}
