//! A C2SP tlog-proof file: an entry's place, the hashes from there to a checkpoint, and that checkpoint.

use std::fmt;

use alloy_primitives::{Address, B256};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Checkpoint, Entry, LogError, LogKey, as_written, decimal, hash};
use crate::receipt::Receipt;

const FORMAT: &str = "c2sp.org/tlog-proof@v1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    /// Counted from 0.
    pub index: u64,
    pub hashes: Vec<B256>,
    pub checkpoint: Checkpoint,
}

impl Proof {
    pub fn read(file: &[u8]) -> Result<Self, LogError> {
        let text = as_written(file)?;
        let (top, checkpoint) = text.split_once("\n\n").unwrap_or((&text, ""));
        let mut lines = top.split('\n').peekable();
        if lines.next() != Some(FORMAT) {
            return Err(LogError::Malformed("its first line is not `c2sp.org/tlog-proof@v1`"));
        }
        // The format allows unsigned data here. An entry needs none.
        lines.next_if(|line| line.strip_prefix("extra ").is_some_and(|data| STANDARD.decode(data).is_ok()));
        let index = lines.next().and_then(|line| decimal(line.strip_prefix("index ")?));
        let index = index.ok_or(LogError::Malformed("it has no `index` line"))?;
        let hashes = lines.map(hash).collect::<Option<_>>();
        let hashes = hashes.ok_or(LogError::Malformed("one of its hashes is not 32 bytes in base64"))?;
        Ok(Self { index, hashes, checkpoint: Checkpoint::read(checkpoint.as_bytes())? })
    }

    /// Checks that the receipt's own key signed a log that holds it. Returns what [`LogKey::check`] does.
    ///
    /// The receipt must have been verified: the entry binds its evidence and task only through their digests.
    pub fn check(&self, receipt: &Receipt) -> Result<Address, LogError> {
        let anchors = LogKey::of(receipt).check(&self.checkpoint)?;
        self.checkpoint.head().holds(Entry::of(receipt).as_ref(), self.index, &self.hashes)?;
        Ok(anchors)
    }

    /// The checkpoint in a file that is a proof, or a checkpoint alone.
    pub fn checkpoint_in(file: &[u8]) -> Result<Checkpoint, LogError> {
        match as_written(file)?.starts_with(FORMAT) {
            true => Ok(Self::read(file)?.checkpoint),
            false => Checkpoint::read(file),
        }
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{FORMAT}\nindex {}", self.index)?;
        self.hashes.iter().try_for_each(|hash| writeln!(formatter, "{}", STANDARD.encode(hash)))?;
        write!(formatter, "\n{}", self.checkpoint)
    }
}
