//! A provider's own transactions with ERC-8004's registries, which take no signed message in their place.

use std::process::ExitCode;

use alloy::transports::http::reqwest::Url;
use holdback_api::{Manifest, Provider, ValidationRequest};
use holdback_chain::registry::Validation;
use holdback_client::{Chain, Client};
use holdback_market::erc8004::Registrar;

use crate::commands::job::find;
use crate::remote::ids::{Prefix, short};
use crate::remote::{Access, waiting};
use crate::terminal::{self, hinted};
use crate::typed;

#[derive(clap::Args)]
pub struct Rpc {
    /// The chain's JSON-RPC endpoint [default: the node's, if its chain is embedded]
    #[arg(long, env = "HOLDBACK_RPC_URL", hide_env_values = true, value_name = "URL", value_parser = typed::http_url)]
    rpc_url: Option<Url>,
}

impl Rpc {
    async fn connect(&self, access: &Access) -> anyhow::Result<(Client, Chain, Registrar)> {
        let wallet = access.open_wallet()?;
        let client = access.connect_as(wallet.clone()).await?;
        let node = client.node();
        let registries = node.registries.ok_or_else(|| {
            hinted(
                "no_registries",
                "This node's chain has no ERC-8004 registries",
                "You can be listed and hired without",
            )
        })?;
        let embedded = node.embedded.then(|| format!("{}/rpc", client.url()).parse().ok()).flatten();
        let url = self.rpc_url.clone().or(embedded);
        let url =
            url.ok_or_else(|| hinted("rpc_missing", "This goes straight to the chain", "Give --rpc-url"))?;
        let chain = Chain::connect(&url, &client.deployed(), Some(wallet.signer())).await?;
        let registrar = Registrar { registries, chain_id: node.deployment.chain_id, verifier: node.verifier };
        Ok((client, chain, registrar))
    }
}

pub async fn register(access: &Access, rpc: &Rpc) -> anyhow::Result<Provider> {
    let (client, chain, registrar) = rpc.connect(access).await?;
    super::own(&client).await?;
    let mut provider = client.provider(client.address()).await?;
    let (manifest, registries) = (provider.listing.manifest.clone(), registrar.registries);
    let agent = match manifest.agent_id {
        Some(agent) => agent,
        None => {
            terminal::progress("Registering an agent");
            let agent = registries.register(chain.provider()).await.map_err(holdback_client::Error::from)?;
            terminal::note(&format!(
                "You own agent {agent}. To use it at another node, put `agent_id = {agent}` in your manifest"
            ));
            provider = super::list(&client, Manifest { agent_id: Some(agent), ..manifest.clone() }).await?;
            agent
        }
    };
    if !registries.holders(chain.provider(), agent).await?.contains(&client.address()) {
        let hint = "Have its owner set its URI, or correct `agent_id`";
        return Err(hinted("agent_foreign", format!("Agent {agent} is not this wallet's"), hint));
    }
    terminal::progress("Writing its registration file");
    let described =
        registries.describe(chain.provider(), agent, registrar.registration(&manifest, agent)).await;
    described.map(|()| provider).map_err(|error| holdback_client::Error::from(error).into())
}

pub async fn validate(access: &Access, rpc: &Rpc, job: &Prefix) -> anyhow::Result<ExitCode> {
    let (client, chain, registrar) = rpc.connect(access).await?;
    let (id, agent) = (find::job(&client, job).await?.id, super::own(&client).await?.agent);
    let ValidationRequest { uri, hash } = client.validation_request(id).await?;
    // Asked first, so that no gas is spent on a request which the node would not answer.
    let errand = match (client.validate(id).await, registrar.registries.validation.zip(agent)) {
        (Err(error), Some((registry, agent))) if error.code() == "not_requested" => {
            terminal::progress("Requesting the validation");
            let requested =
                Validation::request(chain.provider(), registry, (registrar.verifier, agent), (uri, hash))
                    .await;
            requested.map_err(holdback_client::Error::from)?;
            waiting("Waiting for the node's response", client.validate(id)).await?
        }
        (answered, _) => answered?,
    };
    let value = serde_json::json!({"request": hash, "transaction": errand.transaction});
    access.report(
        &value,
        &format!("The outcome of job {} is on the chain, under the request {hash}", short(id)),
    )
}
