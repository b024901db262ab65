//! What a whole document says of its figures.

use std::collections::BTreeSet;

use super::lexicon::{self, CURRENCIES, Word};
use super::tokens::Line;
use super::{Reading, Sense, words};
use crate::is_among;

pub struct Context {
    pub billions: &'static [i128],
    /// Those that headings and notes give, as `in $ millions` does.
    scales: BTreeSet<i128>,
}

impl Context {
    pub fn of<'a>(raw: &str, texts: impl Iterator<Item = &'a str>) -> Self {
        let (billions, mut scales) = (lexicon::billions(raw), BTreeSet::new());
        for line in texts.flat_map(str::lines).map(Line::of) {
            (0..line.tokens.len()).for_each(|at| scales.extend(heading(&line, at, billions)));
        }
        Self { billions, scales }
    }

    /// What else `numbers` may mean, if they have no scale of their own.
    pub fn scaled(&self, numbers: &[Reading]) -> Vec<Reading> {
        let plain = numbers.iter().filter(|it| it.sense == Sense::Bare);
        plain.flat_map(|it| self.scales.iter().filter_map(|scale| it.scaled(*scale))).collect()
    }
}

/// The scale at `at`, if it belongs to no number.
fn heading(line: &Line<'_>, at: usize, billions: &[i128]) -> Vec<i128> {
    let (word, before, after) = (line.word(at), line.before(at, 1), line.word(at + 1));
    let is_money = |word: &str| is_among(word, CURRENCIES);
    let has_currency = || is_money(before) || is_money(after);
    let scales = match (word, lexicon::word(word)) {
        ("thousands" | "milliers" | "teur" | "000", _) => vec![1_000],
        ("miles", _) if after == "de" => vec![1_000],
        ("k", _) if has_currency() => vec![1_000],
        ("m" | "mm", _) if has_currency() => vec![1_000_000],
        ("b", _) if has_currency() => vec![1_000_000_000],
        ("trillions", _) => vec![1_000_000_000_000],
        (_, Some(Word::Scale(scale @ 1_000..))) => vec![scale],
        _ if words::is_billion(word) => billions.to_vec(),
        _ => return Vec::new(),
    };
    let is_announced = before.is_empty()
        || is_among(before, "in en ( [ | , : ' ’")
        || is_money(before) && !line.is_numeral(at.wrapping_sub(2));
    // `in millions of homes`
    let counts_things = is_among(after, "of de d von") && !(2..=4).any(|it| is_money(line.word(at + it)));
    let is_heading = is_announced && (!counts_things || is_among(line.before(at, 2), "( |"));
    if is_heading { scales } else { Vec::new() }
}
