//! How much one hire counts: more for a dearer job, and less as one counterparty comes to dominate.

use std::collections::BTreeMap;

use super::Hire;

/// So that no single job makes or breaks a record. A job of $15 reaches it.
const WEIGHT_MAX: f64 = 4.0;
/// How far one counterparty's weight may exceed all others' together before its jobs count less.
const LEAD_ALLOWED: f64 = 4.0;

/// The weight that each counterparty has been given.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Custom {
    each: BTreeMap<[u8; 20], f64>,
    total: f64,
}

impl Custom {
    /// 1 for a job of $1, and in proportion to the price below that, so that what dust can buy is bounded by its fees.
    pub fn weigh(&mut self, hire: &Hire) -> f64 {
        let own = self.each.entry(hire.counterparty).or_default();
        let excess = (2.0 * *own - self.total - LEAD_ALLOWED).max(0.0);
        let price = hire.price_usd.max(0.0);
        let weight = price.min((1.0 + price).log2()).min(WEIGHT_MAX) * (-excess / 2.0).exp();
        *own += weight;
        self.total += weight;
        weight
    }
}
