//! Plays cheating strategies against [`Record`](crate::Record) and [`Exposure`](crate::Exposure), and measures what
//! they gain over doing the same jobs honestly.

mod career;
mod strategy;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
use special::Error;

pub use strategy::Strategy;

use crate::Chance;

const USDC: u128 = 1_000_000;
const PRICE: u128 = 2 * USDC;
const COST: u128 = USDC;
const STAKES: [u128; 3] = [5 * USDC, 30 * USDC, 300 * USDC];
const SLASHED: [f64; 2] = [0.5, 1.0];
const CHALLENGED: [f64; 3] = [0.0, 0.034, 0.1];
/// The chance that a table in which nothing gains shows a gain anywhere.
const FALSE_ALARM: f64 = 0.01;

/// The rules as they are, or with one part switched off to show that it is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    Whole,
    /// The rate is set for one job at a time, and an owner opens as many as it likes.
    NoAllowance,
    /// The gain is taken to be that of forging before trying: `c + (1 − θ)·V`, without `max(…, V)`.
    NoPriceFloor,
}

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub strategy: Strategy,
    pub stake: u128,
    pub slashed: Chance,
    pub challenged: Chance,
}

/// Amounts are in the token's smallest unit.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub setting: Setting,
    /// The mean over careers of what cheating brought, less what honest work on the same jobs would have.
    pub gain: f64,
    /// Half the width of its interval, corrected for the number of cells.
    pub margin: f64,
    pub jobs: u64,
    pub forgeries: u64,
    pub audits: u64,
}

impl Cell {
    pub fn gains_significantly(&self) -> bool {
        self.gain > self.margin
    }
}

/// One cell for each strategy, stake, slashed share and chance of a challenge. `careers` must be at least 2.
pub fn simulate(rules: Rules, careers: u32, seed: u64) -> Vec<Cell> {
    let settings = settings();
    // The normal distribution's quantile, with Bonferroni's correction.
    let deviations = std::f64::consts::SQRT_2 * (1.0 - 2.0 * FALSE_ALARM / settings.len() as f64).inv_error();
    let cell = |(stream, setting): (u64, Setting)| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(stream);
        let played: Vec<career::Tally> =
            (0..careers).map(|_| career::play(rules, setting, &mut random)).collect();
        let count = f64::from(careers);
        let gain = played.iter().map(|career| career.gain).sum::<f64>() / count;
        let variance = played.iter().map(|career| (career.gain - gain).powi(2)).sum::<f64>() / (count - 1.0);
        Cell {
            setting,
            gain,
            margin: deviations * (variance / count).sqrt(),
            jobs: played.iter().map(|career| career.jobs).sum(),
            forgeries: played.iter().map(|career| career.forgeries).sum(),
            audits: played.iter().map(|career| career.audits).sum(),
        }
    };
    (0..).zip(settings).map(cell).collect()
}

fn settings() -> Vec<Setting> {
    let mut settings = Vec::new();
    for strategy in Strategy::ALL {
        for stake in STAKES {
            for slashed in SLASHED.map(Chance::known) {
                let setting =
                    |challenged| Setting { strategy, stake, slashed, challenged: Chance::known(challenged) };
                settings.extend(CHALLENGED.map(setting));
            }
        }
    }
    settings
}
