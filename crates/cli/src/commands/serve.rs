//! `holdback serve`: runs a node.

mod agents;
mod auditing;
mod directory;
mod limits;
mod payments;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use alloy::primitives::Address;
use alloy::transports::http::reqwest::Url;
use anyhow::Context;
use holdback_api::Windows;
use holdback_chain::Deployed;
use holdback_chain::relay::RelayPolicy;
use holdback_client::Wallet;
use holdback_jobs::{DeskError, Outbound, Policy};
use holdback_node::{Chain, Node, Rates, Settings};
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;
use holdback_protocol::task::category_named;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use crate::options::{BenchOptions, WalletOptions};
use crate::terminal::{self, hinted};
use crate::typed;

/// An embedded chain answers in microseconds, and transactions that others send it are found only by polling.
const EMBEDDED_POLL: Duration = Duration::from_millis(200);

/// Run a node: it takes jobs, grades work and settles on the chain
///
/// With no options it keeps everything in one folder, on a chain of its own whose money is worthless.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback serve
  holdback serve --data /var/lib/holdback --rpc-url URL --deployment deployment.json")]
pub struct Arguments {
    /// The folder for the database, blobs, keys and the embedded chain
    #[arg(long, env = "HOLDBACK_DATA", default_value = "holdback-data", value_name = "DIR")]
    data: PathBuf,
    /// Where to listen. Port 0 picks a free one
    #[arg(long, env = "HOLDBACK_LISTEN", default_value = "127.0.0.1:8402", value_name = "ADDR")]
    listen: String,
    /// Print where it listens as one line of JSON
    #[arg(long)]
    json: bool,
    /// The least level to log. Logs are JSON lines on standard error, unless that is a terminal
    #[arg(long, env = "HOLDBACK_LOG", default_value = "info", value_name = "LEVEL")]
    log: LevelFilter,
    /// A PostgreSQL URL, in place of SQLite
    #[arg(long, env = "HOLDBACK_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,
    /// The node's wallet: a name, or the path of a keystore [default: wallet.json in the data folder]
    #[arg(long, value_name = "NAME")]
    wallet: Option<PathBuf>,
    /// A file whose first line is that wallet's password [default: HOLDBACK_PASSWORD, or none]
    #[arg(long, env = "HOLDBACK_PASSWORD_FILE", value_name = "FILE")]
    password_file: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Chain")]
    chain: ChainArguments,
    #[command(flatten, next_help_heading = "What strangers may do")]
    rules: Rules,
    #[command(flatten, next_help_heading = "Running agents for providers")]
    agents: agents::AgentOptions,
    #[command(flatten, next_help_heading = "The receipt log")]
    anchoring: limits::AnchorOptions,
    #[command(flatten, next_help_heading = "The faucet tier, where the token is test money")]
    faucet: limits::FaucetOptions,
    #[command(flatten, next_help_heading = "Disputes")]
    disputes: Disputes,
    #[command(flatten, next_help_heading = "Attested jobs")]
    auditing: auditing::AuditOptions,
    #[command(flatten, next_help_heading = "The directory of providers")]
    directory: directory::DirectoryOptions,
    #[command(flatten, next_help_heading = "Payments by x402 and MPP")]
    payments: payments::PaymentOptions,
    /// Let this account read held work, and overrule or uphold its hold. May be repeated
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address, help_heading = "Models")]
    reviewer: Vec<Address>,
    #[command(flatten)]
    bench: BenchOptions,
}

#[derive(clap::Args)]
struct Disputes {
    /// The arbiter that buyers and stakers get unless they name another
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    arbiter: Option<Address>,
    /// The least window of a job that has an arbiter, for all tasks or for one category. May be repeated [default: 24h]
    #[arg(long, value_name = "[CATEGORY=]DURATION", value_parser = window)]
    window: Vec<(Option<String>, u32)>,
}

fn window(text: &str) -> Result<(Option<String>, u32), &'static str> {
    let (category, time) = text.split_once('=').map_or((None, text), |(name, time)| (Some(name), time));
    let seconds =
        Some(typed::seconds(time)?).filter(|seconds| u64::from(*seconds) < Terms::DISPUTABLE_TIME_MAX);
    Ok((
        category.map(category_named).transpose()?,
        seconds.ok_or("a job and its window must fit in 60 days")?,
    ))
}

impl Disputes {
    fn windows(&self) -> Windows {
        let mut windows = Windows::default();
        for (category, seconds) in self.window.iter().cloned() {
            match category {
                Some(category) => drop(windows.categories.insert(category, seconds)),
                None => windows.default = seconds,
            }
        }
        windows
    }

