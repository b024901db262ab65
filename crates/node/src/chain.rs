//! Reaches a node's chain, and checks that its contracts are the deployment's.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use alloy::providers::{DynProvider, Provider, ProviderBuilder, RootProvider};
use alloy::rpc::client::RpcClient;
use alloy::signers::local::PrivateKeySigner;
use holdback_chain::registry::Registries;
use holdback_chain::{Deployed, FeeRecipients, TestToken, deploy_all, inspect};
use holdback_devchain::DevChain;
use holdback_jobs::causes;
use url::Url;

use crate::StartError;
use crate::storage::{CHAIN, DEPLOYMENT, write_whole};

const RPC_WAIT_MAX: Duration = Duration::from_secs(20);

pub enum Chain {
    /// In the data folder, with a test token and a faucet.
    Embedded,
    Remote {
        url: Url,
        deployed: Box<Deployed>,
    },
}

pub(crate) struct Reached {
    pub provider: DynProvider,
    pub deployed: Deployed,
    pub embedded: Option<DevChain>,
}

impl Chain {
    /// `is_new` says that the store is empty. Only then is an embedded chain made.
    pub(crate) async fn reach(
        self,
        data: &Path,
        wallet: &PrivateKeySigner,
        is_new: bool,
    ) -> Result<Reached, StartError> {
        let reached = match self {
            Self::Embedded => {
                let (chain, deployed) = embedded(data, wallet, is_new).await?;
                Reached { provider: chain.provider().erased(), deployed, embedded: Some(chain) }
            }
            Self::Remote { url, deployed } => {
                Reached { provider: remote(url)?, deployed: *deployed, embedded: None }
            }
        };
        match inspect::check_deployed(&reached.provider, &reached.deployed).await? {
            Some(mismatch) => Err(StartError::Mismatch(mismatch.to_string())),
            None => Ok(reached),
        }
    }
}

async fn embedded(
    data: &Path,
    wallet: &PrivateKeySigner,
    is_new: bool,
) -> Result<(DevChain, Deployed), StartError> {
    let known = match fs::read(data.join(DEPLOYMENT)) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        read => Some(Deployed::parse(&read?)?),
    };
    // A second embedded chain would have the same addresses, and none of the money.
    if (known.is_some() || !is_new) && !data.join(CHAIN).exists() {
        let problem = "this node's data belongs to another chain; give its --rpc-url and --deployment";
        return Err(StartError::Mismatch(problem.into()));
    }
    let (chain, operator) = (DevChain::open(&data.join(CHAIN))?, wallet.address());
    chain.fund_gas(operator);
    if let Some(deployed) = known {
        return Ok((chain, deployed));
    }
    let deployer = ProviderBuilder::new().wallet(wallet.clone()).connect_client(chain.client());
    let token = TestToken::deploy(&deployer).await?.address();
    let fees = FeeRecipients { treasury: operator, judges: operator };
    let deployed = deploy_all(&deployer, token, fees, operator).await?;
    let deployed = Deployed { registries: Some(Registries::deploy(&deployer).await?), ..deployed };
    remember_deployment(data, &deployed)?;
    Ok((chain, deployed))
}

fn remote(url: Url) -> Result<DynProvider, StartError> {
    let http = reqwest::Client::builder().timeout(RPC_WAIT_MAX);
    // Plain HTTP needs no root certificates, which a small machine may not even have.
    let http = if url.scheme() == "http" { http.tls_certs_only([]) } else { http }.build();
    let http = http.map_err(|error| StartError::Chain(causes(&error)))?;
    Ok(RootProvider::new(RpcClient::new_http_with_client(http, url)).erased())
}

pub(crate) fn remember_deployment(data: &Path, deployed: &Deployed) -> io::Result<()> {
    if data.join(DEPLOYMENT).exists() {
        return Ok(());
    }
    write_whole(&data.join(DEPLOYMENT), (serde_json::to_string_pretty(deployed)? + "\n").as_bytes())
}
