//! The options that take a command past the node, straight to the chain.

use std::path::PathBuf;

use alloy::primitives::B256;
use alloy::transports::http::reqwest::Url;
use holdback_chain::Deployed;
use holdback_client::{Chain, Client, Wallet};

use super::Access;
use super::ids::Prefix;
use super::saved::{PinnedNode, SavedJob};
use crate::config::RPC_URL;
use crate::options::{WalletOptions, read_deployment};
use crate::terminal::hinted;
use crate::typed;

const HEADING: &str = "With no node";

#[derive(clap::Args)]
pub struct Direct {
    /// Use the chain at this JSON-RPC endpoint, and no node
    #[arg(long, value_name = "URL", value_parser = typed::http_url, help_heading = HEADING)]
    rpc_url: Option<Url>,
    /// The file that `holdback deploy` wrote [default: what was saved with the job, or for --node]
    #[arg(long, value_name = "FILE", requires = "rpc_url", help_heading = HEADING)]
    deployment: Option<PathBuf>,
}

/// [`Direct`], for a command that sends a transaction.
#[derive(clap::Args)]
pub struct Sending {
    #[command(flatten)]
    pub direct: Direct,
    /// The wallet that pays for gas [default: that of --wallet]
    #[arg(long, value_name = "NAME", requires = "rpc_url", help_heading = HEADING)]
    gas_wallet: Option<PathBuf>,
    /// Its password [default: HOLDBACK_PASSWORD, or a prompt]
    #[arg(long, value_name = "FILE", requires = "gas_wallet", help_heading = HEADING)]
    gas_password_file: Option<PathBuf>,
}

impl Sending {
    /// The wallet that pays for gas, if it is not the party's own.
    pub fn gas_wallet(&self) -> anyhow::Result<Option<Wallet>> {
        let password_file = self.gas_password_file.clone();
        self.gas_wallet.clone().map(|wallet| WalletOptions { wallet, password_file }.open()).transpose()
    }
}

impl Direct {
    pub fn is_chosen(&self) -> bool {
        self.rpc_url.is_some()
    }

    /// For what only the chain can do. A setting alone never takes a command past its node.
    pub fn endpoint(&self) -> Option<Url> {
        self.rpc_url.clone().or_else(|| typed::http_url(&std::env::var(RPC_URL).ok()?).ok())
    }

    pub fn has_deployment(&self) -> bool {
        self.deployment.is_some()
    }

    pub async fn connect(&self, access: &Access, gas: Option<&Wallet>) -> anyhow::Result<Chain> {
        self.connect_to(access, None, gas).await
    }

    /// The job's id, and the chain that it was funded on.
    pub async fn connect_for(
        &self,
        access: &Access,
        job: &Prefix,
        gas: Option<&Wallet>,
    ) -> anyhow::Result<(B256, Chain)> {
        let id = match job.whole() {
            Some(id) => id,
            None => job.among(SavedJob::ids()?, "job that is saved here", "Give the whole id")?,
        };
        let saved = SavedJob::load(id)?.map(|saved| saved.deployed);
        Ok((id, self.connect_to(access, saved, gas).await?))
    }

    pub async fn connect_to(
        &self,
        access: &Access,
        saved: Option<Deployed>,
        gas: Option<&Wallet>,
    ) -> anyhow::Result<Chain> {
        let url = self.endpoint().ok_or_else(|| {
            hinted(
                "rpc_missing",
                "This goes straight to the chain",
                "Give its JSON-RPC endpoint with --rpc-url",
            )
        })?;
        let hint = "Give --deployment FILE, from the node's operator, or the --node that you have used";
        let deployed = match (&self.deployment, saved) {
            (Some(path), _) => read_deployment(path)?,
            (None, Some(saved)) => saved,
            (None, None) => {
                let pinned = PinnedNode::load(&Client::normal_url(&access.node)?)?;
                pinned.ok_or_else(|| hinted("deployment_missing", "No escrow is known here", hint))?.deployed
            }
        };
        Ok(Chain::connect(&url, &deployed, gas.map(Wallet::signer)).await?)
    }
}
