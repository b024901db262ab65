//! Finds the figures of a text, each with its scale and its unit.

use super::context::Context;
use super::lexicon::{self, HEDGES, Word};
use super::neighbours::{self, Found};
use super::tokens::Line;
use super::units::{self, Named, Quantity, UNITS};
use super::words::{self, Number};
use super::{Figure, ONE, Reading, Sense, clock, idioms, labels, numerals};
use crate::is_among;

const CENTS: &str = "cent cents centimes centavos céntimos ¢";
/// A larger amount may overflow in another unit, so it stays a bare number too.
const CONVERTIBLE_MAX: i128 = ONE * ONE;
const HALVES: &str = "and_a_half et_demi et_demie y_medio y_media ½";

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
        numeral(line, at)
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
    fractions(line, at, &mut number);
    let scales = scale(line, at, &mut number, billions);
    if is_among(line.before(at, 1), HEDGES)
        || is_among(line.before(at, 1), "$ € £ . de") && is_among(line.before(at, 2), HEDGES)
    {
        // `about 2000` may be a year, so zeros allow no more than a tenth.
        for it in &mut number.readings {
            it.slack = it.slack.max(numerals::half_place(it.amount).min((it.amount / 10).max(ONE / 2)));
        }
    }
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
    readings.extend(years(line, at));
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

/// The numeral at `at`, and the figures that it may consist of.
fn numeral(line: &Line<'_>, at: usize) -> (Number, Vec<Figure>) {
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

/// `two and a half`, `two point five` and `three quarters`.
fn fractions(line: &Line<'_>, at: usize, number: &mut Number) {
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
fn scale(line: &Line<'_>, at: usize, number: &mut Number, billions: &[i128]) -> Vec<i128> {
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

/// Decades, centuries and years with or without their first two digits.
fn years(line: &Line<'_>, at: usize) -> Vec<Reading> {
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
