//! `holdback admin`: the administrator's calls, sent with a wallet or written out for a multisig.

mod reserve;
mod rules;

use std::path::PathBuf;
use std::process::ExitCode;

use alloy::primitives::Address;
use alloy::transports::http::reqwest::Url;
use holdback_chain::{
    AdminCall, Administration, Deployed, Error, Escrow, Message, administration, inspect, mint_message,
};
use holdback_protocol::escrow::Deployment;
use holdback_protocol::money::Amount;
use serde_json::json;

use super::deploy::endpoint::Endpoint;
use crate::options::{WalletOptions, read_deployment};
use crate::runtime::block_on;
use crate::terminal::{self, hinted};
use crate::typed::{address, address_or_none, amount, http_url};

/// Limit new jobs, propose rules for disputes, grant from the reserve, or pass that on
///
/// The administrator cannot touch a job under way, stop a refund or a withdrawal, or move any money but
/// the reserve's, up to its daily cap. New rules wait until all stake could have left.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback admin status --rpc-url URL
  holdback admin cap '500 USDC' --rpc-url URL
  holdback admin pause --calldata")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The file that `holdback deploy` wrote
    #[arg(
        long,
        global = true,
        env = "HOLDBACK_DEPLOYMENT",
        value_name = "FILE",
        default_value = "deployment.json"
    )]
    deployment: PathBuf,
    /// The chain's JSON-RPC endpoint
    #[arg(long, global = true, env = "HOLDBACK_RPC_URL", hide_env_values = true, value_name = "URL", value_parser = http_url)]
    rpc_url: Option<Url>,
    /// Print the transaction for a multisig to send. This needs no wallet and no endpoint
    #[arg(long, global = true)]
    calldata: bool,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    wallet: WalletOptions,
}

#[derive(Clone, Copy, clap::Subcommand)]
enum Action {
    /// Show the administrator and the limits, and check the contracts' code
    Status,
    /// Refuse new jobs
    Pause,
    /// Take new jobs again
    Resume,
    /// Limit a new job's price and fees together
    Cap {
        /// An amount such as "500 USDC", or `none`
        #[arg(value_parser = cap)]
        amount: Cap,
    },
    /// Propose the next administrator, who must then accept
    Transfer {
        /// A key or a multisig. `none` withdraws the proposal
        #[arg(value_parser = address_or_none)]
        address: Address,
    },
    /// Become the administrator, once proposed
    Accept,
    /// End the role for ever. A pause or a cap that is in force then stays for ever too
    Renounce {
        /// Confirm it
        #[arg(long, required = true)]
        for_ever: bool,
    },
    /// Show or replace the dispute contract that the stake vault obeys
    Rules {
        #[command(subcommand)]
        action: Option<rules::Action>,
    },
    /// Show or spend the reserve, which repays what rulings could not recover
    Reserve {
        #[command(subcommand)]
        action: Option<reserve::Action>,
    },
    /// Make test money, with the wallet that deployed the test token
    Mint {
        /// Who gets it
        #[arg(value_parser = address)]
        address: Address,
        /// An amount such as "100 USDC"
        #[arg(value_parser = amount)]
        amount: Amount,
    },
}

#[derive(Clone, Copy)]
struct Cap(Option<Amount>);

fn cap(typed: &str) -> Result<Cap, String> {
    if typed.eq_ignore_ascii_case("none") {
        return Ok(Cap(None));
    }
    match amount(typed)? {
        Amount::ZERO => {
            Err("that would refuse every job. Write `none` for no cap, or use `holdback admin pause`".into())
        }
        most => Ok(Cap(Some(most))),
    }
}

