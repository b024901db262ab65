//! `holdback audit-rate`: how often to audit, or how much to stake, so that forging is a loss.

use std::num::NonZeroU32;
use std::process::ExitCode;

use holdback_protocol::money::Amount;
use holdback_trust::{Chance, Exposure};
use serde_json::json;

use super::exit_code;
use crate::terminal;
use crate::typed::chance;

/// Work out how often results must be audited for forging them to be a loss
///
/// Exits 1 if nothing can deter.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback audit-rate --price 2 --cost 1 --success 0.95 --stake 30 --concurrent 5
  holdback audit-rate --price 2 --cost 1 --success 95% --rate 1%")]
pub struct Arguments {
    /// The price of the dearest open job, in USDC
    #[arg(long, value_parser = Amount::parse, value_name = "AMOUNT")]
    price: Amount,
    /// What doing it honestly costs the provider
    #[arg(long, value_parser = Amount::parse, value_name = "AMOUNT")]
    cost: Amount,
    /// A lower bound on the provider's chance of honest success
    #[arg(long, value_parser = chance, value_name = "CHANCE")]
    success: Chance,
    /// What can be seized, beyond the prices: a pot's floor
    #[arg(long, value_parser = Amount::parse, value_name = "AMOUNT", required_unless_present_any = ["rate", "faucet"])]
    stake: Option<Amount>,
    /// In place of --stake: find the stake that this audit rate needs
    #[arg(long, value_parser = chance, value_name = "CHANCE", conflicts_with = "stake")]
    rate: Option<Chance>,
    /// How many jobs the owner may have open at once
    #[arg(long, default_value = "1", value_name = "N")]
    concurrent: NonZeroU32,
    /// The share of the stake that a proven forgery takes. For a pot in the vault, give 0.5
    #[arg(long, default_value = "1", value_parser = chance, value_name = "SHARE")]
    slash: Chance,
    /// The chance that somebody challenges a forgery that is not audited
    #[arg(long, default_value = "0", value_parser = chance, value_name = "CHANCE")]
    challenge: Chance,
    /// The stake is faucet credits
    #[arg(long)]
    faucet: bool,
    /// Print {"rate", "stake", "deters", "message"}
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let exposure = Exposure {
        price: arguments.price.units(),
        cost: arguments.cost.units(),
        success: arguments.success,
        allowance: arguments.concurrent,
        slashed: arguments.slash,
        challenged: arguments.challenge,
        is_faucet: arguments.faucet,
    };
    let stake_for = |rate| exposure.stake_needed(rate).map(Amount::from_units);
    let rate = arguments.rate.or_else(|| exposure.audit_rate(arguments.stake.unwrap_or_default().units()));
    let stake = arguments.stake.or_else(|| stake_for(rate?));
    let message = match (rate, stake) {
        _ if arguments.faucet => {
            "Faucet credits cost nothing to lose, so the audit rate is 1 whatever the stake.".to_owned()
        }
        (Some(rate), Some(stake)) => {
            format!("With a stake of {stake}, forging does not pay at an audit rate of {}.", shown(rate))
        }
        (Some(_), None) => {
            "No stake can deter: at that rate nothing is found, or nothing is slashed.".to_owned()
        }
        (None, _) => {
            let mend = match stake_for(Chance::CERTAIN) {
                Some(least) => format!("Stake at least {least}, or allow fewer jobs at once."),
                None => "Slash a share of the stake.".to_owned(),
            };
            format!("No audit rate can deter: honest work loses more than a forgery that is found. {mend}")
        }
    };
    let deters = rate.is_some() && stake.is_some();
    if arguments.json {
        let rate = rate.map(Chance::get);
        terminal::print_json(&json!({"rate": rate, "stake": stake, "deters": deters, "message": message}))?;
    } else {
        terminal::print(&message);
    }
    Ok(exit_code(deters))
}

/// Four places, and more where those would show a small rate as none.
fn shown(rate: Chance) -> String {
    match rate.get() {
        rate if rate == 0.0 || rate >= 0.001 => format!("{rate:.4}"),
        rate => format!("{rate:.*}", 2 + (-rate.log10()).min(20.0) as usize),
    }
}
