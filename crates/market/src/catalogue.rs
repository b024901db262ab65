//! The active providers' capabilities, laid out so that all of them can be scanned for each request.

use std::collections::HashMap;
use std::sync::Arc;

use alloy_primitives::{Address, B256};
use holdback_api::{Manifest, Proof};
use holdback_discovery::{Embedding, Index, IndexError};
use holdback_protocol::money::Amount;

use crate::{Ledger, Merit, Refold};

/// After a check-in, the router may choose a provider for this long.
pub const PRESENT_SECONDS: u64 = 3600;
const ACTIVE_SECONDS: u64 = 24 * 3600;

#[derive(Default)]
pub struct Market {
    pub(crate) ledger: Ledger,
    pub(crate) index: Index,
    /// By the index's slots.
    pub(crate) offers: Vec<Option<Offer>>,
    free: Vec<usize>,
    providers: HashMap<Address, Indexed>,
    /// Numbers compare faster than names.
    pub(crate) categories: HashMap<String, usize>,
}

struct Indexed {
    manifest: Arc<Manifest>,
    embeddings: Vec<Embedding>,
    slots: Vec<usize>,
}

/// A provider that met the conditions at `checked_at`.
pub struct Listed {
    pub manifest: Manifest,
    /// One for each capability, or none.
    pub embeddings: Vec<Embedding>,
    pub checked_at: u64,
    pub is_domain_verified: bool,
}

impl Listed {
    pub fn is_fresh(checked_at: u64, now: u64) -> bool {
        now <= checked_at.saturating_add(ACTIVE_SECONDS)
    }
}

pub(crate) struct Offer {
    pub manifest: Arc<Manifest>,
    pub capability: usize,
    pub provider: Address,
    pub category: usize,
    pub price: Amount,
    pub proof: Option<Proof>,
    pub checked_at: u64,
    pub is_domain_verified: bool,
    pub promise: f64,
}

impl Offer {
    pub fn is_present(&self, now: u64) -> bool {
        now <= self.checked_at.saturating_add(PRESENT_SECONDS)
    }
}

impl Market {
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// As [`Ledger::score`].
    pub fn score(&mut self, jobs: impl IntoIterator<Item = (B256, Vec<Merit>)>) {
        self.ledger.score(jobs).into_iter().for_each(|provider| self.reappraise(provider));
    }

    /// As [`Ledger::note_changes`], and then [`Ledger::keep_recent`].
    pub fn settle(&mut self, withdrawn: &[Merit], count: usize) {
        self.ledger.note_changes(withdrawn);
        self.ledger.keep_recent(count);
    }

    /// As [`Ledger::refolded`].
    pub fn refolded(&mut self, refold: Refold) {
        let (account, _) = refold.party;
        self.ledger.refolded(refold);
        self.reappraise(account);
    }

    fn reappraise(&mut self, provider: Address) {
        for slot in self.providers.get(&provider).into_iter().flat_map(|known| &known.slots) {
            if let Some(offer) = &mut self.offers[*slot] {
                offer.promise =
                    self.ledger.of(provider).promise(&offer.manifest.capabilities[offer.capability].category);
            }
        }
    }

    /// Takes the place of the provider's earlier listing. Call [`Market::commit`] before the next search.
    pub fn list(&mut self, listed: Listed) -> Result<(), IndexError> {
        let Listed { manifest, embeddings, checked_at, is_domain_verified } = listed;
        let provider = manifest.provider;
        if self
            .providers
            .get(&provider)
            .is_none_or(|known| (&*known.manifest, &known.embeddings) != (&manifest, &embeddings))
        {
            self.delist(provider);
            let mut slots = Vec::new();
            for (place, capability) in manifest.capabilities.iter().enumerate() {
                let slot = self.free.pop().unwrap_or(self.offers.len());
                self.offers.resize_with(self.offers.len().max(slot + 1), || None);
                self.index.add(slot, &manifest.text_of(capability), embeddings.get(place).cloned())?;
                slots.push(slot);
            }
            self.providers.insert(provider, Indexed { manifest: Arc::new(manifest), embeddings, slots });
        }
        let Indexed { manifest, slots, .. } = &self.providers[&provider];
        for (place, (capability, slot)) in manifest.capabilities.iter().zip(slots).enumerate() {
            let next = self.categories.len();
            self.offers[*slot] = Some(Offer {
                manifest: manifest.clone(),
                capability: place,
                provider,
                category: *self.categories.entry(capability.category.clone()).or_insert(next),
                price: capability.price,
                proof: manifest.proof.iter().max().copied(),
                checked_at,
                is_domain_verified,
                promise: self.ledger.of(provider).promise(&capability.category),
            });
        }
        Ok(())
    }

    /// Its reputation stays.
    pub fn delist(&mut self, provider: Address) {
        for slot in self.providers.remove(&provider).into_iter().flat_map(|known| known.slots) {
            self.index.remove(slot);
            self.offers[slot] = None;
            self.free.push(slot);
        }
    }

    pub fn commit(&mut self) -> Result<(), IndexError> {
        self.index.commit()
    }
}
