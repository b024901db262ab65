//! The chains that Holdback knows by name.

use alloy::primitives::{Address, address};

/// Anvil's, Hardhat's and the embedded chain's id, and geth's in development mode.
pub const LOCAL_CHAIN_IDS: [u64; 2] = [31337, 1337];
/// Tempo and its test network, whose blocks are final.
const TEMPO_CHAIN_IDS: [u64; 2] = [4217, 42431];
const UNKNOWN_CHAIN_CONFIRMATIONS: u64 = 12;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Network {
    Base,
    BaseSepolia,
}

impl Network {
    pub fn of(chain_id: u64) -> Option<Self> {
        [Self::Base, Self::BaseSepolia].into_iter().find(|network| network.chain_id() == chain_id)
    }

    pub const fn chain_id(self) -> u64 {
        match self {
            Self::Base => 8453,
            Self::BaseSepolia => 84532,
        }
    }

    pub const fn usdc(self) -> Address {
        match self {
            Self::Base => address!("0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"),
            Self::BaseSepolia => address!("0x036CbD53842c5426634e7929541eC2318f3dCF7e"),
        }
    }
}

/// How deep a block must lie before a node acts on it.
pub fn confirmations(chain_id: u64) -> u64 {
    match Network::of(chain_id) {
        // Blocks come every two seconds. This outlasts a sequencer's slip, and does not wait for Ethereum.
        Some(Network::Base) => 10,
        Some(Network::BaseSepolia) => 3,
        None if [LOCAL_CHAIN_IDS, TEMPO_CHAIN_IDS].as_flattened().contains(&chain_id) => 1,
        None => UNKNOWN_CHAIN_CONFIRMATIONS,
    }
}
