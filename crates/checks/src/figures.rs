//! Compares the figures of two documents.
//!
//! A figure has every reading that its spelling allows, and is found if any of them is. Amounts are fixed-point
//! integers. Those of the input are points, and those of the result are ranges as wide as their rounding.

mod clock;
mod context;
mod digits;
mod idioms;
mod labels;
mod lexicon;
mod modifiers;
mod neighbours;
mod numerals;
mod scan;
mod tokens;
mod units;
mod words;

use std::collections::{BTreeSet, HashSet};

use self::context::Context;
use self::units::UNITS;
use crate::content::Content;
use crate::ranges::Ranges;
use crate::{citations, shortened};

/// The amount 1.
const ONE: i128 = 1_000_000_000_000;
const NAMED_MAX: usize = 5;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Figure {
    written: String,
    readings: Vec<Reading>,
    /// Otherwise it may be no figure at all. It then answers for one on the other side, and needs no answer itself.
    is_certain: bool,
    /// What it is if it is several figures, as `100 200` may be.
    parts: Vec<Figure>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Reading {
    sense: Sense,
    amount: i128,
    /// How far from `amount` the figure that was rounded to it may be.
    slack: i128,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Sense {
    Bare,
    /// The number before a unit. It answers only a bare number, so that 5 km is not 5 miles.
    Measured,
    /// By its place in [`UNITS`].
    In(usize),
    /// Minutes since midnight.
    Clock,
    /// A digest of digits that no amount can hold.
    Digits,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    Result,
}

type Point = (Sense, i128);

impl Reading {
    fn exact(sense: Sense, amount: i128) -> Self {
        Self { sense, amount, slack: 0 }
    }

    fn whole(number: i128) -> Self {
        Self::exact(Sense::Bare, number * ONE)
    }

    /// In words, it is rounded to halves.
    fn and_a_half(whole: i128) -> Self {
        let amount = whole + ONE / 2;
        Self { sense: Sense::Bare, amount, slack: (ONE / 4).min(amount / 20) }
    }

    /// A scale rounds even a whole number.
    fn scaled(self, scale: i128) -> Option<Self> {
        let slack = if self.slack > 0 { self.slack } else { (ONE / 2).min(self.amount / 20) };
        Self { slack, ..self }.times(scale)
    }

    fn times(self, factor: i128) -> Option<Self> {
        Some(Self {
            amount: self.amount.checked_mul(factor)?,
            slack: self.slack.checked_mul(factor)?,
            ..self
        })
    }

    /// Readings of the two sides agree where their ranges overlap. Only the input's `units` are converted to.
    fn ranges(self, side: Side, units: &BTreeSet<usize>) -> Vec<(Point, Point)> {
        let around = |sense, slack: i128| {
            ((sense, self.amount.saturating_sub(slack)), (sense, self.amount.saturating_add(slack)))
        };
        match (side, self.sense) {
            (Side::Input, Sense::In(unit)) => {
                let base = UNITS[unit].in_base(self.amount).map(|base| (self.sense, base));
                base.map(|point| (point, point)).into_iter().collect()
            }
            (Side::Input, sense) => vec![around(sense, 0)],
            (Side::Result, Sense::Bare) => {
                vec![around(Sense::Bare, self.slack), around(Sense::Measured, self.slack)]
            }
            (Side::Result, Sense::Measured) => vec![around(Sense::Bare, self.slack)],
            (Side::Result, Sense::In(own)) => {
                let unit = &UNITS[own];
                let converted = self.slack.max(numerals::implied_slack(self.amount));
                let range = |other: usize| {
                    let (low, high) = around(self.sense, if other == own { self.slack } else { converted });
                    Some((
                        (Sense::In(other), unit.in_base(low.1)?),
                        (Sense::In(other), unit.in_base(high.1)?),
                    ))
                };
                units
                    .iter()
                    .copied()
                    .filter(|it| UNITS[*it].quantity == unit.quantity)
                    .filter_map(range)
                    .collect()
            }
            (Side::Result, sense) => vec![around(sense, 0)],
        }
    }
}

impl Figure {
    fn is_in(&self, side: Side, units: &BTreeSet<usize>, other: &Ranges<Point>) -> bool {
        self.readings
            .iter()
            .flat_map(|it| it.ranges(side, units))
            .any(|(low, high)| other.overlaps(low, high))
            || !self.parts.is_empty()
                && self.parts.iter().all(|it| !it.is_certain || it.is_in(side, units, other))
    }
}

pub fn check_kept(input: &Content<'_>, result: &Content<'_>) -> Result<(), String> {
    let lost = unanswered(input, Side::Input, result, Side::Result);
    lost.map_or(Ok(()), |lost| Err(format!("the result lacks figures of the input: {lost}")))
}

pub fn check_none_invented(input: &Content<'_>, result: &Content<'_>) -> Result<(), String> {
    let new = unanswered(result, Side::Result, input, Side::Input);
    new.map_or(Ok(()), |new| Err(format!("the result has figures that the input lacks: {new}")))
}

fn unanswered(asking: &Content<'_>, side: Side, answering: &Content<'_>, other: Side) -> Option<String> {
    let (questions, answers) = (figures(asking), figures(answering));
    let of_input = if side == Side::Input { &questions } else { &answers };
    let unit = |it: &Reading| if let Sense::In(unit) = it.sense { Some(unit) } else { None };
    let units = of_input.iter().flat_map(|it| &it.readings).filter_map(unit).collect();
    let readings = answers.iter().flat_map(|it| it.parts.iter().chain([it])).flat_map(|it| &it.readings);
    let answers: Ranges<Point> = readings.flat_map(|reading| reading.ranges(other, &units)).collect();
    let mut left = questions.iter().filter(|it| it.is_certain && !it.is_in(side, &units, &answers));
    let named: Vec<_> = left.by_ref().take(NAMED_MAX).map(|it| format!("`{}`", it.written)).collect();
    let more = match left.count() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    (!named.is_empty()).then(|| named.join(", ") + &more)
}

/// Each once, in their order.
fn figures(content: &Content<'_>) -> Vec<Figure> {
    let (pieces, mut keys) = (content.pieces(), content.keys());
    keys.sort_unstable();
    keys.dedup();
    let context = Context::of(&content.raw, pieces.iter().map(|it| &*it.text).chain(keys.iter().copied()));
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    let mut keep = |mut figure: Figure, counts: bool| {
        figure.is_certain &= counts;
        figure.written = shortened(&figure.written, 30);
        if seen.insert(figure.clone()) {
            found.push(figure);
        }
    };
    for piece in &pieces {
        let counts = !citations::is_line_key(piece.key);
        if piece.is_number {
            keep(scan::json_number(&piece.text, piece.key, &context), counts);
        } else {
            scan::scan(&piece.text, &context, &mut |figure| keep(figure, counts));
        }
    }
    keys.into_iter().for_each(|key| scan::scan(key, &context, &mut |figure| keep(figure, false)));
    found
}
