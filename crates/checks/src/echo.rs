//! Tells a copy of the input from work that quotes it.

use std::collections::HashMap;

use crate::content::Content;
use crate::is_unspaced;

/// A word counts as copied within a run of this many.
const RUN_WORDS: usize = 3;
const COPIED_PERCENT_MIN: usize = 80;
/// A preamble and a farewell. A copy may also add half of its own length.
const WRAPPING_WORDS: usize = 30;
/// Shorter texts are copies only if they are the same, and shorter JSON strings are fields and not prose.
const PROSE_WORDS_MIN: usize = 6;

pub fn check(input: &Content<'_>, result: &Content<'_>) -> Result<(), String> {
    let source = input.text();
    let is_echo = input.raw.trim() == result.raw.trim()
        || if result.json.is_some() {
            // Sorting values into fields, or into other fields, is work.
            let pieces = result.pieces();
            let is_prose = |text: &&str| pieces.len() == 1 || words(text).len() >= PROSE_WORDS_MIN;
            let prose = pieces.iter().map(|it| &*it.text).filter(is_prose).collect::<Vec<_>>().join("\n");
            let is_same_json = || copies(&source, &result.text()) && copies(&input.raw, &result.raw);
            copies(&source, &prose) || input.json.is_some() && is_same_json()
        } else {
            copies(&source, &result.raw) || input.json.is_some() && copies(&input.raw, &result.raw)
        };
    if is_echo { Err("the result is the input again, or nearly".into()) } else { Ok(()) }
}

fn copies(source: &str, text: &str) -> bool {
    let (source, text) = (source.to_lowercase(), text.to_lowercase());
    let (source, text) = (words(&source), words(&text));
    if source.len() < PROSE_WORDS_MIN {
        return !source.is_empty() && source == text;
    }
    // Counted, so that quoting one line of a log does not copy all that are like it.
    let mut unused = HashMap::<&[&str], usize>::new();
    text.windows(RUN_WORDS).for_each(|run| *unused.entry(run).or_default() += 1);
    let (mut copied, mut reached) = (0, 0);
    for (at, run) in source.windows(RUN_WORDS).enumerate() {
        if let Some(left) = unused.get_mut(run).filter(|left| **left > 0) {
            *left -= 1;
            copied += at + RUN_WORDS - reached.max(at);
            reached = at + RUN_WORDS;
        }
    }
    copied * 100 >= source.len() * COPIED_PERCENT_MIN
        && text.len().saturating_sub(copied) <= WRAPPING_WORDS.max(source.len() / 2)
}

/// Without numbers, which honest work keeps.
fn words(text: &str) -> Vec<&str> {
    let runs = text.split(|it: char| !it.is_alphanumeric()).flat_map(|run| run.split_inclusive(is_unspaced));
    runs.filter(|word| word.contains(char::is_alphabetic)).collect()
}
