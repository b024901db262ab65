//! The directory: who offers work, what their receipts say of them, and whom to hire. No job's settlement waits for
//! any of it.
//!
//! The store holds each provider's listing and each job's score. Every process follows their feed into a market of its
//! own, which keeps the newest merits and the fold of the rest in memory.

mod conditions;
mod domain;
mod hiring;
mod listing;
mod publishing;
mod rolls;
mod scoring;
mod subsidy;
mod testimony;
mod trial;
mod trial_task;

use std::sync::Arc;

use holdback_discovery::Embedding;
use holdback_market::Market;
use holdback_store::Fed;
use tokio::sync::{RwLock, Semaphore};

use self::listing::ListingFile;
use self::scoring::{ScoreFile, merited_shelf};
use crate::denial::{DeskError, Result};
use crate::{Desk, Paging, stored};

const LISTING: &str = "listing";
const SCORE: &str = "score";
/// Feeds: of jobs whose testimony has changed, and of listings and scores.
const TESTIFIED: &str = "testified";
const MARKET: &str = "market";
const FOLLOWED_AT_ONCE: u32 = 5000;
const REFOLDED_AT_ONCE: u32 = 1000;

pub(crate) struct Mirror {
    /// With the place in the feed that it has reached.
    market: Arc<RwLock<(u64, Market)>>,
    /// Embedding takes all cores, and gradings must go on.
    embedding: Arc<Semaphore>,
}

impl Default for Mirror {
    fn default() -> Self {
        Self { market: Arc::default(), embedding: Semaphore::new(1).into() }
    }
}

impl Desk {
    /// Returns whether there may be more to do.
    pub(crate) async fn tend_directory(&self) -> Result<bool> {
        let has_scored = self.score_jobs().await?;
        self.follow_market().await?;
        Ok(self.publish_outcome().await? || has_scored)
    }

    /// Runs `look` on the market, with all that the store has now, and off the threads that serve requests.
    async fn in_market<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Market) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.follow_market().await?;
        let market = self.mirror.market.clone().read_owned().await;
        blocking(move || look(&market.1)).await
    }

    async fn follow_market(&self) -> Result<()> {
        let store = &self.parts.store;
        loop {
            let (place, is_outdated) = {
                let market = self.mirror.market.read().await;
                (market.0, market.1.ledger().next_refold().is_some())
            };
            let is_behind = !store.feed(MARKET, place, 1).await?.is_empty();
            if !is_behind && !is_outdated {
                return Ok(());
            }
            let mut market = self.mirror.market.clone().write_owned().await;
            if !is_behind {
                self.refold(&mut market.1).await?;
                continue;
            }
            let (mut listings, mut scores, mut place) = (Vec::new(), Vec::new(), market.0);
            for Fed { sequence, kind, body } in store.feed(MARKET, place, FOLLOWED_AT_ONCE).await? {
                if kind == LISTING {
                    listings.extend(self.unless_damaged(sequence, stored::decode::<ListingFile>(body))?);
                } else {
                    scores.extend(self.unless_damaged(sequence, stored::decode::<ScoreFile>(body))?);
                }
                place = sequence;
            }
            let (model, kept) = (self.model(), self.parts.policy.merits_kept);
            let take_in = move || {
                let (reached, market) = &mut *market;
                let withdrawn: Vec<_> =
                    scores.iter_mut().flat_map(|score| score.withdrawn.drain(..)).collect();
                market.score(scores.into_iter().map(|score| (score.job, score.merits)));
                market.settle(&withdrawn, kept);
                for listing in listings {
                    let provider = listing.signed.manifest.provider;
                    match listing.listed(model) {
                        Some(listed) => market.list(listed).map_err(failed)?,
                        None => market.delist(provider),
                    }
                }
                market.commit().map(|()| *reached = place).map_err(failed)
            };
            blocking(take_in).await?;
        }
    }

    /// A score that changes meanwhile comes through the feed, and calls for this again.
    async fn refold(&self, market: &mut Market) -> Result<()> {
        let Some(mut refold) = market.ledger().next_refold() else { return Ok(()) };
        let (shelf, mut after) = (merited_shelf(refold.party), None);
        loop {
            let paging = Paging { after, limit: REFOLDED_AT_ONCE };
            let page = self.page(&shelf, None, paging, |score: ScoreFile| Some(score.merits)).await?;
            let needs_more = page.items.into_iter().all(|job| refold.take(job));
            after = page.next.filter(|_| needs_more);
            if after.is_none() {
                market.refolded(refold);
                return Ok(());
            }
        }
    }

    fn model(&self) -> Option<u64> {
        self.parts.policy.embedder.as_ref().map(|embedder| embedder.fingerprint())
    }

    /// One for each text, or none if this node has no model.
    async fn embed(&self, texts: Vec<String>) -> Result<Vec<Embedding>> {
        let Some(embedder) = self.parts.policy.embedder.clone() else { return Ok(Vec::new()) };
        let turn = self.mirror.embedding.clone().acquire_owned().await;
        blocking(move || {
            let _turn = turn;
            texts.iter().map(|text| embedder.embed(text).map_err(failed)).collect()
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

fn failed(error: impl std::fmt::Display) -> DeskError {
    DeskError::Directory(error.to_string())
}
