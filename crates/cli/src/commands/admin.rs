//! `holdback admin`: the escrow's administrator's calls, sent with a wallet or written out for a multisig.

use std::path::PathBuf;
use std::process::ExitCode;

use alloy::primitives::Address;
use alloy::transports::http::reqwest::Url;
use holdback_chain::{
    AdminCall, Administration, Error, Escrow, Message, administration, inspect, mint_message,
};
use holdback_protocol::escrow::Deployment;
use holdback_protocol::money::Amount;
use serde_json::json;

use super::deploy::endpoint::{Endpoint, block_on};
use crate::options::{WalletOptions, read_deployment};
use crate::terminal::{self, hinted};
use crate::typed::{address, address_or_none, amount, http_url};

/// Pause new jobs, cap their size, or pass on the right to do so
///
/// The administrator cannot touch a job under way, stop a refund or a withdrawal, or move any money.
#[derive(clap::Args)]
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
    /// Make test money, with the wallet that deployed the test token
    Mint {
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
    fn message(self, deployment: &Deployment) -> Option<Message> {
        let call = match self {
            Self::Status => return None,
            Self::Mint { address, amount } => return Some(mint_message(deployment.token, address, amount)),
            Self::Pause => AdminCall::Pause,
            Self::Resume => AdminCall::Resume,
            Self::Cap { amount } => AdminCall::Cap(amount.0),
            Self::Transfer { address } => AdminCall::Transfer(address),
            Self::Accept => AdminCall::Accept,
            Self::Renounce { .. } => AdminCall::Renounce,
        };
        Some(call.message(deployment))
    }
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let deployment = read_deployment(&arguments.deployment)?.deployment;
    let (json, text) = match (arguments.action.message(&deployment), arguments.calldata) {
        (Some(Message { to, data }), true) => {
            let chain_id = deployment.chain_id;
            let text = format!("chain  {chain_id}\nto     {to}\nvalue  0\ndata   {data}");
            (json!({ "chain_id": chain_id, "to": to, "value": "0", "data": data }), text)
        }
        (None, true) => {
            return Err(hinted("nothing_to_send", "`status` sends no transaction", "Leave out --calldata"));
        }
        (Some(message), false) => block_on(send(arguments, &deployment, &message))?,
        (None, false) => block_on(status(arguments, &deployment))?,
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

async fn status(
    arguments: &Arguments,
    deployment: &Deployment,
) -> anyhow::Result<(serde_json::Value, String)> {
    let endpoint = connect(arguments, deployment).await?;
    let state =
        administration(&endpoint.provider, deployment).await.map_err(|error| endpoint.explain(error))?;
    let is_ours = inspect::runs_our_escrow(&endpoint.provider, deployment)
        .await
        .map_err(|error| endpoint.explain(error))?;
    let mut json = json!(state);
    json["code_matches"] = is_ours.into();
    let code = if is_ours { "this version's" } else { "NOT this version's" };
    let Deployment { escrow, chain_id, .. } = deployment;
    Ok((
        json,
        format!("escrow         {escrow} on chain {chain_id}\ncode           {code}\n{}", rows(&state)),
    ))
}

async fn send(
    arguments: &Arguments,
    deployment: &Deployment,
    message: &Message,
) -> anyhow::Result<(serde_json::Value, String)> {
    let endpoint = connect(arguments, deployment).await?;
    let provider = endpoint.paying_with(&arguments.wallet.open()?).await?;
    let mined = holdback_chain::send(&provider, message).await.map_err(|error| endpoint.explain(error))?;
    let done = match arguments.action {
        Action::Pause => "New jobs are paused".into(),
        Action::Resume => "New jobs are taken".into(),
        Action::Cap { amount: Cap(Some(most)) } => format!("New jobs are capped at {most}"),
        Action::Cap { amount: Cap(None) } => "New jobs have no cap".into(),
        Action::Transfer { address } if address.is_zero() => "No successor is proposed".into(),
        Action::Transfer { address } => {
            format!("{address} can now take the role with `holdback admin accept`")
        }
        Action::Accept => "This wallet is the administrator".into(),
        Action::Renounce { .. } => "The escrow has no administrator".into(),
        Action::Mint { address, amount } => format!("Minted {amount} of test money to {address}"),
        Action::Status => "Done".into(),
    };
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
