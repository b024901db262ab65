//! Puts a node together from its data folder and settings, and runs it.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use alloy::providers::{DynProvider, Provider, ProviderBuilder, RootProvider};
use alloy::rpc::client::RpcClient;
use alloy::signers::local::PrivateKeySigner;
use holdback_chain::registry::Registries;
use holdback_chain::{Deployed, DeployedError, FeeRecipients, TestToken, deploy_all, inspect};
use holdback_devchain::{DevChain, OpenError};
use holdback_jobs::examiner::{Examiner, Subprocess};
use holdback_jobs::{Clock, Desk, DeskError, Keys, Parts, Policy, causes, system_time};
use holdback_protocol::receipt::SigningKey;
use holdback_protocol::sealed::ENVELOPE_BYTES_MAX;
use holdback_protocol::tier::Tier;
use holdback_store::{Blobs, Store, Tap};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use url::Url;

use crate::gate::{Limits, Rates};
use crate::metrics::Metrics;
use crate::{App, server, webhooks};

const RPC_WAIT_MAX: Duration = Duration::from_secs(20);
const TRANSFERS_MAX: usize = 8;
const DELIVERIES_MAX: usize = 4;
/// A new account or storage slot costs over ten times as much there.
const TEMPO_GAS_FACTOR: u64 = 2;
const SWEEP: Duration = Duration::from_secs(60);
/// Another node's clock may be behind ours, and would still accept a nonce that we take for expired.
const CLOCK_SKEW_SECONDS_MAX: u64 = 300;

pub enum Chain {
    /// In the data folder, with a test token and a faucet.
    Embedded,
    Remote {
        url: Url,
        deployed: Box<Deployed>,
    },
}

