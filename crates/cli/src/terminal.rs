//! Writing for people. Names and logs come from strangers' code, so none of it may steer the terminal.

use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Context;
use holdback_grader::Fault;
use holdback_protocol::text::printable;

const LOG_LINES_SHOWN: usize = 30;
const LINE_CHARACTERS_MAX: usize = 400;

/// Writes a result. A reader that has gone, as after `| head`, is no error.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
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

pub fn progress(step: &str) {
    let _ = writeln!(std::io::stderr(), "{}...", printable(step));
}

pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "note: {}", printable(text));
}

pub fn warning(text: &str) {
    let _ = writeln!(std::io::stderr(), "warning: {}", printable(text));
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
    let _ = std::io::stderr().write_all(quoted(String::from_utf8_lossy(&lines).lines(), "  | ").as_bytes());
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
            format!("error: {}", format!("{error:#}").lines().map(printable).collect::<Vec<_>>().join("\n"))
        }
    };
    let _ = writeln!(std::io::stderr(), "{text}");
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
