//! The parts that our own binary plays inside a sandbox.

use std::ffi::OsString;
use std::process::ExitCode;

use crate::bench::HELPER;
use crate::{runners, split};

/// If this process was started as a sandbox's helper, or by a command inside one, does that work.
/// `main` must then return the code at once.
pub fn serve_if_helper() -> Option<ExitCode> {
    holdback_sandbox::serve_if_helper();
    let arguments: Vec<OsString> = std::env::args_os().collect();
    match &arguments[..] {
        [program, part, rest @ ..] if program == HELPER && part == "cargo-runner" => {
            Some(runners::cargo::run_test_binary(rest))
        }
        [program, compiler, rest @ ..] if program == HELPER && runners::cargo::is_compiler(compiler) => {
            Some(runners::cargo::run_compiler(compiler, rest))
        }
        [program, part, rest @ ..] if program == HELPER => split::play(part.to_str()?, rest),
        _ => None,
    }
}
