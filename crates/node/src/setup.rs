//! Puts a node together from its data folder and settings, and runs it.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use alloy::signers::local::PrivateKeySigner;
use holdback_jobs::examiner::{Examiner, Pool, Subprocess};
use holdback_jobs::{Clock, Desk, Keys, Parts, Policy, causes, system_time};
use holdback_protocol::receipt::SigningKey;
use holdback_protocol::sealed::ENVELOPE_BYTES_MAX;
use holdback_protocol::tier::Tier;
use holdback_queue::{Dispatcher, Link};
use holdback_store::{Blobs, Tap};
use holdback_trust::Chance;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use url::Url;

use crate::chain::{Reached, remember_deployment};
use crate::gate::{Limits, Rates};
use crate::metrics::Metrics;
use crate::{App, Chain, StartError, Storage, fresh_scratch, server, take_folder, webhooks};

const TRANSFERS_MAX: usize = 8;
const DELIVERIES_MAX: usize = 4;
/// A new account or storage slot costs over ten times as much there.
const TEMPO_GAS_FACTOR: u64 = 2;
const BLOB_WATCH: Duration = Duration::from_secs(10);
const SWEEP: Duration = Duration::from_secs(60);
/// Another node's clock may be behind ours, and would still accept a nonce that we take for expired.
const CLOCK_SKEW_SECONDS_MAX: u64 = 300;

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

pub struct Node {
    app: Arc<App>,
    /// A blob that is always there.
    mark: String,
    _lock: File,
}

impl Node {
    pub async fn open(settings: Settings) -> Result<Self, StartError> {
        let Settings {
            bench,
            storage,
            wallet,
            mut private,
            chain,
            queue,
            policy,
            rates,
            reconcile,
            explorer,
            examiner,
            tier,
            tap,
            clock,
        } = settings;
        let (lock, name) = take_folder(&storage.data)?;
        let data = storage.data.canonicalize()?;
        private.push(data.clone());
        if std::env::join_paths(&private).is_err() {
            let problem = "the paths of the data folder, the wallet and its password may hold no colon";
            return Err(StartError::Mismatch(problem.into()));
        }
        storage.require_nothing_left_behind()?;
        let (scratch, mut store) = (fresh_scratch(&data)?, storage.open_rows().await?);
        let (keys, container) = (Keys::new(wallet.clone()), storage.open_blobs().await?);
        let mut blobs = Blobs::new(container.clone(), keys.secret("blobs"));
        // One is written before the store is first used, and one after.
        let [mark, started] = ["node", "started"].map(|kind| format!("{kind}/{}", keys.verifier()));
        let has_started = blobs.get(started.clone()).await?.is_some();
        let is_new = store.is_empty().await?;
        if is_new && has_started && storage.uses_servers() && !reconcile {
            let problem =
                format!("{container} is in use with another database, and two would both send transactions");
            let hint = "Give that --database. If it is lost for good, start once with --reconcile";
            return Err(StartError::refused("other_database", problem, hint));
        }
        let Reached { provider: chain, deployed, embedded } = chain.reach(&data, &wallet, is_new).await?;

        let mut policy = Policy { tier: tier.unwrap_or(Tier::of(&deployed.deployment)), ..policy };
        let key = SigningKey::from_bytes(&Keys::new(wallet.clone()).secret("judge"));
        policy.judge = Some(Arc::new(crate::judge::SigningBench { bench, key }));
        if !deployed.deployment.takes_authorizations() {
            policy.relay.gas_max *= TEMPO_GAS_FACTOR;
        }
        if policy.tier == Tier::Faucet {
            policy.faucet.grant =
                crate::faucet::grant(&chain, &deployed, wallet.address(), policy.faucet).await?;
        }
        if is_new || reconcile {
            blobs.put(mark.clone(), io::empty()).await?;
        }
        let untapped = blobs.clone();
        if let Some(tap) = tap {
            (store, blobs) = (store.with_tap(tap.clone()), blobs.with_tap(tap));
        }
        let local = Subprocess { cache: data.join("cache"), private };
        let (own, pool): (Arc<dyn Examiner>, _) = match queue {
            None => (Arc::new(local), None),
            Some(Queue { url, regrade_rate }) => {
                let (verifier, store, blobs) = (keys.verifier(), store.clone(), blobs.clone());
                let dispatcher = Dispatcher::open(Link::connect(&url, verifier).await?, wallet).await?;
                let pool = Pool {
                    dispatcher,
                    local,
                    store,
                    blobs,
                    verifier,
                    regrade_rate,
                    state: Default::default(),
                };
                pool.follow_roster().await?;
                let pool = Arc::new(pool);
                (pool.clone(), Some(pool))
            }
        };
        let examiner = examiner.unwrap_or(own);
        let parts = Parts { store, blobs, chain, deployed, keys, examiner, policy, clock, scratch, name };
        let desk = Desk::open(parts).await?;
        // Nodes with one database and blobs of their own would each lose half of the work.
        if untapped.get(mark.clone()).await?.is_none() {
            let hint = "Give the --blobs that it was used with. If they are lost for good, start once with --reconcile";
            return Err(StartError::refused(
                "other_blobs",
                format!("{container} does not hold this database's blobs"),
                hint,
            ));
        }
        untapped.put(started, io::empty()).await?;
        storage.note_servers()?;
        remember_deployment(&data, &desk.parts().deployed)?;
        desk.watch_clock().await?;
        if reconcile {
            desk.reconcile().await?;
        }
        let app = App {
            explorer: crate::dashboard::explorer(explorer, desk.deployment().chain_id),
            desk,
            embedded,
            pool,
            blobs_answer: true.into(),
            limits: Limits::new(rates),
            metrics: Metrics::new(),
            transfers: Semaphore::new(TRANSFERS_MAX),
            deliveries: Semaphore::new(DELIVERIES_MAX),
            memory: Semaphore::new((ENVELOPE_BYTES_MAX >> 10) + 1),
            stopping: Default::default(),
        };
        Ok(Self { app: Arc::new(app), mark, _lock: lock })
    }