    /// Only a warning, since on the embedded chain a panel is registered through the running node.
    async fn check(&self, node: &Node) {
        let Some(arbiter) = self.arbiter else { return };
        if let Err(DeskError::Denied(denial)) = node.desk().impartial_panel(arbiter).await {
            tracing::warn!(
                "jobs that take the suggested arbiter will be refused: {}. {}",
                denial.detail,
                denial.hint
            );
        }
    }
}

#[derive(clap::Args)]
struct ChainArguments {
    /// An EVM chain's JSON-RPC endpoint, in place of the embedded chain [default with --deployment: HOLDBACK_RPC_URL]
    #[arg(long, requires = "deployment", value_name = "URL")]
    rpc_url: Option<Url>,
    /// The file that `holdback deploy` wrote
    #[arg(long, value_name = "FILE")]
    deployment: Option<PathBuf>,
    /// The depth at which a block is believed [default: the deployment's]
    #[arg(long, requires = "deployment", value_name = "BLOCKS")]
    confirmations: Option<NonZeroU16>,
    /// A block explorer for the dashboard's links [default: Basescan on Base, else a page of the node's]
    #[arg(long, value_name = "URL", value_parser = typed::http_url)]
    explorer: Option<Url>,
    /// The most that the node pays for gas
    #[arg(long, default_value_t = 100, value_name = "GWEI")]
    gas_price_max: u32,
    /// Read the chain again from the escrow's first block, and rebuild the jobs that the database has lost
    #[arg(long)]
    reconcile: bool,
}

#[derive(clap::Args)]
struct Rules {
    /// The least fee for each attempt
    #[arg(long, default_value = "0.01", value_parser = Amount::parse, value_name = "AMOUNT")]
    fee: Amount,
    /// The longest that a task may let its tests run
    #[arg(long, default_value = "30m", value_parser = humantime::parse_duration, value_name = "DURATION")]
    test_time_max: Duration,
    /// How many submissions are graded at once
    #[arg(long, default_value = "2", value_name = "N")]
    graders: NonZeroU16,
    /// Let this account's `setup` use the network, and its `image` this machine's files. May be repeated
    #[arg(long, value_name = "ADDRESS")]
    trust_buyer: Vec<Address>,
    /// Let anybody's `setup` use the network. Nothing keeps it from private addresses
    #[arg(long, requires = "allow_private_addresses")]
    allow_setup: bool,
    /// Send webhooks and fetch pushed commits, by HTTPS to public addresses
    #[arg(long)]
    allow_urls: bool,
    /// Let those reach private addresses too, and use plain HTTP
    #[arg(long)]
    allow_private_addresses: bool,
    /// Requests a second from one address
    #[arg(long, default_value_t = Rates::default().requests_per_second, value_name = "N")]
    rate: NonZeroU32,
    /// Requests a minute from one address, of those that cost gas, disk or a run of tests
    #[arg(long, default_value_t = Rates::default().costly_per_minute, value_name = "N")]
    costly_rate: NonZeroU32,
    /// Take callers' addresses from X-Forwarded-For. Only a proxy of yours may then reach the node
    #[arg(long)]
    behind_proxy: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let chain = arguments.chain.choose()?;
    let auditing = arguments.auditing.chosen(&chain)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(TcpListener::bind(&arguments.listen)).map_err(|error| {
        let problem = format!("Could not listen on {}: {error}", arguments.listen);
        hinted("listen_failed", problem, "Give another address and port, as in --listen 127.0.0.1:8403")
    })?;
    let policy = Policy { auditing, agents: arguments.agents.chosen()?, ..arguments.policy(&chain) };
    let policy = arguments.payments.laid_over(policy)?;
    let settings = Settings {
        policy: runtime.block_on(arguments.directory.laid_over(policy, &arguments.data))?,
        bench: runtime.block_on(arguments.bench.open(&arguments.data))?,
        rates: arguments.rules.rates(),
        database: arguments.database.clone(),
        explorer: arguments.chain.explorer.clone(),
        reconcile: arguments.chain.reconcile,
        private: arguments.private_files()?,
        chain,
        ..Settings::new(arguments.data.clone(), arguments.wallet()?.signer())
    };
    start_logging(arguments.log);
    runtime.block_on(async {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let opened = Node::open(settings).await.map_err(|error| anyhow::anyhow!("{error}"));
        let node =
            opened.with_context(|| format!("Could not start a node in {}", arguments.data.display()))?;
        arguments.disputes.check(&node).await;
        arguments.announce(&node, listener.local_addr()?);
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        node.run(listener, stop).await?;
        Ok(ExitCode::SUCCESS)
    })
}

