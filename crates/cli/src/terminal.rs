//! Writing for people. Names and logs come from strangers' code, so none of it may steer the terminal.

mod colour;
mod live;

use std::io::{self, ErrorKind, IsTerminal, Write, stderr, stdout};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use alloy::transports::TransportError;
use anyhow::Context;
use holdback_grader::Fault;
use holdback_protocol::text::printable;

const LOG_LINES_SHOWN: usize = 30;
const LINE_CHARACTERS_MAX: usize = 400;

static HIDES_PROGRESS: AtomicBool = AtomicBool::new(false);
static OUTPUT_FAILURE: OnceLock<io::Error> = OnceLock::new();

// These replace the standard macros, which would write into the live line, and panic if the reader has gone.
macro_rules! eprint {
    ($($parts:tt)*) => { $crate::terminal::tell(&format!($($parts)*)) };
}
macro_rules! eprintln {
    ($($parts:tt)*) => { $crate::terminal::tell(&(format!($($parts)*) + "\n")) };
}

/// Writes a result.
pub fn print(text: &str) {
    print_bytes(colour::painted(&format!("{}\n", text.trim_end()), &stdout()).as_bytes());
}

/// Writes a result exactly as it is. A reader that has gone, as after `| head`, is no error.
pub fn print_bytes(bytes: &[u8]) {
    live::after_step(|| match stdout().write_all(bytes).and_then(|()| stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => drop(OUTPUT_FAILURE.set(error)),
        _ => {}
    });
}

/// Fails if a result was lost, as on a full disk. It is asked at the end, so that no job is left half done for it.
pub fn check_output() -> anyhow::Result<()> {
    OUTPUT_FAILURE.get().map_or(Ok(()), |error| {
        let hint = "The command itself was carried out. Check the free space where its output goes";
        Err(hinted("output_lost", format!("Could not write the result: {error}"), hint))
    })
}

/// Writes to standard error. That ends the step under way.
pub fn tell(text: &str) {
    live::after_step(|| write_aside(text));
}

fn write_aside(text: &str) {
    let _ = stderr().write_all(colour::painted(text, &stderr()).as_bytes());
}

/// Writes clap's help or error, in colour only where our own output has it.
pub fn print_usage(message: &clap::Error) {
    fn write_to(mut stream: impl Write + IsTerminal, text: &clap::builder::StyledStr) {
        let text = if colour::is_wanted(&stream) { text.ansi().to_string() } else { text.to_string() };
        let _ = stream.write_all(text.as_bytes());
    }
    if message.use_stderr() {
        write_to(stderr(), &message.render())
    } else {
        write_to(stdout(), &message.render())
    }
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(&serde_json::to_string_pretty(value)?);
    Ok(())
}

/// Writes a result where the user asked for it, making the folder if need be.
pub fn write_file(file: &Path, content: &[u8]) -> anyhow::Result<()> {
    let write =
        || file.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(file, content));
    write().with_context(|| format!("Could not write {}", file.display()))
}

pub fn hide_progress() {
    HIDES_PROGRESS.store(true, Ordering::Relaxed);
}

/// Begins a step, which lasts until the next step or message.
pub fn progress(step: &str) {
    if !HIDES_PROGRESS.load(Ordering::Relaxed) {
        live::begin(printable(step), true);
    }
}

/// [`progress`] that only a terminal shows, and that leaves no line behind.
pub fn passing_progress(step: &str) {
    if !HIDES_PROGRESS.load(Ordering::Relaxed) {
        live::begin(printable(step), false);
    }
}

/// Needed before anything but this module writes to the terminal: a prompt, a log or another process.
pub fn end_step() {
    live::after_step(|| ());
}

/// A [`note`] after which the step goes on.
pub fn note_within_step(text: &str) {
    live::within_step(|| write_aside(&format!("note: {}\n", printable(text))));
}

pub fn note(text: &str) {
    eprintln!("note: {}", printable(text));
}

pub fn warning(text: &str) {
    eprintln!("warning: {}", printable(text));
}

/// The end of an agent's output that is no whole line yet.
static UNFINISHED_LINE: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Shows an agent's output line by line, as it comes.
pub fn agent_output(bytes: &[u8]) {
    const LINE_BYTES_MAX: usize = 16 << 10;
    let mut unfinished = UNFINISHED_LINE.lock().unwrap_or_else(PoisonError::into_inner);
    unfinished.extend(bytes);
    let whole = unfinished.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
    let ready = if unfinished.len() - whole > LINE_BYTES_MAX { unfinished.len() } else { whole };
    let lines: Vec<u8> = unfinished.drain(..ready).collect();
    if !lines.is_empty() {
        live::within_step(|| write_aside(&quoted(String::from_utf8_lossy(&lines).lines(), "  | ")));
    }
}

/// Shows a last line that the agent did not end.
pub fn end_agent_output() {
    if !UNFINISHED_LINE.lock().unwrap_or_else(PoisonError::into_inner).is_empty() {
        agent_output(b"\n");
    }
}

/// An error that [`report_error`] shows with its hint.
pub fn hinted(code: &'static str, problem: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Fault { code, problem: problem.into(), hint: hint.into(), log: String::new() }.into()
}

/// An error with all its causes. Those of a chain's endpoint quote its URL, which may hold an API key after the host.
pub fn causes(error: &anyhow::Error) -> String {
    match error.chain().any(|cause| cause.is::<TransportError>()) {
        true => holdback_jobs::causes(&**error),
        false => format!("{error:#}"),
    }
}

pub fn report_error(error: &anyhow::Error) {
    let text = match error.downcast_ref::<Fault>() {
        Some(fault) => {
            format!(
                "{}error: {}\n\nhint: {}",
                log_tail(&fault.log),
                printable(&fault.problem),
                printable(&fault.hint)
            )
        }
        None => {
            format!("error: {}", causes(error).lines().map(printable).collect::<Vec<_>>().join("\n"))
        }
    };
    eprintln!("{text}");
}

/// Each line behind a margin, so that none can pass for ours or for a CI system's command.
pub fn quoted<'a>(lines: impl IntoIterator<Item = &'a str>, margin: &str) -> String {
    let shown = |line: &str| {
        let short: String = line.replace('\t', "    ").chars().take(LINE_CHARACTERS_MAX).collect();
        format!("{}\n", format!("{margin}{}", printable(&short)).trim_end())
    };
    lines.into_iter().map(shown).collect()
}

/// The end of a command's output as a paragraph, or nothing if it printed nothing.
pub fn log_tail(log: &str) -> String {
    let lines: Vec<&str> = log.trim_end().lines().collect();
    let tail = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
    if tail.is_empty() {
        String::new()
    } else {
        format!("The output ended:\n{}\n", quoted(tail.iter().copied(), "  | "))
    }
}
