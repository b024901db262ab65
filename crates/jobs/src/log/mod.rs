//! Keeps the receipt log: adds each receipt once, anchors checkpoints on the chain, and gives proofs.
//!
//! The blobs decide the log's order. Each batch of entries is written under the next number, where the first write
//! stays, and only then copied into the database and signed. So no crash, second node or old database leads to a fork.

mod anchoring;
mod appending;
mod proving;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use holdback_protocol::log::{Checkpoint, Head, LogKey, Path, Subtrees};
use holdback_protocol::receipt::IssuerKey;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use self::anchoring::Lookout;
use crate::denial::{DenialKind, DeskError, Result};
use crate::stored::NODE;
use crate::{Desk, causes};

const TIP: &str = "log";
/// Under load, so that the log's syncs to disk are few beside the jobs'.
const BATCH_PAUSE_MAX: Duration = Duration::from_secs(1);
const ALARM_REPEAT: Duration = Duration::from_secs(60);

/// When the log's newest checkpoint goes to the chain. Nothing is sent while nothing is new.
#[derive(Clone, Copy, Debug)]
pub struct Anchoring {
    /// Once this many entries wait.
    pub entries: u64,
    /// Or once one has waited this long.
    pub after: Duration,
}

impl Default for Anchoring {
    fn default() -> Self {
        Self { entries: 1000, after: Duration::from_secs(3600) }
    }
}

/// What this process knows of the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Health {
    /// The database may be behind the blobs, and neither has been held against the chain.
    #[default]
    Unchecked,
    Sound,
    Stopped,
}

#[derive(Default)]
pub(crate) struct LogHealth(Mutex<Health>);

impl LogHealth {
    fn get(&self) -> Health {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, health: Health) -> Health {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), health)
    }
}

/// How far the database has copied the blobs.
#[derive(Serialize, Deserialize)]
struct Tip {
    batches: u64,
    checkpoint: String,
}

/// A [`Tip`] as it was read.
struct End {
    version: u64,
    batches: u64,
    checkpoint: Checkpoint,
}

impl End {
    fn head(&self) -> Head {
        self.checkpoint.head()
    }
}

impl Desk {
    /// Damage stops the log, and nothing else. It goes on by itself once what was lost is put back.
    pub(crate) async fn keep_log(&self) {
        let (poll, mut lookout, mut alarmed_at) =
            (self.parts.policy.poll, Lookout::default(), None::<Instant>);
        let batch_pause = BATCH_PAUSE_MAX.min(poll * 5);
        loop {
            let pause = match self.log_round(&mut lookout, batch_pause).await {
                Ok(pause) => pause,
                Err(error) if error.is_damage() => {
                    self.log.set(Health::Stopped);
                    if alarmed_at.is_none_or(|at| at.elapsed() > ALARM_REPEAT) {
                        alarmed_at = Some(Instant::now());
                        let mend =
                            "stop the node and put back all that its blobs held; docs/log.md says more";
                        tracing::error!(
                            error = causes(&error),
                            mend,
                            "THE RECEIPT LOG HAS STOPPED, since it could fork"
                        );
                    }
                    poll * 5
                }
                Err(error) => {
                    tracing::warn!(duty = "logging", error = causes(&error), "will try again");
                    poll
                }
            };
            sleep(pause).await;
        }
    }

    /// Returns how long to pause.
    async fn log_round(&self, lookout: &mut Lookout, batch_pause: Duration) -> Result<Duration> {
        if self.log.get() != Health::Sound {
            self.catch_up().await?;
            self.check_for_gap().await?;
            self.look_at_anchors(lookout).await?;
            if self.log.set(Health::Sound) == Health::Stopped {
                tracing::warn!("the receipt log goes on");
            }
        }
        let taken = self.append_queued().await?;
        self.anchor_if_due(lookout).await?;
        Ok(match taken {
            0 => self.parts.policy.poll,
            appending::BATCH_ENTRIES_MAX => Duration::ZERO,
            _ => batch_pause,
        })
    }

    pub fn has_log_stopped(&self) -> bool {
        self.log.get() == Health::Stopped
    }

    /// For a reader. An old database's checkpoint would look as if the log had shrunk.
    async fn sound_end(&self) -> Result<End> {
        match self.log.get() {
            Health::Sound => self.log_end().await,
            Health::Unchecked => Err(DenialKind::Busy.because(
                "log_starting",
                "The node is checking its log",
                "Ask again in a moment",
            )),
            Health::Stopped => {
                let detail =
                    "The node has lost part of its receipt log, and has stopped it so that it cannot fork";
                let hint = "Tell its operator. Receipts and the proofs that you have stay valid";
                Err(DenialKind::Conflict.because("log_stopped", detail, hint))
            }
        }
    }

    async fn log_end(&self) -> Result<End> {
        Ok(match self.document(NODE, TIP).await? {
            Some((version, Tip { batches, checkpoint })) => {
                End { version, batches, checkpoint: read(&checkpoint)? }
            }
            None => End { version: 0, batches: 0, checkpoint: self.sign_head(Head::empty()) },
        })
    }

    fn log_key(&self) -> LogKey {
        LogKey::new(self.deployment(), self.verifier(), IssuerKey::of(&self.parts.keys.newest_receipts()))
    }

    fn log_origin(&self) -> String {
        self.log_key().origin(self.parts.deployed.anchors)
    }

    /// Only for a head that a blob or the chain holds.
    fn sign_head(&self, head: Head) -> Checkpoint {
        Checkpoint::sign(self.log_origin(), head, &self.parts.keys.receipts(0))
    }

    /// For a reader, whose receipt may be of any generation of keys. A stored checkpoint has only the first's signature.
    async fn signed_by_all(&self, stored: Checkpoint) -> Result<Checkpoint> {
        self.follow_keys().await?;
        let keys = &self.parts.keys;
        if keys.generation() > 0 && stored != self.sign_head(stored.head()) {
            return Err(DeskError::Damaged("a checkpoint that this node did not sign".into()));
        }
        Ok((1..=keys.generation()).fold(stored, |signed, next| signed.cosigned(&keys.receipts(next))))
    }

    async fn subtrees(&self, path: &Path) -> Result<Subtrees> {
        let mut subtrees = Subtrees::default();
        for index in path.rows() {
            let row = self.parts.store.log_rows(index, 1).await?.pop();
            let bytes = row.and_then(|row| alloy::hex::decode(row.subtrees).ok()).unwrap_or_default();
            subtrees.0.insert(index, bytes.as_chunks::<32>().0.iter().map(|hash| (*hash).into()).collect());
        }
        Ok(subtrees)
    }

    async fn head_at(&self, size: u64) -> Result<Head> {
        self.subtrees(&Path::root(size)).await?.head(size).ok_or_else(lost_rows)
    }
}

fn read(checkpoint: &str) -> Result<Checkpoint> {
    Checkpoint::read(checkpoint.as_bytes())
        .map_err(|error| DeskError::Damaged(format!("a checkpoint: {error}")))
}

fn lost_rows() -> DeskError {
    DeskError::Damaged("rows of the receipt log".into())
}
