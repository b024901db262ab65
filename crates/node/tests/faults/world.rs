//! A node in this process behind the faulty proxy, with a buyer who has money and a task, and a provider.

use std::fs;
use std::net::TcpListener;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::JoinHandle;

use alloy::primitives::B256;
use holdback_api::{Job, Posting, Task};
use holdback_client::{Client, Offer, Wallet};
use holdback_jobs::{Auditing, Books, Clock, system_time};
use holdback_node::{Chain, Node, Queue, Storage};
use holdback_protocol::escrow::{Payouts, State};
use holdback_trust::Chance;
use tempfile::TempDir;
use tokio::sync::oneshot;

use crate::support::ground::{Ground, PURSE};
use crate::support::scripted::Scripted;
use crate::support::{self, audit, process, until};

const DATABASE: &str = "holdback.db";

pub struct World {
    pub stage: Stage,
    pub buyer: Client,
    pub provider: Client,
    pub buyer_wallet: Wallet,
    pub provider_wallet: Wallet,
    pub task: Task,
}

pub struct Stage {
    pub ground: Ground,
    pub grader: Arc<Scripted>,
    pub data: TempDir,
    /// The node's time, or zero for the system's.
    pub frozen_at: Arc<AtomicU64>,
    /// Changes the settings of each node that starts.
    pub adjust: fn(&mut holdback_node::Settings),
    pub auditing: Auditing,
    /// A NATS server and the share to grade again, in place of `grader`.
    pub queue: Option<(String, Chance)>,
    listener: TcpListener,
    node: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Deref for World {
    type Target = Ground;

    fn deref(&self) -> &Ground {
        &self.stage.ground
    }
}

impl Stage {
    /// On a runtime of its own, so that all its tasks end with it.
    pub fn start(&mut self, reconcile: bool) {
        let mut settings =
            support::settings(self.data.path(), self.ground.verifier.clone(), self.grader.clone());
        settings.chain = self.chain();
        (settings.reconcile, settings.policy.relay.replace_after_seconds) = (reconcile, 1);
        let frozen_at = self.frozen_at.clone();
        settings.clock = Clock::new(move || {
            Some(frozen_at.load(SeqCst)).filter(|time| *time > 0).unwrap_or_else(system_time)
        });
        // So that every rating and ruling takes the way of an old job's.
        settings.policy.merits_kept = 0;
        settings.policy.auditing = self.auditing.clone();
        if let Some((url, regrade_rate)) = self.queue.clone() {
            (settings.queue, settings.examiner) = (Some(Queue { url, regrade_rate }), None);
        }
        (self.adjust)(&mut settings);
        let (listener, (stop, stopped)) = (self.listener.try_clone().unwrap(), oneshot::channel());
        let run = async move {
            listener.set_nonblocking(true).unwrap();
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            Node::open(settings).await.unwrap().run(listener, async { drop(stopped.await) }).await.unwrap();
        };
        self.node =
            Some((stop, std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(run))));
    }

    fn chain(&self) -> Chain {
        Chain::Remote {
            url: self.ground.proxy.url().parse().unwrap(),
            deployed: self.ground.deployed.clone().into(),
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.listener.local_addr().unwrap())
    }

    pub fn stop(&mut self) {
        if let Some((stop, thread)) = self.node.take() {
            drop(stop);
            assert!(thread.join().is_ok() || std::thread::panicking());
        }
    }

    pub fn restart(&mut self) {
        self.stop();
        self.start(false);
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.stop();
    }
}

impl World {
    pub async fn new(confirmations: u64) -> Self {
        Self::adjusted(confirmations, |_| ()).await
    }

    pub async fn adjusted(confirmations: u64, adjust: fn(&mut holdback_node::Settings)) -> Self {
        let (ground, (listener, url)) = (Ground::new(confirmations).await, process::listen());
        let (buyer_wallet, provider_wallet) = (Wallet::random(), Wallet::random());
        ground.enrich(buyer_wallet.address()).await;
        let (grader, data, frozen_at) = (Arc::default(), TempDir::new().unwrap(), Arc::default());
        let auditing = Auditing { delay_seconds: 0, ..Auditing::default() };
        let mut stage =
            Stage { ground, grader, data, frozen_at, adjust, auditing, queue: None, listener, node: None };
        stage.start(false);
        let buyer = Client::connect(&url, buyer_wallet.clone()).await.unwrap();
        let (task, provider) = (support::pin(&buyer).await, buyer.with_signer(provider_wallet.clone()));
        Self { stage, buyer, provider, buyer_wallet, provider_wallet, task }
    }

