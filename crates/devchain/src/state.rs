//! The newest state of every account, and changes to it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::convert::Infallible;

use alloy::primitives::{Address, B256, Bytes, U256};
use alloy_rlp::{RlpDecodable, RlpEncodable};
use revm::DatabaseRef;
use revm::primitives::KECCAK_EMPTY;
use revm::state::{AccountInfo, Bytecode, EvmState};

/// How far back the EVM can see block hashes.
pub(crate) const BLOCK_HASHES_KEPT: usize = 256;
const SLOTS_PER_PIECE: usize = 4096;

/// One account as a transaction or a cheat left it.
#[derive(Clone, RlpEncodable, RlpDecodable)]
pub(crate) struct Change {
    pub address: Address,
    /// Lets a nonce be read at an older block.
    pub nonce_before: u64,
    nonce: u64,
    pub balance: U256,
    code_hash: B256,
    /// Empty if the account had this code already.
    code: Bytes,
    clears_storage: bool,
    slots: Vec<Slot>,
}

#[derive(Clone, RlpEncodable, RlpDecodable)]
struct Slot {
    key: U256,
    value: U256,
}

impl Change {
    pub fn with_code(self, code: &Bytecode) -> Self {
        Self { code_hash: code.hash_slow(), code: code.original_bytes(), ..self }
    }
}

// B-trees grow a node at a time, where a hash table would double the process's memory at once.
#[derive(Default)]
pub(crate) struct State {
    accounts: BTreeMap<Address, Account>,
    codes: HashMap<B256, Bytecode>,
    block_hashes: VecDeque<(u64, B256)>,
}

#[derive(Default)]
struct Account {
    nonce: u64,
    balance: U256,
    code_hash: B256,
    storage: BTreeMap<U256, U256>,
}

impl State {
    pub fn nonce(&self, address: Address) -> u64 {
        self.accounts.get(&address).map_or(0, |account| account.nonce)
    }

    pub fn balance(&self, address: Address) -> U256 {
        self.accounts.get(&address).map(|account| account.balance).unwrap_or_default()
    }

    pub fn code(&self, address: Address) -> Bytes {
        self.codes.get(&self.code_hash(address)).map(Bytecode::original_bytes).unwrap_or_default()
    }

    pub fn slot(&self, address: Address, key: U256) -> U256 {
        self.accounts.get(&address).and_then(|account| account.storage.get(&key)).copied().unwrap_or_default()
    }

    fn code_hash(&self, address: Address) -> B256 {
        self.accounts.get(&address).map_or(KECCAK_EMPTY, |account| account.code_hash)
    }

    /// A change that leaves the account as it is.
    pub fn unchanged(&self, address: Address) -> Change {
        let nonce = self.nonce(address);
        Change {
            address,
            nonce_before: nonce,
            nonce,
            balance: self.balance(address),
            code_hash: self.code_hash(address),
            code: Bytes::new(),
            clears_storage: false,
            slots: Vec::new(),
        }
    }

    /// What the EVM did, as changes to this state.
    pub fn changes(&self, touched: EvmState) -> Vec<Change> {
        let touched = touched.into_iter().filter(|(_, account)| account.is_touched());
        let changes = touched.map(|(address, account)| {
            let info = if account.is_selfdestructed() { &AccountInfo::default() } else { &account.info };
            let new_code = info.code.as_ref().filter(|_| info.code_hash != self.code_hash(address));
            let slots = account.changed_storage_slots().filter(|_| !account.is_selfdestructed());
            Change {
                address,
                nonce_before: self.nonce(address),
                nonce: info.nonce,
                balance: info.balance,
                code_hash: if info.code_hash.is_zero() { KECCAK_EMPTY } else { info.code_hash },
                code: new_code.map(Bytecode::original_bytes).unwrap_or_default(),
                clears_storage: account.is_selfdestructed() || account.is_created(),
                slots: slots.map(|(key, slot)| Slot { key: *key, value: slot.present_value() }).collect(),
            }
        });
        changes.collect()
    }

    pub fn apply(&mut self, change: Change) {
        let Change { address, nonce, balance, code_hash, code, .. } = change;
        if !code.is_empty() {
            let analyse =
                || Bytecode::new_raw_checked(code.clone()).unwrap_or_else(|_| Bytecode::new_legacy(code));
            self.codes.entry(code_hash).or_insert_with(analyse);
        }
        let account = self.accounts.entry(address).or_default();
        (account.nonce, account.balance, account.code_hash) = (nonce, balance, code_hash);
        if change.clears_storage {
            account.storage.clear();
        }
        for Slot { key, value } in change.slots {
            match value.is_zero() {
                true => account.storage.remove(&key),
                false => account.storage.insert(key, value),
            };
        }
        if nonce == 0 && balance.is_zero() && code_hash == KECCAK_EMPTY && account.storage.is_empty() {
            self.accounts.remove(&address);
        }
    }

    pub fn remember_block(&mut self, number: u64, hash: B256) {
        if self.block_hashes.len() == BLOCK_HASHES_KEPT {
            self.block_hashes.pop_front();
        }
        self.block_hashes.push_back((number, hash));
    }

    /// Changes of bounded size that rebuild every account from nothing.
    pub fn pieces(&self) -> impl Iterator<Item = Change> {
        self.accounts.iter().flat_map(move |(&address, account)| {
            let mut slots = account.storage.iter().map(|(&key, &value)| Slot { key, value });
            let storage = std::iter::from_fn(move || {
                let slots: Vec<_> = slots.by_ref().take(SLOTS_PER_PIECE).collect();
                (!slots.is_empty()).then(|| Change { slots, ..self.unchanged(address) })
            });
            std::iter::once(Change { code: self.code(address), ..self.unchanged(address) }).chain(storage)
        })
    }
}

impl DatabaseRef for State {
    type Error = Infallible;

    fn basic_ref(&self, address: Address) -> Result<Option<AccountInfo>, Infallible> {
        Ok(self.accounts.get(&address).map(|&Account { nonce, balance, code_hash, .. }| {
            let code = self.codes.get(&code_hash).cloned().unwrap_or_default();
            AccountInfo::new(balance, nonce, code_hash, code)
        }))
    }

    fn code_by_hash_ref(&self, code_hash: B256) -> Result<Bytecode, Infallible> {
        Ok(self.codes.get(&code_hash).cloned().unwrap_or_default())
    }

    fn storage_ref(&self, address: Address, key: U256) -> Result<U256, Infallible> {
        Ok(self.slot(address, key))
    }

    fn block_hash_ref(&self, number: u64) -> Result<B256, Infallible> {
        Ok(self.block_hashes.iter().rfind(|block| block.0 == number).map(|block| block.1).unwrap_or_default())
    }
}
