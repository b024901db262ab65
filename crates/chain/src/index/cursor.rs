//! How far the chain has been read, and which chain that was.

use alloy::primitives::B256;
use serde::{Deserialize, Serialize};

/// The newest marks are all kept. Older ones are thinned to one for each doubling of their age.
const DENSE_MARKS: usize = 8;

/// A place in the chain. It stays under 4 KB as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    version: Version,
    /// The block before the first that is read.
    start: u64,
    /// Blocks at which reads ended, oldest first.
    marks: Vec<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Version {
    #[serde(rename = "1")]
    First,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub block: u64,
    pub hash: B256,
}

impl Cursor {
    /// Nothing is read yet, and reading starts with `first_block`.
    pub fn before(first_block: u64) -> Self {
        // A genesis block has no events, so nothing is missed by starting after it.
        Self { version: Version::First, start: first_block.saturating_sub(1), marks: Vec::new() }
    }

    /// The last block that was read.
    pub fn block(&self) -> u64 {
        self.marks.last().map_or(self.start, |mark| mark.block)
    }

    pub(super) fn marks(&self) -> &[Mark] {
        &self.marks
    }

    pub(super) fn advanced_to(&self, newest: Mark) -> Self {
        let (old, recent) = self.marks.split_at(self.marks.len().saturating_sub(DENSE_MARKS));
        let mut marks = old.to_vec();
        marks.dedup_by_key(|mark| newest.block.saturating_sub(mark.block).checked_ilog2());
        marks.extend(recent);
        marks.push(newest);
        Self { marks, ..*self }
    }

    /// The cursor with only its `count` oldest marks.
    pub(super) fn rewound_to(&self, count: usize) -> Self {
        Self { marks: self.marks[..count].to_vec(), ..*self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_stays_small_and_a_rewind_stays_in_proportion_to_the_fork() {
        let head = 100_000;
        let cursor = (1..=head)
            .fold(Cursor::before(0), |cursor, block| cursor.advanced_to(Mark { block, hash: B256::ZERO }));
        assert!(serde_json::to_vec(&cursor).unwrap().len() < 4096);
        for depth in 1..20_000 {
            let kept = cursor.marks.iter().rev().find(|mark| mark.block <= head - depth).unwrap();
            assert!(head - kept.block <= 8 * depth, "a fork {depth} deep rewinds to {}", kept.block);
        }
    }
}
