//! RFC 6962 trees that are too large for memory. `ct-merkle` picks the nodes of a proof, and checks proofs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use alloy_primitives::B256;
use ct_merkle::{
    ConsistencyProof, InclusionProof, RootHash, indices_for_consistency_proof, indices_for_inclusion_proof,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::LogError;

/// Beyond it, the numbers of a tree's nodes could overflow.
pub(super) const SIZE_MAX: u64 = 1 << 62;

pub fn leaf_hash(entry: &[u8]) -> B256 {
    B256::new(Sha256::new_with_prefix([0]).chain_update(entry).finalize().into())
}

fn parent_hash(left: B256, right: B256) -> B256 {
    B256::new(Sha256::new_with_prefix([1]).chain_update(left).chain_update(right).finalize().into())
}

/// The hash of a log's first `size` entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub size: u64,
    pub root: B256,
}

impl Head {
    pub fn empty() -> Self {
        Self { size: 0, root: B256::new(Sha256::digest([]).into()) }
    }

    pub fn holds(self, entry: &[u8], index: u64, proof: &[B256]) -> Result<(), LogError> {
        let proof = InclusionProof::try_from_bytes(flatten(proof)).ok().zip(self.checkable());
        let holds = proof.is_some_and(|(proof, root)| root.verify_inclusion(&entry, index, &proof).is_ok());
        holds.then_some(()).ok_or(LogError::NotIncluded)
    }

    /// Checks that the smaller of the two trees is the start of the larger.
    pub fn agrees_with(self, other: Self, proof: &[B256]) -> Result<(), LogError> {
        let (older, newer) = if self.size <= other.size { (self, other) } else { (other, self) };
        let agrees = match (older.checkable(), newer.checkable()) {
            _ if older.size == newer.size => older == newer && proof.is_empty(),
            _ if older.size == 0 => older == Self::empty() && proof.is_empty(),
            (Some(older), Some(newer)) => ConsistencyProof::try_from_bytes(flatten(proof))
                .is_ok_and(|proof| newer.verify_consistency(&older, &proof).is_ok()),
            _ => false,
        };
        agrees.then_some(()).ok_or(LogError::Forked { older: older.size, newer: newer.size })
    }

    fn checkable(self) -> Option<RootHash<Sha256>> {
        (self.size <= SIZE_MAX).then(|| RootHash::new(self.root.0.into(), self.size))
    }
}

fn flatten(hashes: &[B256]) -> Vec<u8> {
    hashes.iter().flat_map(|hash| hash.0).collect()
}

/// The nodes that a proof or a root is made of, each as the range of entries below it.
#[derive(Clone, Debug)]
pub struct Path(Vec<Range<u64>>);

impl Path {
    /// Its rows are also all that adding to a tree of this size needs.
    pub fn root(size: u64) -> Self {
        Self(std::iter::once(0..size).collect())
    }

    /// None unless the entry is in the tree.
    pub fn inclusion(index: u64, size: u64) -> Option<Self> {
        (index < size && size <= SIZE_MAX).then(|| Self::of(indices_for_inclusion_proof(size, index), size))
    }

    /// None if `older` is the larger.
    pub fn consistency(older: u64, newer: u64) -> Option<Self> {
        let added = newer.checked_sub(older).filter(|_| newer <= SIZE_MAX)?;
        Some(Self::of(
            if older == 0 { Vec::new() } else { indices_for_consistency_proof(older, added) },
            newer,
        ))
    }

    /// The library numbers nodes from left to right, so a number's trailing ones give its height.
    fn of(nodes: Vec<u64>, size: u64) -> Self {
        let below = |node: u64| {
            let width = 1 << node.trailing_ones();
            let start = (node + 1 - width) / 2;
            start..size.min(start + width)
        };
        Self(nodes.into_iter().map(below).collect())
    }

    /// The entries whose rows [`Subtrees::hashes`] needs.
    pub fn rows(&self) -> BTreeSet<u64> {
        self.0.iter().flat_map(full_subtrees).map(|(row, _)| row).collect()
    }
}

/// The last entry and the height of each full subtree that a node is made of, from right to left.
fn full_subtrees(&Range { start, mut end }: &Range<u64>) -> impl Iterator<Item = (u64, usize)> + use<> {
    std::iter::from_fn(move || {
        let (last, height) = (end.checked_sub(1).filter(|_| end > start)?, (end - start).trailing_zeros());
        end -= 1 << height;
        Some((last, height as usize))
    })
}

/// Some rows of a tree. An entry's row holds the hashes of the full subtrees that end with it, lowest first, and never
/// changes.
#[derive(Clone, Debug, Default)]
pub struct Subtrees(pub BTreeMap<u64, Vec<B256>>);

impl Subtrees {
    /// Adds the entry at `index`, and returns its row. None if a row that this needs is missing.
    pub fn push(&mut self, index: u64, entry: &[u8]) -> Option<&[B256]> {
        let mut row = vec![leaf_hash(entry)];
        for height in 0..index.trailing_ones() as usize {
            row.push(parent_hash(self.get((index - (1 << height), height))?, row[height]));
        }
        Some(self.0.entry(index).insert_entry(row).into_mut())
    }

    /// None if one of the path's rows is missing.
    pub fn hashes(&self, path: &Path) -> Option<Vec<B256>> {
        path.0.iter().map(|node| self.hash(node)).collect()
    }

    pub fn head(&self, size: u64) -> Option<Head> {
        if size == 0 { Some(Head::empty()) } else { Some(Head { size, root: self.hash(&(0..size))? }) }
    }

    fn hash(&self, node: &Range<u64>) -> Option<B256> {
        let mut parts = full_subtrees(node).map(|subtree| self.get(subtree));
        let last = parts.next()??;
        parts.try_fold(last, |right, left| Some(parent_hash(left?, right)))
    }

    fn get(&self, (row, height): (u64, usize)) -> Option<B256> {
        self.0.get(&row)?.get(height).copied()
    }
}
