//! What anybody may ask of the log.

use alloy::primitives::B256;
use holdback_api::{Consistency, Log, LogEntries};
use holdback_protocol::log::{Checkpoint, Path, Proof};

use super::{lost_rows, read};
use crate::Desk;
use crate::denial::{DenialKind, Result};

impl Desk {
    pub async fn describe_log(&self) -> Result<Log> {
        let anchored = self.parts.store.anchored_size().await?;
        let size = self.sound_end().await?.head().size;
        let verifier_key = self.log_key().verifier_key(self.parts.deployed.anchors);
        Ok(Log { verifier_key, size, anchored, anchor_due: self.anchor_due(anchored, size).await? })
    }

    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        self.signed_by_all(self.sound_end().await?.checkpoint).await
    }

    /// `to` is by default the log's size.
    pub async fn consistency(&self, from: u64, to: Option<u64>) -> Result<Consistency> {
        let size = self.sound_end().await?.head().size;
        let to = to.unwrap_or(size);
        if from.max(to) > size {
            let detail = format!("The log has only {size} entries");
            return Err(DenialKind::Missing.because(
                "beyond_log",
                detail,
                "Give the sizes of its checkpoints",
            ));
        }
        let path = Path::consistency(from, to).ok_or_else(|| {
            DenialKind::Invalid.because("sizes_reversed", "`from` is larger than `to`", "Swap them")
        })?;
        Ok(Consistency { from, to, hashes: self.subtrees(&path).await?.hashes(&path).ok_or_else(lost_rows)? })
    }

    pub async fn log_entries(&self, from: u64, limit: u32) -> Result<LogEntries> {
        self.sound_end().await?;
        let rows = self.parts.store.log_rows(from, limit).await?;
        if !rows.iter().zip(0..).all(|(row, offset)| row.index == from + offset) {
            return Err(lost_rows());
        }
        Ok(LogEntries { from, entries: rows.into_iter().map(|row| row.entry).collect() })
    }

    /// The proof leads to the first anchored checkpoint that holds the entry, which dates it best, or to the newest.
    pub async fn proof(&self, leaf: B256) -> Result<Proof> {
        // Before the checkpoint, which then cannot be too old for it.
        let index = self.parts.store.log_index(&leaf.to_string()).await?;
        let newest = self.sound_end().await?.checkpoint;
        let index = index.ok_or_else(|| {
            let hint = "A receipt enters it within seconds of its step. Ask again then";
            DenialKind::Missing.because("not_logged", format!("The log holds no entry {leaf}"), hint)
        })?;
        let checkpoint = self.parts.store.anchor_over(index).await?.map_or(Ok(newest), |it| read(&it))?;
        let path = Path::inclusion(index, checkpoint.head().size).ok_or_else(lost_rows)?;
        Ok(Proof {
            index,
            hashes: self.subtrees(&path).await?.hashes(&path).ok_or_else(lost_rows)?,
            checkpoint: self.signed_by_all(checkpoint).await?,
        })
    }
}
