//! The price in a person's words.

use holdback_protocol::money::Amount;

const DOLLARS: &str = "usdc usd us$ $ dollar dollars buck bucks";
const CENTS: &str = "cent cents";
const FOREIGN: &str = "€ £ eur euro euros gbp pound pounds eth btc usdt";
const SCALES: &str = "k m hundred thousand million billion grand";
const NUMBERS: &str = "a one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen \
    seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety dozen few";
const OFFERS: &str = "pay pays paying offer offering budget price reward bounty for";

pub(super) enum Price {
    Absent,
    /// A sum cannot be read, or several could be meant.
    Unclear,
    Clear(Amount),
}

struct Sum {
    /// `None` if it is in words, a range, or in another currency.
    amount: Option<Amount>,
    is_offered: bool,
}

/// Of several sums, one may be the subject of the work. The price is then clear only if it is the least, and the only
/// one that is offered.
pub(super) fn in_words(words: &str) -> Price {
    let lower = words.to_lowercase();
    let spelt: Vec<&str> = lower.split_whitespace().collect();
    let sums: Vec<Sum> = (0..spelt.len()).filter_map(|at| sum(&spelt, at)).collect();
    let Some(least) = sums.iter().map(|sum| sum.amount).min() else { return Price::Absent };
    let offered: Vec<&Sum> = sums.iter().filter(|sum| sum.is_offered).collect();
    let candidates = if offered.is_empty() { sums.iter().collect() } else { offered };
    least.filter(|_| candidates.iter().all(|sum| sum.amount == least)).map_or(Price::Unclear, Price::Clear)
}

fn sum(spelt: &[&str], at: usize) -> Option<Sum> {
    let raw = |offset: isize| {
        at.checked_add_signed(offset).and_then(|it| spelt.get(it)).copied().unwrap_or_default()
    };
    let word = |offset| raw(offset).trim_matches(|it| "()\"'`,;:!?".contains(it)).trim_end_matches('.');
    // Punctuation parts a word from its neighbour.
    let before = if raw(-1).ends_with([',', ';', '.']) { "" } else { word(-1) };
    let after = if raw(0).ends_with([',', ';', '.']) { "" } else { word(1) };
    let has_digit = |word: &str| word.contains(|it: char| it.is_ascii_digit());
    let is_unit = |word: &str| [DOLLARS, CENTS, FOREIGN].iter().any(|list| is_among(word, list));
    let is_offered = (-3..0).any(|offset| is_among(word(offset), OFFERS));
    if !has_digit(word(0)) {
        let last = word(0).rsplit('-').next().unwrap_or_default();
        // `lose a cent` offers nothing.
        let is_number = (is_among(last, NUMBERS) || is_among(last, SCALES)) && (last != "a" || is_offered);
        return (is_number && is_unit(after)).then_some(Sum { amount: None, is_offered });
    }
    let is_numeric = |it: char| it.is_ascii_digit() || ".,".contains(it);
    let prefix = word(0).split(is_numeric).next().unwrap_or_default();
    let suffix = word(0).rsplit(is_numeric).next().unwrap_or_default();
    // In `5 USDC 48 hours`, the unit is taken.
    let before_unit = if has_digit(word(-2)) { "" } else { before };
    let unit =
        [prefix, suffix.trim_start_matches('-'), after, before_unit].into_iter().find(|it| is_unit(it))?;
    if unit == before_unit && unit != after && is_among(unit, CENTS) {
        return None;
    }
    let is_group = |word: &str| word.bytes().take_while(u8::is_ascii_digit).count() == 3;
    let is_split = has_digit(before) && is_group(word(0)) || is_group(after);
    let is_range = is_among(before, "to or and - –") && word(-2).parse::<f64>().is_ok()
        || is_among(after, "to or") && Amount::parse(word(2)).is_ok();
    let is_plain = [prefix, suffix.trim_start_matches('-')].iter().all(|it| it.is_empty() || is_unit(it));
    let is_readable =
        is_plain && !is_split && !is_range && !is_among(after, SCALES) && !is_among(unit, FOREIGN);
    let amount =
        Amount::parse(&word(0)[prefix.len()..word(0).len() - suffix.len()]).ok().filter(|_| is_readable);
    let amount =
        amount.map(|it| if is_among(unit, CENTS) { Amount::from_units(it.units() / 100) } else { it });
    (amount != Some(Amount::ZERO)).then_some(Sum { amount, is_offered })
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|it| it == word)
}
