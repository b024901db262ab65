//! The journal together with what it adds up to: opening, extending, reading and cutting back a chain.

use alloy::consensus::Sealed;
use alloy::primitives::{Address, B256};

use crate::OpenError;
use crate::budget::Budget;
use crate::disk::{Journal, checkpoint};
use crate::entry::{Block, Entry};
use crate::error::Error;
use crate::state::BLOCK_HASHES_KEPT;
use crate::tip::{Locator, Tip};

/// A checkpoint is written once the journal has grown by this much, and by the last checkpoint's size.
const CHECKPOINT_AFTER_BYTES: u64 = 8 << 20;
const NONCE_HISTORY_BLOCKS: u64 = 1024;

pub(crate) struct History {
    journal: Journal,
    tip: Tip,
    checkpoint_at: u64,
}

impl History {
    pub fn load(journal: Journal) -> Result<Self, OpenError> {
        let mut history = Self { journal, tip: Tip::default(), checkpoint_at: 0 };
        history.reload()?;
        Ok(history)
    }

    fn reload(&mut self) -> Result<(), OpenError> {
        let (mut tip, mut offset, mut checkpoint_bytes) = (Tip::default(), Journal::START, 0);
        if let Some(found) = self.journal.folder().and_then(checkpoint::read) {
            (tip, offset, checkpoint_bytes) = (found.tip, found.journal_length, found.bytes);
            for number in tip.offsets.len().saturating_sub(BLOCK_HASHES_KEPT)..tip.offsets.len() {
                let place = tip.offsets[number];
                let block = self.journal.read(place)?.0.block.ok_or_else(|| self.journal.damaged(place))?;
                tip.set_head(Sealed::new_unchecked(block.header, block.hash));
            }
            if tip.head.hash() != found.head_hash {
                return Err(self.journal.damaged(offset));
            }
        }
        self.journal.replay(offset, |offset, entry| tip.apply(offset, entry))?;
        self.tip = tip;
        self.checkpoint_at = offset + checkpoint_bytes.max(CHECKPOINT_AFTER_BYTES);
        Ok(())
    }

    pub fn tip(&self) -> &Tip {
        &self.tip
    }

    pub fn length(&self) -> u64 {
        self.journal.length()
    }

    pub fn append(&mut self, entry: Entry) -> Result<(), OpenError> {
        let offset = self.journal.append(&entry)?;
        self.tip.apply(offset, entry);
        Ok(())
    }

    /// Makes what was appended durable.
    pub fn sync(&mut self) -> Result<(), OpenError> {
        self.journal.sync()?;
        if let Some(folder) = self.journal.folder().filter(|_| self.length() >= self.checkpoint_at) {
            // Without a checkpoint the next start is slower, and nothing else.
            let bytes = checkpoint::write(folder, &self.tip, self.length()).unwrap_or_default();
            self.checkpoint_at = self.length() + bytes.max(CHECKPOINT_AFTER_BYTES);
        }
        Ok(())
    }

    /// Undoes all that was appended since the journal had this length.
    pub fn cut_back(&mut self, length: u64) -> Result<(), OpenError> {
        if let Some(folder) = self.journal.folder() {
            checkpoint::remove(folder).map_err(|cause| self.journal.failed(cause))?;
        }
        self.journal.truncate(length)?;
        self.reload()
    }

    fn entry(&self, number: u64, budget: &mut Budget) -> Result<Option<Entry>, Error> {
        let Some(&offset) = usize::try_from(number).ok().and_then(|number| self.tip.offsets.get(number))
        else {
            return Ok(None);
        };
        let (entry, bytes) = self.journal.read(offset)?;
        budget.spend_bytes(bytes)?;
        Ok(Some(entry))
    }

    pub fn block(&self, number: u64, budget: &mut Budget) -> Result<Option<Block>, Error> {
        Ok(self.entry(number, budget)?.and_then(|entry| entry.block))
    }

    pub fn block_with_hash(&self, hash: B256, budget: &mut Budget) -> Result<Option<Block>, Error> {
        self.find(Locator::candidates(&self.tip.blocks, hash), budget, |block| block.hash == hash)
    }

    pub fn block_with_transaction(&self, hash: B256, budget: &mut Budget) -> Result<Option<Block>, Error> {
        let holds_it = |block: &Block| block.transaction.as_ref().is_some_and(|held| held.hash == hash);
        self.find(Locator::candidates(&self.tip.transactions, hash), budget, holds_it)
    }

    fn find(
        &self,
        numbers: impl Iterator<Item = u64>,
        budget: &mut Budget,
        is_it: impl Fn(&Block) -> bool,
    ) -> Result<Option<Block>, Error> {
        for number in numbers {
            if let Some(block) = self.block(number, budget)?.filter(&is_it) {
                return Ok(Some(block));
            }
        }
        Ok(None)
    }

    /// The nonce of `account` as block `number` left it.
    pub fn nonce_after(&self, number: u64, account: Address, budget: &mut Budget) -> Result<u64, Error> {
        let head = self.tip.head.number;
        if head.saturating_sub(number) > NONCE_HISTORY_BLOCKS {
            let blocks = NONCE_HISTORY_BLOCKS;
            return Err(Error::Params(format!(
                "the embedded chain gives nonces for its last {blocks} blocks only"
            )));
        }
        for later in (number..=head).skip(1) {
            let mut changes = self.entry(later, budget)?.into_iter().flat_map(|entry| entry.changes);
            if let Some(change) = changes.find(|change| change.address == account) {
                return Ok(change.nonce_before);
            }
        }
        Ok(self.tip.state.nonce(account))
    }
}
