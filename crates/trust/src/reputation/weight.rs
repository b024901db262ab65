//! How much one hire counts: more for a dearer job, and less as one counterparty comes to dominate.

use std::collections::BTreeMap;

use super::cell::SUCCESS_DECAY;
use super::{FEE_SHARE, Hire};

/// So that no single job makes or breaks a record. A job of $15 reaches it.
const WEIGHT_MAX: f64 = 4.0;
/// How far one counterparty's weight may exceed all others' together before its jobs count less.
const LEAD_ALLOWED: f64 = 4.0;

#[derive(Clone, Copy)]
pub(super) struct Weight {
    pub added: f64,
    /// How much of the earlier evidence makes way.
    pub displacing: f64,
}

impl Weight {
    pub const FULL: Self = Self { added: 1.0, displacing: 1.0 };
}

/// The weight that each counterparty has been given. It decays as evidence does, or a provider with one steady buyer
/// would have a record that nothing changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Counterparties {
    /// Each with the `elapsed` at which it was so.
    each: BTreeMap<[u8; 20], (f64, f64)>,
    total: f64,
    /// The worth of all jobs so far.
    elapsed: f64,
}

impl Counterparties {
    /// 1 for a job of $1, and in proportion to the price below that, so that what dust can buy is bounded by its fees.
    pub fn weigh(&mut self, hire: &Hire, passed: Option<bool>) -> Weight {
        let price = hire.price_usd.max(0.0);
        let worth = price.min((1.0 + price).log2()).min(WEIGHT_MAX);
        // A pass that is not yet paid could be called off for nothing, after its record has been used.
        let worth = if passed == Some(true) { worth.min(hire.fees_usd / FEE_SHARE) } else { worth };
        self.elapsed += worth;
        self.total *= SUCCESS_DECAY.powf(worth);
        let (own, since) = self.each.entry(hire.counterparty).or_default();
        *own *= SUCCESS_DECAY.powf(self.elapsed - *since);
        let added = worth * (-(2.0 * *own - self.total - LEAD_ALLOWED).max(0.0) / 2.0).exp();
        (*own, *since) = (*own + added, self.elapsed);
        self.total += added;
        // Bad news is as fresh from the main buyer as from any other.
        Weight { added, displacing: if passed == Some(false) { worth } else { added } }
    }
}
