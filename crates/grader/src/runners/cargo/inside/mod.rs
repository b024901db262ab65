//! The helper's three parts inside the sandbox: around the buyer's command, around rustc, and around each
//! test program.

mod compile;
mod execute;
mod supervise;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

use rustix::process::{DumpableBehavior, set_dumpable_behavior};

#[cfg(feature = "fuzzing")]
pub(crate) use self::execute::outcomes;
use super::messages::{Event, PLAN, Plan};
use crate::bench::{REPORT_SOCKET, RUN};
use crate::files::{self, Stamp};

/// `HELPER cargo-runner supervise COMMAND...` and `HELPER cargo-runner execute PROGRAM ARGUMENTS...`.
pub(crate) fn run_test_binary(arguments: &[OsString]) -> ExitCode {
    with_plan(|plan| match arguments {
        [part, program, rest @ ..] if part == "supervise" => supervise::run(plan, program, rest),
        [part, program, rest @ ..] if part == "execute" => execute::run(plan, Path::new(program), rest),
        _ => Err(io::Error::other("expected `supervise` or `execute`, and a program")),
    })
}

/// Whether the helper's first argument shows that cargo called it as `RUSTC_WRAPPER`.
pub(crate) fn is_compiler(argument: &OsString) -> bool {
    let name = Path::new(argument).file_name().unwrap_or_default();
    name == "rustc" || name == "clippy-driver"
}

/// `HELPER RUSTC ARGUMENTS...`.
pub(crate) fn run_compiler(compiler: &OsString, arguments: &[OsString]) -> ExitCode {
    with_plan(|plan| compile::run(plan, compiler, arguments))
}

fn with_plan(part: impl FnOnce(&Plan) -> io::Result<ExitCode>) -> ExitCode {
    let outcome = (|| {
        // Keeps the code under test out of this process's memory and open files.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        part(&files::read_json(&Path::new(RUN).join(PLAN))?)
    })();
    outcome.unwrap_or_else(|error| {
        eprintln!("error: Holdback's helper for cargo failed: {error}");
        ExitCode::FAILURE
    })
}

fn report(event: &Event) -> io::Result<()> {
    let secret = super::nonce().map_err(io::Error::other)?;
    let lines = format!("{secret}\n{secret} {}\n", serde_json::to_string(event)?);
    UnixStream::connect(REPORT_SOCKET)?.write_all(lines.as_bytes())
}

fn stamp(file: &Path) -> Option<Stamp> {
    file.symlink_metadata().ok().as_ref().map(files::stamp)
}

/// The status as a shell would pass it on.
fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    ExitCode::from(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}

/// Left beside a test program for [`execute`]; it holds `libtest`, `main` or `broken`.
fn kind_file(program: &Path) -> std::path::PathBuf {
    program.with_extension("holdback")
}
