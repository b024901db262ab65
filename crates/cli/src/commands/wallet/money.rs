//! Balances and what moves them, through a node or straight on the chain.

use std::process::ExitCode;

use alloy::primitives::{Address, B256};
use holdback_api::Account;
use holdback_chain::Allowance;
use holdback_client::Instruction;
use holdback_protocol::money::Amount;
use serde_json::json;

use crate::remote::{Access, Direct, Sending, Source, Way};
use crate::terminal::{self, hinted};
use crate::typed;

const RESERVE_FILLS: &str = "Your award stays. If the reserve is empty, `holdback wallet collect-fees` fills it: \
                             ask the node's operator, or run it with the verifier's address and --rpc-url";

#[derive(clap::Args)]
pub struct Balance {
    /// Also show this delegate's caps and spending
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    delegate: Option<Address>,
    #[command(flatten)]
    direct: Direct,
}

pub async fn balance(arguments: &Balance, access: &Access) -> anyhow::Result<ExitCode> {
    let (source, own) = Source::open(access, &arguments.direct).await?;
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
    let way = Way::open(access, sending).await?;
    let own = way.wallet.address();
    let instruction = allowed(access, own, make(own))?;
    let transaction = way.instruct(instruction).await?;
    report(access, &way.source, own, instruction.delegate(), transaction).await
}

/// Takes what each contract owes. If none owes anything, the escrow says so.
pub async fn withdraw(access: &Access, sending: &Sending) -> anyhow::Result<ExitCode> {
    let way = Way::open(access, sending).await?;
    let account = way.wallet.address();
    let mut debts = debts(&way.source, &way.source.account(account).await?).await?;
    if debts.is_empty() {
        debts.push((Amount::ZERO, Instruction::Withdraw { account }));
    }
    let mut transaction = None;
    for (_, instruction) in debts {
        let is_award =
            matches!(instruction, Instruction::WithdrawAward { from: holdback_chain::Source::Reserve, .. });
        transaction = way.instruct(instruction).await.inspect_err(|_| {
            if is_award {
                terminal::note(RESERVE_FILLS);
            }
        })?;
    }
    report(access, &way.source, account, None, transaction).await
}

/// All that is owed to an account, or awarded to its prepaid balance as a job's buyer, and how to take each.
async fn debts(source: &Source, own: &Account) -> anyhow::Result<Vec<(Amount, Instruction)>> {
    use holdback_chain::Source::{Court, Reserve, Tickets, Vault};
    let purse = source.account(source.deployment().prepaid_buyer(own.address)).await?;
    let mut debts = vec![(own.owed, Instruction::Withdraw { account: own.address })];
    // The reserve is last, since it alone can be short of money.
    for from in [Vault, Court, Tickets, Reserve] {
        debts.extend(
            [own, &purse]
                .map(|it| (it.owed_by(from), Instruction::WithdrawAward { account: it.address, from })),
        );
    }
    debts.retain(|(owed, _)| *owed != Amount::ZERO);
    Ok(debts)
}

/// Without this, a delegate would change a prepaid balance of its own and believe that it was its owner's.
fn allowed(access: &Access, own: Address, instruction: Instruction) -> anyhow::Result<Instruction> {
    let is_anyones = matches!(instruction, Instruction::CollectFees { .. });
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
    let held = source.account(account).await?;
    let owed = debts(source, &held).await?.into_iter().map(|(owed, _)| owed.units());
    let owed = Amount::from_units(owed.fold(0, u128::saturating_add));
    let (wallet, prepaid, mut value) = (held.wallet, held.prepaid, json!(held));
    value["owed_in_all"] = json!(owed);
    let mut text = format!("Address     {account}\nWallet      {wallet}\n");
    let tier = source.tier();
    value["tier"] = json!(tier);
    text += &format!("Tier        {}\n", typed::tier(tier));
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
