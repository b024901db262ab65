//! `holdback serve`: runs a node.

mod agents;
mod auditing;
mod directory;
mod grading;
mod limits;
mod payments;

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::process::ExitCode;
use std::time::Duration;

use alloy::primitives::Address;
use alloy::transports::http::reqwest::Url;
use anyhow::Context;
use holdback_api::Windows;
use holdback_chain::relay::RelayPolicy;
use holdback_jobs::{DeskError, Outbound, Policy};
use holdback_node::{Chain, Node, Rates, Settings};
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;
use holdback_protocol::task::category_named;
use tokio::net::TcpListener;

use crate::options::{BenchOptions, LogOptions, NodeChainOptions, NodeWalletOptions, StorageOptions};
use crate::runtime::StopSignals;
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
    /// Where to listen. Port 0 picks a free one
    #[arg(long, env = "HOLDBACK_LISTEN", default_value = "127.0.0.1:8402", value_name = "ADDR")]
    listen: String,
    /// Print where it listens as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    log: LogOptions,
    #[command(flatten)]
    storage: StorageOptions,
    #[command(flatten)]
    wallet: NodeWalletOptions,
    #[command(flatten, next_help_heading = "Grading")]
    grading: grading::GradingOptions,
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
    #[command(flatten)]
    place: NodeChainOptions,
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
    #[arg(long, default_value = "30m", value_parser = typed::seconds, value_name = "DURATION")]
    test_time_max: u32,
    /// Let this account's `setup` use the network, and its `image` this machine's files. May be repeated
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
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
    let chain = arguments.chain.place.chosen()?;
    let (storage, data) = (arguments.storage.chosen(), &arguments.storage.data);
    let auditing = arguments.auditing.chosen(&chain)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(TcpListener::bind(&arguments.listen)).map_err(|error| {
        let problem = format!("Could not listen on {}: {error}", arguments.listen);
        hinted("listen_failed", problem, "Give another address and port, as in --listen 127.0.0.1:8403")
    })?;
    let policy = Policy { auditing, agents: arguments.agents.chosen()?, ..arguments.policy(&chain) };
    let policy = arguments.payments.laid_over(policy)?;
    let settings = Settings {
        policy: runtime.block_on(arguments.directory.laid_over(policy, data))?,
        bench: runtime.block_on(arguments.bench.open(data))?,
        rates: arguments.rules.rates(),
        queue: arguments.grading.queue(),
        storage: storage.clone(),
        explorer: arguments.chain.explorer.clone(),
        reconcile: arguments.chain.reconcile,
        private: arguments.wallet.private_files()?,
        chain,
        ..Settings::new(data.clone(), arguments.wallet.open_or_make(&storage)?.signer())
    };
    arguments.log.start();
    runtime.block_on(async {
        let stop = StopSignals::listen()?.first();
        let opened = Node::open(settings).await.map_err(|error| anyhow::anyhow!("{error}"));
        let node = opened.with_context(|| format!("Could not start a node in {}", data.display()))?;
        arguments.disputes.check(&node).await;
        arguments.announce(&node, listener.local_addr()?);
        node.run(listener, stop).await?;
        Ok(ExitCode::SUCCESS)
    })
}

impl Arguments {
    fn policy(&self, chain: &Chain) -> Policy {
        let (rules, usual) = (&self.rules, Policy::default());
        Policy {
            fee: rules.fee,
            test_seconds_max: rules.test_time_max,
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
            graders: self.grading.places(),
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
        let chain = match self.chain.place.deployment {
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
        let data = self.storage.data.display();
        terminal::print(&format!(
            "Listening on {url}\n  Verifier  {verifier}\n  Chain     {chain}\n  Tier      {tier}\n  Search    {search}\n  Data      {data}"
        ));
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
