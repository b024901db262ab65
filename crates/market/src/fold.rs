//! One account's merits on one side of its jobs, folded in the chain's order.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256};
use holdback_trust::reputation::{Hire, Niche, Outcome, Reputation};

use crate::{Merit, dollars};

/// A merit's block, job and provider.
pub(crate) type Place = (u64, B256, Address);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    Provider,
    Buyer,
}

impl Merit {
    /// The two records that it counts in.
    pub fn parties(&self) -> [(Address, Side); 2] {
        [(self.provider, Side::Provider), (self.buyer, Side::Buyer)]
    }

    pub(crate) fn place(&self) -> Place {
        (self.block, self.job, self.provider)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Fold {
    pub reputation: Reputation,
    /// By category: fails, then passes.
    pub counts: BTreeMap<String, [u64; 2]>,
}

impl Fold {
    pub fn observe(&mut self, merit: &Merit, side: Side) {
        let (counterparty, stars) = match side {
            Side::Provider => (merit.buyer, merit.stars_for_provider),
            Side::Buyer => (merit.provider, merit.stars_for_buyer),
        };
        let (price_usd, fees_usd) = (dollars(merit.price), dollars(merit.fees));
        self.reputation.observe(&Outcome {
            time: merit.time,
            niche: Niche::new(&merit.category, Some(price_usd), Some(merit.input_bytes)),
            passed: merit.passed,
            cost_usd: merit.spend.map(dollars),
            seconds: merit.seconds.map(|seconds| seconds as f64),
            hire: Some(Hire { price_usd, fees_usd, counterparty: counterparty.into(), stars }),
        });
        let counts = self.counts.entry(merit.category.clone()).or_default();
        merit.passed.into_iter().for_each(|passed| counts[usize::from(passed)] += 1);
    }
}

/// Folds the merits that a ledger has let go of again, after one of them has changed.
pub struct Refold {
    pub party: (Address, Side),
    horizon: u64,
    fold: Fold,
    waiting: BTreeMap<Place, Merit>,
}

impl Refold {
    pub(crate) fn new(party: (Address, Side), horizon: u64) -> Self {
        Self { party, horizon, fold: Fold::default(), waiting: BTreeMap::new() }
    }

    /// Takes each of the party's jobs, ordered by the block of its first merit in each. Returns whether it needs more.
    pub fn take(&mut self, mut job: Vec<Merit>) -> bool {
        job.retain(|merit| merit.parties().contains(&self.party));
        let first = job.iter().map(|merit| merit.block).min().unwrap_or(0);
        self.waiting.extend(job.into_iter().map(|merit| (merit.place(), merit)));
        self.fold_below(first.min(self.horizon));
        first < self.horizon
    }

    pub(crate) fn finish(mut self) -> Fold {
        self.fold_below(self.horizon);
        self.fold
    }

    fn fold_below(&mut self, block: u64) {
        while let Some(next) = self.waiting.first_entry().filter(|next| next.key().0 < block) {
            self.fold.observe(&next.remove(), self.party.1);
        }
    }
}