pub struct Settings {
    pub data: PathBuf,
    /// Every key of the node is drawn from it.
    pub wallet: PrivateKeySigner,
    /// Files outside the data folder that no sandbox may see, such as a keystore and its password.
    pub private: Vec<PathBuf>,
    pub chain: Chain,
    /// A PostgreSQL URL, in place of SQLite.
    pub database: Option<String>,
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
            data,
            wallet,
            private: Vec::new(),
            chain: Chain::Embedded,
            bench: Default::default(),
            explorer: None,
            database: None,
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

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("another node is running on this data folder; stop it, or give another with --data")]
    InUse,
    #[error("the data folder cannot be used: {0}")]
    Folder(#[from] io::Error),
    #[error(transparent)]
    Embedded(#[from] OpenError),
    #[error("the data folder's deployment.json cannot be read: {0}")]
    Deployment(#[from] DeployedError),
    #[error("the chain did not answer; check --rpc-url: {0}")]
    Chain(String),
    #[error("{0}")]
    Mismatch(String),
    #[error(transparent)]
    Store(#[from] holdback_store::Error),
    #[error(transparent)]
    Desk(DeskError),
}

impl From<holdback_chain::Error> for StartError {
    fn from(error: holdback_chain::Error) -> Self {
        Self::Chain(causes(&error))
    }
}

impl From<DeskError> for StartError {
    fn from(error: DeskError) -> Self {
        match error {
            DeskError::Denied(denial) => Self::Mismatch(format!("{}. {}", denial.detail, denial.hint)),
            DeskError::Chain(error) => error.into(),
            other => Self::Desk(other),
        }
    }
}

pub struct Node {
    app: Arc<App>,
    _lock: File,
}

impl Node {
    pub async fn open(settings: Settings) -> Result<Self, StartError> {
        let Settings {
            bench,
            data,
            wallet,
            mut private,
            chain,
            database,
            policy,
            rates,
            reconcile,
            explorer,
            examiner,
            tier,
            tap,
            clock,
        } = settings;
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&data)?;
        let data = data.canonicalize()?;
        private.push(data.clone());
        if std::env::join_paths(&private).is_err() {
            let problem = "the paths of the data folder, the wallet and its password may hold no colon";
            return Err(StartError::Mismatch(problem.into()));
        }
        let (lock, name) = lock(&data)?;
        let scratch = data.join("scratch");
        // What a node that was killed left there is not encrypted.
        let _ = fs::remove_dir_all(&scratch);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&scratch)?;

        let (chain, deployed, embedded) = match chain {
            Chain::Embedded => {
                let (chain, deployed) = embedded_chain(&data, &wallet).await?;
                (chain.provider().erased(), deployed, Some(chain))
            }
            Chain::Remote { url, deployed } => (remote_chain(url)?, *deployed, None),
        };
        check_deployment(&chain, &deployed).await?;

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
        let keys = Keys::new(wallet);
        let mut blobs = Blobs::open(&data.join("blobs"), keys.secret("blobs"))?;
        let mut store = match &database {
            Some(url) => Store::postgres(url).await?,
            None => Store::sqlite(&data.join("holdback.db")).await?,
        };
        if let Some(tap) = tap {
            (store, blobs) = (store.with_tap(tap.clone()), blobs.with_tap(tap));
        }
        let examiner =
            examiner.unwrap_or_else(|| Arc::new(Subprocess { cache: data.join("cache"), private }));
        let parts = Parts { store, blobs, chain, deployed, keys, examiner, policy, clock, scratch, name };
        let desk = Desk::open(parts).await?;
        if !data.join("deployment.json").exists() {
            write_deployment(&data, &desk.parts().deployed)?;
        }
        desk.watch_clock().await?;
        if reconcile {
            desk.reconcile().await?;
        }
        let app = App {
            explorer: crate::dashboard::explorer(explorer, desk.deployment().chain_id),
            desk,
            embedded,
            limits: Limits::new(rates),
            metrics: Metrics::new(),
            transfers: Semaphore::new(TRANSFERS_MAX),
            deliveries: Semaphore::new(DELIVERIES_MAX),
            memory: Semaphore::new((ENVELOPE_BYTES_MAX >> 10) + 1),
            stopping: Default::default(),
        };
        Ok(Self { app: Arc::new(app), _lock: lock })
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
            _ = async { tokio::join!(webhooks::deliver_all(app.clone()), sweep(app)) } => Ok(()),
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

/// Takes the folder, and returns the name by which its node holds leases. A copy of the folder gets another name.
fn lock(data: &Path) -> Result<(File, String), StartError> {
    use std::os::unix::fs::MetadataExt;
    let file = File::options().create(true).append(true).open(data.join("lock"))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Err(StartError::InUse),
        Err(TryLockError::Error(error)) => return Err(error.into()),
    }
    let metadata = file.metadata()?;
    Ok((file, format!("{}-{}.{}", metadata.ino(), metadata.ctime(), metadata.ctime_nsec())))
}

async fn embedded_chain(data: &Path, wallet: &PrivateKeySigner) -> Result<(DevChain, Deployed), StartError> {
    let known = match fs::read(data.join("deployment.json")) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        read => Some(Deployed::parse(&read?)?),
    };
    if known.is_some() && !data.join("chain").exists() {
        let problem =
            "this data folder belongs to a node on another chain; give its --rpc-url and --deployment";
        return Err(StartError::Mismatch(problem.into()));
    }
    let (chain, operator) = (DevChain::open(&data.join("chain"))?, wallet.address());
    chain.fund_gas(operator);
    if let Some(deployed) = known {
        return Ok((chain, deployed));
    }
    let deployer = ProviderBuilder::new().wallet(wallet.clone()).connect_client(chain.client());
    let token = TestToken::deploy(&deployer).await?.address();
    let fees = FeeRecipients { treasury: operator, judges: operator };
    let deployed = deploy_all(&deployer, token, fees, operator).await?;
    let deployed = Deployed { registries: Some(Registries::deploy(&deployer).await?), ..deployed };
    write_deployment(data, &deployed)?;
    Ok((chain, deployed))
}

fn remote_chain(url: Url) -> Result<DynProvider, StartError> {
    let http = reqwest::Client::builder().timeout(RPC_WAIT_MAX);
    // Plain HTTP needs no root certificates, which a small machine may not even have.
    let http = if url.scheme() == "http" { http.tls_certs_only([]) } else { http }.build();
    let http = http.map_err(|error| StartError::Chain(causes(&error)))?;
    Ok(RootProvider::new(RpcClient::new_http_with_client(http, url)).erased())
}

async fn check_deployment(chain: &DynProvider, deployed: &Deployed) -> Result<(), StartError> {
    let mismatch = inspect::check_deployed(chain, deployed).await?;
    mismatch.map_or(Ok(()), |mismatch| Err(StartError::Mismatch(mismatch.to_string())))
}

fn write_deployment(data: &Path, deployed: &Deployed) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(data)?;
    writeln!(file, "{}", serde_json::to_string_pretty(deployed)?)?;
    file.as_file().sync_all()?;
    file.persist(data.join("deployment.json"))?;
    File::open(data)?.sync_all()
}
