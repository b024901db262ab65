//! `holdback fix`: drop the changes that break a path term.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use holdback_grader::{Fixed, Project};
use holdback_protocol::text::printable;

use super::exit_code;
use crate::terminal;

/// Drop the changes that break a path term, and write the patch that remains
///
/// Runs no test and needs no bundle. Exits 1, and writes nothing, if no change remains.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdback fix holdback.toml my-branch --out fixed.patch")]
pub struct Arguments {
    /// The task file, or a folder with a holdback.toml
    task: PathBuf,
    /// A patch file, `-` for standard input, or a commit or branch
    submission: OsString,
    /// Write the patch here instead of to standard output
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print what was dropped as JSON
    #[arg(long, requires = "out")]
    json: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let project = Project::open_without_bundle(&arguments.task)?;
    let Fixed { patch, dropped } = project.fix(&project.read_submission(&arguments.submission)?)?;
    match &arguments.out {
        _ if patch.is_empty() => {}
        Some(file) => terminal::write_file(file, &patch)?,
        None => terminal::print_bytes(&patch),
    }
    if arguments.json {
        let written = arguments.out.as_ref().filter(|_| !patch.is_empty()).map(|file| file.to_string_lossy());
        terminal::print_json(&serde_json::json!({ "patch": written, "dropped": dropped }))?;
    } else {
        dropped.iter().for_each(|change| eprintln!("dropped: {}", printable(&change.reason)));
        eprintln!(
            "{}",
            match (patch.is_empty(), dropped.is_empty()) {
                (true, _) => "No change remains, so no patch was written",
                (false, true) => "No change breaks a path term",
                (false, false) =>
                    "Grade what remains with `holdback check`: it may have needed what was dropped",
            }
        );
    }
    Ok(exit_code(!patch.is_empty()))
}
