//! Reads a number that is written in digits, by what stands around it.

use super::lexicon::{self, Word};
use super::tokens::Line;
use super::words::Number;
use super::{Figure, Reading, numerals};
use crate::is_among;

/// The numeral at `at`, and the figures that it may consist of.
pub fn number(line: &Line<'_>, at: usize) -> (Number, Vec<Figure>) {
    let text = line.word(at);
    let (exponent, end) = exponent(line, at + 1).unwrap_or((0, at + 1));
    let is_fraction = line.before(at, 1) == "."
        && line.is_attached(at)
        && (!line.is_attached(at - 1) || is_among(line.before(at, 2), "$ ( ="));
    let mut readings = numerals::readings(text, exponent);
    if is_fraction {
        readings.extend(numerals::reading(&format!("0.{text}"), '.', exponent));
    }
    let is_field = line.tokens.len() == 1
        || is_among(line.before(at, 1), ", [") && line.is_attached(at)
        || line.word(end) == "," && line.is_attached(end + 1);
    let is_date = text.len() == 5
        && text.find('.') == Some(2)
        && line.word(end) == "."
        && line.word(end + 1).starts_with(char::is_alphabetic)
        && is_among(line.before(at, 1), "am vom bis zum den ab");
    let pieces: Vec<_> = if text.contains(' ') {
        text.split(' ').collect()
    } else if text.contains(',') && (is_field || readings.is_empty()) {
        text.split(',').collect()
    } else if readings.is_empty() || is_date {
        vec![text]
    } else {
        Vec::new()
    };
    let mut parts = Vec::new();
    for piece in pieces {
        let is_whole = !is_date && !numerals::readings(piece, 0).is_empty();
        let smaller: Vec<_> = if is_whole { vec![piece] } else { piece.split(['.', ',', '\'']).collect() };
        for (place, digits) in smaller.iter().enumerate() {
            let mut readings = numerals::readings(digits, 0);
            if place == 2 && digits.len() == 2 {
                readings.extend(digits.parse().into_iter().flat_map(centuries));
            }
            parts.push(Figure { readings, is_certain: true, ..Figure::default() });
        }
    }
    (Number { readings, end, is_certain: true }, parts)
}

/// As in `1.5e6` and `3 × 10^8`.
fn exponent(line: &Line<'_>, at: usize) -> Option<(i64, usize)> {
    let letter = (line.word(at) == "e" && line.is_attached(at) && line.is_attached(at + 1)).then_some(at + 1);
    let start = letter.or_else(|| line.phrase(at, "×_10_^ x_10_^ *_10_^"))?;
    let digits = start + usize::from(is_among(line.word(start), "- + −"));
    let power = line.integer(digits).filter(|it| *it < 400)? as i64;
    Some((if is_among(line.word(start), "- −") { -power } else { power }, digits + 1))
}

/// Decades, centuries and years with or without their first two digits.
pub fn years(line: &Line<'_>, at: usize) -> Vec<Reading> {
    let Some(year) = line.integer(at) else { return Vec::new() };
    let is_decade = year % 10 == 0
        && (line.is_attached(at + 1) && line.phrase(at + 1, "s er ern '_s ’_s").is_some()
            || is_among(line.before(at, 1), "années años")
            || line.phrase(at.wrapping_sub(2), "década_de").is_some());
    let is_short = is_among(line.before(at, 1), "' ’ fy")
        || line.before(at, 1) == "/" && line.before(at, 3) == "/"
        || line.before(at, 1) == "-"
            && matches!(lexicon::word(line.before(at, 2)), Some(Word::Related(..=12)));
    match line.word(at).len() {
        2 if is_decade || is_short => centuries(year).to_vec(),
        4 if is_decade && year % 100 == 0 => vec![Reading::whole(year / 100 + 1)],
        4 if is_decade => vec![Reading::whole(year % 100)],
        _ => Vec::new(),
    }
}

fn centuries(year: i128) -> [Reading; 2] {
    [Reading::whole(1_900 + year), Reading::whole(2_000 + year)]
}
