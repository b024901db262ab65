//! Sends checkpoints to the chain, and holds the log against what is there.

use std::sync::atomic::Ordering::Relaxed;

use holdback_chain::anchors;
use holdback_store::Stage;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::lost_rows;
use crate::clock::{backoff_seconds, system_time};
use crate::denial::{DeskError, Result};
use crate::desk::{Desk, Writing};
use crate::stored::{self, NODE, row};

const SENT: &str = "anchor";
/// A reorganisation can undo an anchor unnoticed, so the chain is asked again after so many polls.
const POLLS_BETWEEN_LOOKS: u32 = 60;

/// The anchor that was last put in the outbox.
#[derive(Serialize, Deserialize)]
struct Sent {
    id: String,
    size: u64,
    /// How many before it came to nothing, and when the next may follow if it does too.
    setbacks: u32,
    retry_at: u64,
}

/// When this process last asked the chain, and what had happened by then.
#[derive(Default)]
pub(super) struct Lookout {
    looked_at: Option<Instant>,
    after: (u64, u64),
}

impl Desk {
    /// Records the chain's newest anchor. One that this log does not lead to shows that part of the log is lost.
    pub(super) async fn look_at_anchors(&self, lookout: &mut Lookout) -> Result<()> {
        let parts = &self.parts;
        let anchored = anchors::latest(&parts.chain, parts.deployed.anchors, self.verifier()).await?;
        let size = self.log_end().await?.head().size;
        if anchored.size > size || self.head_at(anchored.size).await? != anchored {
            let anchored = anchored.size;
            let problem = format!(
                "the chain holds a receipt log of {anchored} entries, which these {size} do not begin with"
            );
            return Err(DeskError::Damaged(problem));
        }
        if parts.store.anchored_size().await? != anchored.size {
            let mut writing = Writing::default();
            writing.batch.anchor_log(anchored.size, self.sign_head(anchored).to_string());
            self.commit("log", writing).await?;
        }
        lookout.looked_at = Some(Instant::now());
        Ok(())
    }

    pub(super) async fn anchor_if_due(&self, lookout: &mut Lookout) -> Result<()> {
        let (version, sent) = self.document::<Sent>(NODE, SENT).await?.unzip();
        if let Some(sent) = &sent
            && self.fate(&sent.id).await?.is_some_and(|fate| fate.stage() != Stage::Finished)
        {
            return Ok(());
        }
        let (version, patience) = (version.unwrap_or(0), self.parts.policy.poll * POLLS_BETWEEN_LOOKS);
        let happened = (version, self.counters.rewinds.load(Relaxed));
        if lookout.after != happened || lookout.looked_at.is_none_or(|at| at.elapsed() > patience) {
            self.look_at_anchors(lookout).await?;
            lookout.after = happened;
        }

        let (anchored, now) = (self.parts.store.anchored_size().await?, system_time());
        let head = self.log_end().await?.head();
        let failed = sent.filter(|sent| sent.size > anchored);
        let is_due = self.anchor_due(anchored, head.size).await?.is_some_and(|due| due <= now);
        if !is_due || failed.as_ref().is_some_and(|failed| now < failed.retry_at) {
            return Ok(());
        }
        let (id, setbacks) = (format!("{}/{version}", head.root), failed.map_or(0, |it| it.setbacks + 1));
        let (mut writing, retry_at) = (Writing::default(), now + backoff_seconds(setbacks));
        writing.batch.put(row(
            NODE,
            SENT,
            version,
            &Sent { id: id.clone(), size: head.size, setbacks, retry_at },
        ));
        writing.batch.enqueue(id, stored::encode(&anchors::message(self.parts.deployed.anchors, head)));
        self.commit("log", writing).await.map(drop)
    }

    /// When the entries past `anchored` are to be sent, if there are any.
    pub(super) async fn anchor_due(&self, anchored: u64, size: u64) -> Result<Option<u64>> {
        let (policy, waiting) = (self.parts.policy.anchoring, size.saturating_sub(anchored));
        if waiting == 0 {
            return Ok(None);
        }
        let oldest = self.parts.store.log_rows(anchored, 1).await?.pop().ok_or_else(lost_rows)?.logged_at;
        Ok(Some(if waiting >= policy.entries {
            oldest
        } else {
            oldest.saturating_add(policy.after.as_secs())
        }))
    }
}
