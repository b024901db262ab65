//! The options by which `serve` and `node` find a node's storage, wallet and chain.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use alloy::transports::http::reqwest::Url;
use holdback_client::Wallet;
use holdback_node::{Bucket, Chain, Storage};

use super::{WalletOptions, read_deployment};
use crate::config::RPC_URL;
use crate::terminal::hinted;

#[derive(clap::Args)]
pub struct StorageOptions {
    /// The folder for the database, blobs, keys and the embedded chain
    #[arg(long, env = "HOLDBACK_DATA", default_value = "holdback-data", value_name = "DIR", global = true)]
    pub data: PathBuf,
    /// A PostgreSQL URL, in place of SQLite
    #[arg(long, env = "HOLDBACK_DATABASE", hide_env_values = true, value_name = "URL", global = true)]
    database: Option<String>,
    /// s3://BUCKET or s3://BUCKET/PREFIX, in place of a folder. The usual AWS_ variables give its endpoint and keys
    #[arg(long, env = "HOLDBACK_BLOBS", value_name = "URL", global = true)]
    blobs: Option<String>,
}

impl StorageOptions {
    pub fn chosen(&self) -> Storage {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let variables =
            variables.filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty()).collect();
        Storage {
            data: self.data.clone(),
            database: given(&self.database),
            bucket: given(&self.blobs).map(|url| Bucket { url, variables }),
        }
    }
}

/// A file of variables often leaves one empty.
pub fn given(value: &Option<String>) -> Option<String> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty()).map(String::from)
}

#[derive(clap::Args)]
pub struct NodeWalletOptions {
    /// The node's wallet: a name, or the path of a keystore [default: wallet.json in the data folder]
    #[arg(long, value_name = "NAME")]
    wallet: Option<PathBuf>,
    /// A file whose first line is that wallet's password [default: HOLDBACK_PASSWORD, or none]
    #[arg(long, env = "HOLDBACK_PASSWORD_FILE", value_name = "FILE")]
    password_file: Option<PathBuf>,
}

impl NodeWalletOptions {
    pub fn open(&self, data: &Path) -> anyhow::Result<Wallet> {
        let options = self.options(data)?;
        if self.wallet.is_some() || options.wallet.exists() {
            return options.open();
        }
        let problem = format!("{} does not hold the node's wallet", data.display());
        Err(hinted("wallet_missing", problem, "Put wallet.json back, or name the wallet with --wallet"))
    }

    /// A wallet is made only for a new node that shares nothing.
    pub fn open_or_make(&self, Storage { data, database, bucket }: &Storage) -> anyhow::Result<Wallet> {
        let options = self.options(data)?;
        if self.wallet.is_some() || options.wallet.exists() || data.join("blobs").exists() {
            return self.open(data);
        } else if database.is_some() || bucket.is_some() {
            let problem =
                "Nodes that share a database or a bucket need the same wallet, so none is made for them";
            return Err(hinted(
                "wallet_missing",
                problem,
                "Name it with --wallet. `holdback wallet new` makes one",
            ));
        }
        Wallet::create(&options.wallet, options.given_password()?.unwrap_or_default())
            .map_err(|error| options.explain(error))
    }

    /// Those outside the data folder.
    pub fn private_files(&self) -> anyhow::Result<Vec<PathBuf>> {
        let keystore = self.wallet.clone().map(|wallet| WalletOptions { wallet, password_file: None }.path());
        Ok(keystore.transpose()?.into_iter().chain(self.password_file.clone()).collect())
    }

    fn options(&self, data: &Path) -> anyhow::Result<WalletOptions> {
        let own = std::path::absolute(data.join("wallet.json"))?;
        Ok(WalletOptions {
            wallet: self.wallet.clone().unwrap_or(own),
            password_file: self.password_file.clone(),
        })
    }
}

#[derive(clap::Args)]
pub struct NodeChainOptions {
    /// An EVM chain's JSON-RPC endpoint, in place of the embedded chain [default with --deployment: HOLDBACK_RPC_URL]
    #[arg(long, requires = "deployment", value_name = "URL")]
    rpc_url: Option<Url>,
    /// The file that `holdback deploy` wrote
    #[arg(long, value_name = "FILE")]
    pub deployment: Option<PathBuf>,
    /// The depth at which a block is believed [default: the deployment's]
    #[arg(long, requires = "deployment", value_name = "BLOCKS")]
    confirmations: Option<NonZeroU16>,
}

impl NodeChainOptions {
    /// The variable alone never takes a node off the embedded chain.
    pub fn chosen(&self) -> anyhow::Result<Chain> {
        let Some(file) = &self.deployment else { return Ok(Chain::Embedded) };
        let url = self.rpc_url.clone().or_else(|| std::env::var(RPC_URL).ok()?.parse().ok());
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
