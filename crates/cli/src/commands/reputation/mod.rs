//! `holdback reputation`: what receipts say of an account.

mod rebuild;

use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_api::{Reputation, Standing, Tier};

use super::search::{latency, stars, success};
use crate::layout::row;
use crate::remote::Access;
use crate::{terminal, typed};

/// Show an account's record, or rebuild records from receipts
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback reputation show 0xPROVIDER
  holdback reputation rebuild --save testimony
  holdback reputation rebuild testimony --verifier 0xNODE")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show what the node makes of an account's jobs
    Show {
        /// Whose record [default: your own]
        #[arg(value_parser = typed::address)]
        account: Option<Address>,
    },
    Rebuild(rebuild::Arguments),
}

pub fn run(Arguments { action, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        let account = match action {
            Action::Rebuild(arguments) => return rebuild::run(arguments, access).await,
            Action::Show { account } => {
                account.or(access.account).map_or_else(|| access.wallet.address(), Ok)?
            }
        };
        let client = access.connect_as_anyone().await?;
        if client.node().tier == Tier::Faucet {
            terminal::note("This node's jobs are paid in test money, so a record here costs nothing to make");
        }
        let reputation = client.reputation(account).await?;
        access.report(&reputation, &described(&reputation))
    })
}

fn described(reputation: &Reputation) -> String {
    let mut text = row("Account", reputation.account);
    text.extend(reputation.stars.map(|rating| row("As provider", stars(rating))));
    text.extend(reputation.stars_as_buyer.map(|rating| row("As buyer", stars(rating))));
    for Standing { category, passed, failed, forecast, ceiling_usd } in &reputation.categories {
        text += &row("Category", format!("{category}: {passed} passed, {failed} failed"));
        text += &(row("  Success", success(forecast)) + &row("  Latency", latency(forecast)));
        text.extend(forecast.spend_usd.map(|usd| row("  Spends", format!("about ${usd:.4} a job"))));
        text += &row("  Qualified", format!("for jobs up to ${ceiling_usd}"));
    }
    text + if reputation.categories.is_empty() { "It has finished no job as a provider\n" } else { "" }
}
