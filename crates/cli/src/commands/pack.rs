//! `holdback pack`: a task as one file, for a program that talks to a node by itself.

use std::path::PathBuf;
use std::process::ExitCode;

use holdback_grader::{Outline, Project, package};
use holdback_protocol::digest::Digest;

use crate::terminal;

/// Write a task, its base and its tests as one file, for an x402 or MPP client to send
///
/// It holds hidden tests and the reference solution too, and no history.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdback pack holdback.toml --out task.package")]
pub struct Arguments {
    /// The task file, or a folder with a holdback.toml
    #[arg(default_value = "holdback.toml")]
    task: PathBuf,
    /// The file to write
    #[arg(long, short, default_value = "task.package", value_name = "FILE")]
    out: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { task, out, json }: &Arguments) -> anyhow::Result<ExitCode> {
    let (project, scratch) = (Project::open(task)?, tempfile::tempdir()?);
    if out.canonicalize().is_ok_and(|out| Outline::locate(task).canonicalize().is_ok_and(|task| task == out))
    {
        return Err(terminal::hinted(
            "out_exists",
            "The package would overwrite the task",
            "Name another file with --out",
        ));
    }
    let packed = scratch.path().join("package");
    package::pack(&project, &packed)?;
    let bytes = std::fs::read(packed)?;
    terminal::write_file(out, &bytes)?;
    let digest = Digest::of(&bytes).hex();
    if *json {
        terminal::print_json(
            &serde_json::json!({"file": out.to_string_lossy(), "bytes": bytes.len(), "sha256": digest}),
        )?;
    } else {
        let named = match project.task().reference.is_some() || project.task().tests.hidden {
            true => "It holds the reference solution or hidden tests, so give it to no provider".into(),
            false => format!("An ERC-8183 job names it as holdback:{digest}"),
        };
        terminal::print(&format!("Wrote {}, {} bytes\n{named}", out.display(), bytes.len()));
    }
    Ok(ExitCode::SUCCESS)
}
