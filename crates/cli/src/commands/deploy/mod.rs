//! `holdback deploy`: put the contracts on a chain, and write the file that describes them.

pub mod endpoint;
pub mod networks;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::Address;
use alloy::transports::http::reqwest::Url;
use anyhow::Context;
use holdback_chain::registry::Registries;
use holdback_chain::tribunal::Charter;
use holdback_chain::{Blueprint, Deployed, FeeRecipients, TestToken};
use holdback_protocol::money::Amount;

use self::endpoint::Endpoint;
use self::networks::Network;
use super::arbiter::sealing_secret;
use crate::options::WalletOptions;
use crate::runtime::block_on;
use crate::terminal::{self, hinted};
use crate::typed::{address, address_or_none, amount, http_url, positive_amount, seconds};

/// Deploy the escrow, the stake vault, the court and their companions on an EVM chain
///
/// The wallet pays the gas. The token, the fee recipients and the reserve's cap can never be changed afterwards. On
/// Base, the fee recipients and the administrator have no default.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback deploy --rpc-url http://127.0.0.1:8545 --test-token
  holdback deploy --rpc-url URL --network base-sepolia
  holdback deploy --rpc-url URL --network base --treasury 0xTREASURY --judges 0xJUDGES --admin 0xADMIN")]
#[command(group = clap::ArgGroup::new("money").args(["network", "token", "test_token"]).required(true).multiple(true))]
pub struct Arguments {
    /// The chain's JSON-RPC endpoint
    #[arg(long, env = "HOLDBACK_RPC_URL", hide_env_values = true, value_name = "URL", value_parser = http_url)]
    rpc_url: Url,
    /// Use this chain's USDC, and refuse an endpoint that serves another chain
    #[arg(long)]
    network: Option<Network>,
    /// Refuse an endpoint that serves another chain than this
    #[arg(long, value_name = "ID", conflicts_with = "network")]
    chain_id: Option<u64>,
    /// A token with 6 decimals that signs payments as USDC does, or one of Tempo's
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    token: Option<Address>,
    /// Also deploy a worthless token, which this wallet mints with `holdback admin mint`
    #[arg(long, conflicts_with = "token")]
    test_token: bool,
    /// Gets 2.5% of each price paid [default: the wallet]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    treasury: Option<Address>,
    /// Gets 0.3% [default: the wallet]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    judges: Option<Address>,
    /// Also deploy a tribunal for judged work. It gets the judges' share, and the administrator is its keeper
    #[arg(long, conflicts_with = "judges")]
    tribunal: bool,
    /// The least stake of its judges [default: 10 USDC]
    #[arg(long, value_name = "AMOUNT", value_parser = positive_amount, requires = "tribunal")]
    judge_stake: Option<Amount>,
    /// What a vote earns from its pool [default: 0.05 USDC]
    #[arg(long, value_name = "AMOUNT", value_parser = amount, requires = "tribunal")]
    seat_fee: Option<Amount>,
    /// The time for an appeal, from 1h to 5d. A case lasts five times as long [default: 12h]
    #[arg(long, value_name = "TIME", value_parser = appeal_time, requires = "tribunal")]
    appeal_time: Option<u32>,
    /// The most that the administrator may grant from the reserve in a day [default: 1000 USDC]
    #[arg(long, value_name = "AMOUNT", value_parser = amount)]
    reserve_daily_cap: Option<Amount>,
    /// May limit new jobs, propose new rules and make grants: a key, a multisig, or `none` [default: the wallet]
    #[arg(long, value_name = "ADDRESS", value_parser = address_or_none)]
    admin: Option<Address>,
    /// How deep a block must lie to count [default: 10 on Base, 3 on Base Sepolia, 1 on a local chain, else 12]
    #[arg(long, value_name = "BLOCKS", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    confirmations: Option<u64>,
    /// Also deploy ERC-8004 registries, if the chain lacks the canonical ones [default: only on a local chain]
    #[arg(long)]
    registries: bool,
    /// Where to describe the deployment. It must not exist
    #[arg(long, value_name = "FILE", default_value = "deployment.json")]
    out: PathBuf,
    /// Print that file's content
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    wallet: WalletOptions,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let out = &arguments.out;
    // Taken first, so that no gas is spent on contracts whose addresses could not be kept.
    let mut file = claim(out)?;
    let (deployed, admin) = block_on(deploy(arguments)).inspect_err(|_| drop(fs::remove_file(out)))?;
    let json = serde_json::to_string_pretty(&deployed)?;
    writeln!(file, "{json}")
        .and_then(|()| file.sync_all())
        .with_context(|| format!("Could not write {}. Save this there yourself:\n{json}\n", out.display()))?;
    terminal::print(&if arguments.json { json } else { summary(&deployed, admin, out) });
    Ok(ExitCode::SUCCESS)
}

