//! Leads: one process at a time sends the outbox and reads the chain.

use std::sync::atomic::Ordering::Relaxed;

use alloy::primitives::B256;
use holdback_chain::Refusal;
use holdback_chain::index::Indexer;
use holdback_chain::relay::{Flight, Outbox, Outgoing, Progress, RelayError, RelayPolicy, Relayer};
use holdback_store::{Queued, Stage};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{LEASE_SECONDS, RENEWAL};
use crate::causes;
use crate::clock::system_time;
use crate::denial::{DeskError, Result};
use crate::desk::{Desk, Parts, Writing};
use crate::file::Setback;
use crate::stored::{self, JOB};

pub(super) const LEASE: &str = "chain";

/// How far a message in the outbox has got.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fate {
    Waiting,
    Flying(Flight),
    Mined { transaction: B256, block: u64 },
    Failed { transaction: Option<B256>, setback: Setback },
}

impl Fate {
    pub fn transaction(&self) -> Option<B256> {
        match self {
            Self::Waiting => None,
            Self::Flying(flight) => Some(flight.hash()),
            Self::Mined { transaction, .. } => Some(*transaction),
            Self::Failed { transaction, .. } => *transaction,
        }
    }

    fn read(queued: &Queued) -> Result<Self> {
        if queued.progress.is_empty() { Ok(Self::Waiting) } else { stored::decode(&queued.progress) }
    }

    pub fn stage(&self) -> Stage {
        match self {
            Self::Waiting => Stage::Waiting,
            Self::Flying(_) => Stage::Flying,
            Self::Mined { .. } | Self::Failed { .. } => Stage::Finished,
        }
    }
}

impl From<Progress> for Fate {
    fn from(progress: Progress) -> Self {
        let failed = |transaction, reason, is_final| Self::Failed {
            transaction,
            setback: Setback { reason, is_final },
        };
        match progress {
            Progress::Displaced => Self::Waiting,
            Progress::Signed(flight) => Self::Flying(flight),
            Progress::Mined { hash, block } => Self::Mined { transaction: hash, block },
            Progress::Reverted { hash } => {
                failed(Some(hash), "the chain changed before it was mined".into(), false)
            }
            Progress::Refused(refusal) => failed(None, refusal.to_string(), !may_pass(&refusal)),
        }
    }
}

/// Whether the same call could work later. An endpoint may answer from a node that is a few blocks behind.
fn may_pass(refusal: &Refusal) -> bool {
    use Refusal as R;
    matches!(
        refusal,
        R::WrongState { .. }
            | R::WrongStage { .. }
            | R::NotChallengeable(_)
            | R::WrongRound { .. }
            | R::WrongAttempt { .. }
            | R::TooEarly(_)
            | R::NotEnoughGas(_)
            | R::CollectFirst
            | R::Unknown(_)
    )
}

/// The job or errand that an id starts with.
pub(super) fn subject(id: &str) -> B256 {
    id.split('/').next().and_then(|subject| subject.parse().ok()).unwrap_or_default()
}

impl Desk {
    pub(crate) async fn fate(&self, id: &str) -> Result<Option<Fate>> {
        self.parts.store.queued(id).await?.as_ref().map(Fate::read).transpose()
    }

    pub(super) async fn lead(&self) {
        let Parts { chain, deployed, keys, policy, store, name, .. } = &self.parts;
        let (deployment, confirmations) = (&deployed.deployment, deployed.confirmations);
        let rules = RelayPolicy { confirmations, ..policy.relay };
        let relayer = Relayer::new(chain.clone(), keys.wallet.clone(), deployment.chain_id, rules);
        let indexer = Indexer::new(chain.clone(), vec![deployment.escrow, deployed.court], confirmations);
        let renewed_at: Mutex<Option<Instant>> = Mutex::default();
        let round = || async {
            let mut renewed_at = renewed_at.lock().await;
            if renewed_at.is_none_or(|at| at.elapsed() > RENEWAL) {
                let is_leader =
                    store.lease(LEASE, name, system_time(), system_time() + LEASE_SECONDS).await?;
                *renewed_at = is_leader.then(Instant::now);
            }
            if renewed_at.is_none() {
                return self.watch_clock().await.map(|()| false);
            }
            // Reading goes on when sending cannot, as when the key has no gas.
            let has_sent = relayer.tick(self, system_time()).await.unwrap_or_else(|error| {
                // A write whose answer was lost may still be under way. Renewing the lease waits for it to end.
                renewed_at.take_if(|_| matches!(error, RelayError::Outbox(_)));
                self.counters.relay_errors.fetch_add(1, Relaxed);
                tracing::warn!(duty = "relaying", error = causes(&error), "will try again");
                false
            });
            Ok(self.index(&indexer).await? || has_sent)
        };
        self.repeat("following the chain", &self.signals.outbox, round).await;
    }
}

impl Outbox for Desk {
    type Error = DeskError;

    async fn unfinished(&self, limit: usize) -> Result<Vec<Outgoing>> {
        let store = &self.parts.store;
        let queued =
            [store.outbox(Stage::Flying, usize::MAX).await?, store.outbox(Stage::Waiting, limit).await?];
        let outgoing = |queued: &Queued| {
            let flight = if let Fate::Flying(flight) = Fate::read(queued)? { Some(flight) } else { None };
            Ok(Outgoing { message: stored::decode(&queued.message)?, id: queued.id.clone(), flight })
        };
        // One in flight holds a nonce, which would be given out twice if it were passed over.
        let [flying, waiting] = &queued;
        let sound = |queued: &Queued| self.unless_damaged(&queued.id, outgoing(queued)).transpose();
        flying.iter().map(outgoing).chain(waiting.iter().filter_map(sound)).collect()
    }

    async fn record(&self, changes: Vec<(String, Progress)>) -> Result<()> {
        let (mut writing, mut has_failure) = (Writing::default(), false);
        writing.batch.require_lease(LEASE, &self.parts.name);
        for (id, progress) in changes {
            let fate = Fate::from(progress);
            if let Fate::Failed { setback, .. } = &fate {
                tracing::warn!(subject = %subject(&id), reason = setback.reason, "a call came to nothing");
                writing.batch.wake(JOB, subject(&id).to_string());
                has_failure = true;
            }
            if fate.stage() == Stage::Finished {
                writing.touch(subject(&id));
            }
            writing.batch.advance(id, fate.stage(), stored::encode(&fate));
        }
        if !self.commit("relay", writing).await? {
            return Err(holdback_store::Error::Conflict.into());
        } else if has_failure {
            self.signals.due.notify_one();
        }
        Ok(())
    }
}
