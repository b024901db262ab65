//! The sums of money in a person's words.

use holdback_protocol::money::Amount;

const UNITS: [&str; 5] = ["usdc", "usd", "dollar", "dollars", "$"];

/// The least sum that stands beside a currency. The least, since another may be the subject of the work.
pub(super) fn least_in(words: &str) -> Option<Amount> {
    let lower = words.to_lowercase();
    let words: Vec<&str> = lower
        .split(|it: char| it.is_whitespace() || matches!(it, '-' | '–'))
        .map(|word| word.trim_matches(|it: char| "()\"'`,;:!?".contains(it)).trim_end_matches('.'))
        .collect();
    let sum = |(index, word): (usize, &&str)| {
        let (amount, next) = (Amount::parse(word).ok()?, words.get(index + 1).copied().unwrap_or_default());
        if matches!(next, "cent" | "cents") {
            return Some(Amount::from_units(amount.units() / 100));
        }
        let follows_unit = index > 0 && ["usdc", "usd", "$"].contains(&words[index - 1]);
        (follows_unit || UNITS.contains(&next) || UNITS.iter().any(|unit| word.contains(unit)))
            .then_some(amount)
    };
    words.iter().enumerate().filter_map(sum).filter(|amount| *amount > Amount::ZERO).min()
}
