//! Reads a number that is written in words.

use super::lexicon::{self, HOMONYMS, Word};
use super::tokens::Line;
use super::{ONE, Reading, Sense};
use crate::is_among;

const TOKENS_MAX: usize = 48;

/// A number, in digits or in words, up to the token `end`.
#[derive(Default)]
pub struct Number {
    pub readings: Vec<Reading>,
    pub end: usize,
    pub is_certain: bool,
}

pub fn number(line: &Line<'_>, at: usize, billions: &[i128]) -> Option<Number> {
    let word = line.word(at);
    let mut number = cardinal(line, at, billions[0]).or_else(|| loose(line, at))?;
    if let (Some(long), true) = (billions.get(1), (at..number.end).any(|it| is_billion(line.word(it)))) {
        number.readings.extend(cardinal(line, at, *long).unwrap_or_default().readings);
    }
    let others = lexicon::other_amounts(word).iter().copied().chain(lexicon::fraction(word));
    if number.end == at + 1 {
        number.readings.extend(others.map(|amount| Reading::exact(Sense::Bare, amount)));
    }
    Some(number)
}

pub fn is_billion(word: &str) -> bool {
    matches!(word, "billion" | "billions")
}

/// A word that only may stand for a number.
fn loose(line: &Line<'_>, at: usize) -> Option<Number> {
    let word = line.word(at);
    let stem =
        || ["e", "en", "er", "es", "em", "ens"].iter().find_map(|it| lexicon::word(word.strip_suffix(it)?));
    let amount = match lexicon::word(word).or_else(|| lexicon::word(word.strip_suffix("fold")?)) {
        Some(Word::Related(number) | Word::Cardinal(number)) => Some(number * ONE),
        Some(_) => None,
        None if word == "anderthalb" => Some(ONE * 3 / 2),
        None if !lexicon::other_amounts(word).is_empty() => None,
        None if matches!(word, "a" | "an") && super::units::named(line, at + 1).is_some() => Some(ONE),
        None => Some(match (lexicon::german(word), stem()) {
            (Some((number, rest)), _) if rest.starts_with("einhalb") => {
                return Some(Number {
                    readings: vec![Reading::and_a_half(number * ONE)],
                    end: at + 1,
                    is_certain: false,
                });
            }
            (Some((number, _)), _) | (_, Some(Word::Related(number))) => number * ONE,
            _ => return None,
        }),
    };
    let readings = amount.map(|amount| Reading::exact(Sense::Bare, amount)).into_iter().collect();
    Some(Number { readings, end: at + 1, is_certain: false })
}

#[derive(Clone, Copy, Default)]
struct Sum {
    /// What scales of a thousand and more have closed.
    closed: i128,
    group: i128,
    last_scale: i128,
    /// What comes next is less than this.
    room: i128,
    end: usize,
}

fn cardinal(line: &Line<'_>, start: usize, billion: i128) -> Option<Number> {
    let mut sum = Sum { room: i128::MAX, end: start, ..Sum::default() };
    // Where to stop if what follows `and` is a number of its own: `between one hundred and two hundred`.
    let mut before_and = None;
    let (mut has_cardinal, mut is_ordinal) = (false, false);
    while sum.end < start + TOKENS_MAX && !is_ordinal {
        let is_first = sum.end == start;
        let mut at = sum.end + usize::from(!is_first && line.word(sum.end) == "-");
        if !is_first && is_among(line.word(at), "and et y und") {
            before_and = Some(sum);
            at += 1 + usize::from(line.word(at + 1) == "-");
        }
        let follows_and = before_and.is_some_and(|it| it.end == sum.end);
        let text = line.word(at);
        let compound = || lexicon::german(text).filter(|it| it.1.is_empty()).map(|it| Word::Cardinal(it.0));
        let is_article = is_first
            && text == "a"
            && (is_billion(line.word(at + 1))
                || is_among(line.word(at + 1), "hundred thousand million trillion dozen"));
        let word = match text {
            _ if is_article => Some(Word::Cardinal(1)),
            _ if is_billion(text) => Some(Word::Scale(billion)),
            "unième" => Some(Word::Related(1)),
            _ => lexicon::word(text).or_else(compound),
        };
        let previous = line.before(sum.end, 1);
        match word {
            Some(Word::Cardinal(20)) if previous == "quatre" && !is_first && !follows_and => {
                (sum.group, sum.room) = (sum.group + 76, 20);
            }
            Some(Word::Cardinal(number)) if number < sum.room && (is_first || number > 0) => {
                // Only French and Spanish put `and` after tens.
                if follows_and && sum.room <= 20 && is_among(line.word(sum.end), "and und") {
                    break;
                }
                sum.group += number;
                sum.room = match (text, number) {
                    ("soixante", _) => 20,
                    ("dix", _) => 10,
                    (_, 100..) if number % 100 == 0 => 100,
                    (_, 20..) if number % 10 == 0 => 10,
                    _ => 0,
                };
                has_cardinal = true;
            }
            Some(Word::Related(number)) if !is_first && number < sum.room && is_ordinal_word(text) => {
                (sum.group, is_ordinal) = (sum.group + number, true);
            }
            // English cents are money.
            Some(Word::Scale(100)) if text.starts_with("cent") && !is_first && !is_french(previous) => break,
            Some(Word::Scale(scale)) if !follows_and => {
                if scale < 1_000 && sum.group < 100 {
                    sum.group = sum.group.max(1) * scale;
                } else if scale >= 1_000 && (sum.last_scale == 0 || scale < sum.last_scale) {
                    (sum.closed, sum.group) = (sum.closed + sum.group.max(1).checked_mul(scale)?, 0);
                } else if scale > sum.last_scale && scale >= 1_000 && before_and.is_none() {
                    (sum.closed, sum.group) = ((sum.closed + sum.group).checked_mul(scale)?, 0);
                } else {
                    sum = before_and.unwrap_or(sum);
                    break;
                }
                sum.room = if scale == 12 { 0 } else { scale };
                sum.last_scale = if scale >= 1_000 { scale } else { sum.last_scale };
            }
            _ => break,
        }
        sum.end = at + 1;
    }
    if sum.end == start {
        return None;
    }
    let total = sum.closed + sum.group;
    let is_homonym = sum.end == start + 1 && is_among(line.word(start), HOMONYMS);
    let mut readings = vec![Reading::exact(Sense::Bare, total.checked_mul(ONE)?)];
    // `twenty second` may be an ordinal, or twenty seconds.
    if is_ordinal {
        readings.extend(lexicon::word(line.word(start)).and_then(|word| match word {
            Word::Cardinal(number) if line.before(sum.end, 1) == "second" => Some(Reading::whole(number)),
            _ => None,
        }));
    }
    Some(Number { readings, end: sum.end, is_certain: has_cardinal && total > 2 && !is_homonym })
}

fn is_ordinal_word(text: &str) -> bool {
    is_among(text, "first second third") || text.ends_with("th") || text.ends_with("ième")
}

fn is_french(word: &str) -> bool {
    is_among(word, "deux trois quatre cinq sept huit neuf mille onze douze quinze")
}
