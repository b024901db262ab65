//! What counting can tell about two texts.

use std::collections::{HashMap, HashSet};

/// The length of a shorter input says little about that of its translation.
const LETTERS_MIN: usize = 100;
/// In a longer text, some repeated figure will rightly have become a pronoun.
const REPEATS_BYTES_MAX: usize = 4_000;
/// The thresholds are fitted on English to German. Other pairs get this much benefit of the doubt.
const UNMEASURED_ALLOWANCE: f32 = 1.15;
/// A tag, a rough length against English, and common words.
const LANGUAGES: [(&str, f32, &str); 7] = [
    ("en", 1.0, "the and of to is that it you we this with are"),
    ("de", 1.15, "der die das und ist nicht ein eine zu wir sie ich mit"),
    ("fr", 1.17, "le les et est une des dans pour nous qui pas du"),
    ("es", 1.12, "el los las y es una por para con del como"),
    ("it", 1.12, "il di che è per non sono gli della"),
    ("pt", 1.1, "o os não uma com são do da em"),
    ("nl", 1.1, "het een van niet dat zijn voor ik"),
];

pub(super) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    let pieces = std::iter::from_fn(move || {
        let (sentence, after) = rest.split_at(sentence_end(rest));
        rest = after;
        (!sentence.is_empty()).then(|| sentence.trim())
    });
    pieces.filter(|sentence| sentence.contains(char::is_alphanumeric))
}

fn sentence_end(text: &str) -> usize {
    for (at, sign) in text.char_indices() {
        let end = at + sign.len_utf8();
        let is_end = match sign {
            '。' | '！' | '？' | '।' => true,
            // Wrapped prose goes on in lower case.
            '\n' => !text[end..].starts_with(char::is_lowercase),
            '.' | '!' | '?' | '؟' => {
                let after = text[end..].trim_start_matches(['"', '”', '“', '’', '»', '«', ')']);
                let word = text[..at].chars().rev().take(3).take_while(|it| it.is_alphanumeric()).count();
                // An initial, an abbreviation or a German ordinal.
                let is_short =
                    sign == '.' && (word == 1 || word == 2 && text[..at].ends_with(char::is_numeric));
                let goes_on = after.trim_start().starts_with(char::is_lowercase);
                if after.starts_with(char::is_whitespace) && !is_short && !goes_on {
                    return text.len() - after.len();
                }
                false
            }
            _ => false,
        };
        if is_end {
            return end;
        }
    }
    text.len()
}

/// The length of a translation into `tag`, as a share of what is usual.
pub(super) fn relative_length(input: &str, result: &str, tag: Option<&str>) -> Option<f32> {
    let tag = tag
        .and_then(|tag| tag.split(['-', '_']).next())
        .map(str::to_lowercase)
        .or(language(result).map(Into::into));
    let (from, to) = (language(input), tag.as_deref());
    let usual = |tag| LANGUAGES.iter().find(|it| Some(it.0) == tag).map_or(1.0, |it| it.1);
    let allowance = if (from, to) == (Some("en"), Some("de")) { 1.0 } else { UNMEASURED_ALLOWANCE };
    let expected = letters(input) as f32 / usual(from) * usual(to);
    (letters(input) >= LETTERS_MIN).then(|| letters(result) as f32 / expected * allowance)
}

/// Without spaces, and with a sign of a denser script as the letters that it roughly stands for.
fn letters(text: &str) -> usize {
    let halves = text.chars().map(|sign| match sign {
        '\u{3400}'..='\u{9fff}' => 6,
        '\u{ac00}'..='\u{d7af}' => 4,
        '\u{3040}'..='\u{30ff}' | '\u{590}'..='\u{5ff}' => 3,
        _ if sign.is_whitespace() => 0,
        _ => 2,
    });
    halves.sum::<usize>() / 2
}

fn language(text: &str) -> Option<&'static str> {
    let words: Vec<_> = words(text).take(300).collect();
    let hits = |common: &str| words.iter().filter(|word| common.split(' ').any(|it| it == *word)).count();
    let best = LANGUAGES.iter().map(|(tag, _, common)| (hits(common), *tag)).max();
    best.filter(|(hits, _)| *hits > 0 && hits * 25 >= words.len()).map(|(_, tag)| tag)
}

/// True also if either is unknown.
pub(super) fn differ_in_language(input: &str, result: &str) -> bool {
    language(input).is_none_or(|it| language(result) != Some(it))
}

/// The share of the result's longer words whose first five letters start a word of the input, if it has five.
pub(super) fn shared_words(input: &str, result: &str) -> Option<f32> {
    let stems = |text| {
        let long = words(text).filter(|word| word.len() >= 5);
        long.map(|word| word.chars().take(5).collect()).collect::<HashSet<String>>()
    };
    let (known, used) = (stems(input), stems(result));
    (used.len() >= 5).then(|| used.intersection(&known).count() as f32 / used.len() as f32)
}

/// The criteria ask only whether a figure is there at all.
pub(super) fn repeats_a_numeral_less(input: &str, result: &str) -> bool {
    let counts = |text| {
        let mut counts = HashMap::<String, usize>::new();
        let words = str::split(text, |it: char| !it.is_ascii_digit() && !".,".contains(it));
        for numeral in words.flat_map(digit_runs) {
            *counts.entry(numeral).or_default() += 1;
        }
        counts.remove("");
        counts
    };
    input.len() <= REPEATS_BYTES_MAX && {
        let before = counts(input);
        counts(result).iter().any(|(numeral, count)| before.get(numeral).is_some_and(|it| it > count))
    }
}

/// `1,000` is one run, as `1000` is. `1,1` is two, whether it is a list or a fraction.
fn digit_runs(word: &str) -> Vec<String> {
    let mut runs = Vec::<String>::new();
    for digits in word.split(['.', ',']) {
        match runs.last_mut() {
            Some(last) if digits.len() == 3 => last.push_str(digits),
            _ => runs.push(digits.into()),
        }
    }
    runs
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|it: char| !it.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}