    pub fn desk(&self) -> &Arc<Desk> {
        &self.app.desk
    }

    /// Serves until `stop` is ready, and then answers the requests that are under way.
    ///
    /// Gradings that are cut short start again with the next node. An error means that a part of the node has failed.
    pub async fn run(self, listener: TcpListener, stop: impl Future<Output = ()>) -> io::Result<()> {
        let app = &self.app;
        let stopping = async {
            stop.await;
            tracing::info!("stopping");
            app.stopping.cancel();
        };
        let ran = tokio::select! {
            _ = async { tokio::join!(server::serve(app.clone(), listener), stopping) } => Ok(()),
            _ = async { tokio::join!(webhooks::deliver_all(app.clone()), sweep(app), watch_blobs(app, self.mark.clone())) } => Ok(()),
            Some(Err(error)) = async { Some(app.pool.as_ref()?.serve().await) } => Err(io::Error::other(error)),
            () = app.desk.clone().serve() => Err(io::Error::other("one of the node's duties has failed; start it again")),
        };
        if let Err(error) = app.desk.hand_over().await {
            tracing::warn!(error = causes(&error), "the leases will have to expire");
        }
        app.desk.parts().store.close().await;
        ran
    }
}

async fn sweep(app: &App) {
    loop {
        tokio::time::sleep(SWEEP).await;
        app.limits.forget_idle();
        if let Err(error) = app.desk.parts().store.prune(system_time() - CLOCK_SKEW_SECONDS_MAX).await {
            tracing::warn!(duty = "pruning", error = causes(&error), "will try again");
        }
    }
}

/// No caller of `/healthz` should cost a request to the bucket.
async fn watch_blobs(app: &App, mark: String) {
    loop {
        tokio::time::sleep(BLOB_WATCH).await;
        let answers = matches!(app.desk.parts().blobs.get(mark.clone()).await, Ok(Some(_)));
        app.blobs_answer.store(answers, Relaxed);
    }
}
