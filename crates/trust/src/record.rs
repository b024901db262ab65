//! What an owner's validated outcomes say of its chance of success, and whether it is on probation.

use special::Beta;

use crate::{Chance, Exposure};

/// Each outcome leaves this much of those before it, so a record rests on about its last twenty.
const DECAY: f64 = 0.95;
const QUANTILE: f64 = 0.01;
/// Passes, and not days, so that a probation cannot be waited out.
const PROBATION_PASSES: u32 = 20;

/// A Beta posterior over a uniform prior. Only outcomes that somebody else has checked may enter it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Record {
    passes: f64,
    fails: f64,
    probation_left: u32,
}

impl Record {
    pub fn observe(&mut self, passed: bool) {
        self.passes = DECAY * self.passes + f64::from(passed);
        self.fails = DECAY * self.fails + f64::from(!passed);
        self.probation_left = self.probation_left.saturating_sub(passed.into());
    }

    /// A forgery was proven. Failing alone never leads here.
    pub fn slash(&mut self) {
        self.observe(false);
        self.probation_left = PROBATION_PASSES;
    }

    pub fn is_on_probation(&self) -> bool {
        self.probation_left > 0
    }

    /// `θ`: the chance of success is higher with 99% certainty.
    pub fn success_at_least(&self) -> Chance {
        let (alpha, beta) = (1.0 + self.passes, 1.0 + self.fails);
        Chance::known(QUANTILE.inv_inc_beta(alpha, beta, alpha.ln_beta(beta)))
    }

    /// [`Exposure::audit_rate`] with this record's `θ`. On probation, every job is audited.
    pub fn audit_rate(&self, exposure: Exposure, stake: u128) -> Option<Chance> {
        Exposure { success: self.success_at_least(), ..exposure }
            .audit_rate(stake)
            .map(|rate| self.imposed(rate))
    }

    pub(crate) fn imposed(&self, rate: Chance) -> Chance {
        if self.is_on_probation() { Chance::CERTAIN } else { rate }
    }
}
