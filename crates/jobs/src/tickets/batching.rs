//! Sends decided tickets to the chain, up to fifty in a transaction. Only the contract's logs say what became of each.

use std::sync::atomic::Ordering::Relaxed;

use alloy::primitives::B256;
use holdback_api::tickets::TicketState;
use holdback_chain::tickets::{self, Cleared};
use holdback_chain::{Error, Message, simulate};
use holdback_protocol::ticket::{PAYABLE_SECONDS, Source};
use holdback_store::Row;
use serde::{Deserialize, Serialize};

use super::file::{TicketFile, UNBATCHED};
use super::ledger::stage;
use crate::denial::Result;
use crate::desk::{Desk, Paging, Writing, outbox_id};
use crate::duties::Fate;
use crate::stored::{self, BATCH, row};

const TICKETS_MAX: usize = 50;
const SETBACKS_MAX: u8 = 3;
/// An endpoint's head may be this far ahead of where a reorganisation puts the batch.
const SLACK_BLOCKS: u64 = 128;

#[derive(Serialize, Deserialize)]
struct BatchFile {
    tickets: Vec<B256>,
    first_block: u64,
}

impl Desk {
    /// Returns whether it sent one.
    pub(super) async fn send_batch(&self) -> Result<bool> {
        let paging = Paging { after: None, limit: TICKETS_MAX as u32 };
        let queued = self.page(UNBATCHED, None, paging, Some::<TicketFile>).await?.items;
        let waited =
            |file: &TicketFile| self.now() >= file.since + u64::from(self.parts.policy.batch_wait_seconds);
        // A wallet's fee pays for a transaction of its own.
        if queued.len() < TICKETS_MAX
            && !queued.iter().any(|it| it.payment.source == Source::Wallet || waited(it))
        {
            return Ok(false);
        }
        let mut files = self.ticket_files(&queued.iter().map(|file| file.id).collect::<Vec<_>>()).await?;
        files.retain(TicketFile::is_unbatched);
        for file in &files {
            if self.is_withdrawn(file).await? {
                return self.give_up(file.clone(), "The shared work was withdrawn").await;
            }
        }
        // Accounts that use much gas make a batch smaller, and one that a batch was refused with goes alone.
        let sound = files.iter().take_while(|file| file.setbacks == 0).count();
        files.truncate(sound.max(1));
        while !files.is_empty() && !self.would_fit(&self.batch_message(&files)).await? {
            if let [file] = &files[..] {
                return self.give_up(file.clone(), "The chain refused its payment").await;
            }
            files.truncate(files.len() / 2);
        }
        if files.is_empty() {
            return Ok(false);
        }
        let (id, mut writing) = (B256::from(crate::random_bytes()), Writing::default());
        writing.batch.enqueue(outbox_id(self.verifier(), id), stored::encode(&self.batch_message(&files)));
        for before in &files {
            stage(&mut writing, Some(before), &mut TicketFile { batch: Some(id), ..before.clone() });
        }
        let first_block = self
            .counters
            .head_block
            .load(Relaxed)
            .saturating_sub(SLACK_BLOCKS)
            .max(self.parts.deployed.block);
        let batch = BatchFile { tickets: files.iter().map(|file| file.id).collect(), first_block };
        writing.batch.put(Row { due_at: Some(self.now()), ..row(BATCH, id, 0, &batch) });
        self.commit("batch", writing).await.map(|_| true)
    }

    pub(super) async fn follow_batch(&self, id: B256) -> Result<()> {
        let Some((version, batch)) = self.document::<BatchFile>(BATCH, id).await? else { return Ok(()) };
        let fate = self.fate(&outbox_id(self.verifier(), id)).await?;
        if matches!(fate, Some(Fate::Waiting | Fate::Flying(_))) {
            return Ok(());
        }
        let (chain, contract) = (&self.parts.chain, self.parts.deployed.tickets);
        let found = tickets::cleared_since(chain, contract, &batch.tickets, batch.first_block).await?;
        if matches!(fate, Some(Fate::Mined { .. })) && found.len() < batch.tickets.len() {
            // The endpoint lags, or the chain has undone it. Sending it again is safe, but wasted on the first.
            let block = self.counters.indexed_block.load(Relaxed);
            if matches!(fate, Some(Fate::Mined { block: mined, .. }) if block < mined + SLACK_BLOCKS) {
                return Ok(());
            }
        }
        let take_in = |file: &mut TicketFile| match found.get(&file.id) {
            _ if file.state != TicketState::Settling || file.batch != Some(id) => {}
            Some(Cleared::Settled { transaction, .. }) => {
                file.transaction = Some(*transaction);
                file.conclude();
            }
            Some(Cleared::Skipped) => {
                file.void("Its payment could not be taken: the money or the allowance was gone")
            }
            None if file.setbacks >= SETBACKS_MAX || self.now() >= file.terms.deadline + PAYABLE_SECONDS => {
                file.void("The chain refused its payment");
            }
            None => (file.batch, file.setbacks) = (None, file.setbacks + 1),
        };
        self.revise("cleared", self.ticket_files(&batch.tickets).await?, take_in, |_, _| ()).await?;
        self.save("batch", row(BATCH, id, version, &batch)).await.map(drop)
    }

    async fn give_up(&self, file: TicketFile, why: &str) -> Result<bool> {
        let void = |file: &mut TicketFile| {
            if file.is_unbatched() {
                file.void(why);
            }
        };
        self.revise("void", vec![file], void, |_, _| ()).await.map(|_| true)
    }

    fn batch_message(&self, files: &[TicketFile]) -> Message {
        let entries = files.iter().map(|file| (&file.terms, &file.payment, file.has_passed()));
        tickets::batch(self.parts.deployed.tickets, entries)
    }

    async fn would_fit(&self, message: &Message) -> Result<bool> {
        match simulate(&self.parts.chain, self.verifier(), message).await {
            Ok(gas) => Ok(gas <= self.parts.policy.relay.gas_max / 6 * 5),
            Err(Error::Refused(_)) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}
