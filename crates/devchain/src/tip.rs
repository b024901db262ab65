//! All that the chain keeps in memory: the newest state and block, and where the older blocks are.

use std::collections::BTreeSet;

use alloy::consensus::{Header, Sealed};
use alloy::primitives::B256;
use alloy_rlp::{RlpDecodable, RlpEncodable};

use crate::entry::{Entry, Settings};
use crate::state::State;

#[derive(Default)]
pub(crate) struct Tip {
    pub settings: Settings,
    pub state: State,
    pub head: Sealed<Header>,
    /// Each block's place in the journal, by number.
    pub offsets: Vec<u64>,
    pub blocks: BTreeSet<Locator>,
    pub transactions: BTreeSet<Locator>,
}

/// The start of a hash and a block that may hold it. The block itself has the whole hash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, RlpEncodable, RlpDecodable)]
pub(crate) struct Locator {
    prefix: u64,
    block: u64,
}

impl Locator {
    fn new(hash: B256, block: u64) -> Self {
        Self { prefix: u64::from_be_bytes(std::array::from_fn(|index| hash[index])), block }
    }

    pub fn candidates(index: &BTreeSet<Self>, hash: B256) -> impl Iterator<Item = u64> {
        index.range(Self::new(hash, 0)..=Self::new(hash, u64::MAX)).map(|locator| locator.block)
    }
}

impl Tip {
    pub fn apply(&mut self, offset: u64, entry: Entry) {
        self.settings = entry.settings;
        for change in entry.changes {
            self.state.apply(change);
        }
        let Some(block) = entry.block else { return };
        let number = block.header.number;
        self.offsets.push(offset);
        self.blocks.insert(Locator::new(block.hash, number));
        self.transactions.extend(block.transaction.map(|transaction| Locator::new(transaction.hash, number)));
        self.set_head(Sealed::new_unchecked(block.header, block.hash));
    }

    pub fn set_head(&mut self, head: Sealed<Header>) {
        self.state.remember_block(head.number, head.hash());
        self.head = head;
    }
}
