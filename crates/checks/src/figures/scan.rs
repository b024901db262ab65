//! Finds the figures of a text, each with its scale and its unit.

use super::context::Context;
use super::lexicon::{self, HALVES, Word};
use super::neighbours::{self, Found};
use super::tokens::Line;
use super::units::{self, Named, Quantity, UNITS};
use super::words::{self, Number};
use super::{Figure, ONE, Reading, Sense, clock, digits, idioms, labels, modifiers, numerals};
use crate::is_among;

const CENTS: &str = "cent cents centimes centavos céntimos ¢";
/// A larger amount may overflow in another unit, so it stays a bare number too.
const CONVERTIBLE_MAX: i128 = ONE * ONE;

pub fn scan(text: &str, context: &Context, keep: &mut impl FnMut(Figure)) {
    let mut row = 0;
    for line in text.lines().map(Line::of) {
        let (labelled, joined) = (labels::places(&line, &mut row), neighbours::digit_groups(&line));
        let (mut at, mut previous) = (0, None::<Found>);
        while at < line.tokens.len() {
            let meant = idioms::readings(&line, at);
            let idiom = || (!meant.is_empty()).then(|| Found { start: at, end: at + 1, ..Found::default() });
            let Some(mut found) = figure(&line, at, context).or_else(idiom) else {
                at += 1;
                continue;
            };
            found.figure.readings.extend(meant.iter().chain(joined.get(&at).into_iter().flatten()));
            let place = line.tokens[at].place.start;
            if labelled.overlaps(place, place) || line.is_numeral(at) && labels::is_label(&line, at) {
                found.figure.is_certain = false;
            }
            at = found.end;
            if let Some(mut previous) = previous.take() {
                neighbours::join(&line, &mut previous, &mut found);
                keep(previous.figure);
            }
            previous = Some(found);
        }
        if let Some(last) = previous {
            keep(last.figure);
        }
    }
}

/// Its key may end in its unit or its scale, as `distance_km` does.
pub fn json_number(text: &str, key: &str, context: &Context) -> Figure {
    let digits = text.trim_start_matches('-');
    let (digits, exponent) = digits.split_once('e').unwrap_or((digits, "0"));
    let number = numerals::reading(digits, '.', exponent.parse().unwrap_or(0));
    let mut readings: Vec<_> = number.into_iter().collect();
    readings.extend(context.scaled(number.as_slice()));
    // Every item of a list has its key, however long that is.
    let key = &key[key.ceil_char_boundary(key.len().saturating_sub(40))..];
    let last = key.rsplit(['_', '-', ' ']).next().unwrap_or_default();
    let last = last
        .rfind(char::is_uppercase)
        .filter(|_| last.contains(char::is_lowercase))
        .map_or(last, |at| &last[at..]);
    if let Some(number) = number.filter(|_| last.len() < 20) {
        let line = Line::of(last);
        if let Some(Word::Scale(scale)) = lexicon::word(line.word(0)) {
            readings.extend(number.times(scale));
        }
        if is_among(line.word(0), "cents percent pct") {
            readings.push(hundredth(number));
        }
        if let Some(named) = units::named(&line, 0) {
            readings.extend(measures(&[number], &named, text.starts_with('-')));
        }
    }
    // Prose says these without a figure: `a desk`, `free`.
    let is_certain = !number.is_some_and(|it| it.sense == Sense::Bare && [0, ONE].contains(&it.amount));
    Figure { written: text.into(), readings, is_certain, parts: Vec::new() }
}

fn figure(line: &Line<'_>, at: usize, context: &Context) -> Option<Found> {
    let billions = context.billions;
    if let Some(reading) = clock::named_time(line.word(at)) {
        let figure = Figure { readings: vec![reading], ..Figure::default() };
        return Some(Found { figure, start: at, end: at + 1, ..Found::default() });
    }
    let (mut number, parts) = if line.is_numeral(at) {
        digits::number(line, at)
    } else {
        (words::number(line, at, billions)?, Vec::new())
    };
    let hour = number
        .readings
        .first()
        .filter(|_| !line.is_numeral(at) && number.end == at + 1)
        .map(|it| it.amount / ONE);
    if let Some((mut figure, end)) = clock::time(line, at, hour) {
        figure.is_certain = number.is_certain;
        return Some(Found { figure, start: at, end, ..Found::default() });
    }
    modifiers::fractions(line, at, &mut number);
    let scales = modifiers::scale(line, at, &mut number, billions);
    modifiers::hedge(line, at, &mut number);
    let Number { readings: numbers, mut end, is_certain } = number;
    let mut readings = numbers.clone();
    let after = end
        + usize::from(
            is_among(line.word(end), "- de of") || is_among(line.word(end), "a an") && !line.is_numeral(at),
        );
    let unit = units::named(line, after);
    let is_share = unit.as_ref().is_some_and(|it| UNITS[it.units[0]].quantity == Quantity::Share);
    if scales.is_empty() && line.is_numeral(at) && !is_share {
        readings.extend(context.scaled(&numbers));
    }
    if let Some(cents) = line.phrase(end, CENTS) {
        readings.extend(numbers.iter().copied().map(hundredth));
        end = cents;
    } else if let Some(named) = &unit {
        if is_share {
            readings.extend(numbers.iter().copied().map(hundredth));
        }
        // The `m` of `5m` may be a scale.
        let is_doubtful = named.is_doubtful || !scales.is_empty() && is_among(line.word(after), "m g t");
        if !is_doubtful && after == end && numbers.iter().all(|it| it.amount < CONVERTIBLE_MAX) {
            readings
                .iter_mut()
                .filter(|it| it.sense == Sense::Bare)
                .for_each(|it| it.sense = Sense::Measured);
        }
        let is_negative = is_among(line.before(at, 1), "- − – minus moins menos")
            && !(line.is_attached(at - 1) && line.is_numeral(at.wrapping_sub(2)));
        readings.extend(measures(
            &numbers,
            named,
            is_negative || line.phrase(named.end, "below unter").is_some(),
        ));
        end = named.end;
        // `an hour and a half`
        if let Some(half) = line.phrase(end, HALVES) {
            let more: Vec<_> = numbers
                .iter()
                .map(|it| Reading::exact(it.sense, it.amount.saturating_add(ONE / 2)))
                .collect();
            readings.extend(measures(&more, named, false).chain(more.iter().copied()));
            end = half;
        }
    }
    readings.extend(digits::years(line, at));
    let figure = Figure { written: line.written(at..end).into(), readings, is_certain, parts };
    Some(Found { figure, start: at, end, numbers, scales, unit })
}

fn hundredth(number: Reading) -> Reading {
    Reading { amount: number.amount / 100, slack: number.slack / 100, ..number }
}

fn measures<'a>(
    numbers: &'a [Reading],
    named: &'a Named,
    is_negative: bool,
) -> impl Iterator<Item = Reading> + 'a {
    named.units.iter().flat_map(move |unit| {
        let sign = if is_negative && UNITS[*unit].quantity == Quantity::Temperature { -1 } else { 1 };
        numbers.iter().map(move |it| match it.sense {
            Sense::Digits => *it,
            _ => Reading { sense: Sense::In(*unit), amount: it.amount * sign, ..*it },
        })
    })
}