fn claim(out: &Path) -> anyhow::Result<File> {
    let unwritable = || format!("Could not write {}", out.display());
    out.parent().map_or(Ok(()), fs::create_dir_all).with_context(unwritable)?;
    match File::create_new(out) {
        Err(_) if fs::metadata(out).is_ok_and(|it| it.is_file() && it.len() == 0) => Err(hinted(
            "deployment_exists",
            format!("{} is empty: another deployment is under way, or was interrupted", out.display()),
            "If it was interrupted, its contracts hold nothing: delete the file and deploy again",
        )),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(hinted(
            "deployment_exists",
            format!("{} exists, and may be the only record of contracts that hold money", out.display()),
            "Name another file with --out",
        )),
        created => created.with_context(unwritable),
    }
}

async fn deploy(arguments: &Arguments) -> anyhow::Result<(Deployed, Address)> {
    let expected = arguments.network.map(Network::chain_id).or(arguments.chain_id);
    let endpoint = Endpoint::connect(&arguments.rpc_url, expected).await?;
    if Network::of(endpoint.chain_id) == Some(Network::Base) {
        check_for_real_money(arguments)?;
    }
    let wallet = arguments.wallet.open()?;
    let provider = endpoint.paying_with(&wallet).await?;
    let [treasury, judges, admin] = roles(arguments).map(|(_, given)| given.unwrap_or(wallet.address()));

    let token = match arguments.token.or(arguments.network.map(Network::usdc)) {
        Some(token) if !arguments.test_token => token,
        _ => {
            terminal::progress("Deploying a test token");
            TestToken::deploy(&provider).await.map_err(|error| endpoint.explain(error))?.address()
        }
    };
    let reserve_daily_cap = arguments.reserve_daily_cap.unwrap_or(Blueprint::RESERVE_DAILY_CAP);
    let blueprint = Blueprint { token, fees: FeeRecipients { treasury, judges }, admin, reserve_daily_cap };
    let planned = blueprint.rehearse(&provider).await.map_err(|error| endpoint.explain(error))?;
    let charter = charter(arguments, admin, !planned.takes_authorizations())?;
    // Before the escrow, which must not be left unrecorded by a failure here.
    let registries = match planned.takes_authorizations() {
        true => registries(arguments, &provider, endpoint.chain_id)
            .await
            .map_err(|error| endpoint.explain(error))?,
        // No provider can be listed there.
        false => None,
    };
    let judges = match charter {
        Some(charter) => {
            terminal::progress("Deploying the tribunal");
            charter.deploy(&provider, token, admin).await.map_err(|error| endpoint.explain(error))?
        }
        None => judges,
    };
    let blueprint = Blueprint { fees: FeeRecipients { treasury, judges }, ..blueprint };
    let deployed = async {
        let deployed = blueprint.deploy(&provider, terminal::progress).await?;
        let Some(charter) = charter else { return Ok(deployed) };
        let arbiter = charter.seat(&provider, &deployed, sealing_secret(&wallet).public()).await?;
        Ok(Deployed { tribunal: Some(arbiter), ..deployed })
    };
    let deployed = deployed.await;
    let confirmations = arguments.confirmations.unwrap_or(networks::confirmations(endpoint.chain_id));
    Ok((Deployed { confirmations, registries, ..deployed.map_err(|error| endpoint.explain(error))? }, admin))
}

