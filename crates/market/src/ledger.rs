//! Every account's reputation, as a fold over its merits in the chain's order.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use alloy_primitives::{Address, B256};
use holdback_api::{Forecast, Standing, Stars};
use holdback_trust::reputation::{Niche, Reputation};
use holdback_trust::routing::{Candidate, Estimate, estimate};

use crate::Merit;
use crate::fold::{Fold, Place, Refold, Side};

/// The same merits give the same ledger, in whatever order they come and however often they are corrected.
///
/// It can let go of old merits and keep only their fold. A change to one of those then calls for a [`Refold`].
#[derive(Default)]
pub struct Ledger {
    /// Merits of earlier blocks have been let go of.
    horizon: u64,
    recent: BTreeMap<Place, Arc<Merit>>,
    jobs: HashMap<B256, Vec<Place>>,
    books: HashMap<(Address, Side), Book>,
    outdated: BTreeSet<(Address, Side)>,
}

#[derive(Default)]
struct Book {
    old: Fold,
    recent: BTreeMap<Place, Arc<Merit>>,
    all: Fold,
}

impl Book {
    fn fold_again(&mut self, side: Side) {
        self.all = self.old.clone();
        self.recent.values().for_each(|merit| self.all.observe(merit, side));
    }
}

impl Ledger {
    /// Each job's merits take the place of its earlier ones. Returns the providers whose reputation may have changed.
    pub fn score(&mut self, jobs: impl IntoIterator<Item = (B256, Vec<Merit>)>) -> BTreeSet<Address> {
        let (mut stale, mut providers) = (BTreeSet::new(), BTreeSet::new());
        for (job, merits) in jobs {
            for earlier in
                self.jobs.remove(&job).into_iter().flatten().filter_map(|it| self.recent.remove(&it))
            {
                providers.insert(earlier.provider);
                for party in earlier.parties() {
                    self.books.entry(party).or_default().recent.remove(&earlier.place());
                    stale.insert(party);
                }
            }
            self.note_changes(&merits);
            for merit in merits.into_iter().filter(|merit| merit.block >= self.horizon).map(Arc::new) {
                providers.insert(merit.provider);
                for party in merit.parties() {
                    let book = self.books.entry(party).or_default();
                    if book.recent.last_key_value().is_none_or(|(last, _)| *last < merit.place()) {
                        book.all.observe(&merit, party.1);
                    } else {
                        stale.insert(party);
                    }
                    book.recent.insert(merit.place(), merit.clone());
                }
                self.jobs.entry(job).or_default().push(merit.place());
                self.recent.insert(merit.place(), merit);
            }
        }
        stale.into_iter().for_each(|party| self.books.entry(party).or_default().fold_again(party.1));
        providers
    }

    /// [`Ledger::score`] cannot know a job's earlier merits once they are let go of, so they are named here.
    pub fn note_changes(&mut self, merits: &[Merit]) {
        self.outdated.extend(merits.iter().filter(|it| it.block < self.horizon).flat_map(Merit::parties));
    }

    /// Lets go of the oldest blocks' merits, until at most `count` are left.
    pub fn keep_recent(&mut self, count: usize) {
        while let Some((&(block, job, _), _)) = self.recent.first_key_value()
            && (self.recent.len() > count || block < self.horizon)
            && let Some((place, merit)) = self.recent.pop_first()
        {
            self.horizon = block + 1;
            for party in merit.parties() {
                let book = self.books.entry(party).or_default();
                book.recent.remove(&place);
                book.old.observe(&merit, party.1);
            }
            let left = self.jobs.remove(&job).into_iter().flatten().filter(|other| *other != place);
            self.jobs.extend(Some((job, left.collect::<Vec<_>>())).filter(|(_, left)| !left.is_empty()));
        }
    }

    /// A record that is wrong until [`Ledger::refolded`] gets this back. Nothing else may change the ledger meanwhile.
    pub fn next_refold(&self) -> Option<Refold> {
        self.outdated.first().map(|party| Refold::new(*party, self.horizon))
    }

    pub fn refolded(&mut self, refold: Refold) {
        let party = refold.party;
        let book = self.books.entry(party).or_default();
        book.old = refold.finish();
        book.fold_again(party.1);
        self.outdated.remove(&party);
    }

    /// In order, each once.
    pub fn accounts(&self) -> BTreeSet<Address> {
        self.books
            .iter()
            .filter(|(_, book)| !book.all.counts.is_empty())
            .map(|((account, _), _)| *account)
            .collect()
    }

    /// By its own jobs alone. A ranking also goes by how others do in the same kind of job.
    pub fn reputation(&self, account: Address, now: u64) -> holdback_api::Reputation {
        let (own, book) = (self.of(account), self.books.get(&(account, Side::Provider)));
        let standing = |category: &str| {
            let [failed, passed] =
                book.and_then(|book| book.all.counts.get(category)).copied().unwrap_or_default();
            let alone = [Candidate { reputation: own, price_usd: None }];
            Standing {
                category: category.into(),
                passed,
                failed,
                forecast: forecast(&estimate(&alone, &Niche::new(category, None, None), now)[0]),
                ceiling_usd: own.ceiling_usd(category, now),
            }
        };
        holdback_api::Reputation {
            account,
            time: now,
            categories: own.categories().into_iter().map(standing).collect(),
            stars: stars(own),
            stars_as_buyer: self
                .books
                .get(&(account, Side::Buyer))
                .and_then(|book| stars(&book.all.reputation)),
        }
    }

    pub(crate) fn of(&self, provider: Address) -> &Reputation {
        static NONE: LazyLock<Reputation> = LazyLock::new(Reputation::default);
        self.books.get(&(provider, Side::Provider)).map_or(&NONE, |book| &book.all.reputation)
    }
}

pub(crate) fn stars(reputation: &Reputation) -> Option<Stars> {
    reputation.rating().map(|rating| Stars { mean: rating.stars, weight: rating.weight })
}

pub fn forecast(estimate: &Estimate) -> Forecast {
    let Estimate {
        success, success_interval: (success_low, success_high), evidence, spend_usd, seconds, ..
    } = *estimate;
    Forecast { success, success_low, success_high, evidence, spend_usd, seconds }
}
