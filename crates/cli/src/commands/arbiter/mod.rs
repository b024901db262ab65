//! `holdback arbiter`: make a panel, examine its cases, and rule on them.

mod cases;
mod examine;
mod folder;
mod panel;
mod report;
mod rule;
mod ruling_file;

use std::process::ExitCode;

use alloy::primitives::keccak256;
use holdback_client::{Signer, Wallet};
use holdback_protocol::sealed::SealingSecret;

use crate::remote::Access;

/// Decide challenges and holds, as a member of a panel
///
/// Exits 0 when done; 1 when `examine` proposes no ruling; 2 for any error.
#[derive(clap::Args)]
#[command(after_help = "Once:
  holdback arbiter key --out ann.card
  holdback arbiter register ann.card ben.card cyd.card --threshold 2

For each case, each member in turn:
  holdback arbiter cases
  holdback arbiter examine 7c1e
  holdback arbiter rule 7c1e --file ruling.json")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    Key(panel::Key),
    Register(panel::Register),
    Show(panel::Show),
    Cases(cases::Arguments),
    Examine(examine::Arguments),
    Rule(rule::Arguments),
}

pub fn run(Arguments { action, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        match action {
            Action::Key(arguments) => panel::key(arguments, access).await,
            Action::Register(arguments) => panel::register(arguments, access).await,
            Action::Show(arguments) => panel::show(arguments, access).await,
            Action::Cases(arguments) => cases::run(arguments, access).await,
            Action::Examine(arguments) => examine::run(arguments, access).await,
            Action::Rule(arguments) => rule::run(arguments, access).await,
        }
    })
}

/// Opens what is sealed to this member. It is the delivery key of a job that cannot exist, so the wallet is all that
/// there is to back up.
pub fn sealing_secret(wallet: &Wallet) -> SealingSecret {
    SealingSecret::from_seed(wallet.delivery_seed(keccak256("holdback v1 arbiter's sealing key")))
}
