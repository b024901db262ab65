//! Balances and what moves them, through a node or straight on the chain.

use std::process::ExitCode;

use alloy::primitives::{Address, B256};
use holdback_chain::{Allowance, Balances};
use holdback_client::{Chain, Client, Instruction};
use holdback_protocol::money::Amount;
use serde_json::json;

use super::keys::address_of;
use crate::remote::{Access, Direct, Sending};
use crate::terminal::hinted;
use crate::typed;

#[derive(clap::Args)]
pub struct Balance {
    /// Also show this delegate's caps and spending
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    delegate: Option<Address>,
    #[command(flatten)]
    direct: Direct,
}

/// Who is asked about money.
enum Source {
    Node(Client),
    Chain(Box<Chain>),
}

impl Source {
    async fn balances(&self, account: Address) -> anyhow::Result<Balances> {
        Ok(match self {
            Self::Chain(chain) => chain.balances(account).await?,
            Self::Node(client) => {
                let holdback_api::Account { wallet, owed, prepaid, .. } = client.account(account).await?;
                Balances { wallet, owed, prepaid, ..Balances::default() }
            }
        })
    }

    async fn allowance(&self, owner: Address, delegate: Address) -> anyhow::Result<Allowance> {
        Ok(match self {
            Self::Chain(chain) => chain.allowance(owner, delegate).await?,
            Self::Node(client) => {
                let holdback_api::Allowance { daily_cap, monthly_cap, spent_today, spent_this_month, nonce } =
                    client.allowance(owner, delegate).await?;
                Allowance { daily_cap, monthly_cap, spent_today, spent_this_month, nonce }
            }
        })
    }
}

pub async fn balance(arguments: &Balance, access: &Access) -> anyhow::Result<ExitCode> {
    let (source, own) = if arguments.direct.is_chosen() {
        let own = access.account.map_or_else(|| address_of(&access.wallet), Ok)?;
        (Source::Chain(arguments.direct.connect(access, None).await?.into()), own)
    } else {
        let client = access.connect().await?;
        (Source::Node(client.clone()), client.address())
    };
    let delegate = arguments.delegate.or(access.owner.map(|_| own));
    report(access, &source, access.owner.unwrap_or(own), delegate, None).await
}

pub async fn faucet(access: &Access) -> anyhow::Result<ExitCode> {
    let client = access.connect().await?;
    let (errand, account) = (client.faucet().await?, client.address());
    report(access, &Source::Node(client), account, None, errand.transaction).await
}

/// `make` is given the wallet's address.
pub async fn instruct(
    access: &Access,
    sending: &Sending,
    make: impl FnOnce(Address) -> Instruction,
) -> anyhow::Result<ExitCode> {
    let (source, own, instruction, transaction);
    if sending.direct.is_chosen() {
        let wallet = access.open_wallet()?;
        own = wallet.address();
        instruction = allowed(access, own, make(own))?;
        let chain =
            sending.direct.connect(access, Some(sending.gas_wallet()?.as_ref().unwrap_or(&wallet))).await?;
        access.progress("Sending the transaction");
        transaction = Some(chain.instruct(instruction, &wallet).await?.tx_hash);
        source = Source::Chain(chain.into());
    } else {
        let client = access.connect().await?;
        own = client.address();
        instruction = allowed(access, own, make(own))?;
        transaction =
            access.waiting("Waiting for the chain", client.instruct(instruction)).await?.transaction;
        source = Source::Node(client);
    }
    report(access, &source, own, instruction.delegate(), transaction).await
}

/// Without this, a delegate would change a prepaid balance of its own and believe that it was its owner's.
fn allowed(access: &Access, own: Address, instruction: Instruction) -> anyhow::Result<Instruction> {
    let is_anyones = matches!(instruction, Instruction::Withdraw { .. } | Instruction::CollectFees { .. });
    if is_anyones || access.owner.is_none_or(|owner| owner == own) {
        return Ok(instruction);
    }
    let problem = "Only its owner can change a prepaid balance or its delegates";
    Err(hinted("not_owner", problem, "Use the owner's --wallet, without --for"))
}

async fn report(
    access: &Access,
    source: &Source,
    account: Address,
    delegate: Option<Address>,
    transaction: Option<B256>,
) -> anyhow::Result<ExitCode> {
    let Balances { wallet, owed, prepaid, .. } = source.balances(account).await?;
    let mut value = json!({ "address": account, "wallet": wallet, "owed": owed, "prepaid": prepaid });
    let mut text = format!("Address     {account}\nWallet      {wallet}\n");
    if owed != Amount::ZERO {
        text += &format!("Owed        {owed}; take it with `holdback wallet withdraw`\n");
    }
    if prepaid != Amount::ZERO || delegate.is_some() {
        text += &format!("Prepaid     {prepaid}\n");
    }
    if let Some(delegate) = delegate {
        let allowance = source.allowance(account, delegate).await?;
        let Allowance { daily_cap, monthly_cap, spent_today, spent_this_month, .. } = allowance;
        let left = allowance.left().min(prepaid);
        value["delegate"] = json!({
            "address": delegate, "daily_cap": daily_cap, "monthly_cap": monthly_cap,
            "spent_today": spent_today, "spent_this_month": spent_this_month, "left": left,
        });
        text += &format!("Delegate    {delegate} may spend {left} now\n");
        if daily_cap != Amount::ZERO {
            text += &format!("Today       {spent_today} of {daily_cap}\n");
            text += &format!("This month  {spent_this_month} of {monthly_cap}\n");
        }
    }
    if let Some(transaction) = transaction {
        value["transaction"] = json!(transaction);
        text += &format!("Done in     {transaction}\n");
    }
    access.report(&value, &text)
}
