//! What became of tickets: their verdicts, the work that was paid for, and their receipts.

use std::time::Duration;

use alloy::primitives::{Address, B256};
use holdback_api::Feedback;
use holdback_api::tickets::{ResultsWanted, TicketResult, TicketState, WORKS_BYTES_MAX};
use holdback_protocol::receipt::ticket::{Clearing, Maker, TicketReceipt};
use holdback_protocol::sealed::seal;
use tokio::time::Instant;

use super::check_count;
use super::file::{Marking, TicketFile, Work};
use crate::denial::{DenialKind, DeskError, Result, missing};
use crate::desk::Desk;
use crate::stored::blob;

/// The blobs that were read last. Neighbouring tickets mostly share them.
#[derive(Default)]
pub(super) struct LastRead {
    works: (B256, Vec<u8>),
    markings: (B256, Vec<Marking>),
}

impl Desk {
    /// Waits up to `patience` for all of them to end.
    pub async fn ticket_results(
        &self,
        caller: Address,
        wanted: &ResultsWanted,
        patience: Duration,
    ) -> Result<Vec<TicketResult>> {
        check_count(wanted.tickets.iter().copied())?;
        let (mut changes, end) = (self.changes(), Instant::now() + patience);
        let mut files = self.ticket_files(&wanted.tickets).await?;
        if let Some(file) = files.iter().find(|file| !file.is_buyer(caller) && file.terms.provider != caller)
        {
            return Err(missing("ticket", file.id));
        }
        // One is watched at a time, so that a wait reads little. The others are stale once it has ended.
        let mut is_stale = false;
        for file in files.iter_mut().rev().filter(|file| !file.state.has_ended()) {
            while !file.state.has_ended() {
                if !is_stale && Instant::now() >= end {
                    break;
                } else if !is_stale {
                    self.wait_for(&mut changes, end, |changed| changed.subject == caller.into_word()).await;
                }
                *file = self.ticket_file(file.id).await?.ok_or_else(|| missing("ticket", file.id))?;
                is_stale = false;
            }
            is_stale = true;
        }
        let (mut results, mut last_read, mut bytes) = (Vec::new(), LastRead::default(), 0);
        for file in &files {
            let is_bought = file.state == TicketState::Paid && file.is_buyer(caller);
            let mut envelope = None;
            if let Some(key) = wanted.delivery_key.filter(|_| is_bought) {
                let work = self.work_of(file, &mut last_read).await?;
                bytes += work.len();
                if bytes > WORKS_BYTES_MAX && !results.is_empty() {
                    break;
                }
                let sealed = seal(&work, file.id, &[key], crate::random_bytes()).map_err(|error| {
                    DenialKind::Invalid.because("key_invalid", error.to_string(), "Give an X25519 public key")
                })?;
                envelope = Some(sealed.to_bytes().into());
            }
            let feedback = match self.marking_of(file, &mut last_read).await?.filter(|_| file.is_charged()) {
                Some(marking) if file.is_maker(caller) && !file.is_hidden => Some(marking.feedback.clone()),
                Some(marking) if is_bought || file.is_maker(caller) => {
                    Some(Feedback { left_out: marking.feedback.left_out.clone(), ..Feedback::default() })
                }
                _ => None,
            };
            results.push(TicketResult { ticket: file.view(caller), envelope, feedback });
        }
        Ok(results)
    }

    pub async fn ticket_receipt(&self, caller: Address, id: B256) -> Result<String> {
        let (file, mut last_read) = (self.ticket_with_task(caller, id).await?, LastRead::default());
        let clearing = match (file.transaction, file.bill.clone()) {
            (Some(transaction), _) => Clearing::Batch { transaction },
            (_, Some(bill)) => {
                Clearing::Channel { terms: self.channel_file(file.terms.channel).await?.terms.into(), bill }
            }
            _ => {
                let detail = "The ticket has not been charged, so it has no receipt";
                return Err(DenialKind::Conflict.because(
                    "wrong_state",
                    detail,
                    "Read it to see where it stands",
                ));
            }
        };
        let (content, maker) = match file.work.clone().ok_or_else(|| no_work(&file))? {
            Work::Delivered { content, signature, .. } => (content, Maker::Provider(signature)),
            Work::Shared { content, .. } => {
                let origin = self.origin(file.terms.origin).await?;
                let overturned = origin.case().is_some_and(|case| case.denies_payment());
                (content, Maker::Origin { terms: origin.terms.into(), overturned })
            }
        };
        // Tests can print the work, and work can print hidden tests.
        let is_shown = file.has_passed() || (file.is_maker(caller) && !file.is_hidden);
        let marking = self.marking_of(&file, &mut last_read).await?.filter(|_| is_shown);
        let key = self.parts.keys.newest_receipts();
        let receipt = TicketReceipt {
            issuer: self.issuer(&key),
            deployment: self.deployment().clone(),
            contract: self.parts.deployed.tickets,
            spec: self.require(blob::spec(file.terms.work)).await?,
            content,
            maker,
            passed: file.has_passed(),
            evidence: marking.map(|marking| marking.evidence.clone()),
            clearing,
            ticket: file.terms,
            payment: file.payment,
        };
        Ok(receipt.seal(&key))
    }

    pub(super) async fn work_of(&self, file: &TicketFile, last_read: &mut LastRead) -> Result<Vec<u8>> {
        match file.work.as_ref().ok_or_else(|| no_work(file))? {
            Work::Shared { entry, .. } => {
                let origin = self.origin(file.terms.origin).await?;
                Ok(self
                    .open_entry(origin.id, origin.entries.get(*entry).ok_or_else(|| no_work(file))?)
                    .await?
                    .1)
            }
            Work::Delivered { delivery, bytes, .. } => {
                if last_read.works.0 != *delivery {
                    last_read.works = (*delivery, self.require_bytes(blob::works(*delivery)).await?);
                }
                Ok(last_read.works.1.get(bytes.clone()).ok_or_else(|| no_work(file))?.to_vec())
            }
        }
    }

    async fn marking_of<'a>(
        &self,
        file: &TicketFile,
        last_read: &'a mut LastRead,
    ) -> Result<Option<&'a Marking>> {
        let Some(mark) = &file.mark else { return Ok(None) };
        if last_read.markings.0 != mark.blob {
            last_read.markings = (mark.blob, self.require(blob::marks(mark.blob)).await?);
        }
        last_read.markings.1.get(mark.index).ok_or_else(|| no_work(file)).map(Some)
    }
}

fn no_work(file: &TicketFile) -> DeskError {
    DeskError::Damaged(format!("the work of ticket {}", file.id))
}
