//! Takes transactions and mines them, each in a block of its own.

use alloy::consensus::transaction::SignerRecoverable;
use alloy::consensus::{Header, Receipt, ReceiptEnvelope, Transaction as _, TxEnvelope, proofs};
use alloy::eips::{Decodable2718, Encodable2718};
use alloy::primitives::{Address, B256, U256};
use revm::context::result::{ExecutionResult, InvalidTransaction};

use crate::budget::Budget;
use crate::disk::Journal;
use crate::entry::{Block, Entry, Executed, Settings};
use crate::error::Error;
use crate::history::History;
use crate::machine::Machine;
use crate::pool::{Pool, Signed};
use crate::state::{Change, State};
use crate::{CHAIN_ID, OpenError};

const BLOCK_GAS_LIMIT: u64 = 30_000_000;
/// The same as geth's.
const TRANSACTION_BYTES_MAX: usize = 128 << 10;

pub(crate) struct Ledger {
    pub history: History,
    pub pool: Pool,
    pub automine: bool,
    /// The journal's length at each snapshot, under the snapshot's id.
    pub snapshots: Vec<(u64, u64)>,
    pub snapshots_taken: u64,
    /// Set once memory and disk may differ. Nothing is answered after that.
    failure: Option<String>,
}

impl Ledger {
    pub fn load(journal: Journal) -> Result<Self, OpenError> {
        let history = History::load(journal)?;
        let (pool, snapshots) = (Pool::default(), Vec::new());
        let mut ledger = Self { history, pool, automine: true, snapshots, snapshots_taken: 0, failure: None };
        if ledger.history.tip().offsets.is_empty() {
            ledger.mine_empty()?;
        }
        ledger.history.sync()?;
        Ok(ledger)
    }

    /// Does `work`, and returns only once all that it changed is durable.
    pub fn durably<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Result<T, Error> {
        self.check_health()?;
        let result = work(self);
        if let Err(error) = self.history.sync() {
            self.fail(error);
        }
        self.check_health().map(|()| result)
    }

    pub fn fail(&mut self, error: OpenError) {
        self.failure = Some(Error::from(error).to_string());
    }

    fn check_health(&self) -> Result<(), Error> {
        match &self.failure {
            Some(failure) => Err(Error::Storage(format!("is closed until a restart, because {failure}"))),
            None => Ok(()),
        }
    }

    pub fn head(&self) -> &Header {
        &self.history.tip().head
    }

    pub fn state(&self) -> &State {
        &self.history.tip().state
    }

    pub fn settings(&self) -> Settings {
        self.history.tip().settings
    }

    /// The header of a block mined now, before anything is in it.
    pub fn pending(&self) -> Header {
        let tip = self.history.tip();
        let parent_hash = if tip.offsets.is_empty() { B256::ZERO } else { tip.head.hash() };
        Header {
            parent_hash,
            number: tip.offsets.len() as u64,
            timestamp: tip.settings.clock.after(tip.head.timestamp),
            gas_limit: BLOCK_GAS_LIMIT,
            base_fee_per_gas: Some(tip.settings.base_fee_wei),
            mix_hash: parent_hash,
            ..Default::default()
        }
    }

    pub fn set_settings(&mut self, settings: Settings) -> Result<(), Error> {
        Ok(self.history.append(Entry { settings, changes: Vec::new(), block: None })?)
    }

    pub fn set_account(&mut self, change: Change) -> Result<(), Error> {
        Ok(self.history.append(Entry { settings: self.settings(), changes: vec![change], block: None })?)
    }

    pub fn set_balance(&mut self, address: Address, balance: U256) -> Result<(), Error> {
        let mut change = self.state().unchanged(address);
        change.balance = balance;
        self.set_account(change)
    }

    pub fn send(&mut self, raw: &[u8], budget: &mut Budget) -> Result<B256, Error> {
        budget.check_gas()?;
        let signed = decode(raw, budget)?;
        let (hash, sender) = (*signed.tx_hash(), signed.signer());
        self.pool.check_replacement(&signed)?;
        if self.automine && signed.nonce() <= self.state().nonce(sender) {
            self.mine(&signed, budget)?;
            self.pool.take(sender, signed.nonce());
            self.mine_waiting_of(sender, budget);
        } else {
            self.check_can_wait(&signed)?;
            self.pool.add(signed, budget.access)?;
        }
        Ok(hash)
    }

