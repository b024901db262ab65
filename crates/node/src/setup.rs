//! Puts a node together from its data folder and settings, and runs it.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use alloy::signers::local::PrivateKeySigner;
use holdback_jobs::examiner::{Examiner, Pool, Subprocess};
use holdback_jobs::{Desk, Keys, Parts, Policy, causes, system_time};
use holdback_judge::Bench;
use holdback_protocol::receipt::SigningKey;
use holdback_protocol::tier::Tier;
use holdback_queue::{Dispatcher, Link};
use holdback_store::{Blobs, Store};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::chain::{Reached, remember_deployment};
use crate::gate::{Limits, MEMORY_KIBIBYTES};
use crate::judge::SigningBench;
use crate::marks::Marks;
use crate::metrics::Metrics;
use crate::{App, Queue, Settings, StartError, faucet, fresh_scratch, server, take_folder, webhooks};

const TRANSFERS_MAX: usize = 8;
const DELIVERIES_MAX: usize = 4;
/// A new account or storage slot costs over ten times as much there.
const TEMPO_GAS_FACTOR: u64 = 2;
const BLOB_WATCH: Duration = Duration::from_secs(10);
const SWEEP: Duration = Duration::from_secs(60);
/// Another node's clock may be behind ours, and would still accept a nonce that we take for expired.
const CLOCK_SKEW_SECONDS_MAX: u64 = 300;

pub struct Node {
    app: Arc<App>,
    marks: Marks,
    _lock: File,
}

impl Node {
    pub async fn open(settings: Settings) -> Result<Self, StartError> {
        let Settings { storage, wallet, mut private, reconcile, clock, .. } = settings;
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
        let (marks, is_new) =
            (Marks::new(blobs.clone(), container, keys.verifier()), store.is_empty().await?);
        if is_new && storage.uses_servers() && !reconcile {
            marks.require_never_started().await?;
        }
        let reached = settings.chain.reach(&data, &wallet, is_new).await?;
        let tier = settings.tier.unwrap_or(Tier::of(&reached.deployed.deployment));
        let policy = fitted(Policy { tier, ..settings.policy }, settings.bench, &reached, &wallet).await?;
        if is_new || reconcile {
            marks.claim().await?;
        }
        if let Some(tap) = settings.tap {
            (store, blobs) = (store.with_tap(tap.clone()), blobs.with_tap(tap));
        }
        let local = Subprocess { cache: data.join("cache"), private };
        let (own, pool): (Arc<dyn Examiner>, _) = match settings.queue {
            None => (Arc::new(local), None),
            Some(queue) => {
                let pool = open_pool(queue, wallet, local, store.clone(), blobs.clone()).await?;
                (pool.clone(), Some(pool))
            }
        };
        let (Reached { provider: chain, deployed, embedded }, examiner) =
            (reached, settings.examiner.unwrap_or(own));
        let parts = Parts { store, blobs, chain, deployed, keys, examiner, policy, clock, scratch, name };
        let desk = Desk::open(parts).await?;
        marks.start().await?;
        storage.note_servers()?;
        remember_deployment(&data, &desk.parts().deployed)?;
        desk.watch_clock().await?;
        if reconcile {
            desk.reconcile().await?;
        }
        let app = App {
            explorer: crate::dashboard::explorer(settings.explorer, desk.deployment().chain_id),
            desk,
            embedded,
            pool,
            blobs_answer: true.into(),
            limits: Limits::new(settings.rates),
            metrics: Metrics::new(),
            transfers: Semaphore::new(TRANSFERS_MAX),
            evidence: Semaphore::new(TRANSFERS_MAX),
            deliveries: Semaphore::new(DELIVERIES_MAX),
            memory: Semaphore::new(MEMORY_KIBIBYTES),
            stopping: Default::default(),
        };
        Ok(Self { app: Arc::new(app), marks, _lock: lock })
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
            _ = async { tokio::join!(webhooks::deliver_all(app.clone()), sweep(app), watch_blobs(app, &self.marks)) } => Ok(()),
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

/// The operator's policy, with what follows from the chain and the wallet.
async fn fitted(
    mut policy: Policy,
    bench: Bench,
    Reached { provider, deployed, .. }: &Reached,
    wallet: &PrivateKeySigner,
) -> Result<Policy, StartError> {
    let key = SigningKey::from_bytes(&Keys::new(wallet.clone()).secret("judge"));
    policy.judge = Some(Arc::new(SigningBench { bench, key }));
    if !deployed.deployment.takes_authorizations() {
        policy.relay.gas_max *= TEMPO_GAS_FACTOR;
    }
    if policy.tier == Tier::Faucet {
        policy.faucet.grant = faucet::grant(provider, deployed, wallet.address(), policy.faucet).await?;
    }
    Ok(policy)
}

async fn open_pool(
    Queue { url, regrade_rate }: Queue,
    wallet: PrivateKeySigner,
    local: Subprocess,
    store: Store,
    blobs: Blobs,
) -> Result<Arc<Pool>, StartError> {
    let verifier = wallet.address();
    let dispatcher = Dispatcher::open(Link::connect(&url, verifier).await?, wallet).await?;
    let pool = Pool { dispatcher, local, store, blobs, verifier, regrade_rate, state: Default::default() };
    pool.follow_roster().await?;
    Ok(Arc::new(pool))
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
async fn watch_blobs(app: &App, marks: &Marks) {
    loop {
        tokio::time::sleep(BLOB_WATCH).await;
        app.blobs_answer.store(marks.is_claimed().await.unwrap_or(false), Relaxed);
    }
}
