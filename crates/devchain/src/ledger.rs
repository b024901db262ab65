//! Blocks, and the transactions, receipts and logs in them.

use std::collections::{BTreeMap, HashMap};

use alloy::consensus::transaction::{Recovered, SignerRecoverable};
use alloy::consensus::{self, Receipt, ReceiptEnvelope, Transaction as _, TxEnvelope, proofs};
use alloy::eips::{BlockId, BlockNumberOrTag, Decodable2718};
use alloy::primitives::{Address, B256};
use alloy::rpc::types::{
    Block, BlockTransactions, Filter, FilterBlockOption, Header, Log, Transaction, TransactionReceipt,
};
use revm::context::result::ExecutionResult;

use crate::clock::Clock;
use crate::error::Error;
use crate::machine::Machine;

/// Blocks are never contested here, so the base fee does not move.
pub(crate) const BASE_FEE_WEI: u64 = 1_000_000_000;
const BLOCK_GAS_LIMIT: u64 = 30_000_000;
const QUEUED_TRANSACTIONS_MAX: usize = 4096;

struct Mined {
    header: Header,
    content: Option<Box<(Transaction, TransactionReceipt)>>,
}

pub(crate) struct Ledger {
    pub(crate) machine: Machine,
    pub(crate) clock: Clock,
    blocks: Vec<Mined>,
    number_by_block_hash: HashMap<B256, usize>,
    number_by_transaction_hash: HashMap<B256, usize>,
    /// Transactions that arrived before those with lower nonces, as concurrent senders' do.
    queued: BTreeMap<(Address, u64), Recovered<TxEnvelope>>,
}

impl Default for Ledger {
    fn default() -> Self {
        let mut ledger = Self {
            machine: Machine::default(),
            clock: Clock::default(),
            blocks: Vec::new(),
            number_by_block_hash: HashMap::new(),
            number_by_transaction_hash: HashMap::new(),
            queued: BTreeMap::new(),
        };
        ledger.mine_empty();
        ledger
    }
}

impl Ledger {
    pub(crate) fn head(&self) -> &Header {
        &self.blocks.last().expect("the genesis block is always there").header
    }

    /// The header of a block mined now, before anything is in it.
    pub(crate) fn pending(&self) -> consensus::Header {
        let parent = self.blocks.last().map(|block| &block.header);
        let parent_hash = parent.map(|parent| parent.hash).unwrap_or_default();
        consensus::Header {
            parent_hash,
            number: self.blocks.len() as u64,
            timestamp: self.clock.after(parent.map_or(0, |parent| parent.timestamp)),
            gas_limit: BLOCK_GAS_LIMIT,
            base_fee_per_gas: Some(BASE_FEE_WEI),
            mix_hash: parent_hash,
            ..Default::default()
        }
    }

    pub(crate) fn mine_empty(&mut self) {
        self.append(Mined { header: Header::new(self.pending()), content: None });
    }

    pub(crate) fn send(&mut self, raw: &[u8]) -> Result<B256, Error> {
        let envelope = TxEnvelope::decode_2718_exact(raw)
            .map_err(|error| Error::Params(format!("not a signed transaction: {error}")))?;
        if envelope.is_eip4844() {
            return Err(Error::Rejected("the embedded chain takes no blob transactions".into()));
        }
        let signed = SignerRecoverable::try_into_recovered(envelope)
            .map_err(|_| Error::Rejected("invalid transaction signature".into()))?;
        let (hash, sender) = (*signed.tx_hash(), signed.signer());

        if signed.nonce() > self.machine.account(sender).nonce {
            if self.queued.len() >= QUEUED_TRANSACTIONS_MAX {
                return Err(Error::Rejected(format!(
                    "nonce too high, and {QUEUED_TRANSACTIONS_MAX} transactions already wait for earlier ones"
                )));
            }
            self.queued.insert((sender, signed.nonce()), signed);
            return Ok(hash);
        }
        self.mine(signed)?;
        while let Some(next) = self.queued.remove(&(sender, self.machine.account(sender).nonce)) {
            // A queued transaction that turns out invalid is dropped, as a mempool drops it.
            if self.mine(next).is_err() {
                break;
            }
        }
        Ok(hash)
    }

