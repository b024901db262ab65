//! `holdback doctor`: what this machine can enforce.

use std::process::ExitCode;

use holdback_grader::{Check, Health, examine_machine};
use holdback_protocol::text::printable;

use super::exit_code;
use crate::terminal;

/// Show what this machine can enforce, and how to mend what it cannot
///
/// Exits 0 if submissions can be graded here, and 1 if not.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback doctor
  holdback doctor --json")]
pub struct Arguments {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let checks = examine_machine();
    let can_grade = checks.iter().all(|check| check.health != Health::Broken);
    if arguments.json {
        terminal::print_json(&serde_json::json!({ "can_grade": can_grade, "checks": checks }))?;
    } else {
        let closing = if can_grade {
            "This machine can grade submissions."
        } else {
            "This machine cannot grade yet. Holdback never runs a submission unsealed."
        };
        terminal::print(&format!("{}\n{closing}", checks.iter().map(line).collect::<String>()));
    }
    Ok(exit_code(can_grade))
}

fn line(check: &Check) -> String {
    let mark = match check.health {
        Health::Good => "ok",
        Health::Limited => "limited",
        Health::Broken => "BROKEN",
    };
    let mend = if check.mend.is_empty() { String::new() } else { format!("{:23}{}\n", "", check.mend) };
    format!("{mark:9}{:14}{}\n{mend}", check.name, printable(&check.found))
}
