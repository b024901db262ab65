//! `holdback trajectory`: read, check and hand on the record of an agent's run.

mod costs;
mod disclose;
mod show;
mod source;
mod verify;
mod view;

use std::process::ExitCode;

/// Read, check and hand on the record of an agent's run
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback trajectory costs
  holdback trajectory show RUN
  holdback trajectory show RUN --step 12 --part response
  holdback trajectory disclose RUN --level outcome --out extract.json
  holdback trajectory verify extract.json")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Costs(costs::Arguments),
    Show(show::Arguments),
    View(Box<view::Arguments>),
    Verify(verify::Arguments),
    Disclose(disclose::Arguments),
}

pub fn run(Arguments { action }: &Arguments) -> anyhow::Result<ExitCode> {
    match action {
        Action::Costs(arguments) => costs::run(arguments),
        Action::Show(arguments) => show::run(arguments),
        Action::View(arguments) => view::run(arguments),
        Action::Verify(arguments) => verify::run(arguments),
        Action::Disclose(arguments) => disclose::run(arguments),
    }
}
