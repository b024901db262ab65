//! What the journal holds: each step's results, so that a restart runs no transaction again.

use alloy::consensus::Header;
use alloy::primitives::{Address, B256, Bytes, Log};
use alloy_rlp::{RlpDecodable, RlpEncodable};

use crate::clock::Clock;
use crate::state::Change;

/// A block, a cheat, or a shift of the clock.
#[derive(RlpEncodable, RlpDecodable)]
#[rlp(trailing)]
pub(crate) struct Entry {
    /// As they are after this step.
    pub settings: Settings,
    pub changes: Vec<Change>,
    pub block: Option<Block>,
}

#[derive(Clone, Copy, RlpEncodable, RlpDecodable)]
pub(crate) struct Settings {
    pub clock: Clock,
    /// Blocks are never contested here, so it moves only on request.
    pub base_fee_wei: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { clock: Clock::default(), base_fee_wei: 1_000_000_000 }
    }
}

#[derive(RlpEncodable, RlpDecodable)]
#[rlp(trailing)]
pub(crate) struct Block {
    pub hash: B256,
    pub header: Header,
    pub transaction: Option<Executed>,
}

#[derive(RlpEncodable, RlpDecodable)]
pub(crate) struct Executed {
    pub hash: B256,
    pub raw: Bytes,
    pub sender: Address,
    pub succeeded: bool,
    pub logs: Vec<Log>,
}
