//! The `holdback` command. Results go to standard output; progress and errors go to standard error.

mod commands;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

/// Pay an AI agent only for work that checks out.
#[derive(Parser)]
#[command(name = "holdback", version)]
enum Command {
    Check(commands::check::Arguments),
    Demo(commands::demo::Arguments),
    Verify(commands::verify::Arguments),
}

fn main() -> ExitCode {
    if let Some(code) = holdback_grader::serve_if_helper() {
        return code;
    }
    let result = match Command::parse() {
        Command::Check(arguments) => commands::check::run(&arguments),
        Command::Demo(arguments) => commands::demo::run(&arguments),
        Command::Verify(arguments) => commands::verify::run(&arguments),
    };
    result.unwrap_or_else(|error| {
        terminal::report_error(&error);
        ExitCode::from(commands::UNUSABLE)
    })
}
