//! Brings jobs' files up to the chain. The events of a range and the cursor past it are stored together.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::Ordering::Relaxed;

use alloy::eips::BlockNumberOrTag;
use alloy::primitives::B256;
use alloy::providers::{DynProvider, Provider};
use holdback_chain::Event;
use holdback_chain::index::{Cursor, Head, Indexer, Logged, Reading};
use holdback_protocol::receipt::Inclusion;

use super::reading::Sighting;
use super::relaying::{LEASE, subject};
use crate::clock::system_time;
use crate::denial::Result;
use crate::desk::{Desk, Writing};
use crate::file::{Filing, JobFile};
use crate::stored::{JOB, NODE, row};

const CURSOR: &str = "cursor";

/// Each job's file as it is stored, and as it will be.
type Changes = BTreeMap<B256, (Option<JobFile>, JobFile)>;

impl Desk {
    /// Has the whole chain read again. Events that a file has are skipped, and files that were lost are rebuilt.
    /// Every job is scored again too.
    pub async fn reconcile(&self) -> Result<()> {
        self.parts.store.recount(JOB).await?;
        loop {
            let mut writing = Writing::default();
            writing.batch.put(row(
                NODE,
                CURSOR,
                self.cursor().await?.0,
                &Cursor::before(self.parts.deployed.block),
            ));
            self.forget_scoring(&mut writing).await?;
            if self.commit("reconcile", writing).await? {
                return Ok(());
            }
        }
    }

    pub(crate) async fn cursor(&self) -> Result<(u64, Cursor)> {
        Ok(self
            .document(NODE, CURSOR)
            .await?
            .unwrap_or_else(|| (0, Cursor::before(self.parts.deployed.block))))
    }

    /// Returns whether there may be more to read.
    pub(super) async fn index(&self, indexer: &Indexer<DynProvider>) -> Result<bool> {
        let (version, cursor) = self.cursor().await?;
        let (head, reading) = indexer.read(&cursor).await?;
        self.see(head);
        self.counters.indexed_block.store(cursor.block(), Relaxed);
        let (cursor, changes) = match reading {
            Reading::Idle => return Ok(false),
            Reading::Advanced { cursor, events } => (cursor, self.advance(indexer, events).await?),
            Reading::Rewound { cursor } => {
                tracing::warn!(
                    block = cursor.block(),
                    "the chain has undone confirmed blocks above this one"
                );
                self.counters.rewinds.fetch_add(1, Relaxed);
                let changes = self.rewind(cursor.block()).await?;
                (cursor, changes)
            }
        };
        let mut writing = Writing::default();
        writing.batch.require_lease(LEASE, &self.parts.name);
        writing.batch.put(row(NODE, CURSOR, version, &cursor));
        for (before, mut file) in changes.into_values().filter(|(before, file)| before.as_ref() != Some(file))
        {
            self.stage(&mut writing, before.as_ref(), &mut file);
        }
        self.commit("index", writing).await?;
        Ok(true)
    }

    /// For a process that does not lead, and at the start.
    pub async fn watch_clock(&self) -> Result<()> {
        let newest = self.parts.chain.get_block_by_number(BlockNumberOrTag::Latest).await;
        if let Some(block) = newest.map_err(holdback_chain::Error::from)? {
            self.see(Head { block: block.header.number, time: block.header.timestamp });
        }
        Ok(())
    }

    fn see(&self, head: Head) {
        self.counters.chain_seen_at.store(system_time(), Relaxed);
        if self.counters.head_block.swap(head.block, Relaxed) != head.block {
            self.parts.clock.observe(head.time);
        }
    }

    async fn advance(&self, indexer: &Indexer<DynProvider>, events: Vec<Logged>) -> Result<Changes> {
        let mut changes = Changes::new();
        for Logged { block, time, transaction, log_index, event } in events {
            let included = Inclusion { transaction, block, time };
            let lot = if let Event::Committed { lot, .. } = event { Some(lot) } else { None };
            let (job_id, sighting, filing) = match event {
                Event::Moved { job_id, state, message } => {
                    let sighting =
                        Sighting { desk: self, indexer, job_id, state, message, included, log_index };
                    (job_id, Some(sighting), None)
                }
                Event::Court { job_id, event } => {
                    (job_id, None, Some(Filing { included, log_index, event, motion: None }))
                }
                Event::Committed { job_id, .. } => (job_id, None, None),
                _ => continue,
            };
            let (_, file) = match changes.entry(job_id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => match self.unless_damaged(job_id, self.file(job_id).await)? {
                    None => continue,
                    Some(Some(file)) => place.insert((Some(file.clone()), file)),
                    // The escrow speaks of a job before the court does.
                    Some(None) => {
                        let Some(sighting) = &sighting else { continue };
                        let Some(file) = sighting.rebuild().await? else { continue };
                        place.insert((None, file))
                    }
                },
            };
            if let Some(sighting) = sighting {
                sighting.record(file).await?;
            } else if let Some(filing) = filing {
                self.hear(indexer, file, filing).await?;
            } else if let Some(lot) = lot {
                file.record_lot(lot, included);
            }
        }
        Ok(changes)
    }

    async fn rewind(&self, block: u64) -> Result<Changes> {
        let mut changes = Changes::new();
        for id in self.parts.store.resting_above(JOB, block).await? {
            let Some(before) = self.unless_damaged(&id, self.file(subject(&id)).await)?.flatten() else {
                continue;
            };
            let mut file = before.clone();
            file.rewind(block, self.now());
            changes.insert(file.id, (Some(before), file));
        }
        Ok(changes)
    }
}
