//! The desk: all that parties can ask of a node. Each request is checked, stored and answered at once; the duties
//! then carry it to the chain.

mod auditing;
mod claims;
mod composing;
mod delegates;
mod disclosures;
mod disputes;
mod dossiers;
mod errands;
mod faucet;
mod gauges;
mod keeping;
mod listing;
mod posting;
mod pushes;
mod queues;
mod receipts;
mod rehearsing;
mod requests;
mod reviews;
mod runs;
mod showing;
mod submitting;
mod tasks;
mod tenders;

use std::path::PathBuf;
use std::sync::Arc;

use alloy::primitives::{Address, B256};
use alloy::providers::DynProvider;
use holdback_chain::Deployed;
use holdback_protocol::draw::LocalBeacon;
use holdback_protocol::escrow::Deployment;
use holdback_protocol::receipt::{Algorithm, Issuer, IssuerKey, SigningKey};
use holdback_store::{Blobs, Store};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, Semaphore, broadcast};

pub(crate) use self::queues::Queue;
pub use auditing::slashable;
pub(crate) use composing::check_parts;
pub(crate) use errands::outbox_id;
pub use gauges::Counters;
pub(crate) use keeping::Writing;
pub use listing::Paging;
pub(crate) use posting::PostingBlob;
pub use pushes::Pushed;
pub use requests::Decision;
pub(crate) use submitting::next_entry;
pub(crate) use tasks::{Fit, TaskFile};

use crate::denial::{DenialKind, Result};
use crate::examiner::Examiner;
use crate::file::Runner;
use crate::stored::{NODE, row};
use crate::{Clock, Keys, Policy};

/// What a desk is made of. Any number of desks may share a store and its blobs.
pub struct Parts {
    pub store: Store,
    pub blobs: Blobs,
    pub chain: DynProvider,
    pub deployed: Deployed,
    pub keys: Keys,
    pub examiner: Arc<dyn Examiner>,
    pub policy: Policy,
    pub clock: Clock,
    /// For files in use. They are not encrypted.
    pub scratch: PathBuf,
    /// Names this process in leases. Keep it across restarts, and no other running process may have it.
    pub name: String,
}

pub struct Desk {
    pub(crate) parts: Parts,
    pub(crate) signals: Signals,
    pub counters: Counters,
    pub(crate) log: crate::log::LogHealth,
    pub(crate) own_beacon: LocalBeacon,
    pub(crate) mirror: crate::directory::Mirror,
    faucet_turn: tokio::sync::Mutex<()>,
    runner: Runner,
    /// One for each agent that may run at once.
    run_places: Arc<Semaphore>,
}

/// Shortens waits within this process. Work that another process stores is found by polling.
pub(crate) struct Signals {
    pub outbox: Notify,
    pub due: Notify,
    pub grading: Notify,
    pub pinning: Notify,
    pub selling: Notify,
    pub delivered: Notify,
    pub clearing: Notify,
    pub changes: broadcast::Sender<Changed>,
}

/// A job, tender or errand has changed.
#[derive(Clone, Debug)]
pub struct Changed {
    pub subject: B256,
    /// Those who have a new event.
    pub accounts: Arc<[Address]>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Identity {
    verifier: Address,
    deployment: Deployment,
}

impl Desk {
    /// Refuses a store that belongs to another key or escrow.
    pub async fn open(parts: Parts) -> Result<Arc<Self>> {
        let signals = Signals {
            outbox: Notify::new(),
            due: Notify::new(),
            grading: Notify::new(),
            pinning: Notify::new(),
            selling: Notify::new(),
            delivered: Notify::new(),
            clearing: Notify::new(),
            changes: broadcast::Sender::new(1024),
        };
        let desk = Self {
            own_beacon: LocalBeacon::from_seed(parts.keys.secret("beacon")),
            runner: Runner { name: parts.name.clone(), life: crate::random_bytes().into() },
            run_places: Semaphore::new(parts.policy.agents.as_ref().map_or(0, |agents| agents.runs_max))
                .into(),
            parts,
            signals,
            counters: Counters::default(),
            log: Default::default(),
            mirror: Default::default(),
            faucet_turn: Default::default(),
        };
        desk.claim_store().await?;
        desk.recover_keys().await?;
        desk.parts.store.release_all(&desk.parts.name).await?;
        Ok(Arc::new(desk))
    }

    async fn claim_store(&self) -> Result<()> {
        let ours = Identity { verifier: self.verifier(), deployment: self.deployment().clone() };
        loop {
            match self.document::<Identity>(NODE, "identity").await? {
                Some((_, found)) if found == ours => return Ok(()),
                Some((_, Identity { verifier, deployment: Deployment { escrow, chain_id, .. } })) => {
                    let detail = format!(
                        "This database is that of verifier {verifier}, for escrow {escrow} on chain {chain_id}"
                    );
                    let hint = "Start with that wallet and deployment, or with another --data folder";
                    return Err(DenialKind::Conflict.because("other_node", detail, hint));
                }
                None => {
                    self.save("identity", row(NODE, "identity", 0, &ours)).await?;
                }
            }
        }
    }

    pub fn parts(&self) -> &Parts {
        &self.parts
    }

    pub fn deployment(&self) -> &Deployment {
        &self.parts.deployed.deployment
    }

    pub fn verifier(&self) -> Address {
        self.parts.keys.verifier()
    }

    pub fn describe(&self, embedded: bool) -> holdback_api::Node {
        let Parts { deployed, keys, policy, clock, .. } = &self.parts;
        holdback_api::Node {
            version: env!("CARGO_PKG_VERSION").into(),
            deployment: deployed.deployment.clone(),
            court: deployed.court,
            arbiters: deployed.arbiters,
            tickets: deployed.tickets,
            anchors: deployed.anchors,
            registries: deployed.registries,
            directory: holdback_api::Directory { semantic: policy.embedder.is_some(), ..policy.directory },
            first_block: deployed.block,
            confirmations: deployed.confirmations,
            verifier: keys.verifier(),
            sealing_key: keys.sealing_key(),
            receipt_key: IssuerKey::of(&keys.newest_receipts()),
            fee: policy.fee,
            tariff: policy.tariff(),
            embedded,
            tier: policy.tier,
            faucet: (policy.tier == holdback_api::Tier::Faucet).then_some(policy.faucet),
            time: clock.now(),
            arbiter: policy.arbiter,
            tribunal: deployed.tribunal,
            judges: policy
                .judge
                .as_ref()
                .is_some_and(|judge| judge.decides() || !policy.reviewers.is_empty()),
            windows: policy.windows.clone(),
            agents: policy.agents.iter().flat_map(|agents| agents.named.keys().cloned()).collect(),
            beacon: self.beacon(),
            levels: policy.auditing.allowed.levels(),
        }
    }

    pub fn changes(&self) -> broadcast::Receiver<Changed> {
        self.signals.changes.subscribe()
    }

    pub(crate) fn issuer(&self, key: &SigningKey) -> Issuer {
        let key = IssuerKey::of(key);
        let endorsement = Some(self.parts.keys.sign(self.deployment(), key.endorsement()).signature);
        Issuer { algorithm: Algorithm::Ed25519, key, endorsement }
    }

    pub(crate) fn now(&self) -> u64 {
        self.parts.clock.now()
    }
}
