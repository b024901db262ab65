//! Draws up a shortlist, explains each on it, and chooses one.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::Address;
use holdback_api::{Match, Order, Proof, Ranked};
use holdback_discovery::{Embedding, Hit, Index, IndexError};
use holdback_protocol::money::Amount;
use holdback_trust::reputation::Niche;
use holdback_trust::routing::{Aim, Candidate, Estimate, Exploration, Request, choose, estimate};

use crate::catalogue::Offer;
use crate::ledger::{forecast, stars};
use crate::{Listed, Market, dollars, sum};

/// A shortlist has this many of the best matches and as many of the best records, and half as many by lot, so that
/// no newcomer is out of reach.
const SHORTLIST_PART: usize = 100;
const EXPLAINED_MAX: usize = 10;

pub struct Inquiry<'a> {
    pub query: &'a str,
    pub embedding: Option<&'a Embedding>,
    pub category: Option<&'a str>,
    pub input_bytes: Option<u64>,
    pub price_max: Option<Amount>,
    pub proof: Option<Proof>,
    /// The node's, for one attempt.
    pub fee: Amount,
    pub now: u64,
}

pub struct Routing<'a> {
    pub exclude: &'a BTreeSet<Address>,
    pub aim: Aim,
    pub exploration: Exploration,
    pub seed: u64,
}

pub struct Chosen {
    pub chosen: Ranked,
    pub leader: Address,
    pub considered: usize,
    pub best: Vec<Ranked>,
}

#[derive(Clone, Copy)]
struct Entrant<'a> {
    offer: &'a Offer,
    hit: Option<Hit>,
}

impl Market {
    pub fn search(
        &self,
        inquiry: &Inquiry<'_>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<Ranked>, IndexError> {
        let takes_unmatched =
            inquiry.query.is_empty() || (order == Order::Value && inquiry.category.is_some());
        let mut by_category = BTreeMap::<usize, Vec<Entrant<'_>>>::new();
        for entrant in self.shortlist(inquiry, takes_unmatched, 0, |_| true)? {
            by_category.entry(entrant.offer.category).or_default().push(entrant);
        }
        let all = by_category.values().flat_map(|entrants| self.judged(inquiry, entrants));
        Ok(self.best(inquiry, all.collect(), order, limit))
    }

    /// Among those who are present, and whose record reaches to their price. The inquiry must name a category.
    pub fn route(&self, inquiry: &Inquiry<'_>, routing: &Routing<'_>) -> Result<Option<Chosen>, IndexError> {
        let is_open =
            |offer: &Offer| offer.is_present(inquiry.now) && !routing.exclude.contains(&offer.provider);
        let mut entrants = self.shortlist(inquiry, true, routing.seed, is_open)?;
        entrants.retain(|entrant| self.is_qualified(entrant.offer, inquiry.now));
        let Some(niche) = niche(inquiry, &entrants) else { return Ok(None) };
        let request = Request {
            niche,
            now: inquiry.now,
            budget_usd: None,
            aim: routing.aim,
            exploration: routing.exploration,
        };
        let choice = choose(&self.candidates(inquiry, &entrants), |_| true, &request, routing.seed);
        let judged = self.judged(inquiry, &entrants);
        Ok(choice.map(|choice| Chosen {
            chosen: self.explained(inquiry, &judged[choice.chosen]),
            leader: entrants[choice.leader].offer.provider,
            considered: entrants.len(),
            best: self.best(inquiry, judged, Order::Value, EXPLAINED_MAX),
        }))
    }

