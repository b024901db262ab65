//! From the command line, the variables and the config file to a command.

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches};
use holdback_grader::Fault;
use serde_json::json;

use crate::commands::UNUSABLE;
use crate::{Command, config, help, terminal};

/// `Err` means that help or an error has been shown in its place.
///
/// # Safety
///
/// No other thread may be running.
pub unsafe fn command() -> Result<Command, ExitCode> {
    // SAFETY: by the caller's word. It comes first because clap reads variables as it builds its tree.
    let broken = config::get().map(|config| unsafe { config.export() }).err();
    let matches = match (help::grouped(Command::command()).try_get_matches(), &broken) {
        (Ok(matches), _) => matches,
        // The file may be what was to give that argument.
        (Err(error), Some(broken)) if error.kind() == ErrorKind::MissingRequiredArgument => {
            return Err(refuse(broken, false));
        }
        (Err(error), _) => return Err(show(&error)),
    };
    let wants_json = wants_json(&matches);
    // Completions are made whenever a shell starts, and need no setting.
    if let Some(broken) = broken.filter(|_| matches.subcommand_name() != Some("completions")) {
        return Err(refuse(&broken, wants_json));
    }
    if wants_json {
        terminal::hide_progress();
    }
    Command::from_arg_matches(&matches).map_err(|error| show(&error))
}

fn wants_json(matches: &ArgMatches) -> bool {
    matches!(matches.try_get_one("json"), Ok(Some(&true)))
        || matches.subcommand().is_some_and(|(_, inner)| wants_json(inner))
}

fn show(message: &clap::Error) -> ExitCode {
    terminal::print_usage(message);
    ExitCode::from(if message.use_stderr() { UNUSABLE } else { 0 })
}

fn refuse(error: &anyhow::Error, wants_json: bool) -> ExitCode {
    if let Some(Fault { code, problem, hint, .. }) = error.downcast_ref().filter(|_| wants_json) {
        terminal::print(&json!({ "error": { "code": code, "message": problem, "hint": hint } }).to_string());
    }
    terminal::report_error(error);
    ExitCode::from(UNUSABLE)
}
