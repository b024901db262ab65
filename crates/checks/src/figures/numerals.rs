//! What a run of digits and separators may mean.

use super::{ONE, Reading, Sense};

const DECIMALS: i64 = 12;

/// One reading for each of `.` and `,` that can be the decimal sign, times ten to the `exponent`.
pub fn readings(numeral: &str, exponent: i64) -> Vec<Reading> {
    let mut found: Vec<_> =
        ['.', ','].into_iter().filter_map(|point| reading(numeral, point, exponent)).collect();
    found.dedup();
    found
}

pub fn reading(numeral: &str, point: char, exponent: i64) -> Option<Reading> {
    let (whole, fraction) = numeral.split_once(point).unwrap_or((numeral, ""));
    if !is_grouped(whole) || !fraction.bytes().all(|it| it.is_ascii_digit()) {
        return None;
    }
    let digits: String = whole.chars().chain(fraction.chars()).filter(char::is_ascii_digit).collect();
    let last_place = exponent - fraction.len() as i64;
    let significant = digits.trim_end_matches('0');
    let power = last_place + (digits.len() - significant.len()) as i64;
    let significant = significant.trim_start_matches('0');
    if significant.is_empty() {
        return Some(Reading::whole(0));
    }
    let place = |power: i64| 10_i128.checked_pow(u32::try_from(power + DECIMALS).ok()?);
    let amount =
        significant.parse::<i128>().ok().zip(place(power)).and_then(|(it, place)| it.checked_mul(place));
    let Some(amount) = amount else {
        let mix = |sum: i128, digit: u8| sum.wrapping_mul(0x100_0000_0000_0000_0000_013b) ^ i128::from(digit);
        return Some(Reading::exact(Sense::Digits, significant.bytes().fold(i128::from(power) << 8, mix)));
    };
    let slack = if fraction.is_empty() { 0 } else { place(last_place).unwrap_or(0) / 2 };
    Some(Reading { sense: Sense::Bare, amount, slack })
}

/// Half of the last place that is not zero.
pub fn half_place(amount: i128) -> i128 {
    if amount == 0 {
        return ONE / 2;
    }
    let places = std::iter::successors(Some(1_i128), |place| place.checked_mul(10));
    places.take_while(|place| amount % place == 0).last().unwrap_or(1) / 2
}

/// How far a converted amount may have been rounded. Its trailing zeros may be meant, so they allow only 5%.
pub fn implied_slack(amount: i128) -> i128 {
    let half = half_place(amount);
    half.min((ONE / 2).max(amount.saturating_abs() / 20))
}

/// In threes, in the Indian way, or not at all.
fn is_grouped(whole: &str) -> bool {
    let Some(separator) = whole.chars().find(|it| !it.is_ascii_digit()) else { return true };
    let groups: Vec<_> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    let all_have = |length| middle.iter().all(|group| group.len() == length);
    groups.iter().all(|group| group.bytes().all(|it| it.is_ascii_digit()))
        && !first.starts_with('0')
        && last.len() == 3
        && (first.len() <= 3 && all_have(3) || first.len() <= 2 && all_have(2))
}
