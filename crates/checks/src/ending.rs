//! Tells whether a result stops in the middle of something.

use std::collections::HashSet;

use crate::content::Content;
use crate::{fences, is_among, is_unspaced};

const STOPS: &str = ".!?…。！？．｡।॥؟۔։።፧။។៕།‼⁇⁈⁉\u{37e};";
const CLOSERS: &str = "\"'”“’‘»«›‹」』*_ \u{a0}\u{202f}\u{200e}\u{200f}";
/// No sentence ends in these, in any of the four languages.
const DANGLING: &str = "the and or but of because than whose und oder dass weil einer einem eines des et les une du y los las una del";
const SIGN_OFFS: &str = "lgtm ok okay approve approved done ship_it looks_good looks_good_to_me no_issues no_concerns \
    nice_work good_work well_done thanks thank_you many_thanks cheers regards best_regards danke vielen_dank \
    viele_grüße merci merci_beaucoup cordialement gracias muchas_gracias saludos";
/// A shorter line without a full stop is a title, a label or a name.
const SENTENCE_WORDS_MIN: usize = 7;

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Whole,
    Unpunctuated,
    Dangling,
    InCode,
}

pub fn check(input: &Content<'_>, result: &Content<'_>) -> Result<(), String> {
    let source = input.text();
    // Work on an input that breaks off may break off too.
    let excused: Vec<_> = input.pieces().iter().map(|piece| ending(&piece.text)).collect();
    let is_open = excused.iter().any(|it| matches!(it, Ending::Unpunctuated | Ending::Dangling));
    let (is_dangling, is_in_code) = (excused.contains(&Ending::Dangling), excused.contains(&Ending::InCode));
    let quotable: HashSet<_> = source.lines().map(unmarked).collect();
    let source = source.trim_end();
    for piece in &result.pieces() {
        let text = piece.text.trim_end();
        // JSON that closes was written to its end, and its strings are often fragments, labels or quotations.
        let is_field = result.json.is_some();
        let is_quoted = || source.ends_with(text) || quotable.contains(unmarked(text));
        if is_field && (length(text) < SENTENCE_WORDS_MIN || text.ends_with([':', '：']) || is_quoted()) {
            continue;
        }
        let problem = match ending(text) {
            Ending::InCode if !is_in_code => "inside a code block",
            Ending::Dangling if !is_dangling => "in the middle of a sentence",
            Ending::Unpunctuated if !is_open && !is_field => "in a sentence that has no final punctuation",
            _ => continue,
        };
        return Err(format!(
            "{} ends {problem}",
            if is_field { "a string of the result" } else { "the result" }
        ));
    }
    Ok(())
}

/// Without its indent, or the sign that a diff gives it.
fn unmarked(line: &str) -> &str {
    line.trim_start_matches(['+', '-']).trim()
}

fn ending(text: &str) -> Ending {
    if fences::ends_in_code(text) {
        return Ending::InCode;
    }
    let mut lines = text.trim_end().lines().rev();
    let (line, previous) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    let bare = line.trim_end_matches(|it| CLOSERS.contains(it));
    let Some(last) = bare.chars().next_back() else { return Ending::Whole };
    let last_word = bare.rsplit(' ').next().unwrap_or_default();
    if STOPS.contains(last) || line.starts_with("    ") || line.starts_with('\t') {
        return Ending::Whole;
    }
    let has_spaces = bare.contains(' ') || bare.contains(is_unspaced);
    let is_row = bare.ends_with(",,") || bare.matches(',').count() > bare.matches(' ').count() + 1;
    let is_code = has_code(bare) || is_row;
    let is_open = ",，、،:：([（".contains(last) && has_spaces;
    if !is_code && (is_open || has_spaces && is_among(last_word, DANGLING)) {
        return Ending::Dangling;
    }
    // Thai and Lao have no full stop.
    let needs_stop = last.is_alphanumeric() && !('\u{e00}'..='\u{eff}').contains(&last);
    let is_address = last_word.contains(['/', '@', '#']);
    let is_closed = bare.len() < line.len();
    if !needs_stop || is_code || is_address || is_closed || is_item(line) || is_item(previous) {
        return Ending::Whole;
    }
    if is_signed_off(line) {
        return Ending::Whole;
    }
    let is_wrapped = line.starts_with(char::is_lowercase) && length(previous) >= SENTENCE_WORDS_MIN;
    let is_prose = length(line) >= SENTENCE_WORDS_MIN || is_wrapped || has_inner_stop(line);
    if is_prose { Ending::Unpunctuated } else { Ending::Whole }
}

/// Whether a verdict or a farewell follows the last sentence.
fn is_signed_off(line: &str) -> bool {
    let last = line.rsplit(['.', '!', '?']).next().unwrap_or_default().trim();
    let is_acronym = (2..=5).contains(&last.len()) && last.chars().all(|it| it.is_ascii_uppercase());
    is_acronym || is_among(&last.to_lowercase().replace(' ', "_"), SIGN_OFFS)
}

/// Whether it has a call, an assignment or the like.
fn has_code(line: &str) -> bool {
    let has_call =
        line.match_indices('(').any(|(at, _)| line[..at].ends_with(|it: char| it.is_ascii_alphanumeric()));
    has_call || line.contains(['=', '{', '}', '|', '\t']) || line.contains("->") || line.contains("::")
}

/// Of a list, a heading, a quotation or a form.
fn is_item(line: &str) -> bool {
    let line = line.trim_start();
    let marker = line.split(' ').next().unwrap_or_default();
    let is_numbered = marker.len() <= 5
        && marker.ends_with(['.', ')'])
        && !marker[..marker.len() - 1].contains(char::is_uppercase);
    let is_labelled =
        line.split_once(": ").is_some_and(|(label, rest)| length(label) <= 3 && !has_inner_stop(rest));
    let is_marked = line.starts_with(|it: char| !it.is_alphanumeric() && !"\"'“„«‘¿¡(「$€£".contains(it));
    is_marked || is_numbered || is_labelled
}

/// Whether a whole sentence comes before the end. The stop of an abbreviation follows too few words.
fn has_inner_stop(text: &str) -> bool {
    let stops = [". ", "! ", "? ", "。", "！", "？", "। "];
    stops.iter().filter_map(|stop| text.rfind(stop)).max().is_some_and(|at| length(&text[..at]) >= 4)
}

/// In words, of which two unspaced letters make one.
fn length(text: &str) -> usize {
    text.split_whitespace().count() + text.chars().filter(|it| is_unspaced(*it)).count() / 2
}
