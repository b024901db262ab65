//! All that an operator decides about a node, and what a test may put in place of its parts.

use std::path::PathBuf;
use std::sync::Arc;

use alloy::signers::local::PrivateKeySigner;
use holdback_jobs::examiner::Examiner;
use holdback_jobs::{Clock, Policy};
use holdback_protocol::tier::Tier;
use holdback_store::Tap;
use holdback_trust::Chance;
use url::Url;

use crate::{Chain, Rates, Storage};

/// Workers grade in the node's place.
pub struct Queue {
    /// Of NATS.
    pub url: String,
    /// How many of their answers another of them checks.
    pub regrade_rate: Chance,
}

pub struct Settings {
    pub storage: Storage,
    /// Every key of the node is drawn from it.
    pub wallet: PrivateKeySigner,
    /// Files outside the data folder that no sandbox may see, such as a keystore and its password.
    pub private: Vec<PathBuf>,
    pub chain: Chain,
    pub queue: Option<Queue>,
    pub policy: Policy,
    /// For tasks with a `[judge]`.
    pub bench: holdback_judge::Bench,
    /// In place of the usual one for the chain.
    pub explorer: Option<Url>,
    pub rates: Rates,
    /// Read the chain again from the escrow's first block.
    pub reconcile: bool,
    /// In place of the real grader.
    pub examiner: Option<Arc<dyn Examiner>>,
    /// In place of the token's own.
    pub tier: Option<Tier>,
    /// It is called before and after each write, and can fail it.
    pub tap: Option<Tap>,
    pub clock: Clock,
}

impl Settings {
    pub fn new(data: PathBuf, wallet: PrivateKeySigner) -> Self {
        Self {
            storage: Storage { data, ..Storage::default() },
            wallet,
            private: Vec::new(),
            chain: Chain::Embedded,
            bench: Default::default(),
            explorer: None,
            queue: None,
            policy: Policy::default(),
            rates: Rates::default(),
            reconcile: false,
            examiner: None,
            tier: None,
            tap: None,
            clock: Clock::default(),
        }
    }
}
