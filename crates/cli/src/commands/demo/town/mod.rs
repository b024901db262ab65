//! `holdback demo --serve`: a node, and buyers and providers who use it through this very program.

mod cast;
mod model;
mod play;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use holdback_client::Wallet;
use holdback_jobs::Policy;
use holdback_node::{Node, Settings};
use holdback_protocol::escrow::{Member, Panel};
use holdback_protocol::money::Amount;
use serde_json::json;
use tokio::net::TcpListener;

use self::cast::{Cast, YOU};
use super::folder::Folder;
use crate::commands::arbiter::sealing_secret;
use crate::commands::dashboard;
use crate::runtime::StopSignals;
use crate::terminal::{self, hinted};

pub fn serve(folder: &Folder, listen: Option<&str>, is_json: bool) -> anyhow::Result<ExitCode> {
    play::write_files(folder)?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let stop = StopSignals::listen()?.first();
        let listener = TcpListener::bind(listen.unwrap_or("127.0.0.1:0")).await;
        let listener = listener.map_err(|error| {
            hinted("listen_failed", format!("Could not listen: {error}"), "Give another --listen")
        })?;
        let models = TcpListener::bind("127.0.0.1:0").await?;
        let cast = Cast::new(folder.path(), listener.local_addr()?, models.local_addr()?)?;
        let node = open_node(&cast).await?;
        tokio::select! {
            biased;
            ran = node.run(listener, stop) => ran.context("The node stopped")?,
            served = model::serve(models) => served?,
            played = perform(&cast, is_json) => played?,
        }
        Ok(ExitCode::SUCCESS)
    })
}

async fn open_node(cast: &Cast) -> anyhow::Result<Node> {
    let [you, arbiter, operator] =
        [YOU, "arbiter", "operator"].map(|name| Wallet::create(cast.wallet(name), ""));
    let (you, arbiter, operator) = (you?, arbiter?, operator?);
    let members = vec![Member { address: arbiter.address(), sealing_key: sealing_secret(&arbiter).public() }];
    let panel =
        Panel { members, threshold: 1, ruling_time: 2 * 24 * 3600, bond_min: Amount::from_units(1_000_000) };
    let (arbiter, reviewers) = (Some(panel.address()), vec![you.address()]);
    let policy = Policy { arbiter, reviewers, poll: Duration::from_millis(200), ..Policy::default() };
    let settings = Settings {
        policy,
        private: vec![cast.home()],
        ..Settings::new(cast.folder.join("data"), operator.signer())
    };
    Node::open(settings).await.map_err(|error| anyhow::anyhow!("Could not start the node: {error}"))
}

async fn perform(cast: &Cast, is_json: bool) -> anyhow::Result<()> {
    if !is_json {
        let url = cast.field(YOU, "dashboard", "/url").await?;
        dashboard::open(&url);
        terminal::print(&format!("Open this link, and watch the jobs come in. It works once:\n  {url}\n"));
    }
    let providers = play::fill(cast).await?;
    let (home, url) = (cast.home(), cast.field(YOU, "dashboard", "/url").await?);
    terminal::print(&match is_json {
        true => json!({ "url": url, "node": cast.node, "home": home.to_string_lossy(), "wallet": YOU })
            .to_string(),
        false => format!(
            "\nIt is filled. Every job was graded and settled for real, in test money. Only the agent's model is a stand-in.\n\
             Pick a provider under Providers, or overrule a hold under Held work. Ctrl-C ends it.\n  {url}"
        ),
    });
    play::hire_on_demand(cast, &providers).await
}
