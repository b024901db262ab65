//! The words beside a number that change it: fractions, scales and hedges.

use super::lexicon::{self, HALVES, HEDGES, Word};
use super::tokens::Line;
use super::words::{self, Number};
use super::{ONE, Reading, Sense, numerals};
use crate::is_among;

/// `two and a half`, `two point five` and `three quarters`.
pub fn fractions(line: &Line<'_>, at: usize, number: &mut Number) {
    let Some(whole) = number.readings.first().map(|it| it.amount).filter(|it| (0..1_000 * ONE).contains(it))
    else {
        return;
    };
    let digit = |at: usize| match lexicon::word(line.word(at)) {
        Some(Word::Cardinal(digit @ 0..=9)) => Some(digit),
        _ => None,
    };
    let exact = |amount| Reading::exact(Sense::Bare, amount);
    let next = number.end + usize::from(line.word(number.end) == "-");
    if let Some(end) = line.phrase(number.end, HALVES) {
        (number.readings, number.end) = (vec![Reading::and_a_half(whole)], end);
    } else if !line.is_numeral(at)
        && is_among(line.word(number.end), "point komma virgule coma")
        && digit(number.end + 1).is_some()
    {
        let digits: Vec<_> = (number.end + 1..).take(9).map_while(digit).collect();
        let fraction = digits.iter().rev().fold(0, |sum, digit| (sum + digit * ONE) / 10);
        *number = Number {
            readings: vec![exact(whole + fraction)],
            end: number.end + 1 + digits.len(),
            is_certain: true,
        };
    } else if let Some(share) = lexicon::fraction(line.word(next)) {
        number.readings.push(exact(whole / ONE * share));
    }
}

/// Applies the scale words that follow `number`, and says by what they may multiply.
pub fn scale(line: &Line<'_>, at: usize, number: &mut Number, billions: &[i128]) -> Vec<i128> {
    let mut scales = Vec::new();
    // `half a million`, `a quarter of a million`
    let is_share = lexicon::fraction(line.before(number.end, 1)).is_some();
    let link = line.phrase(number.end, "of_a a de einer").filter(|_| is_share);
    let mut next = link.unwrap_or(number.end + usize::from(line.word(number.end) == "-"));
    for _ in 0..2 {
        let word = line.word(next);
        let factors = match lexicon::word(word) {
            _ if words::is_billion(word) => billions.to_vec(),
            _ if word == "百" => vec![100],
            Some(Word::Scale(scale)) if !word.starts_with("cent") => vec![scale],
            _ => break,
        };
        let so_far = scales.first().copied().unwrap_or(1);
        scales = factors.into_iter().map(|factor| factor * so_far).collect();
        next += 1;
        number.end = next;
    }
    let mut unscaled = Vec::new();
    if scales.is_empty() && line.is_numeral(at) {
        scales.extend(match line.word(number.end) {
            "k" => Some(1_000),
            "m" | "mm" if line.is_attached(number.end) || line.written(number.end..number.end + 1) == "M" => {
                Some(1_000_000)
            }
            "b" | "g" if line.written(number.end..number.end + 1).starts_with(['B', 'G']) => {
                Some(1_000_000_000)
            }
            "t" if is_among(line.before(at, 1), "$ € £") => Some(1_000_000_000_000),
            _ => None,
        });
        // A letter may be a unit too, though not that of a price.
        if !is_among(line.before(at, 1), "$ € £") {
            unscaled.clone_from(&number.readings);
        }
    }
    if !scales.is_empty() {
        let scaled =
            scales.iter().flat_map(|scale| number.readings.iter().map(|it| it.scaled(*scale).unwrap_or(*it)));
        number.readings = unscaled.into_iter().chain(scaled).collect();
    }
    scales
}

/// After a word such as `about`, the number may have been rounded.
pub fn hedge(line: &Line<'_>, at: usize, number: &mut Number) {
    if is_among(line.before(at, 1), HEDGES)
        || is_among(line.before(at, 1), "$ € £ . de") && is_among(line.before(at, 2), HEDGES)
    {
        // `about 2000` may be a year, so zeros allow no more than a tenth.
        for it in &mut number.readings {
            it.slack = it.slack.max(numerals::half_place(it.amount).min((it.amount / 10).max(ONE / 2)));
        }
    }
}
