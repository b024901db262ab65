//! `holdback admin reserve`: what the reserve holds, and grants from it.

use alloy::primitives::Address;
use alloy::providers::Provider;
use holdback_chain::{AdminCall, Deployed, Errand, Error, Message, Reserve, Source, reserve};
use holdback_protocol::escrow::Deployment;
use holdback_protocol::money::Amount;
use serde_json::{Value, json};

use crate::typed::{address, positive_amount};

#[derive(Clone, Copy, clap::Subcommand)]
pub enum Action {
    /// Show its balance, and what may still be granted today
    Show,
    /// Award money to somebody whom a ruling could not make whole. It cannot be taken back
    Grant {
        /// Who gets the money
        #[arg(value_parser = address)]
        address: Address,
        /// An amount such as "100 USDC"
        #[arg(value_parser = positive_amount)]
        amount: Amount,
    },
    /// Send an account what it was awarded, as far as the balance goes. Anyone may
    Pay {
        /// Who gets the money
        #[arg(value_parser = address)]
        address: Address,
    },
}

impl Action {
    /// The transaction, and what to say once it is mined.
    pub fn message(self, deployed: &Deployed) -> Option<(Message, String)> {
        Some(match self {
            Self::Show => return None,
            Self::Grant { address, amount } => (
                AdminCall::Grant { to: address, amount }.message(&deployed.deployment),
                format!("Awarded {amount}. Send it with `holdback admin reserve pay {address}`"),
            ),
            Self::Pay { address } => (
                Errand::WithdrawAward { account: address, from: Source::Reserve }.message(deployed),
                format!("Sent {address} its awards, as far as the reserve's balance went"),
            ),
        })
    }
}

pub async fn show(provider: &impl Provider, deployment: &Deployment) -> Result<(Value, String), Error> {
    let found @ Reserve { balance, daily_cap, left_today } = reserve(provider, deployment).await?;
    let text = format!(
        "reserve        {}\nbalance        {balance}\ndaily cap      {daily_cap}\nleft today     {left_today}",
        deployment.reserve
    );
    Ok((json!(found), text))
}
