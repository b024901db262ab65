//! Colour for the few words that a reader looks for. Reports are made as plain text, and painted on their way out.

use std::env;
use std::io::IsTerminal;

use clap::builder::styling::{AnsiColor, Style};

const GOOD: Style = AnsiColor::Green.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();
const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
const ASIDE: Style = AnsiColor::Cyan.on_default();
const WORDS: [(&str, Style); 15] = [
    ("PASS", GOOD),
    ("VERIFIED", GOOD),
    ("FIT TO FUND", GOOD),
    ("FAIL", BAD),
    ("FAILED", BAD),
    ("NOT FIT TO FUND", BAD),
    ("OVERTURNED", BAD),
    ("BROKEN", BAD),
    ("UNDECIDED", DOUBTFUL),
    ("COULD NOT CHECK", DOUBTFUL),
    ("error:", BAD),
    ("problem:", BAD),
    ("warning:", DOUBTFUL),
    ("hint:", ASIDE),
    ("note:", ASIDE),
];

pub fn understands_escapes(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && env::var_os("TERM").is_some_and(|name| !name.is_empty() && name != "dumb")
}

pub fn is_wanted(stream: &impl IsTerminal) -> bool {
    understands_escapes(stream) && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn painted(text: &str, stream: &impl IsTerminal) -> String {
    if is_wanted(stream) { text.split_inclusive('\n').map(painted_line).collect() } else { text.into() }
}

/// Only a word that opens a line counts, so a stranger's words behind a label or a margin get no colour.
fn painted_line(line: &str) -> String {
    let (indent, rest) = line.split_at(if line.starts_with("  ") { 2 } else { 0 });
    let paint = |(word, style): &(&str, Style)| {
        let after = rest.strip_prefix(word)?;
        let stands_alone = word.ends_with(':')
            || after.trim_end().is_empty()
            || after.starts_with("  ")
            || after.starts_with(':');
        stands_alone.then(|| format!("{indent}{style}{word}{style:#}{after}"))
    };
    WORDS.iter().find_map(paint).unwrap_or_else(|| line.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_word_that_opens_a_line_is_painted() {
        assert_eq!(painted_line("FAILED: x\n"), format!("{BAD}FAILED{BAD:#}: x\n"));
        assert_eq!(painted_line("  PASS       ok"), format!("  {GOOD}PASS{GOOD:#}       ok"));
        for line in
            ["    | PASS  forged", "Title        PASS  me", "PASSWORD  x", "PASS the salt", "  \"error:\""]
        {
            assert_eq!(painted_line(line), line);
        }
    }
}
