//! Digits that claim no amount, and so are never lost or invented.

use std::sync::LazyLock;

use regex::Regex;

use super::lexicon::CURRENCIES;
use super::tokens::Line;
use crate::ranges::Ranges;
use crate::{citations, is_among, is_unspaced};

/// The time and the zone that a timestamp has only for its form's sake, `24/7`, and a heading's `$000`.
static FILLER: LazyLock<Regex> = LazyLock::new(|| {
    let (date, zone) = ("[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]", "(?:[+-][0-9]{2}:?[0-9]{2})?");
    let pattern = [
        format!(r"{date}((?:00:00(?::00)?|23:59:59)(?:\.[09]+)?{zone})(?:[^:0-9]|$)"),
        format!(r"{date}[0-9]{{2}}:[0-9]{{2}}(?:(:00(?:\.0+)?{zone})|(?::[0-9.]+)?({zone}))"),
        r"(?:^|[^/0-9])(24 ?[/x×] ?7(?:[/x×]365)?)(?:[^/0-9]|$)|[$€£'’(](000)s?(?:[^0-9]|$)".into(),
    ];
    Regex::new(&pattern.join("|")).expect("the pattern is fixed")
});

/// The bytes of `line` that cite a line, fill a form or number a table's row. `row` is the last such number.
pub fn places(line: &Line<'_>, row: &mut i128) -> Ranges<usize> {
    let mut places = Vec::new();
    if line.tokens.iter().any(|token| token.is_numeral) {
        places.extend(citations::places(line.text));
        for found in FILLER.captures_iter(line.text) {
            places.extend(found.iter().skip(1).flatten().map(|it| it.range()));
        }
    }
    let start = usize::from(line.word(0) == "|");
    let mut cell = (start..start + 8).filter(|at| !is_among(line.word(*at), "* _ # . )"));
    if let (Some(at), Some(end)) = (cell.next(), cell.next())
        && line.word(end) == "|"
        && let Some(number) = line.integer(at).filter(|it| *it <= 1 || *it == *row + 1)
    {
        *row = number;
        places.push(line.tokens[at].place.clone());
    }
    places.into_iter().filter(|it| !it.is_empty()).map(|it| (it.start, it.end - 1)).collect()
}

/// Whether a numeral numbers an item or a note, or is part of a name like `H2O`.
pub fn is_label(line: &Line<'_>, at: usize) -> bool {
    let (text, before, after) = (line.word(at), line.before(at, 1), line.word(at + 1));
    let is_name = line.is_attached(at)
        && before.starts_with(|it: char| it.is_alphabetic() && !is_unspaced(it))
        && before.chars().all(|it| it < '\u{590}')
        && !is_among(before, CURRENCIES)
        && !(before == "t" && after == ":");
    let is_small = text.split('.').all(|part| part.len() <= 2) && !text.contains(',');
    let is_first =
        at <= 8 && (0..at).all(|it| is_among(line.word(it), "# * - > ( _ • step schritt étape paso"));
    let is_closed =
        line.is_attached(at + 1) && (is_among(after, ". ) 、") || after == ":" && !line.is_attached(at + 2));
    let is_item = is_first
        && (is_small || text.len() == 3)
        && (is_closed && at + 2 < line.tokens.len() || before == "#" && !line.is_attached(at));
    let is_note = is_small
        && (is_among(before, "[ ^") && after == "]" || text.len() == 1 && before == "(" && after == ")");
    let is_hunk = line.text.starts_with("@@ -")
        || line.text.starts_with("index ") && line.text.len() < 100 && line.text.contains("..");
    is_name || is_item || is_note || is_hunk
}
