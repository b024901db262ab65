//! `holdback attest`: what this machine can attest, and the entry that lists it.

use std::process::ExitCode;

use holdback_attest::{Attester, Problem};
use serde_json::json;

use crate::terminal;

/// Show what this machine can attest, with its entry for a node's list of measurements
///
/// The entries go to standard output, and all else to standard error.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback attest
  holdback attest tpm >> measurements.toml
  holdback attest tsm:vcek.der")]
pub struct Arguments {
    /// Try only this: software, tpm, tpm:TCTI, tsm or tsm:FILE. Exits 2 if it does not work
    #[arg(value_name = "HOW")]
    attester: Option<String>,
    /// Print [{"attest", "level", "entry", "problem", "hint"}]
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let asked = arguments.attester.as_deref();
    let mut rows = Vec::new();
    for how in asked.map_or_else(|| vec!["software", "tpm", "tsm"], |how| vec![how]) {
        let (level, entry) = match how.parse().and_then(|attester: Attester| attester.entry()) {
            Ok(offer) => offer,
            Err(Problem { problem, hint }) if asked.is_some() => {
                return Err(terminal::hinted("cannot_attest", problem, hint));
            }
            Err(Problem { problem, hint }) => {
                terminal::note(&format!("`--attest {how}` does not work here. {problem}. {hint}"));
                rows.push(
                    json!({"attest": how, "level": null, "entry": null, "problem": problem, "hint": hint}),
                );
                continue;
            }
        };
        let meaning = match entry {
            Some(_) => "It counts once an operator has put its entry on the list",
            None => "That is a key on this machine and no more, and needs no entry",
        };
        terminal::note(&format!("`--attest {how}` gives the level {level}. {meaning}"));
        if let Some(entry) = entry.as_ref().filter(|_| !arguments.json) {
            // The list that this is appended to may not end with a new line.
            terminal::print(&format!("\n{entry}"));
        }
        rows.push(json!({"attest": how, "level": level, "entry": entry, "problem": null, "hint": null}));
    }
    if arguments.json {
        terminal::print_json(&rows)?;
    }
    Ok(ExitCode::SUCCESS)
}
