//! What the commands that talk to a node, or past it to the chain, have in common.

pub mod channels;
mod direct;
pub mod disk;
mod errors;
pub mod evidence;
pub mod ids;
pub mod log;
pub mod memory;
pub mod pairs;
pub mod replays;
pub mod saved;
mod way;

use std::process::ExitCode;
use std::time::Duration;

use alloy::primitives::Address;
use holdback_client::{Client, TEST_CHAIN_ID, Wallet};
use holdback_grader::Fault;
use serde_json::json;

pub use self::direct::{Direct, Sending};
pub use self::errors::{if_found, is_order_refused, is_refusal, problem_of};
use self::saved::PinnedNode;
pub use self::way::{Source, Way};
use crate::config::NODE_USUAL;
use crate::options::WalletOptions;
use crate::runtime::block_on;
use crate::terminal::{self, hinted};
use crate::typed;

/// A node that is down must not eat up a window.
pub const NODE_PATIENCE: Duration = Duration::from_secs(15);
const QUIET_WAIT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Access {
    /// Print the result, or the error, as JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub wallet: WalletOptions,
    /// Act for this ERC-1271 smart account, which the wallet owns
    #[arg(long, env = "HOLDBACK_ACCOUNT", value_name = "ADDRESS", value_parser = typed::address)]
    #[arg(global = true, help_heading = "Wallet")]
    pub account: Option<Address>,
    /// Spend this owner's prepaid balance, as its delegate
    #[arg(long = "for", env = "HOLDBACK_FOR", value_name = "OWNER", value_parser = typed::address)]
    #[arg(global = true, help_heading = "Wallet")]
    pub owner: Option<Address>,
    /// The node's URL
    #[arg(long, env = "HOLDBACK_NODE", default_value = NODE_USUAL, value_name = "URL")]
    #[arg(global = true, help_heading = "Node")]
    pub node: String,
    /// Accept that the node has another escrow, verifier or log than when you first used it
    #[arg(long, global = true, help_heading = "Node")]
    pub repin: bool,
}

/// Runs a command, and gives its error a hint.
pub fn run(json: bool, command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    block_on(command).map_err(errors::explain).inspect_err(|error| {
        let error = match error.downcast_ref::<Fault>() {
            Some(Fault { code, problem, hint, .. }) => {
                let code = error.downcast_ref::<errors::Code>().map_or(*code, |code| &code.0);
                json!({ "code": code, "message": problem, "hint": hint })
            }
            None => json!({ "code": "failed", "message": terminal::causes(error), "hint": "" }),
        };
        if json {
            terminal::print(&json!({ "error": error }).to_string());
        }
    })
}

/// Shows a step that the node takes in its own time, and speaks up if that is long.
pub async fn waiting<T>(step: &str, work: impl Future<Output = T>) -> T {
    terminal::progress(step);
    let mut work = std::pin::pin!(work);
    if let Ok(done) = tokio::time::timeout(QUIET_WAIT, &mut work).await {
        return done;
    }
    terminal::note_within_step(
        "The node has not finished yet. If you stop waiting with Ctrl-C, it still carries on",
    );
    work.await
}

impl Access {
    pub fn run(&self, command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
        run(self.json, command)
    }

    pub fn open_wallet(&self) -> anyhow::Result<Wallet> {
        let wallet = self.wallet.open()?;
        let account = self.account.unwrap_or(wallet.address());
        Ok(wallet.acting_for(account))
    }

    /// A client of the node, which is the node that it was at first use.
    pub async fn connect(&self) -> anyhow::Result<Client> {
        self.connect_as(self.open_wallet()?).await
    }

    /// [`Access::connect`], with the wallet open already.
    pub async fn connect_as(&self, wallet: Wallet) -> anyhow::Result<Client> {
        let client = Client::connect(&self.node, wallet).await?;
        self.hold_to_pin(&client)?;
        Ok(self.owner.map(|owner| client.spending_for(owner)).unwrap_or(client))
    }

    /// As [`Access::connect`], for what needs no wallet.
    pub async fn connect_as_anyone(&self) -> anyhow::Result<Client> {
        let client = Client::connect(&self.node, Wallet::random()).await?;
        self.hold_to_pin(&client).map(|()| client)
    }

    fn hold_to_pin(&self, client: &Client) -> anyhow::Result<()> {
        let (url, node) = (client.url(), client.node());
        let found = PinnedNode { url: url.into(), deployed: client.deployed(), verifier: node.verifier };
        let Some(pinned) = PinnedNode::load(url)? else { return found.save() };
        let (was, is) = (&pinned.deployed.deployment, &node.deployment);
        let change = if was != is {
            let token = is.token;
            format!(
                "has another deployment: escrow {} with token {token} on chain {}, where it had {} on chain {}",
                is.escrow, is.chain_id, was.escrow, was.chain_id
            )
        } else if pinned.deployed.court != node.court {
            format!("has the court {}, where it had {}", node.court, pinned.deployed.court)
        } else if pinned.deployed.tickets != node.tickets {
            format!("pays for tickets at {}, where it did at {}", node.tickets, pinned.deployed.tickets)
        } else if pinned.verifier != node.verifier {
            format!("has the verifier {}, where it had {}", node.verifier, pinned.verifier)
        } else {
            return Ok(());
        };
        let holds_test_money = [was.chain_id, is.chain_id] == [TEST_CHAIN_ID; 2];
        if client.is_local() && node.embedded && holds_test_money {
            terminal::note(&format!(
                "The node at {url} has started afresh: its earlier jobs and test money are gone"
            ));
        } else if !self.repin {
            let hint = "Nothing was signed. If its operator confirms the change, run this again with --repin";
            return Err(hinted("node_changed", format!("The node at {url} {change}"), hint));
        }
        found.save()
    }

    /// Prints a command's result. Strangers' words in `text` must be printable already.
    pub fn report(&self, value: &impl serde::Serialize, text: &str) -> anyhow::Result<ExitCode> {
        if self.json {
            terminal::print_json(value)?;
        } else {
            terminal::print(text);
        }
        Ok(ExitCode::SUCCESS)
    }
}
