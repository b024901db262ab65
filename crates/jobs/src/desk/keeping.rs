//! Reads and writes documents. A job's file, its next call, its events and its lists are stored in one transaction.

use std::fmt::Display;
use std::fs::File;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use alloy::primitives::{Address, B256};
use holdback_api::EventKind;
use holdback_store::{Batch, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::{Changed, Desk};
use crate::denial::{DeskError, Result, missing};
use crate::file::JobFile;
use crate::stored::{self, JOB, row};

/// Many tickets have the same few parties, who need telling once.
const TOUCHES_REMEMBERED: usize = 4;

/// A transaction under way, and whom to tell once it is stored.
#[derive(Default)]
pub(crate) struct Writing {
    pub batch: Batch,
    changes: Vec<Changed>,
    log: Vec<(B256, EventKind)>,
    has_grading: bool,
}

impl Writing {
    pub fn announce(&mut self, subject: B256, kind: EventKind, accounts: Vec<Address>, now: u64) {
        let names = accounts.iter().map(|account| format!("{account:x}")).collect();
        self.batch.announce(names, subject.to_string(), stored::name_of(kind), now);
        self.changes.push(Changed { subject, accounts: accounts.into() });
        self.log.push((subject, kind));
    }

    pub fn touch(&mut self, subject: B256) {
        if self.changes.iter().rev().take(TOUCHES_REMEMBERED).all(|last| last.subject != subject) {
            self.changes.push(Changed { subject, accounts: [].into() });
        }
    }
}

impl Desk {
    /// With its version, to write it back.
    pub(crate) async fn document<T: DeserializeOwned>(
        &self,
        kind: &str,
        id: impl ToString,
    ) -> Result<Option<(u64, T)>> {
        let record = self.parts.store.record(kind, &id.to_string()).await?;
        record.map(|record| Ok((record.version, stored::decode(record.body)?))).transpose()
    }

    /// Nothing in place of a damaged record, which must not stop what is done for all the others.
    pub(crate) fn unless_damaged<T>(&self, subject: impl Display, read: Result<T>) -> Result<Option<T>> {
        match read {
            Err(error) if error.is_damage() => {
                self.counters.damaged.fetch_add(1, Relaxed);
                tracing::error!(%subject, %error, "a damaged record was passed over");
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    pub(crate) async fn file(&self, id: B256) -> Result<Option<JobFile>> {
        Ok(self.document(JOB, id).await?.map(|(revision, file)| JobFile { revision, ..file }))
    }

    pub(crate) async fn file_for(&self, caller: Address, id: B256) -> Result<JobFile> {
        self.file(id).await?.filter(|file| file.is_visible_to(caller)).ok_or_else(|| missing("job", id))
    }

    /// Stores `edit`'s change of `file`. If another writer got there first, `edit` runs again on the newer file.
    pub(crate) async fn change<T>(
        &self,
        what: &str,
        mut file: JobFile,
        mut edit: impl FnMut(&mut JobFile) -> Result<T>,
    ) -> Result<(JobFile, T)> {
        loop {
            let (mut after, mut writing) = (file.clone(), Writing::default());
            let result = edit(&mut after)?;
            if after == file {
                return Ok((after, result));
            }
            self.stage(&mut writing, Some(&file), &mut after);
            if self.commit(what, writing).await? {
                return Ok((after, result));
            }
            file = self.file(file.id).await?.ok_or_else(|| missing("job", file.id))?;
        }
    }

    pub(crate) fn stage(&self, writing: &mut Writing, before: Option<&JobFile>, file: &mut JobFile) {
        let now = self.now();
        if let Some(sending) = file.plan(now).cloned() {
            let message = sending.deed.message(self.deployment(), &file.terms);
            writing.batch.enqueue(sending.id, stored::encode(&message));
        }
        let standing = file.standing();
        let work_at = file.work_at(&standing);
        writing.has_grading |= work_at.is_some();
        writing.batch.put(Row {
            state: standing.state.to_string(),
            block: file.block(),
            due_at: file.due_at(&standing, now),
            work_at,
            lane: file.terms.buyer.to_string(),
            ..row(JOB, file.id, file.revision, file)
        });
        file.revision += 1;
        writing.batch.tally(
            JOB,
            before.map(|it| it.standing().state.to_string()),
            standing.state.to_string(),
        );

        let (old, new) = (before.map(JobFile::shelves).unwrap_or_default(), file.shelves());
        for shelf in new.difference(&old) {
            writing.batch.shelve(shelf.clone(), file.place.clone(), JOB, file.id.to_string());
        }
        for shelf in old.difference(&new) {
            writing.batch.unshelve(shelf.clone(), file.id.to_string());
        }
        for (kind, accounts) in file.news(before) {
            writing.announce(file.id, kind, accounts, now);
        }
        writing.queue_for_log(before, file);
        writing.testify(before, file);
        writing.touch(file.id);
    }

    /// Returns false if another writer got there first. Nothing is stored then.
    pub(crate) async fn commit(&self, what: &str, writing: Writing) -> Result<bool> {
        let Writing { batch, changes, log, has_grading } = writing;
        let has_messages = batch.has_messages();
        match self.parts.store.commit(what, batch).await {
            Err(holdback_store::Error::Conflict) => return Ok(false),
            stored => stored?,
        }
        for (subject, kind) in log {
            tracing::info!(%subject, event = stored::name_of(kind));
        }
        for changed in changes {
            let _ = self.signals.changes.send(changed);
        }
        if has_messages {
            self.signals.outbox.notify_one();
        }
        if has_grading {
            self.signals.grading.notify_one();
        }
        Ok(true)
    }

    /// [`Desk::commit`] for a single record.
    pub(crate) async fn save(&self, what: &str, row: Row) -> Result<bool> {
        let mut writing = Writing::default();
        writing.batch.put(row);
        self.commit(what, writing).await
    }

    /// Stores a document as a blob, unless the name is taken: the first write stays.
    pub(crate) async fn keep(&self, name: String, document: &impl Serialize) -> Result<()> {
        Ok(self.parts.blobs.put(name, std::io::Cursor::new(stored::encode(document))).await?)
    }

    /// [`Desk::keep`], for a name that may be in use for an earlier document. Another process may see neither for a moment.
    pub(crate) async fn keep_instead(&self, name: String, document: &impl Serialize) -> Result<()> {
        let earlier = self.parts.blobs.get(name.clone()).await?;
        if earlier.is_some_and(|earlier| earlier != stored::encode(document).as_bytes()) {
            self.parts.blobs.remove(name.clone()).await?;
        }
        self.keep(name, document).await
    }

    pub(crate) async fn recall<T: DeserializeOwned>(&self, name: String) -> Result<Option<T>> {
        self.parts.blobs.get(name).await?.map(stored::decode).transpose()
    }

    /// For a blob that was stored before whatever names it.
    pub(crate) async fn require<T: DeserializeOwned>(&self, name: String) -> Result<T> {
        self.recall(name.clone()).await?.ok_or(DeskError::Damaged(name))
    }

    pub(crate) async fn require_bytes(&self, name: String) -> Result<Vec<u8>> {
        self.parts.blobs.get(name.clone()).await?.ok_or(DeskError::Damaged(name))
    }

    pub(crate) async fn extract(&self, name: String, file: &Path) -> Result<()> {
        let found = self.parts.blobs.copy(name.clone(), File::create(file)?).await?;
        found.then_some(()).ok_or(DeskError::Damaged(name))
    }

    /// A scratch folder that holds a task's package, for a question to the examiner.
    pub(crate) async fn lay_out(&self, task: B256) -> Result<TempDir> {
        let folder = TempDir::new_in(&self.parts.scratch)?;
        self.extract(stored::blob::package(task), &folder.path().join(crate::examiner::files::PACKAGE))
            .await?;
        Ok(folder)
    }
}