impl Arguments {
    fn wallet(&self) -> anyhow::Result<Wallet> {
        let own = std::path::absolute(self.data.join("wallet.json"))?;
        let wallet = self.wallet.clone().unwrap_or_else(|| own.clone());
        let options = WalletOptions { wallet, password_file: self.password_file.clone() };
        if self.wallet.is_some() || own.exists() {
            return options.open();
        } else if self.data.join("blobs").exists() {
            let problem = format!("{} holds a node's data, and not its wallet", self.data.display());
            return Err(hinted(
                "wallet_missing",
                problem,
                "Put wallet.json back, or name the wallet with --wallet",
            ));
        }
        Wallet::create(&own, options.given_password()?.unwrap_or_default())
            .map_err(|error| options.explain(error))
    }

    fn private_files(&self) -> anyhow::Result<Vec<PathBuf>> {
        let keystore = self.wallet.clone().map(|wallet| WalletOptions { wallet, password_file: None }.path());
        Ok(keystore.transpose()?.into_iter().chain(self.password_file.clone()).collect())
    }

    fn policy(&self, chain: &Chain) -> Policy {
        let (rules, usual) = (&self.rules, Policy::default());
        Policy {
            fee: rules.fee,
            test_seconds_max: rules.test_time_max.as_secs().try_into().unwrap_or(u32::MAX),
            trusted_buyers: rules.trust_buyer.clone(),
            setup_for_everyone: rules.allow_setup,
            outbound: match (rules.allow_urls, rules.allow_private_addresses) {
                (false, _) => Outbound::Closed,
                (true, false) => Outbound::Public,
                (true, true) => Outbound::Anywhere,
            },
            arbiter: self.disputes.arbiter,
            windows: self.disputes.windows(),
            reviewers: self.reviewer.clone(),
            anchoring: self.anchoring.chosen(),
            faucet: self.faucet.chosen(),
            graders: rules.graders.get().into(),
            poll: if matches!(chain, Chain::Embedded) { EMBEDDED_POLL } else { usual.poll },
            relay: RelayPolicy {
                fee_per_gas_max: u128::from(self.chain.gas_price_max) * 1_000_000_000,
                ..usual.relay
            },
            ..usual
        }
    }

    fn announce(&self, node: &Node, address: SocketAddr) {
        let (url, verifier) = (format!("http://{address}"), node.desk().verifier());
        let Policy { tier, faucet, .. } = node.desk().parts().policy;
        if self.json {
            return terminal::print(
                &serde_json::json!({"url": url, "verifier": verifier, "tier": tier}).to_string(),
            );
        }
        let chain = match self.chain.deployment {
            None => "embedded".to_owned(),
            Some(_) => format!("{}; the verifier's address pays the gas", node.desk().deployment().chain_id),
        };
        let has_faucet = tier == holdback_api::Tier::Faucet && faucet.grant != Amount::ZERO;
        let tier = crate::typed::tier(tier).to_owned()
            + if has_faucet { ". `holdback wallet faucet` gives some" } else { "" };
        let search = match node.desk().parts().policy.embedder {
            Some(_) => "by words and by meaning",
            None => "lexical only. --search-model adds meaning",
        };
        let data = self.data.display();
        terminal::print(&format!(
            "Listening on {url}\n  Verifier  {verifier}\n  Chain     {chain}\n  Tier      {tier}\n  Search    {search}\n  Data      {data}"
        ));
    }
}

impl ChainArguments {
    /// The variable alone never takes a node off the embedded chain.
    fn choose(&self) -> anyhow::Result<Chain> {
        let Some(file) = &self.deployment else { return Ok(Chain::Embedded) };
        let url = self.rpc_url.clone().or_else(|| std::env::var("HOLDBACK_RPC_URL").ok()?.parse().ok());
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(|| {
            hinted(
                "rpc_url_missing",
                "A deployment needs its chain's HTTP endpoint",
                "Give --rpc-url or HOLDBACK_RPC_URL",
            )
        })?;
        let mut deployed = read_deployment(file)?;
        deployed.confirmations =
            self.confirmations.map_or(deployed.confirmations, |depth| depth.get().into());
        Ok(Chain::Remote { url, deployed: Box::new(deployed) })
    }
}

impl Rules {
    fn rates(&self) -> Rates {
        Rates {
            requests_per_second: self.rate,
            costly_per_minute: self.costly_rate,
            behind_proxy: self.behind_proxy,
        }
    }
}

fn read_deployment(file: &Path) -> anyhow::Result<Deployed> {
    let context = || format!("Could not read the deployment {}", file.display());
    Deployed::parse(&std::fs::read(file).with_context(context)?).with_context(context)
}

/// Libraries log only warnings: below that they print URLs and statements.
fn start_logging(level: LevelFilter) {
    let filter = Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("holdback", level);
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = if std::io::stderr().is_terminal() {
        lines.boxed()
    } else {
        lines.json().flatten_event(true).boxed()
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
}