impl Action {
    /// The transaction, and what to say once it is mined. None for an action that only looks.
    fn message(self, deployed: &Deployed) -> Option<(Message, String)> {
        let deployment = &deployed.deployment;
        let (call, done) = match self {
            Self::Status => return None,
            Self::Reserve { action } => return action?.message(deployed),
            Self::Mint { address, amount } => {
                let done = format!("Minted {amount} of test money to {address}");
                return Some((mint_message(deployment.token, address, amount), done));
            }
            Self::Rules { action } => action?.call()?,
            Self::Pause => (AdminCall::Pause, "New jobs are paused".into()),
            Self::Resume => (AdminCall::Resume, "New jobs are taken".into()),
            Self::Cap { amount: Cap(None) } => (AdminCall::Cap(None), "New jobs have no cap".into()),
            Self::Cap { amount: Cap(Some(most)) } => {
                (AdminCall::Cap(Some(most)), format!("New jobs are capped at {most}"))
            }
            Self::Transfer { address: Address::ZERO } => {
                (AdminCall::Transfer(Address::ZERO), "No successor is proposed".into())
            }
            Self::Transfer { address } => (
                AdminCall::Transfer(address),
                format!("{address} can now take the role with `holdback admin accept`"),
            ),
            Self::Accept => (AdminCall::Accept, "This wallet is the administrator".into()),
            Self::Renounce { .. } => (AdminCall::Renounce, "The escrow has no administrator".into()),
        };
        Some((call.message(deployment), done))
    }
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let deployed = read_deployment(&arguments.deployment)?;
    let (json, text) = match (arguments.action.message(&deployed), arguments.calldata) {
        (Some((Message { to, data }, _)), true) => {
            let chain_id = deployed.deployment.chain_id;
            let text = format!("chain  {chain_id}\nto     {to}\nvalue  0\ndata   {data}");
            (json!({ "chain_id": chain_id, "to": to, "value": "0", "data": data }), text)
        }
        (None, true) => {
            return Err(hinted(
                "nothing_to_send",
                "This command sends no transaction",
                "Leave out --calldata",
            ));
        }
        (Some((message, done)), false) => block_on(send(arguments, &deployed.deployment, &message, &done))?,
        (None, false) => block_on(show(arguments, &deployed))?,
    };
    if arguments.json {
        terminal::print_json(&json)?;
    } else {
        terminal::print(&text);
    }
    Ok(ExitCode::SUCCESS)
}

/// A call to an address with no code would succeed and do nothing, so the escrow is looked for first.
async fn connect(arguments: &Arguments, deployment: &Deployment) -> anyhow::Result<Endpoint> {
    let hint = format!("Give --rpc-url for chain {}", deployment.chain_id);
    let url =
        arguments.rpc_url.as_ref().ok_or_else(|| hinted("rpc_missing", "No endpoint was named", hint))?;
    let endpoint = Endpoint::connect(url, Some(deployment.chain_id)).await?;
    match Escrow::connect(&endpoint.provider, deployment.escrow)
        .await
        .map(|escrow| escrow.deployment() == deployment)
    {
        Ok(true) => Ok(endpoint),
        Ok(false) | Err(Error::WrongContract { .. }) => Err(hinted(
            "wrong_deployment",
            format!(
                "This chain has no escrow at {} like the one in {}",
                deployment.escrow,
                arguments.deployment.display()
            ),
            "Check --deployment. A test chain that was started again has lost its contracts",
        )),
        Err(error) => Err(endpoint.explain(error)),
    }
}

async fn show(arguments: &Arguments, deployed: &Deployed) -> anyhow::Result<(serde_json::Value, String)> {
    let endpoint = connect(arguments, &deployed.deployment).await?;
    let shown = match arguments.action {
        Action::Rules { .. } => rules::show(&endpoint.provider, &deployed.deployment).await,
        Action::Reserve { .. } => reserve::show(&endpoint.provider, &deployed.deployment).await,
        _ => status(&endpoint, deployed).await,
    };
    shown.map_err(|error| endpoint.explain(error))
}

async fn status(endpoint: &Endpoint, deployed: &Deployed) -> Result<(serde_json::Value, String), Error> {
    let state = administration(&endpoint.provider, &deployed.deployment).await?;
    let mismatch = inspect::check_deployed(&endpoint.provider, deployed).await?.map(|it| it.to_string());
    let mut json = json!(state);
    json["code_matches"] = mismatch.is_none().into();
    json["mismatch"] = json!(mismatch);
    let code = mismatch.map_or("this version's, and connected".into(), |why| format!("WRONG: {why}"));
    let Deployment { escrow, chain_id, .. } = deployed.deployment;
    Ok((
        json,
        format!("escrow         {escrow} on chain {chain_id}\ncontracts      {code}\n{}", rows(&state)),
    ))
}

async fn send(
    arguments: &Arguments,
    deployment: &Deployment,
    message: &Message,
    done: &str,
) -> anyhow::Result<(serde_json::Value, String)> {
    let endpoint = connect(arguments, deployment).await?;
    let provider = endpoint.paying_with(&arguments.wallet.open()?).await?;
    let mined = holdback_chain::send(&provider, message).await.map_err(|error| endpoint.explain(error))?;
    let (transaction, block) = (mined.tx_hash, mined.block_number);
    Ok((
        json!({ "transaction": transaction, "block": block }),
        format!("{done}.\nTransaction {transaction}, block {block}"),
    ))
}

fn rows(state: &Administration) -> String {
    let or_none = |value: Option<String>| value.unwrap_or_else(|| "none".into());
    format!(
        "administrator  {}\nproposed       {}\nnew jobs       {}\ncap            {}",
        or_none(state.admin.map(|admin| admin.to_string())),
        or_none(state.proposed_admin.map(|admin| admin.to_string())),
        if state.paused { "paused" } else { "taken" },
        or_none(state.deposit_max.map(|most| most.to_string())),
    )
}