fn charter(arguments: &Arguments, keeper: Address, is_on_tempo: bool) -> anyhow::Result<Option<Charter>> {
    let usual = Charter::default();
    if arguments.tribunal && (keeper.is_zero() || is_on_tempo) {
        let problem = "A tribunal needs an administrator to admit its judges, and a token with EIP-3009 for their stake";
        return Err(hinted(
            "tribunal_impossible",
            problem,
            "Leave out --tribunal, or name an --admin and such a token",
        ));
    }
    Ok(arguments.tribunal.then(|| Charter {
        stake_min: arguments.judge_stake.unwrap_or(usual.stake_min),
        seat_fee: arguments.seat_fee.unwrap_or(usual.seat_fee),
        period: arguments.appeal_time.unwrap_or(usual.period),
    }))
}

fn appeal_time(typed: &str) -> Result<u32, &'static str> {
    Some(seconds(typed)?).filter(|time| (3600..=5 * 24 * 3600).contains(time)).ok_or("give from 1h to 5d")
}

async fn registries(
    arguments: &Arguments,
    provider: &impl alloy::providers::Provider,
    chain_id: u64,
) -> Result<Option<Registries>, holdback_chain::Error> {
    let canonical = Registries::canonical(provider, chain_id).await?;
    if canonical.is_some() || !(arguments.registries || networks::LOCAL_CHAIN_IDS.contains(&chain_id)) {
        return Ok(canonical);
    }
    terminal::progress("Deploying the ERC-8004 registries");
    Registries::deploy(provider).await.map(Some)
}

fn roles(arguments: &Arguments) -> [(&'static str, Option<Address>); 3] {
    let &Arguments { treasury, judges, admin, .. } = arguments;
    [("--treasury", treasury), ("--judges", judges), ("--admin", admin)]
}

fn check_for_real_money(arguments: &Arguments) -> anyhow::Result<()> {
    if arguments.test_token {
        let problem = "This chain is Base, where a test token that calls itself USDC could pass for money";
        return Err(hinted(
            "test_token_on_base",
            problem,
            "Use --network base, or try things out on Base Sepolia",
        ));
    }
    let is_missing = |(option, given): &(&str, Option<Address>)| {
        given.is_none() && !(arguments.tribunal && *option == "--judges")
    };
    let missing: Vec<_> = roles(arguments).into_iter().filter(is_missing).map(|(option, _)| option).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let problem = "On Base, the fee recipients and the administrator have no default";
    Err(hinted("roles_missing", problem, format!("Give {}", missing.join(", "))))
}

fn summary(deployed: &Deployed, admin: Address, out: &Path) -> String {
    let Deployed { deployment, court, arbiters, tickets, anchors, block, confirmations, .. } = deployed;
    let identities = deployed.registries.map_or("none".into(), |registries| registries.identity.to_string());
    let admin = if admin.is_zero() { "none".into() } else { admin.to_string() };
    let companions = match deployment.takes_authorizations() {
        true => format!(
            "prepaid        {}\nvault          {}\ncourt          {court}\narbiters       {arbiters}\ntickets        {tickets}\n",
            deployment.prepaid(),
            deployment.vault()
        ),
        false => String::new(),
    };
    let companions =
        companions + &deployed.tribunal.map(|it| format!("tribunal       {it}\n")).unwrap_or_default();
    format!(
        "Deployed on chain {} in block {block}.\n\n\
         escrow         {}\n{companions}anchors        {anchors}\nidentities     {identities}\ntoken          {}\n\
         treasury       {}\njudges         {}\nreserve        {}\n\
         administrator  {admin}\nconfirmations  {confirmations}\n\n\
         Wrote {}. Nodes and clients need it, and it holds no secret.",
        deployment.chain_id,
        deployment.escrow,
        deployment.token,
        deployment.treasury,
        deployment.judges,
        deployment.reserve,
        out.display(),
    )
}
