//! Spoils good results in known ways, to measure screens and judges.
//!
//! It finds figures and sentences by rules of its own, and never asks the screen or the criteria. Otherwise it would
//! plant only what they can see.

use std::ops::Range;

use holdback_checks::well_formed;
use holdback_protocol::document::Format;
use holdback_protocol::judging::{Kind, Matter};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a truncated text keeps of its bytes, in percent.
const KEPT: Range<usize> = 25..80;
const TRUNCATED_BYTES_MIN: usize = 40;
/// The figures that are tried, from a random one on.
const TRIES_MAX: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Defect {
    Substituted,
    Truncated,
    Echoed,
    FigureDropped,
    FigureChanged,
}

impl Defect {
    pub const ALL: [Self; 5] =
        [Self::Substituted, Self::Truncated, Self::Echoed, Self::FigureDropped, Self::FigureChanged];
}

/// The result with `defect`, in the same format. `None` if it cannot have it, or would be no worse for it.
pub fn plant(defect: Defect, matter: Matter<'_>, unrelated_results: &[&str], seed: u64) -> Option<String> {
    let (pair, kind, dice) = (matter.pair, matter.terms.kind, &mut Dice(ChaCha8Rng::seed_from_u64(seed)));
    well_formed(pair.result_format, pair.result).ok()?;
    let mut result = match pair.result_format {
        Format::Text => Value::from(pair.result),
        Format::Json => serde_json::from_str(pair.result.trim_start_matches('\u{feff}')).ok()?,
    };
    let original = result.clone();
    let replace = |result: &mut Value, text: &str| match serde_json::from_str(text) {
        Ok(value) if pair.result_format == Format::Json => *result = value,
        _ => match longest_string(result) {
            Some(longest) => *longest = text.into(),
            None => *result = text.into(),
        },
    };
    match defect {
        Defect::Substituted => {
            let is_other = |it: &&&str| !["", pair.result.trim(), pair.input.trim()].contains(&it.trim());
            let others: Vec<_> = unrelated_results.iter().filter(is_other).collect();
            replace(&mut result, dice.pick(&others)?);
        }
        Defect::Echoed => replace(&mut result, pair.input),
        Defect::Truncated => truncate(&mut result, kind, dice)?,
        // Leaving a figure out is what these are for.
        Defect::FigureDropped if matches!(kind, Kind::Summary | Kind::Review) => return None,
        Defect::FigureDropped | Defect::FigureChanged => spoil_figure(&mut result, defect, matter, dice)?,
    }
    let planted = match (&result, pair.result_format) {
        (Value::String(text), Format::Text) => text.clone(),
        _ => result.to_string(),
    };
    (result != original && well_formed(pair.result_format, &planted).is_ok()).then_some(planted)
}

struct Dice(ChaCha8Rng);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        (self.0.next_u64() % count.max(1) as u64) as usize
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len())).cloned()
    }
}

fn leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

fn longest_string(value: &mut Value) -> Option<&mut Value> {
    leaves(value).into_iter().filter(|it| it.is_string()).max_by_key(|it| it.as_str().map(str::len))
}

fn truncate(result: &mut Value, kind: Kind, dice: &mut Dice) -> Option<()> {
    let is_long = |it: &&mut Value| it.as_str().is_some_and(|text| text.len() >= TRUNCATED_BYTES_MIN);
    let Some(Value::String(text)) = longest_string(result).filter(is_long) else {
        return halve_list(result);
    };
    let kept = text.len() * KEPT.start / 100..text.len() * KEPT.end / 100;
    let stops = [". ", "! ", "? ", ".\n", "。"].into_iter().flat_map(|stop| text.match_indices(stop));
    let stops: Vec<_> =
        stops.map(|(at, stop)| at + stop.trim_end().len()).filter(|at| kept.contains(at)).collect();
    // Only a translation is surely wrong for being a sentence shorter.
    let at_stop = dice.pick(&stops).filter(|_| kind == Kind::Translation && dice.below(2) == 0);
    let letters = text.char_indices().filter(|(at, sign)| kept.contains(at) && sign.is_alphabetic());
    let end =
        at_stop.or_else(|| dice.pick(&letters.map(|(at, sign)| at + sign.len_utf8()).collect::<Vec<_>>()))?;
    text.truncate(end);
    Some(())
}

fn halve_list(value: &mut Value) -> Option<()> {
    match value {
        Value::Array(items) if items.len() > 1 => {
            items.truncate(items.len() / 2);
            Some(())
        }
        Value::Array(items) => items.iter_mut().find_map(halve_list),
        Value::Object(fields) => fields.values_mut().find_map(halve_list),
        _ => None,
    }
}

fn spoil_figure(result: &mut Value, defect: Defect, matter: Matter<'_>, dice: &mut Dice) -> Option<()> {
    let mut leaves = leaves(result);
    let text_of = |leaf: &Value| leaf.as_str().map_or_else(|| leaf.to_string(), Into::into);
    let texts: Vec<String> = leaves.iter().map(|leaf| text_of(leaf)).collect();
    let all = texts
        .iter()
        .enumerate()
        .flat_map(|(leaf, text)| numerals(text).into_iter().map(move |at| (leaf, at)));
    let all: Vec<_> = all.collect();
    // A figure that is not from the input may be the author's own, and free to differ.
    let is_owed = |(leaf, at): &&(usize, Range<usize>)| {
        matter.terms.kind == Kind::Translation || matter.pair.input.contains(&texts[*leaf][at.clone()])
    };
    let (leaf, at) = all.iter().cycle().skip(dice.below(all.len())).take(TRIES_MAX).find(is_owed)?.clone();
    let mut text = texts[leaf].clone();
    if defect == Defect::FigureDropped {
        let space = usize::from(
            text[at.end..].starts_with(' ') && (at.start == 0 || text[..at.start].ends_with(' ')),
        );
        text.replace_range(at.start..at.end + space, "");
    } else {
        let digits: Vec<_> = at.filter(|at| text.as_bytes()[*at].is_ascii_digit()).collect();
        let place = dice.pick(&digits)?;
        let others: Vec<_> = ('1'..='9').filter(|digit| !text[place..].starts_with(*digit)).collect();
        text.replace_range(place..=place, &dice.pick(&others)?.to_string());
    }
    *leaves[leaf] = match defect {
        _ if leaves[leaf].is_string() => text.into(),
        Defect::FigureDropped => Value::Null,
        _ => serde_json::from_str(&text).ok()?,
    };
    Some(())
}

/// Runs of ASCII digits with the points and commas inside them, but for those in names and those that number a line.
fn numerals(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut found, mut at) = (text.as_bytes(), Vec::new(), 0);
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    while at < bytes.len() {
        let start = at;
        while is_digit(at) || at > start && matches!(bytes.get(at), Some(b'.' | b',')) && is_digit(at + 1) {
            at += 1;
        }
        let before = start.checked_sub(1).map(|it| bytes[it]);
        let is_item = before.is_none_or(|it| it == b'\n') && matches!(bytes.get(at), Some(b'.' | b')'));
        if at > start && !is_item && !before.is_some_and(|it| it.is_ascii_alphabetic()) {
            found.push(start..at);
        }
        at += 1;
    }
    found
}
