//! What running a stranger's task here takes: its permissions, its scratch space, and a chain that the node cannot speak for.

use std::path::Path;

use holdback_client::{Chain, Client, Wallet};
use holdback_jobs::Policy;
use holdback_jobs::examination::{Effort, REPLAYS_MIN};
use holdback_jobs::examiner::{Permissions, Subprocess};

use super::{Access, Direct};
use crate::options::home;
use crate::terminal::hinted;
use crate::typed;

const HEADING: &str = "Replays";

#[derive(clap::Args)]
pub struct Replaying {
    /// How many replays must all disagree with a verdict to refute it
    #[arg(long, default_value_t = 10, value_name = "COUNT", help_heading = HEADING)]
    #[arg(value_parser = clap::value_parser!(u8).range(i64::from(REPLAYS_MIN)..=100))]
    replays: u8,
    /// Let a stranger's `setup` command use this machine's network, private addresses too
    #[arg(long, help_heading = HEADING)]
    allow_setup: bool,
    /// Let a stranger's task name an image among this machine's files
    #[arg(long, help_heading = HEADING)]
    allow_image: bool,
    /// Do not set the clock to the time of the grading, for tools that fail under libfaketime
    #[arg(long, help_heading = HEADING)]
    real_clock: bool,
    /// Replay no task whose tests may run for longer [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = typed::seconds, help_heading = HEADING)]
    test_time_max: Option<u32>,
}

impl Replaying {
    pub fn effort(&self, stops_at_agreement: bool) -> Effort {
        let permissions = permissions(self.allow_setup, self.allow_image, self.test_time_max);
        Effort { permissions, replays: self.replays, stops_at_agreement, sets_clock: !self.real_clock }
    }
}

/// What a stranger's task may ask of this machine.
pub fn permissions(setup: bool, image: bool, test_seconds_max: Option<u32>) -> Permissions {
    let usual = Policy::default();
    let test_seconds_max = test_seconds_max.unwrap_or(usual.test_seconds_max);
    Permissions { setup, image, test_seconds_max, test_bytes_max: usual.test_bytes_max }
}

/// No run sees the wallets, or what other cases disclosed.
pub fn examiner(access: &Access) -> anyhow::Result<Subprocess> {
    let secrets = [home()?, access.wallet.path()?].into_iter().chain(access.wallet.password_file.clone());
    Ok(Subprocess { cache: home()?.join("cache"), private: secrets.collect() })
}

/// The chain at `--rpc-url`, or else the one inside the node, which then has no other, or else that of the settings.
pub async fn chain(
    access: &Access,
    direct: &Direct,
    client: Option<&Client>,
    gas: Option<&Wallet>,
) -> anyhow::Result<Chain> {
    match client {
        _ if direct.is_chosen() => direct.connect(access, gas).await,
        Some(client) if client.node().embedded => {
            let url = format!("{}/rpc", client.url()).parse()?;
            Ok(Chain::connect(&url, &client.node().deployed(), gas.map(Wallet::signer)).await?)
        }
        _ if direct.endpoint().is_some() => direct.connect(access, gas).await,
        _ => Err(hinted(
            "rpc_missing",
            "The node's verdicts are what is checked, so the chain's record must come from elsewhere",
            "Give a JSON-RPC endpoint that you trust with --rpc-url",
        )),
    }
}

/// For what strangers sent, on the file system of `folder`.
pub fn scratch_in(folder: &Path) -> std::io::Result<tempfile::TempDir> {
    // What a killed run left.
    for entry in std::fs::read_dir(folder)?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b"scratch-") {
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
    tempfile::TempDir::with_prefix_in("scratch-", folder)
}
