//! `holdback wallet`: keys, and money that belongs to no job.

mod keys;
mod money;

use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_client::Instruction;
use holdback_protocol::money::Amount;

use crate::remote::{Access, Sending};
use crate::typed;

/// Keep keys, and move money that belongs to no job
///
/// Wherever an address is asked for, the name of one of your wallets serves too.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback wallet new
  holdback wallet faucet
  holdback wallet balance")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a key, and keep it encrypted
    #[command(after_help = "Example:\n  holdback wallet new buyer --password-file password.txt")]
    New(keys::New),
    /// Keep a key that you have already
    #[command(after_help = "Examples:
  holdback wallet import buyer --keystore ~/.foundry/keystores/buyer
  holdback wallet import buyer < key.txt")]
    Import(keys::Import),
    /// Print a wallet's address
    Address(keys::Named),
    /// Show what the wallet holds, is owed and has prepaid
    #[command(after_help = "Examples:
  holdback wallet balance
  holdback wallet balance --delegate 0xAGENT
  holdback wallet balance --wallet agent --for 0xOWNER")]
    Balance(money::Balance),
    /// Get test money from a node that has a faucet
    Faucet,
    /// Take what the reserve has awarded, and payouts that the token once refused. All others arrive by themselves
    #[command(after_help = "Example:\n  holdback wallet withdraw --rpc-url https://mainnet.base.org")]
    Withdraw(Sending),
    /// Move money to the prepaid balance, which delegates spend from
    #[command(after_help = "Example:\n  holdback wallet deposit '50 USDC'")]
    Deposit {
        /// Such as 50 or "50 USDC"
        #[arg(value_parser = typed::positive_amount)]
        amount: Amount,
        #[command(flatten)]
        sending: Sending,
    },
    /// Let another key fund jobs from the prepaid balance, or change its caps
    #[command(after_help = "Example:\n  holdback wallet delegate 0xAGENT --daily 5 --monthly 50")]
    Delegate {
        /// The key's address
        #[arg(value_parser = typed::address)]
        delegate: Address,
        /// The most that it may lock in one day (UTC)
        #[arg(long, value_name = "AMOUNT", value_parser = typed::positive_amount)]
        daily: Amount,
        /// The most that it may lock in one calendar month
        #[arg(long, value_name = "AMOUNT", value_parser = typed::positive_amount)]
        monthly: Amount,
        #[command(flatten)]
        sending: Sending,
    },
    /// End a delegate's right to spend, and its say in the jobs that it funded
    Revoke {
        /// The key's address
        #[arg(value_parser = typed::address)]
        delegate: Address,
        #[command(flatten)]
        sending: Sending,
    },
    /// Move the prepaid balance back to the wallet
    Reclaim {
        /// The most to move [default: all]
        #[arg(value_parser = typed::positive_amount)]
        amount: Option<Amount>,
        #[command(flatten)]
        sending: Sending,
    },
    /// Pay a verifier its fees, and the treasury, judges and reserve their shares of its jobs
    CollectFees {
        /// With --rpc-url: another verifier than the wallet
        #[arg(value_parser = typed::address)]
        verifier: Option<Address>,
        #[command(flatten)]
        sending: Sending,
    },
}

pub fn run(Arguments { action, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        let instruct = async |sending, instruction| money::instruct(access, sending, |_| instruction).await;
        match *action {
            Action::New(ref new) => keys::new(new, access),
            Action::Import(ref import) => keys::import(import, access),
            Action::Address(ref named) => keys::address(named, access),
            Action::Balance(ref balance) => money::balance(balance, access).await,
            Action::Faucet => money::faucet(access).await,
            Action::Withdraw(ref sending) => money::withdraw(access, sending).await,
            Action::Deposit { amount, ref sending } => instruct(sending, Instruction::Deposit(amount)).await,
            Action::Delegate { delegate, daily, monthly, ref sending } => {
                instruct(sending, Instruction::Delegate { delegate, daily_cap: daily, monthly_cap: monthly })
                    .await
            }
            Action::Revoke { delegate, ref sending } => {
                instruct(sending, Instruction::Revoke { delegate }).await
            }
            Action::Reclaim { amount, ref sending } => instruct(sending, Instruction::Reclaim(amount)).await,
            Action::CollectFees { verifier, ref sending } => {
                let instruction = |own| Instruction::CollectFees { verifier: verifier.unwrap_or(own) };
                money::instruct(access, sending, instruction).await
            }
        }
    })
}
