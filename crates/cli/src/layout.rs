//! The pieces that many commands' reports are made of.

use holdback_protocol::text::printable;
use holdback_protocol::verdict::{Counts, Decision};
use serde::Serialize;

use crate::terminal::quoted;

const FAILURES_SHOWN: usize = 10;

/// A labelled line. Its value may be a stranger's.
pub fn row(label: &str, value: impl ToString) -> String {
    format!("{label:<12} {}\n", printable(&value.to_string()))
}

/// A variant's name as JSON has it.
pub fn name_of(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

/// A variant's name, such as `attempt_failed`, in words.
pub fn words(variant: impl Serialize) -> String {
    name_of(variant).replace('_', " ")
}

pub fn headline(decision: Decision) -> &'static str {
    match decision {
        Decision::Pass => "PASS",
        Decision::Fail => "FAIL",
        Decision::Undecided => "UNDECIDED",
    }
}

pub fn tally(Counts { passed, failed, skipped }: Counts) -> String {
    format!("{passed} passed, {failed} failed, {skipped} skipped")
}

/// The first tests that failed, each by its id and the start of its message, as a paragraph.
pub fn failed_tests<'a>(
    failures: impl ExactSizeIterator<Item = (&'a str, &'a str)>,
    lines_max: usize,
) -> String {
    let more = failures.len().saturating_sub(FAILURES_SHOWN);
    let shown = |(id, message): (&str, &str)| {
        quoted([id], "  - ") + &quoted(message.lines().take(lines_max), "    | ")
    };
    let mut text: String = failures.take(FAILURES_SHOWN).map(shown).collect();
    text.extend((more > 0).then(|| format!("  and {more} more; --json lists them all\n")));
    if text.is_empty() { text } else { text + "\n" }
}
