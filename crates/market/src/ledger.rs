//! Every account's reputation, as a fold over its merits in the chain's order.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use alloy_primitives::{Address, B256};
use holdback_api::{Forecast, Standing, Stars};
use holdback_trust::reputation::{Hire, Niche, Outcome, Reputation};
use holdback_trust::routing::{Candidate, Estimate, estimate};

use crate::{Merit, dollars};

/// The same merits give the same ledger, in whatever order they come and however often they are corrected.
#[derive(Default)]
pub struct Ledger {
    jobs: HashMap<B256, Vec<Arc<Merit>>>,
    books: HashMap<(Address, Side), Book>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Side {
    Provider,
    Buyer,
}

#[derive(Default)]
struct Book {
    merits: BTreeMap<(u64, B256, Address), Arc<Merit>>,
    reputation: Reputation,
}

impl Ledger {
    /// Each job's merits take the place of its earlier ones. Returns the providers whose reputation may have changed.
    pub fn score(&mut self, jobs: impl IntoIterator<Item = (B256, Vec<Merit>)>) -> BTreeSet<Address> {
        let (mut stale, mut providers) = (BTreeSet::new(), BTreeSet::new());
        for (job, merits) in jobs {
            let merits: Vec<_> = merits.into_iter().map(Arc::new).collect();
            let earlier = self.jobs.insert(job, merits.clone()).unwrap_or_default();
            providers.extend(earlier.iter().chain(&merits).map(|merit| merit.provider));
            for (name, merit) in earlier.iter().flat_map(sides) {
                self.books.entry(name).or_default().merits.remove(&place(merit));
                stale.insert(name);
            }
            for (name, merit) in merits.iter().flat_map(sides) {
                let book = self.books.entry(name).or_default();
                if book.merits.last_key_value().is_none_or(|(last, _)| *last < place(merit)) {
                    book.reputation.observe(&outcome(merit, name.1));
                } else {
                    stale.insert(name);
                }
                book.merits.insert(place(merit), merit.clone());
            }
        }
        for name in stale {
            let book = self.books.entry(name).or_default();
            book.reputation = Reputation::default();
            book.merits.values().for_each(|merit| book.reputation.observe(&outcome(merit, name.1)));
        }
        providers
    }

    /// In order, each once.
    pub fn accounts(&self) -> BTreeSet<Address> {
        self.books
            .iter()
            .filter(|(_, book)| !book.merits.is_empty())
            .map(|((account, _), _)| *account)
            .collect()
    }

    /// By its own jobs alone. A ranking also goes by how others do in the same kind of job.
    pub fn reputation(&self, account: Address, now: u64) -> holdback_api::Reputation {
        let (own, book) = (self.of(account), self.books.get(&(account, Side::Provider)));
        let standing = |category: &str| {
            let merits = || book.into_iter().flat_map(|book| book.merits.values());
            let count = |passed| {
                merits().filter(|it| it.category == category && it.passed == Some(passed)).count() as u64
            };
            let alone = [Candidate { reputation: own, price_usd: None }];
            Standing {
                category: category.into(),
                passed: count(true),
                failed: count(false),
                forecast: forecast(&estimate(&alone, &Niche::new(category, None, None), now)[0]),
                ceiling_usd: own.ceiling_usd(category, now),
            }
        };
        holdback_api::Reputation {
            account,
            time: now,
            categories: own.categories().into_iter().map(standing).collect(),
            stars: stars(own),
            stars_as_buyer: self.books.get(&(account, Side::Buyer)).and_then(|book| stars(&book.reputation)),
        }
    }

    pub(crate) fn of(&self, provider: Address) -> &Reputation {
        static NONE: LazyLock<Reputation> = LazyLock::new(Reputation::default);
        self.books.get(&(provider, Side::Provider)).map_or(&NONE, |book| &book.reputation)
    }
}

fn sides(merit: &Arc<Merit>) -> [((Address, Side), &Arc<Merit>); 2] {
    [((merit.provider, Side::Provider), merit), ((merit.buyer, Side::Buyer), merit)]
}

fn place(merit: &Merit) -> (u64, B256, Address) {
    (merit.block, merit.job, merit.provider)
}

fn outcome(merit: &Merit, side: Side) -> Outcome {
    let (counterparty, stars) = match side {
        Side::Provider => (merit.buyer, merit.stars_for_provider),
        Side::Buyer => (merit.provider, merit.stars_for_buyer),
    };
    let (price_usd, fees_usd) = (dollars(merit.price), dollars(merit.fees));
    Outcome {
        time: merit.time,
        niche: Niche::new(&merit.category, Some(price_usd), Some(merit.input_bytes)),
        passed: merit.passed,
        cost_usd: merit.spend.map(dollars),
        seconds: merit.seconds.map(|seconds| seconds as f64),
        hire: Some(Hire { price_usd, fees_usd, counterparty: counterparty.into(), stars }),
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