    fn mine(&mut self, signed: Recovered<TxEnvelope>) -> Result<(), Error> {
        let mut header = self.pending();
        let result = self.machine.apply(&header, &signed)?;
        let gas_used = result.tx_gas_used();
        let status = result.is_success().into();
        let logs = match result {
            ExecutionResult::Success { logs, .. } => logs,
            _ => Vec::new(),
        };
        let receipt = Receipt { status, cumulative_gas_used: gas_used, logs }.with_bloom();
        header.gas_used = gas_used;
        header.logs_bloom = receipt.logs_bloom;
        let receipt = ReceiptEnvelope::from_typed(signed.tx_type(), receipt);
        header.transactions_root = proofs::calculate_transaction_root(std::slice::from_ref(signed.inner()));
        header.receipts_root = proofs::calculate_receipt_root(std::slice::from_ref(&receipt));
        let header = Header::new(header);

        let transaction_hash = *signed.tx_hash();
        let (block_hash, block_number) = (Some(header.hash), Some(header.number));
        let block_timestamp = Some(header.timestamp);
        let effective_gas_price = signed.effective_gas_price(header.base_fee_per_gas);
        let mut log_indexes = 0..;
        let receipt = TransactionReceipt {
            inner: receipt.map_logs(|inner| Log {
                inner,
                block_hash,
                block_number,
                block_timestamp,
                transaction_hash: Some(transaction_hash),
                transaction_index: Some(0),
                log_index: log_indexes.next(),
                removed: false,
            }),
            transaction_hash,
            transaction_index: Some(0),
            block_hash,
            block_number,
            gas_used,
            effective_gas_price,
            blob_gas_used: None,
            blob_gas_price: None,
            from: signed.signer(),
            to: signed.to(),
            contract_address: signed.is_create().then(|| signed.signer().create(signed.nonce())),
        };
        let transaction = Transaction {
            inner: signed,
            block_hash,
            block_number,
            block_timestamp,
            transaction_index: Some(0),
            effective_gas_price: Some(effective_gas_price),
        };
        self.number_by_transaction_hash.insert(transaction_hash, self.blocks.len());
        self.append(Mined { header, content: Some(Box::new((transaction, receipt))) });
        Ok(())
    }

    fn append(&mut self, block: Mined) {
        self.clock.block_mined();
        self.machine.remember_block(block.header.number, block.header.hash);
        self.number_by_block_hash.insert(block.header.hash, self.blocks.len());
        self.blocks.push(block);
    }

    /// The number that a tag stands for. Nothing is ever reorganised, so the head is final.
    pub(crate) fn number(&self, tag: BlockNumberOrTag) -> u64 {
        match tag {
            BlockNumberOrTag::Number(number) => number,
            BlockNumberOrTag::Earliest => 0,
            _ => self.head().number,
        }
    }

    fn find(&self, id: BlockId) -> Option<&Mined> {
        self.blocks.get(match id {
            BlockId::Hash(hash) => *self.number_by_block_hash.get(&hash.block_hash)?,
            BlockId::Number(tag) => usize::try_from(self.number(tag)).ok()?,
        })
    }

    /// The block in which a read at `id` runs. Only the newest state is kept.
    pub(crate) fn readable(&self, id: BlockId) -> Result<consensus::Header, Error> {
        match self.find(id) {
            _ if id.is_pending() => Ok(self.pending()),
            Some(block) if block.header.hash == self.head().hash => Ok(block.header.inner.clone()),
            Some(_) => Err(Error::Params(format!(
                "the embedded chain keeps no state for block {id}; ask for `latest`"
            ))),
            None => Err(Error::Params(format!("block {id} was not found"))),
        }
    }

    pub(crate) fn block(&self, id: BlockId, full: bool) -> Option<Block> {
        if id.is_pending() {
            return Some(Block::empty(Header::new(self.pending())));
        }
        let block = self.find(id)?;
        let content = block.content.iter();
        let transactions = if full {
            BlockTransactions::Full(content.map(|content| content.0.clone()).collect())
        } else {
            BlockTransactions::Hashes(content.map(|content| content.1.transaction_hash).collect())
        };
        Some(Block::new(block.header.clone(), transactions))
    }

    pub(crate) fn transaction(&self, hash: B256) -> Option<&(Transaction, TransactionReceipt)> {
        self.blocks[*self.number_by_transaction_hash.get(&hash)?].content.as_deref()
    }

    pub(crate) fn logs(&self, filter: &Filter) -> Result<Vec<&Log>, Error> {
        let (first, last) = match filter.block_option {
            FilterBlockOption::AtBlockHash(hash) => {
                let block = self.find(hash.into());
                let block = block.ok_or_else(|| Error::Params(format!("block {hash} was not found")))?;
                (block.header.number, block.header.number)
            }
            FilterBlockOption::Range { from_block, to_block } => {
                (self.number(from_block.unwrap_or_default()), self.number(to_block.unwrap_or_default()))
            }
        };
        Ok((first..=last.min(self.head().number))
            .filter_map(|number| self.blocks[number as usize].content.as_ref())
            .flat_map(|content| content.1.logs())
            .filter(|log| filter.matches(&log.inner))
            .collect())
    }
}
