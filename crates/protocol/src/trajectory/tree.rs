//! A growing Merkle tree that keeps only what its root and a few chosen leaves' paths will need.

use alloy_primitives::B256;

use crate::log::{Path, Subtrees};

const LEAVES_BETWEEN_PRUNINGS: u64 = 1024;

#[derive(Default)]
pub(super) struct Tree {
    rows: Subtrees,
    size: u64,
    chosen: Vec<u64>,
}

impl Tree {
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Returns the leaf's hash.
    pub fn push(&mut self, entry: &[u8]) -> B256 {
        if self.size.is_multiple_of(LEAVES_BETWEEN_PRUNINGS) {
            let (frontier, chosen) = (Path::root(self.size).rows(), &self.chosen);
            self.rows.0.retain(|row, _| {
                frontier.contains(row) || chosen.iter().any(|leaf| ends_sibling(*row, *leaf))
            });
        }
        self.size += 1;
        self.rows.push(self.size - 1, entry).expect("pruning keeps the frontier")[0]
    }

    /// Keeps the newest leaf's path.
    pub fn choose_last(&mut self) {
        self.chosen.extend(self.size.checked_sub(1));
    }

    pub fn root(&self) -> B256 {
        self.rows.head(self.size).expect("pruning keeps the frontier").root
    }

    pub fn path(&self, chosen: u64) -> Vec<B256> {
        let path = Path::inclusion(chosen, self.size).and_then(|path| self.rows.hashes(&path));
        path.expect("pruning keeps a chosen leaf's siblings")
    }
}

/// Whether `row` is the last leaf of a full subtree beside one of `leaf`'s ancestors.
fn ends_sibling(row: u64, leaf: u64) -> bool {
    (0..=row.trailing_ones().min(63)).any(|height| row >> height == (leaf >> height) ^ 1)
}
