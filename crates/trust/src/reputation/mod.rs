//! What validated outcomes say of one agent. It is a fold over them in order, so a correction means folding again.

mod cell;
mod niche;
mod weight;

use std::collections::BTreeMap;

pub(crate) use cell::{Cell, MEMORY};
pub use niche::Niche;
use weight::{Counterparties, Weight};

/// A provider has proved itself in the dearest band at or above which its passes have this much weight, which
/// no single job has.
const PROOF_WEIGHT: f64 = 5.0;
/// What anyone may take, in dollars.
const ENTRY_CEILING: f64 = 5.0;
/// Stars are drawn to the middle as if this much weight had given 3.
const RATING_PRIOR_WEIGHT: f64 = 2.0;

/// The escrow's share of a price that is paid.
const FEE_SHARE: f64 = 0.03;

/// One finished job. Dollars are floats here, since no money moves by them.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// In Unix seconds.
    pub time: u64,
    pub niche: Niche,
    /// None if nobody but the provider vouches for the result. Its cost still counts.
    pub passed: Option<bool>,
    /// What the agent spent, if that is known.
    pub cost_usd: Option<f64>,
    pub seconds: Option<f64>,
    /// None for the chooser's own agent, whose outcomes all count in full.
    pub hire: Option<Hire>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hire {
    pub price_usd: f64,
    /// What neither party got back. A job that was refunded may have cost nothing, whatever its price.
    pub fees_usd: f64,
    pub counterparty: [u8; 20],
    /// The counterparty's rating, from 1 to 5.
    pub stars: Option<u8>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reputation {
    cells: BTreeMap<Niche, Cell>,
    counterparties: Counterparties,
    /// Weighted, like `rated`.
    stars: f64,
    rated: f64,
}

/// Stars from 1 to 5, each counted by the weight of the job that it was given for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rating {
    pub stars: f64,
    pub weight: f64,
}

impl Reputation {
    pub fn observe(&mut self, outcome: &Outcome) {
        let Weight { added: weight, displacing } =
            outcome.hire.map_or(Weight::FULL, |hire| self.counterparties.weigh(&hire, outcome.passed));
        self.cells.entry(outcome.niche.clone()).or_default();
        // News of any part of a category displaces what was known of all of it.
        for (niche, cell) in
            self.cells.iter_mut().filter(|(niche, _)| niche.category == outcome.niche.category)
        {
            cell.make_room(outcome, displacing);
            if *niche == outcome.niche {
                cell.add(outcome, weight);
            }
        }
        if let Some(Hire { stars: Some(stars), fees_usd, .. }) = outcome.hire {
            let weight = weight.min(fees_usd / FEE_SHARE);
            self.stars += weight * f64::from(stars.clamp(1, 5));
            self.rated += weight;
        }
    }

    /// A rough rate of success in `category`, from this record alone. It serves to draw up a shortlist.
    pub fn promise(&self, category: &str) -> f64 {
        let own = self.cells.iter().filter(|(niche, _)| niche.category == category);
        let (passes, all) =
            own.fold((0.0, 0.0), |sums, (_, cell)| (sums.0 + cell.passes, sums.1 + cell.outcomes()));
        (passes + 1.0) / (all + 4.0)
    }

    /// In order, each once.
    pub fn categories(&self) -> Vec<&str> {
        let mut categories: Vec<&str> = self.cells.keys().map(|niche| &*niche.category).collect();
        categories.dedup();
        categories
    }

    pub fn rating(&self) -> Option<Rating> {
        let stars = (self.stars + 3.0 * RATING_PRIOR_WEIGHT) / (self.rated + RATING_PRIOR_WEIGHT);
        (self.rated > 0.0).then_some(Rating { stars, weight: self.rated })
    }

    /// The dearest job, in dollars, that its record in `category` qualifies it for: one band above what it has proved.
    pub fn ceiling_usd(&self, category: &str, now: u64) -> f64 {
        let mut proof = 0.0;
        let proved =
            self.cells(now).rev().filter(|(niche, _)| niche.category == category).find(|(_, cell)| {
                proof += cell.passes;
                proof >= PROOF_WEIGHT
            });
        proved.map_or(0.0, |(niche, _)| niche.next_band_end_usd()).max(ENTRY_CEILING)
    }

    /// Faded to `now`, by category, then from the cheapest band.
    pub(crate) fn cells(&self, now: u64) -> impl DoubleEndedIterator<Item = (&Niche, Cell)> {
        self.cells.iter().map(move |(niche, cell)| (niche, cell.at(now)))
    }
}

impl<'a> FromIterator<&'a Outcome> for Reputation {
    fn from_iter<I: IntoIterator<Item = &'a Outcome>>(outcomes: I) -> Self {
        let mut reputation = Self::default();
        outcomes.into_iter().for_each(|outcome| reputation.observe(outcome));
        reputation
    }
}
