//! Turns the steps that wait into batches of entries, and copies batches from the blobs into the database.

use std::collections::HashSet;
use std::time::Duration;

use alloy::primitives::{Address, B256};
use holdback_protocol::log::{Entry, Head, Path, Subtrees, leaf_hash};
use holdback_store::{LogRow, Unlogged};
use serde::{Deserialize, Serialize};

use super::{End, TIP, Tip, lost_rows};
use crate::clock::system_time;
use crate::denial::{DeskError, Result};
use crate::desk::{Desk, Writing};
use crate::file::{Cause, JobFile};
use crate::stored::{NODE, row};

pub(super) const BATCH_ENTRIES_MAX: u32 = 1000;
/// How far past the last batch a stray one is looked for.
const GAP_BATCHES_MAX: u64 = 16;
const DAMAGED_STEP_PAUSE: Duration = Duration::from_secs(3600);

/// A blob. It never changes.
#[derive(Serialize, Deserialize)]
struct Batch {
    origin: String,
    /// With these entries.
    head: Head,
    entries: Vec<String>,
    logged_at: u64,
}

impl Writing {
    /// Queues each step whose receipt may be new or changed, in the transaction that makes it so.
    pub(crate) fn queue_for_log(&mut self, before: Option<&JobFile>, file: &JobFile) {
        let known = before.filter(|before| before.posted.is_some()).map_or(&[][..], |before| &before.moves);
        let same = known.iter().zip(&file.moves).take_while(|(old, new)| old == new).count();
        for (index, step) in (0..).zip(&file.moves).skip(same) {
            if file.posted.is_some() && !matches!(step.cause, Cause::Funding | Cause::Acceptance { .. }) {
                self.batch.queue_for_log(file.id.to_string(), index, Duration::ZERO);
            }
        }
    }
}

impl Desk {
    /// Returns how many steps it took from the queue.
    pub(super) async fn append_queued(&self) -> Result<u32> {
        let queued = self.parts.store.unlogged(BATCH_ENTRIES_MAX).await?;
        let taken = queued.len() as u32;
        if taken == 0 {
            return Ok(0);
        }
        // Read first. If the log grows before the entries are looked up, this batch's number is taken.
        let end = self.log_end().await?;
        let (mut entries, mut seen, mut later) = (Vec::new(), HashSet::new(), Vec::new());
        for step in &queued {
            let Some(entry) = self.unless_damaged(&step.job, self.entry_for(step).await)? else {
                later.push(step.clone());
                continue;
            };
            let Some(entry) = entry.filter(|entry| seen.insert(entry.leaf_hash())) else { continue };
            if self.parts.store.log_index(&entry.leaf_hash().to_string()).await?.is_none() {
                entries.push(entry.to_string());
            }
        }
        let mut writing = Writing::default();
        let is_ours = entries.is_empty() || self.append(&end, entries, &mut writing).await?;
        if is_ours {
            later.into_iter().for_each(|it| writing.batch.queue_for_log(it.job, it.step, DAMAGED_STEP_PAUSE));
            queued.into_iter().for_each(|step| writing.batch.dequeue_for_log(step));
        }
        self.commit("log", writing).await?;
        Ok(taken)
    }

    /// Nothing for a step that has no receipt, or that the chain has undone.
    async fn entry_for(&self, Unlogged { job, step, .. }: &Unlogged) -> Result<Option<Entry>> {
        let Some(file) = self.file(job.parse().unwrap_or_default()).await? else { return Ok(None) };
        Ok(self.receipt_of_step(&file, *step as usize, Address::ZERO).await?.as_ref().map(Entry::of))
    }

