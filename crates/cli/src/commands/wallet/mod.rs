//! `holdback wallet`: keys, and money that belongs to no job.

mod keys;

use std::process::ExitCode;

use crate::options::WalletOptions;

/// Keep keys, and move money that belongs to no job
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    wallet: WalletOptions,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a key, and keep it encrypted
    New(keys::New),
    /// Keep a key that you have already
    Import(keys::Import),
    /// Print a wallet's address
    Address(keys::Named),
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { action, wallet, json } = arguments;
    match action {
        Action::New(new) => keys::new(new, wallet, *json),
        Action::Import(import) => keys::import(import, wallet, *json),
        Action::Address(named) => keys::address(named, wallet, *json),
    }?;
    Ok(ExitCode::SUCCESS)
}