    fn check_can_wait(&self, signed: &Signed) -> Result<(), Error> {
        let (nonce, balance) = (self.state().nonce(signed.signer()), self.state().balance(signed.signer()));
        let gas_cost = U256::from(signed.gas_limit()) * U256::from(signed.max_fee_per_gas());
        let cost = gas_cost.saturating_add(signed.value());
        let invalid = if signed.chain_id().is_some_and(|id| id != CHAIN_ID) {
            InvalidTransaction::InvalidChainId
        } else if signed.nonce() < nonce {
            InvalidTransaction::NonceTooLow { tx: signed.nonce(), state: nonce }
        } else if signed.max_fee_per_gas() < self.settings().base_fee_wei.into() {
            InvalidTransaction::GasPriceLessThanBasefee
        } else if cost > balance || balance.is_zero() {
            InvalidTransaction::LackOfFundForMaxFee { fee: cost.into(), balance: balance.into() }
        } else {
            return Ok(());
        };
        Err(invalid.into())
    }

    /// Mines every waiting transaction that can be.
    pub fn mine_waiting(&mut self, budget: &mut Budget) {
        for sender in self.pool.senders() {
            self.mine_waiting_of(sender, budget);
        }
    }

    fn mine_waiting_of(&mut self, sender: Address, budget: &mut Budget) {
        let base_fee = u128::from(self.settings().base_fee_wei);
        loop {
            let nonce = self.state().nonce(sender);
            if self.pool.get(sender, nonce).is_none_or(|next| next.max_fee_per_gas() < base_fee) {
                return;
            }
            // One that turns out invalid is dropped, as a mempool drops it.
            if self.pool.take(sender, nonce).is_none_or(|next| self.mine(&next, budget).is_err()) {
                return;
            }
        }
    }

    pub fn mine_empty(&mut self) -> Result<(), OpenError> {
        self.append(self.pending(), Vec::new(), None)
    }

    fn mine(&mut self, signed: &Signed, budget: &mut Budget) -> Result<(), Error> {
        let machine = Machine { state: self.state(), block: self.pending() };
        let outcome = machine.execute(signed)?;
        let mut header = machine.block;
        budget.spend_gas(outcome.result.gas().total_gas_spent());
        header.gas_used = outcome.result.tx_gas_used();
        let (succeeded, logs) = match outcome.result {
            ExecutionResult::Success { logs, .. } => (true, logs),
            _ => (false, Vec::new()),
        };
        let receipt =
            Receipt { status: succeeded.into(), cumulative_gas_used: header.gas_used, logs: logs.clone() };
        let receipt = receipt.with_bloom();
        header.logs_bloom = receipt.logs_bloom;
        header.receipts_root =
            proofs::calculate_receipt_root(&[ReceiptEnvelope::from_typed(signed.tx_type(), receipt)]);
        header.transactions_root = proofs::calculate_transaction_root(std::slice::from_ref(signed.inner()));

        let (hash, raw) = (*signed.tx_hash(), signed.encoded_2718().into());
        let executed = Executed { hash, raw, sender: signed.signer(), succeeded, logs };
        Ok(self.append(header, self.state().changes(outcome.state), Some(executed))?)
    }

    fn append(
        &mut self,
        header: Header,
        changes: Vec<Change>,
        transaction: Option<Executed>,
    ) -> Result<(), OpenError> {
        let settings = Settings { clock: self.settings().clock.after_a_block(), ..self.settings() };
        let block = Some(Block { hash: header.hash_slow(), header, transaction });
        self.history.append(Entry { settings, changes, block })
    }
}

fn decode(raw: &[u8], budget: &Budget) -> Result<Signed, Error> {
    if raw.len() > TRANSACTION_BYTES_MAX {
        return Err(Error::Rejected(format!(
            "oversized data: a transaction has at most {TRANSACTION_BYTES_MAX} bytes"
        )));
    }
    let envelope = TxEnvelope::decode_2718_exact(raw)
        .map_err(|error| Error::Params(format!("not a signed transaction: {error}")))?;
    if envelope.is_eip4844() {
        return Err(Error::Rejected("the embedded chain takes no blob transactions".into()));
    }
    let gas_max = budget.gas_ceiling(None);
    if envelope.gas_limit() > gas_max {
        return Err(Error::Rejected(format!("gas limit too high: a transaction may ask for {gas_max} gas")));
    }
    SignerRecoverable::try_into_recovered(envelope)
        .map_err(|_| Error::Rejected("invalid transaction signature".into()))
}
