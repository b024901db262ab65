//! Decides by arithmetic whether a result meets a criterion.
//!
//! These decisions move money, and failing honest work is worse than missing a cheat. So whatever can be read in
//! several ways is read in the result's favour.

mod citations;
mod content;
mod diff;
mod echo;
mod ending;
mod fences;
mod figures;
mod json;
mod patterns;
mod ranges;
mod schema;

use std::borrow::Cow;

use holdback_protocol::document::{Criterion, DOCUMENT_BYTES_MAX, Format, Pair};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::content::Content;

/// Raised whenever a decision could change. Terms pin it.
pub const VERSION: u32 = 1;

/// Refuses a criterion that cannot be read.
pub fn validate(criterion: &Criterion) -> Result<(), String> {
    match criterion {
        Criterion::Schema(text) => schema::read(text).map(drop),
        Criterion::Contains(text) => patterns::phrase(text).map(drop),
        Criterion::Matches(text) => patterns::expression(text).map(drop),
        Criterion::FiguresKept
        | Criterion::NoInventedFigures
        | Criterion::CitedLinesExist
        | Criterion::NoEcho
        | Criterion::NotCutOff => Ok(()),
    }
}

/// `Err` says what is wrong, and may quote a few characters of either document. A result that is not well formed
/// meets no criterion. Nothing meets a criterion that [`validate`] refuses, so call that before any money is locked.
pub fn check(criterion: &Criterion, pair: Pair<'_>) -> Result<(), String> {
    let result = Content::read(pair.result_format, pair.result).map_err(|it| format!("the result {it}"))?;
    let input = || Content::read(pair.input_format, pair.input).map_err(|it| format!("the input {it}"));
    match criterion {
        Criterion::Schema(text) => schema::check(text, &result),
        Criterion::Contains(text) => patterns::check_phrase(text, &result),
        Criterion::Matches(text) => patterns::check_expression(text, &result),
        Criterion::FiguresKept => figures::check_kept(&input()?, &result),
        Criterion::NoInventedFigures => figures::check_none_invented(&input()?, &result),
        Criterion::CitedLinesExist => citations::check(&input()?, &result),
        Criterion::NoEcho => echo::check(&input()?, &result),
        Criterion::NotCutOff => ending::check(&input()?, &result),
    }
}

/// A document is not blank and not too large. As JSON, it is one value of bounded depth that repeats no key.
pub fn well_formed(format: Format, text: &str) -> Result<(), String> {
    Content::read(format, text).map(drop).map_err(|problem| format!("it {problem}"))
}

/// The text of a well-formed document: itself, or its JSON values with a line for each.
pub fn text_of(format: Format, text: &str) -> Result<String, String> {
    Content::read(format, text).map(|content| content.text()).map_err(|problem| format!("it {problem}"))
}

fn within_size(text: &str) -> Result<(), String> {
    if text.len() > DOCUMENT_BYTES_MAX {
        return Err(format!("is larger than {} MiB", DOCUMENT_BYTES_MAX >> 20));
    }
    Ok(())
}

/// In NFC, since how accents are stored is not the author's choice.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect::<String>().into() }
}

/// One line, short enough for a message.
fn shortened(text: &str, characters_max: usize) -> String {
    let mut characters = text.chars().map(|it| if it.is_control() { ' ' } else { it });
    let short: String = characters.by_ref().take(characters_max).collect();
    if characters.next().is_some() { short + "…" } else { short }
}

/// Whether `word` is one of the words of `list`, which single spaces separate.
fn is_among(word: &str, list: &str) -> bool {
    !word.is_empty() && list.contains(word) && list.split(' ').any(|it| it == word)
}

/// Of a script that puts no spaces between its words.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}