    /// Offers `entries` as the next batch, and copies whichever batch got that number. Returns whether it was theirs.
    async fn append(&self, end: &End, entries: Vec<String>, writing: &mut Writing) -> Result<bool> {
        let subtrees = self.checked_edge(end).await?;
        let (head, _) = grow(subtrees.clone(), end.head().size, &entries, 0)?;
        let (name, logged_at) = (self.batch_name(end.batches), system_time());
        self.keep(name.clone(), &Batch { origin: self.log_origin(), head, entries, logged_at }).await?;
        let kept: Batch = self.require(name).await?;
        self.copy_batch(end, subtrees, &kept, writing)?;
        Ok(kept.head == head)
    }

    /// Copies the batches that the database lacks, and checks that it then ends as they do.
    pub(super) async fn catch_up(&self) -> Result<()> {
        loop {
            let end = self.log_end().await?;
            let (subtrees, name) = (self.checked_edge(&end).await?, self.batch_name(end.batches));
            let Some(batch) = self.recall::<Batch>(name.clone()).await? else { return Ok(()) };
            // Its writer may have died before it was on the disk.
            self.keep(name, &batch).await?;
            let mut writing = Writing::default();
            self.copy_batch(&end, subtrees, &batch, &mut writing)?;
            self.commit("log", writing).await?;
        }
    }

    /// A blob that is lost from the middle must not be taken for the log's end.
    pub(super) async fn check_for_gap(&self) -> Result<()> {
        let next = self.log_end().await?.batches;
        let exists =
            async |number| Ok::<_, DeskError>(self.parts.blobs.get(self.batch_name(number)).await?.is_some());
        for later in next + 1..=next + GAP_BATCHES_MAX {
            // In this order, since another node may be writing both.
            if exists(later).await? && !exists(next).await? {
                return Err(DeskError::Damaged(format!("batch {next} of the receipt log")));
            }
        }
        Ok(())
    }

    /// The rows that the log grows from, if they, the checkpoint and the last batch agree.
    async fn checked_edge(&self, end: &End) -> Result<Subtrees> {
        let head = end.head();
        let subtrees = self.subtrees(&Path::root(head.size)).await?;
        let (origin, last) = match end.batches.checked_sub(1) {
            Some(last) => self.require(self.batch_name(last)).await.map(|it: Batch| (it.origin, it.head))?,
            None => (self.log_origin(), Head::empty()),
        };
        if origin != self.log_origin() {
            return Err(DeskError::Damaged(format!("the receipt log began with other anchors, as {origin}")));
        }
        (last == head && subtrees.head(head.size) == Some(head)).then_some(subtrees).ok_or_else(lost_rows)
    }

    fn copy_batch(&self, end: &End, subtrees: Subtrees, batch: &Batch, writing: &mut Writing) -> Result<()> {
        let (head, rows) = grow(subtrees, end.head().size, &batch.entries, batch.logged_at)?;
        if head != batch.head || batch.origin != self.log_origin() {
            return Err(DeskError::Damaged(format!("batch {} is of another receipt log", end.batches)));
        }
        let tip = Tip { batches: end.batches + 1, checkpoint: self.sign_head(head).to_string() };
        writing.batch.put(row(NODE, TIP, end.version, &tip));
        rows.into_iter().for_each(|row| writing.batch.append_to_log(row));
        Ok(())
    }

    fn batch_name(&self, number: u64) -> String {
        format!("log/{}/{number}", self.log_key().name())
    }
}

fn grow(
    mut subtrees: Subtrees,
    size: u64,
    entries: &[String],
    logged_at: u64,
) -> Result<(Head, Vec<LogRow>)> {
    let row = |(index, entry): (u64, &String)| {
        let hashes: &[B256] = subtrees.push(index, entry.as_bytes())?;
        let (leaf, subtrees) =
            (leaf_hash(entry.as_bytes()).to_string(), hashes.iter().map(alloy::hex::encode).collect());
        Some(LogRow { index, leaf, entry: entry.clone(), subtrees, logged_at })
    };
    let rows: Option<Vec<LogRow>> = (size..).zip(entries).map(row).collect();
    subtrees.head(size + entries.len() as u64).zip(rows).ok_or_else(lost_rows)
}
