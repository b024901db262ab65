//! `holdback watch`: replays decided jobs within their windows, and challenges those that do not hold.

mod memory;
mod queue;
mod watcher;

use std::process::ExitCode;
use std::time::Duration;

use alloy::primitives::Address;
use holdback_client::Wallet;
use holdback_protocol::money::Amount;
use holdback_protocol::text::{counted, printable};
use serde_json::json;

use self::watcher::{Action, News, Watcher};
use crate::remote::ids::short;
use crate::remote::replays::Replaying;
use crate::remote::{Access, Sending};
use crate::terminal;
use crate::typed;

/// Replay decided jobs on this machine, and challenge false verdicts
///
/// It looks at the node's public jobs and at your own, once each, while they can be challenged. It challenges a
/// verdict that its own evidence or every replay contradicts, or that the node will not substantiate. A challenge that
/// the arbiter upholds returns its bond, with half of what is slashed beyond the damages.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback watch --dry-run --once
  holdback watch --budget '20 USDC' --arbiter 0xARBITER --rpc-url https://mainnet.base.org")]
#[command(mut_arg("rpc_url", |arg| {
    arg.help("Read the chain at this JSON-RPC endpoint, and challenge there if the node will not. Needed unless the node's chain is its own")
        .help_heading(None::<&str>)
}))]
pub struct Arguments {
    /// The most that may be in bonds at once, counting all that earlier runs have lost
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount, required_unless_present = "dry_run")]
    budget: Option<Amount>,
    /// Trust this arbiter with your bonds on public jobs [default: the one that the node suggests]
    #[arg(long = "arbiter", value_name = "ADDRESS", value_parser = typed::address)]
    arbiters: Vec<Address>,
    /// Say what would be challenged, and sign nothing
    #[arg(long)]
    dry_run: bool,
    /// Look once, and exit
    #[arg(long)]
    once: bool,
    /// How long to wait between looks
    #[arg(long, default_value = "30s", value_name = "TIME", value_parser = typed::seconds)]
    every: u32,
    /// How long after a verdict the node may take to substantiate it
    #[arg(long, default_value = "10m", value_name = "TIME", value_parser = typed::seconds)]
    grace: u32,
    #[command(flatten)]
    replaying: Replaying,
    #[command(flatten)]
    sending: Sending,
    #[command(flatten)]
    access: Access,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    arguments.access.run(async {
        let (wallet, gas) = (arguments.access.open_wallet()?, arguments.sending.gas_wallet()?);
        let gas = gas.unwrap_or_else(|| wallet.clone());
        if arguments.once {
            once(arguments, &wallet, &gas).await
        } else {
            for_ever(arguments, &wallet, &gas).await
        }
    })
}

async fn once(arguments: &Arguments, wallet: &Wallet, gas: &Wallet) -> anyhow::Result<ExitCode> {
    let (mut watcher, mut jobs) = (Watcher::start(arguments, wallet, gas).await?, Vec::new());
    let mut tell = |news: News| {
        if !arguments.access.json {
            terminal::print(&line(&news));
        }
        jobs.push(news);
    };
    let open = watcher.look(&mut tell).await?;
    let committed = watcher.committed();
    let text = format!("{} can be challenged. Bonds at risk or lost: {committed}", counted(open, "job"));
    arguments.access.report(&json!({ "jobs": jobs, "challengeable": open, "committed": committed }), &text)
}

/// Ends only for what waiting cannot mend, such as a wrong option.
async fn for_ever(arguments: &Arguments, wallet: &Wallet, gas: &Wallet) -> anyhow::Result<ExitCode> {
    let mut tell = |news: News| {
        terminal::print(&if arguments.access.json { json!(news).to_string() } else { line(&news) });
    };
    let (mut watcher, mut setback) = (None, Some(String::new()));
    loop {
        let looked = async {
            let watcher = match &mut watcher {
                Some(watcher) => watcher,
                none => none.insert(Watcher::start(arguments, wallet, gas).await?),
            };
            watcher.look(&mut tell).await
        };
        match looked.await {
            Ok(_) if setback.take().is_some() => {
                terminal::note(&format!("Watching {}", arguments.access.node))
            }
            Ok(_) => {}
            Err(error) if error.downcast_ref::<holdback_client::Error>().is_none() => return Err(error),
            Err(error) => {
                let problem = crate::remote::problem_of(error);
                if setback.replace(problem.clone()).as_ref() != Some(&problem) {
                    terminal::note(&format!(
                        "{problem}. Trying again every {}",
                        typed::span(arguments.every)
                    ));
                }
            }
        }
        tokio::time::sleep(Duration::from_secs(arguments.every.into())).await;
    }
}

fn line(News { job, stance, why, action, bond, problem }: &News) -> String {
    let stance = stance.map_or("skipped".into(), |stance| format!("{stance:?}").to_lowercase());
    let bond = bond.unwrap_or_default();
    let done = match action {
        Action::None => String::new(),
        Action::Waiting => "\n            The node still has time to show it".into(),
        Action::WouldChallenge => format!("\n            A challenge would take a bond of {bond}"),
        Action::OverBudget => format!("\n            Not challenged: a bond of {bond} is over the budget"),
        Action::Challenged => format!("\n            Challenged, with a bond of {bond}"),
        Action::Failed => format!(
            "\n            The challenge failed: {}",
            printable(problem.as_deref().unwrap_or_default())
        ),
    };
    format!("{}  {stance}: {}{done}", short(*job), printable(why))
}
