//! Tells whether a result stops in the middle of something.

use crate::content::Content;
use crate::{is_among, is_unspaced};

const STOPS: &str = ".!?…。！？．｡।॥؟۔։።፧။។៕།‼⁇⁈⁉\u{37e};";
const CLOSERS: &str = "\"'”“’‘»«›‹」』*_ \u{a0}\u{202f}\u{200e}\u{200f}";
/// No sentence ends in these, in any of the four languages.
const DANGLING: &str = "the and or but of because than whose und oder dass weil einer einem eines des et les une du y los las una del";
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
    let pieces = result.pieces();
    for piece in &pieces {
        let text = piece.text.trim_end();
        // JSON that closes was written to its end, and its strings are often fragments.
        let is_field = result.json.is_some();
        if is_field && length(text) < SENTENCE_WORDS_MIN {
            continue;
        }
        let problem = match ending(text) {
            Ending::InCode if !is_in_code => "inside a code block",
            Ending::Dangling if !is_dangling => "in the middle of a sentence",
            Ending::Unpunctuated if !is_open && (!is_field || has_inner_stop(text)) => {
                "in a sentence that has no final punctuation"
            }
            _ => continue,
        };
        let is_last_words = is_field && source.trim_end().ends_with(text);
        if !is_last_words {
            return Err(format!(
                "{} ends {problem}",
                if is_field { "a string of the result" } else { "the result" }
            ));
        }
    }
    Ok(())
}

fn ending(text: &str) -> Ending {
    if is_in_fence(text) {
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
    let is_code = bare.contains(['=', '{', '}', '|', '\t']) || is_row;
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
    let is_wrapped = line.starts_with(char::is_lowercase) && length(previous) >= SENTENCE_WORDS_MIN;
    let is_prose = length(line) >= SENTENCE_WORDS_MIN || is_wrapped || has_inner_stop(line);
    if is_prose { Ending::Unpunctuated } else { Ending::Whole }
}

fn is_in_fence(text: &str) -> bool {
    let mut open: Option<(char, usize)> = None;
    for line in text.lines().map(str::trim) {
        let Some(mark) = line.chars().next().filter(|it| "`~".contains(*it)) else { continue };
        let rest = line.trim_start_matches(mark);
        let width = line.len() - rest.len();
        match open {
            // A long row of tildes underlines a heading.
            None if width >= 3 && !rest.contains(mark) && (mark == '`' || width == 3) => {
                open = Some((mark, width))
            }
            Some((opener, least)) if mark == opener && width >= least && rest.is_empty() => open = None,
            _ => {}
        }
    }
    // A fence is sometimes closed on the last line of its code.
    let text = text.trim_end();
    let before = text.trim_end_matches('`');
    let is_closed_in_line = text.ends_with("```") && !before.is_empty() && !before.ends_with('\n');
    open.is_some() && !is_closed_in_line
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