    pub async fn open_posting(&self) -> Posting {
        let terms = self.buyer.terms(&self.task, &support::offer()).unwrap();
        self.buyer.posting(self.task.id, terms).await.unwrap()
    }

    pub async fn hiring(&self) -> Posting {
        support::hiring(&self.buyer, &self.provider, &self.task, support::offer()).await
    }

    pub async fn hire(&self, offer: Offer) -> Job {
        self.buyer.post(&support::hiring(&self.buyer, &self.provider, &self.task, offer).await).await.unwrap()
    }

    pub async fn reaches(&self, id: B256, state: State) -> Job {
        let has_arrived = |job: &Job| job.state == state && job.pending.is_none();
        until(&format!("a job to be {state}"), async || self.buyer.job(id).await.ok().filter(has_arrived))
            .await
    }

    pub async fn sees(&self, caller: &Client, id: B256, has_come: impl Fn(&Job) -> bool) -> Job {
        until("a job to move on", async || caller.job(id).await.ok().filter(&has_come)).await
    }

    /// With gas of its own.
    pub async fn past_the_node(&self) -> holdback_client::Chain {
        let (url, gas) = (self.proxy.url().parse().unwrap(), self.chain.funded_account());
        holdback_client::Chain::connect(&url, &self.deployed, Some(gas)).await.unwrap()
    }

    pub async fn get(&self, path: &str) -> reqwest::Response {
        support::http().get(self.stage.url() + path).send().await.unwrap()
    }

    pub async fn metric(&self, name: &str) -> u64 {
        let metrics = self.get("/metrics").await.text().await.unwrap();
        metrics
            .lines()
            .find_map(|line| line.strip_prefix(&format!("holdback_{name} "))?.parse().ok())
            .unwrap()
    }

    pub fn storage(&self) -> Storage {
        Storage { data: self.stage.data.path().into(), ..Storage::default() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.stage.data.path().join(name)
    }

    /// Stops the node, and puts `backup` or nothing in place of its database.
    pub fn replace_database(&mut self, backup: Option<&[u8]>) {
        self.stage.stop();
        fs::remove_file(self.path(DATABASE)).unwrap();
        for beside in ["-wal", "-shm"] {
            let _ = fs::remove_file(self.path(&format!("{DATABASE}{beside}")));
        }
        backup.inspect(|backup| fs::write(self.path(DATABASE), backup).unwrap());
    }

    pub fn copy_database(&mut self) -> Vec<u8> {
        self.stage.stop();
        let backup = fs::read(self.path(DATABASE)).unwrap();
        self.stage.start(false);
        backup
    }

    pub fn lose_the_database(&mut self) {
        self.replace_database(None);
        self.stage.start(false);
    }

    /// What has left the buyer's wallet.
    pub async fn debited(&self) -> u128 {
        PURSE - self.balance(self.buyer.address()).await
    }

    pub async fn audit(&self, id: B256, state: State) -> Payouts {
        let payouts = audit::ended_once(&self.direct, &self.buyer, id, state).await;
        let receipt = self.buyer.receipt(id, None).await.unwrap().verified.receipt;
        until("a proof from the log", async || self.buyer.log_reader(None).proof(&receipt).await.unwrap())
            .await;
        payouts
    }

    /// The operator's own audit.
    pub async fn books(&self) -> Books {
        self.storage().audit(self.verifier.clone(), self.stage.chain()).await.unwrap()
    }

    /// Returns once the node has gone round its duties several times.
    pub async fn let_the_node_look(&self) {
        let rounds = || self.proxy.calls("eth_getBlockByNumber").len();
        let before = rounds();
        until("the node to read the chain", async || (rounds() > before + 12).then_some(())).await;
    }
}
