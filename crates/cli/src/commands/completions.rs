//! `holdback completions`: a script by which a shell completes commands and options.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::terminal;

/// Print a script that makes your shell complete commands and options
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(holdback completions bash)    # in ~/.bashrc
  source <(holdback completions zsh)     # in ~/.zshrc, after compinit
  holdback completions fish | source     # in ~/.config/fish/config.fish")]
pub struct Arguments {
    /// The shell that will read it
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    // The generator panics if it cannot write, as after `| head`.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut crate::Command::command(), "holdback", &mut script);
    terminal::print(&String::from_utf8(script)?);
    Ok(ExitCode::SUCCESS)
}