    /// In the order of their addresses, so that a choice does not depend on when each was listed.
    fn shortlist(
        &self,
        inquiry: &Inquiry<'_>,
        takes_unmatched: bool,
        seed: u64,
        is_open: impl Fn(&Offer) -> bool,
    ) -> Result<Vec<Entrant<'_>>, IndexError> {
        let category = inquiry.category.map(|name| self.categories.get(name).copied());
        let fits = |offer: &&Offer| {
            category.is_none_or(|number| number == Some(offer.category))
                && inquiry.price_max.is_none_or(|most| offer.price <= most)
                && offer.proof >= inquiry.proof
                && Listed::is_fresh(offer.checked_at, inquiry.now)
                && is_open(offer)
        };
        let wanted: Vec<Option<&Offer>> =
            self.offers.iter().map(|offer| offer.as_ref().filter(fits)).collect();
        let hits = self.index.search(inquiry.query, inquiry.embedding, |slot| wanted[slot].is_some())?;
        let mut slots: BTreeSet<usize> = hits.iter().take(SHORTLIST_PART).map(|hit| hit.slot).collect();
        if takes_unmatched {
            let cost = |offer: &Offer| {
                (offer.price.units() as u64).saturating_add(inquiry.fee.units() as u64) as f64
            };
            slots.extend(highest(&wanted, SHORTLIST_PART, |offer| offer.promise / cost(offer)));
            slots.extend(highest(&wanted, SHORTLIST_PART / 2, |offer| lot(offer.provider, seed)));
        }
        let entrant = |slot: usize| {
            Some(Entrant { offer: wanted[slot]?, hit: hits.iter().find(|hit| hit.slot == slot).copied() })
        };
        let mut entrants: Vec<_> = slots.into_iter().filter_map(entrant).collect();
        entrants.sort_by_key(|entrant| (entrant.offer.provider, entrant.offer.capability));
        Ok(entrants)
    }

    fn candidates(&self, inquiry: &Inquiry<'_>, entrants: &[Entrant<'_>]) -> Vec<Candidate<'_>> {
        let candidate = |Entrant { offer, .. }: &Entrant<'_>| Candidate {
            reputation: self.ledger.of(offer.provider),
            price_usd: Some(dollars(sum(offer.price, inquiry.fee))),
        };
        entrants.iter().map(candidate).collect()
    }

    /// The entrants are of one category.
    fn judged<'a>(&self, inquiry: &Inquiry<'_>, entrants: &[Entrant<'a>]) -> Vec<(Entrant<'a>, Estimate)> {
        let estimates = niche(inquiry, entrants)
            .map(|niche| estimate(&self.candidates(inquiry, entrants), &niche, inquiry.now));
        entrants.iter().copied().zip(estimates.unwrap_or_default()).collect()
    }

    fn best(
        &self,
        inquiry: &Inquiry<'_>,
        mut judged: Vec<(Entrant<'_>, Estimate)>,
        order: Order,
        limit: usize,
    ) -> Vec<Ranked> {
        let key = |(entrant, estimate): &(Entrant<'_>, Estimate)| {
            let (fused, value) =
                (entrant.hit.map_or(0.0, |hit| hit.fused), estimate.per_dollar.unwrap_or(0.0));
            if order == Order::Match { (fused, value) } else { (value, fused) }
        };
        judged.sort_by(|one, other| {
            key(other).0.total_cmp(&key(one).0).then(key(other).1.total_cmp(&key(one).1))
        });
        judged.iter().take(limit).map(|judged| self.explained(inquiry, judged)).collect()
    }

    fn explained(
        &self,
        inquiry: &Inquiry<'_>,
        (Entrant { offer, hit }, estimate): &(Entrant<'_>, Estimate),
    ) -> Ranked {
        let (manifest, capability) = (&offer.manifest, &offer.manifest.capabilities[offer.capability]);
        let matched = hit.map(|Hit { fused, lexical, semantic, .. }| Match {
            score: fused,
            lexical_rank: lexical.map(|placed| placed.rank),
            words: Index::shared_words(inquiry.query, &manifest.text_of(capability)),
            semantic_rank: semantic.map(|placed| placed.rank),
            cosine: semantic.map(|placed| placed.score),
        });
        Ranked {
            provider: offer.provider,
            name: manifest.name.clone(),
            category: capability.category.clone(),
            description: capability.description.clone(),
            matched,
            price: offer.price,
            cost: sum(offer.price, inquiry.fee),
            forecast: forecast(estimate),
            per_dollar: estimate.per_dollar.unwrap_or(0.0),
            stars: stars(self.ledger.of(offer.provider)),
            qualified: self.is_qualified(offer, inquiry.now),
            present: offer.is_present(inquiry.now),
            domain: manifest.domain.clone().filter(|_| offer.is_domain_verified),
        }
    }

    fn is_qualified(&self, offer: &Offer, now: u64) -> bool {
        let category = &offer.manifest.capabilities[offer.capability].category;
        dollars(offer.price) <= self.ledger.of(offer.provider).ceiling_usd(category, now)
    }
}

/// Its band is that of the middle price, since a budget may lie far above what anyone asks.
fn niche(inquiry: &Inquiry<'_>, entrants: &[Entrant<'_>]) -> Option<Niche> {
    let mut offers: Vec<&Offer> = entrants.iter().map(|entrant| entrant.offer).collect();
    offers.sort_by_key(|offer| offer.price);
    let middle = offers.get(offers.len() / 2)?;
    let category = &middle.manifest.capabilities[middle.capability].category;
    Some(Niche::new(category, Some(dollars(middle.price)), inquiry.input_bytes))
}

fn highest(offers: &[Option<&Offer>], count: usize, key: impl Fn(&Offer) -> f64) -> Vec<usize> {
    let mut keyed: Vec<(f64, usize)> =
        (0..).zip(offers).filter_map(|(slot, offer)| Some((key((*offer)?), slot))).collect();
    if keyed.len() > count {
        keyed.select_nth_unstable_by(count, |one, other| other.0.total_cmp(&one.0));
    }
    keyed.into_iter().take(count).map(|(_, slot)| slot).collect()
}

/// Addresses are hashes, so mixing one with the seed is lot enough.
fn lot(provider: Address, seed: u64) -> f64 {
    let own = provider.iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
    (own ^ seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) as f64
}
