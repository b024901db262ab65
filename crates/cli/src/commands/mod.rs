//! One module for each subcommand.

pub mod admin;
pub mod advise;
pub mod arbiter;
pub mod attest;
pub mod audit_rate;
pub mod backtest;
pub mod calibrate;
pub mod channel;
pub mod check;
pub mod completions;
pub mod compress;
pub mod config;
pub mod dashboard;
pub mod demo;
pub mod deploy;
pub mod doctor;
pub mod fix;
pub mod grader;
pub mod init;
pub mod job;
pub mod judge;
pub mod log;
pub mod mcp;
pub mod node;
pub mod pack;
pub mod provider;
pub mod reputation;
pub mod review;
pub mod run;
pub mod search;
pub mod serve;
pub mod simulate;
pub mod stake;
pub mod ticket;
pub mod trajectory;
pub mod verify;
pub mod wallet;
pub mod watch;
pub mod webhook;
pub mod work;

use std::process::ExitCode;

/// The exit code for a "no": a failed submission, an unfit task, a receipt that does not hold.
pub const REFUSED: u8 = 1;
/// The exit code when there is no answer: unusable input, or a fault of the machine.
pub const UNUSABLE: u8 = 2;

pub fn exit_code(is_yes: bool) -> ExitCode {
    ExitCode::from(if is_yes { 0 } else { REFUSED })
}
