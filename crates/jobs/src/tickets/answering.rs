//! A provider's side of tickets: those that wait for it, their tasks, and its work.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Cursor;
use std::time::Duration;

use alloy::primitives::{Address, B256};
use holdback_api::Page;
use holdback_api::tickets::{Answer, SignedWork, Ticket, TicketState, WORKS_BYTES_MAX};
use holdback_protocol::digest::Digest;
use holdback_protocol::spec::Spec;
use holdback_protocol::ticket::WORK_BYTES_MAX;
use tokio::time::Instant;

use super::check_count;
use super::file::{TicketFile, Work, shelf};
use super::marking::enqueue;
use crate::denial::{DenialKind, Result, missing, only};
use crate::desk::{Desk, Paging, Writing};
use crate::stored::blob;

impl Desk {
    /// The caller's own, newest first. Or else those that wait for its work, oldest first, as soon as there is one.
    pub async fn tickets(
        &self,
        caller: Address,
        is_waiting: bool,
        paging: Paging,
        patience: Duration,
    ) -> Result<Page<Ticket>> {
        let (mut changes, end, shelf) =
            (self.changes(), Instant::now() + patience, shelf(is_waiting, caller));
        loop {
            let page =
                self.page(&shelf, None, paging.clone(), |file: TicketFile| Some(file.view(caller))).await?;
            if !page.items.is_empty() || Instant::now() >= end {
                return Ok(page);
            }
            self.wait_for(&mut changes, end, |changed| changed.subject == caller.into_word()).await;
        }
    }

    pub async fn ticket_base(&self, caller: Address, id: B256) -> Result<File> {
        self.decrypted(blob::base(self.ticket_with_task(caller, id).await?.task)).await
    }

    pub async fn ticket_spec(&self, caller: Address, id: B256) -> Result<Spec> {
        self.require(blob::spec(self.ticket_with_task(caller, id).await?.terms.work)).await
    }

    pub(super) async fn ticket_with_task(&self, caller: Address, id: B256) -> Result<TicketFile> {
        let file = self.ticket_file(id).await?;
        file.filter(|file| file.is_buyer(caller) || file.is_maker(caller))
            .ok_or_else(|| missing("ticket", id))
    }

    /// The first answer to a ticket stays. One that comes after it, or too late, is passed over.
    pub async fn answer_tickets(&self, caller: Address, answers: Vec<Answer>) -> Result<Vec<Ticket>> {
        let (ids, now): (Vec<B256>, _) = (answers.iter().map(|answer| answer.ticket).collect(), self.now());
        check_count(ids.iter().copied())?;
        let files = self.ticket_files(&ids).await?;
        if let Some(file) = files.iter().find(|file| !file.is_maker(caller)) {
            return Err(if file.is_buyer(caller) {
                only("its provider", "answer a ticket")
            } else {
                missing("ticket", file.id)
            });
        }
        if files.iter().zip(&answers).any(|(file, answer)| !file.terms.trusted && answer.work.is_some()) {
            self.require_room_to_grade(caller).await?;
        }
        let is_open = |file: &TicketFile| file.state == TicketState::Ordered && now <= file.terms.deadline;
        let (delivery, mut bytes, mut works) =
            (B256::from(crate::random_bytes()), Vec::new(), BTreeMap::new());
        for (file, answer) in files.iter().zip(answers).filter(|(file, _)| is_open(file)) {
            if let Some(work) = answer.work {
                works.insert(file.id, self.take_work(file, work, delivery, &mut bytes).await?);
            }
        }
        if !works.is_empty() {
            self.parts.blobs.put(blob::works(delivery), Cursor::new(bytes)).await?;
        }
        let answer = |file: &mut TicketFile| match works.get(&file.id) {
            _ if !is_open(file) => {}
            None => file.void("Its provider declined it"),
            Some(work) if file.terms.trusted => {
                (file.work, file.state, file.since) = (Some(work.clone()), TicketState::Settling, now)
            }
            Some(work) => (file.work, file.state) = (Some(work.clone()), TicketState::Grading),
        };
        let queue = |writing: &mut Writing, files: &[TicketFile]| {
            let is_new = |file: &&TicketFile| {
                file.state == TicketState::Grading && file.work.as_ref() == works.get(&file.id)
            };
            let ids: Vec<_> = files.iter().filter(is_new).map(|file| file.id).collect();
            if !ids.is_empty() {
                enqueue(writing, delivery, caller, ids);
            }
        };
        let files = self.revise("answers", files, answer, queue).await?;
        self.signals.delivered.notify_one();
        Ok(files.iter().map(|file| file.view(caller)).collect())
    }

    /// Adds the work to `bytes`.
    async fn take_work(
        &self,
        file: &TicketFile,
        signed: SignedWork,
        delivery: B256,
        bytes: &mut Vec<u8>,
    ) -> Result<Work> {
        let (id, SignedWork { envelope, signature }) = (file.id, signed);
        let (_, work) = self.unseal(id, &envelope).map_err(|error| {
            let hint = "Seal the work for this ticket, to the node's `sealing_key`";
            DenialKind::Invalid.because(
                "envelope_invalid",
                format!("The envelope for {id} does not open: {error}"),
                hint,
            )
        })?;
        if work.len() > WORK_BYTES_MAX || bytes.len() + work.len() > WORKS_BYTES_MAX {
            let (each, all) = (WORK_BYTES_MAX >> 20, WORKS_BYTES_MAX >> 20);
            let detail = format!("A ticket's work is at most {each} MiB, and that of one request {all} MiB");
            return Err(DenialKind::Invalid.because("too_large", detail, "Send less at once"));
        }
        let content = Digest::of(&work);
        let hash = self.counter().hash(&file.terms.submission(id, content.0.into()));
        self.signed_by(file.terms.provider, hash, signature.clone(), "submission").await?;
        let start = bytes.len();
        bytes.extend(work);
        Ok(Work::Delivered { delivery, bytes: start..bytes.len(), content, signature })
    }
}
