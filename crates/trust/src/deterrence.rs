//! The least audit rate at which forging does not pay, and the least stake for a given rate.
//!
//! With `n` jobs open, each forgery gaining `g` and found with chance `P`, forging them all must lose:
//! `n·(g − P·V) ≤ λ·S·(1 − (1 − P)^n)`. The left less the right is convex in `n` and zero at zero, so forging fewer
//! loses too.

use std::num::NonZeroU32;

/// Halvings of the interval, after which a float cannot tell its ends apart.
const BISECTIONS: usize = 60;

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Chance(f64);

impl Chance {
    pub const NEVER: Self = Self(0.0);
    pub const HALF: Self = Self(0.5);
    pub const CERTAIN: Self = Self(1.0);

    pub fn new(value: f64) -> Option<Self> {
        // `abs` turns a negative zero into zero.
        (0.0..=1.0).contains(&value).then_some(Self(value.abs()))
    }

    pub fn get(self) -> f64 {
        self.0
    }

    pub(crate) const fn known(value: f64) -> Self {
        Self(value.clamp(0.0, 1.0))
    }
}

/// What one owner could gain by forging, and what stands against it.
#[derive(Clone, Copy, Debug)]
pub struct Exposure {
    /// `V`: of its dearest open job.
    pub price: u128,
    /// `c`: of doing that job honestly.
    pub cost: u128,
    /// `θ`: a lower bound on its chance of honest success, such as [`crate::Record::success_at_least`].
    pub success: Chance,
    /// `n`: how many jobs it may have open, those still in their window included.
    pub allowance: NonZeroU32,
    /// `λ`: the share of its stake that a proven forgery takes.
    pub slashed: Chance,
    /// `q`: that somebody challenges a forgery which is not audited.
    pub challenged: Chance,
    /// The stake is faucet credits. Losing those costs nothing, so every job is audited.
    pub is_faucet: bool,
}

impl Exposure {
    /// `g`: what a forgery that is not found gains over honest work. One who forges at once saves the work. One who
    /// forges only after failing gains the whole price.
    pub fn gain(&self) -> f64 {
        self.gain_before_trying().max(self.price as f64)
    }

    pub(crate) fn gain_before_trying(&self) -> f64 {
        self.cost as f64 + (1.0 - self.success.0) * self.price as f64
    }

    /// The least rate that deters, where `stake` is what can be seized beyond the prices. None if auditing every job
    /// would not: honest work then loses more than a forgery that is found.
    pub fn audit_rate(&self, stake: u128) -> Option<Chance> {
        self.rate_against(self.gain(), stake)
    }

    pub(crate) fn rate_against(&self, gain: f64, stake: u128) -> Option<Chance> {
        if self.is_faucet {
            return Some(Chance::CERTAIN);
        }
        let deters = |rate: f64| {
            let (takings, stake_lost) = self.prospects(gain, rate);
            takings <= stake as f64 * stake_lost
        };
        if deters(0.0) {
            return Some(Chance::NEVER);
        }
        let (mut too_low, mut enough) = (0.0, 1.0);
        for _ in 0..BISECTIONS {
            let middle = (too_low + enough) / 2.0;
            *if deters(middle) { &mut enough } else { &mut too_low } = middle;
        }
        deters(enough).then_some(Chance(enough))
    }

    /// The least stake, rounded up, with which `rate` deters. None if no stake is enough: nothing would be found, or
    /// nothing of worth slashed.
    pub fn stake_needed(&self, rate: Chance) -> Option<u128> {
        if self.is_faucet {
            return (rate == Chance::CERTAIN).then_some(0);
        }
        match self.prospects(self.gain(), rate.0) {
            (takings, _) if takings <= 0.0 => Some(0),
            (takings, stake_lost) => Some((takings / stake_lost).ceil())
                .filter(|stake| *stake < u128::MAX as f64)
                .map(|it| it as u128),
        }
    }

    /// What forging every open job is expected to gain before any slash, and the share of the stake that it is expected
    /// to lose.
    fn prospects(&self, gain: f64, rate: f64) -> (f64, f64) {
        let (jobs, found) = (f64::from(self.allowance.get()), rate + (1.0 - rate) * self.challenged.0);
        // 1 − (1 − P)^n, without losing a tiny P to rounding.
        let any_found = -(jobs * (-found).ln_1p()).exp_m1();
        (jobs * (gain - found * self.price as f64), self.slashed.0 * any_found)
    }
}
