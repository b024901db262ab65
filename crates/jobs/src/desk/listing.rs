//! Reads jobs and events, and waits for a change.

use std::time::Duration;

use alloy::primitives::{Address, B256};
use holdback_api::{Event, Job, JobView, Page};
use holdback_protocol::escrow::State;
use holdback_store::StoredEvent;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use tokio::sync::broadcast::Receiver;
use tokio::time::{Instant, timeout_at};

use super::{Changed, Desk};
use crate::denial::{DeskError, Result};
use crate::duties::Fate;
use crate::file::{JobFile, shelf};
use crate::stored;

const GATHERED_AT_ONCE: usize = 100;

#[derive(Clone, Debug)]
pub struct Paging {
    pub after: Option<String>,
    pub limit: u32,
}

impl Desk {
    /// Waits up to `patience` for the job to have nothing pending.
    pub async fn job(&self, caller: Address, id: B256, patience: Duration) -> Result<Job> {
        let (mut changes, end) = (self.changes(), Instant::now() + patience);
        loop {
            let file = self.file_for(caller, id).await?;
            let mut job = self.view(&file, caller);
            if job.pending.is_none() || Instant::now() >= end {
                if let Some(sending) = &file.sending {
                    job.transaction = self.fate(&sending.id).await?.as_ref().and_then(Fate::transaction);
                }
                return Ok(job);
            }
            self.wait_for(&mut changes, end, |changed| changed.subject == id).await;
        }
    }

    pub async fn jobs(
        &self,
        caller: Address,
        view: JobView,
        state: Option<State>,
        paging: Paging,
    ) -> Result<Page<Job>> {
        let shelf = match view {
            JobView::Mine => shelf::of("mine", caller),
            JobView::Buyer => shelf::of("buyer", caller),
            JobView::Provider => shelf::of("provider", caller),
            JobView::Open => shelf::OPEN.to_owned(),
            JobView::Public => shelf::PUBLIC.to_owned(),
            JobView::Arbiter => shelf::of("arbiter", caller),
        };
        let now = self.now();
        let show = |file: JobFile| {
            (view != JobView::Open || now < file.terms.deadline).then(|| self.view(&file, caller))
        };
        self.page(&shelf, state.map(|state| state.to_string()), paging, show).await
    }

    pub(crate) async fn page<File: DeserializeOwned, T>(
        &self,
        shelf: &str,
        state: Option<String>,
        Paging { after, limit }: Paging,
        show: impl Fn(File) -> Option<T>,
    ) -> Result<Page<T>> {
        let mut rows = self.parts.store.shelf(shelf, state.as_deref(), after.as_deref(), limit + 1).await?;
        let has_more = rows.drain(rows.len().min(limit as usize)..).next().is_some();
        let next = rows.last().filter(|_| has_more).map(|(place, _)| place.clone());
        let read = |(place, body): (String, String)| self.unless_damaged(place, stored::decode(body));
        let items = rows.into_iter().filter_map(|row| read(row).map(|file| file.and_then(&show)).transpose());
        Ok(Page { items: items.collect::<Result<_>>()?, next })
    }

    /// What `pick` takes from a shelf's newest jobs, until it has taken `most`.
    pub(crate) async fn gather<T>(
        &self,
        shelf: &str,
        most: usize,
        pick: impl Fn(JobFile) -> Option<T>,
    ) -> Result<Vec<T>> {
        let (mut picked, mut after) = (Vec::new(), None);
        loop {
            let limit = (most - picked.len()).min(GATHERED_AT_ONCE) as u32;
            let page = self.page(shelf, None, Paging { after, limit }, &pick).await?;
            picked.extend(page.items);
            after = page.next;
            if after.is_none() || picked.len() >= most {
                return Ok(picked);
            }
        }
    }

    pub async fn events(
        &self,
        account: Address,
        subject: Option<B256>,
        after: u64,
        limit: u32,
    ) -> Result<Vec<Event>> {
        let (account, subject) = (format!("{account:x}"), subject.map(|subject| subject.to_string()));
        let read = |StoredEvent { sequence, subject, kind, time }| {
            let kind: Result<_, serde::de::value::Error> = Deserialize::deserialize(kind.into_deserializer());
            let event =
                || Some(Event { id: sequence, kind: kind.ok()?, subject: subject.parse().ok()?, time });
            event().ok_or_else(|| DeskError::Damaged(format!("event {sequence}")))
        };
        self.parts
            .store
            .events(&account, subject.as_deref(), after, limit)
            .await?
            .into_iter()
            .map(read)
            .collect()
    }

    /// Returns once the job's file meets `condition`, for slow work that this would make pointless.
    pub(crate) async fn until_job(&self, id: B256, condition: impl Fn(&JobFile) -> bool) {
        let mut changes = self.changes();
        loop {
            let end = Instant::now() + self.parts.policy.poll;
            self.wait_for(&mut changes, end, |changed| changed.subject == id).await;
            if self.file(id).await.is_ok_and(|file| file.as_ref().is_some_and(&condition)) {
                return;
            }
        }
    }

    /// Returns when a change that matters may have happened, here or in another process, and at `end` at the latest.
    pub async fn wait_for(
        &self,
        changes: &mut Receiver<Changed>,
        end: Instant,
        matters: impl Fn(&Changed) -> bool,
    ) {
        let matching = async { while changes.recv().await.is_ok_and(|changed| !matters(&changed)) {} };
        let _ = timeout_at(end.min(Instant::now() + self.parts.policy.poll), matching).await;
    }
}
