//! Readings that two figures have only together: ranges, sums, fractions, years and telephone numbers.

use std::collections::HashMap;

use super::lexicon::CURRENCIES;
use super::tokens::Line;
use super::units::{Named, UNITS};
use super::{Figure, ONE, Reading, Sense, numerals};
use crate::is_among;

const RANGE_WORDS: &str = "- – — to bis à a and und et y or oder ou o x × by";
/// A word, and a currency on either side of it.
const BETWEEN_MAX: usize = 4;
const GROUPS_MAX: usize = 8;
const GROUPED_DIGITS_MIN: usize = 7;

/// A figure, with what its neighbour may borrow.
#[derive(Default)]
pub struct Found {
    pub figure: Figure,
    pub start: usize,
    pub end: usize,
    /// Its readings before the unit was read.
    pub numbers: Vec<Reading>,
    pub scales: Vec<i128>,
    pub unit: Option<Named>,
}

pub fn join(line: &Line<'_>, first: &mut Found, second: &mut Found) {
    if second.start - first.end > BETWEEN_MAX {
        return;
    }
    let (money, words): (Vec<_>, Vec<_>) =
        (first.end..second.start).map(|at| line.word(at)).partition(|word| is_among(word, CURRENCIES));
    let between = match words[..] {
        [] => "",
        [word] => word,
        _ => return,
    };
    if is_among(between, RANGE_WORDS) && first.unit.is_none() {
        share_ending(line, first, second);
    }
    let (Some(left), Some(right)) = (first.numbers.first().copied(), second.numbers.first().copied()) else {
        return;
    };
    let is_plain = first.unit.is_none() && first.scales.is_empty();
    let is_spelt = !line.is_numeral(first.start) && !line.is_numeral(second.start);
    let bare = |amount: Option<i128>| amount.map(|amount| Reading::exact(Sense::Bare, amount));
    let is_between = |low: i128, high: i128, it: Reading| (low * ONE..=high * ONE).contains(&it.amount);
    let whole = match between {
        // `4€99`, `4 dollars and 99 cents`
        "" | "and" | "und" | "et" | "con" if !money.is_empty() && is_plain && is_between(1, 99, right) => {
            bare(left.amount.checked_add(right.amount / 100))
        }
        _ if !money.is_empty() => None,
        "/" | "⁄" if is_between(1, 99, left) && is_between(2, 100, right) && left.amount < right.amount => {
            bare(Some(left.amount * ONE / right.amount))
        }
        // `nineteen eighty-four`
        "" | "-" if is_spelt && is_plain && is_between(11, 20, left) && is_between(10, 99, right) => {
            bare(Some(left.amount * 100 + right.amount))
        }
        // `1億2000万`, `2 millions 500`
        "" if first.scales.first().is_some_and(|scale| right.amount / ONE < *scale) => {
            bare(left.amount.checked_add(right.amount))
        }
        _ => None,
    };
    let mut shared: Vec<_> = whole.into_iter().collect();
    if let (Some(whole), Some(named)) = (whole, &second.unit) {
        shared.extend(named.units.iter().map(|unit| Reading { sense: Sense::In(*unit), ..whole }));
    }
    if let (Some(large), Some(small)) = (&first.unit, &second.unit)
        && (between.is_empty() || is_among(between, ", and und et y"))
    {
        shared.extend(totals((left.amount, large), (right.amount, small)));
    }
    // `2019-20`
    if is_among(between, "- – /")
        && is_between(1_000, 2_999, left)
        && line.word(second.start).len() == 2
        && is_between(left.amount / ONE % 100 + 1, 99, right)
    {
        second.figure.readings.push(Reading::whole(left.amount / ONE / 100 * 100 + right.amount / ONE));
    }
    first.figure.readings.extend(&shared);
    second.figure.readings.extend(shared);
}

/// `5 ft 10 in` and `1 hour and 30 minutes`, in the smaller unit.
fn totals((left, large): (i128, &Named), (right, small): (i128, &Named)) -> Vec<Reading> {
    let total = |large: usize, small: usize| {
        let amount = left.checked_mul(UNITS[large].count_of(&UNITS[small])?)?.checked_add(right)?;
        Some(Reading { sense: Sense::In(small), amount, slack: numerals::half_place(amount).min(ONE / 2) })
    };
    large
        .units
        .iter()
        .flat_map(|large| small.units.iter().filter_map(move |small| total(*large, *small)))
        .collect()
}

/// By the token of each group, what groups of digits such as `(415) 555-0132` are when they are written as one.
pub fn digit_groups(line: &Line<'_>) -> HashMap<usize, Vec<Reading>> {
    let numerals: Vec<_> = (0..line.tokens.len()).filter(|at| line.is_numeral(*at)).collect();
    let is_linked = |left: &usize, right: &usize| {
        right - left <= 3 && (left + 1..*right).all(|at| is_among(line.word(at), "- ‑ – ( ) /"))
    };
    let mut joined = HashMap::<_, Vec<_>>::new();
    for groups in numerals.chunk_by(is_linked).filter(|groups| groups.len() <= GROUPS_MAX) {
        // The code of a country may be left out.
        let has_code = line.before(groups[0], 1) == "+";
        for groups in [groups].into_iter().chain(has_code.then(|| &groups[1..])) {
            let is_split =
                groups.len() > 1 || groups.iter().any(|at| line.word(*at).matches('.').count() > 1);
            let digits: String =
                groups.iter().flat_map(|at| line.word(*at).chars()).filter(char::is_ascii_digit).collect();
            if is_split && digits.len() >= GROUPED_DIGITS_MIN {
                let whole = numerals::reading(&digits, '.', 0);
                groups.iter().for_each(|at| joined.entry(*at).or_default().extend(whole));
            }
        }
    }
    joined
}

/// In `2 to 3 million miles`, the first figure may have the scale and the unit of the second.
fn share_ending(line: &Line<'_>, first: &mut Found, second: &Found) {
    let mut numbers = first.numbers.clone();
    if first.scales.is_empty() {
        numbers.extend(
            second.scales.iter().flat_map(|scale| first.numbers.iter().filter_map(|it| it.times(*scale))),
        );
    }
    let units = second.unit.iter().flat_map(|named| &named.units);
    let measures = units.flat_map(|unit| numbers.iter().map(|it| Reading { sense: Sense::In(*unit), ..*it }));
    first.figure.readings.extend(measures.chain(numbers.iter().copied()));
    // `3 to 5 pm`
    if second.figure.readings.iter().any(|it| it.sense == Sense::Clock)
        && let Some(hour) = line.integer(first.start).filter(|hour| *hour <= 24)
    {
        let hours = [hour % 24, if hour < 12 { hour + 12 } else { hour % 24 }];
        first.figure.readings.extend(hours.map(|hour| Reading::exact(Sense::Clock, hour * 60)));
        first.figure.readings.extend(hours.map(|hour| Reading::exact(Sense::Measured, hour * ONE)));
    }
}
