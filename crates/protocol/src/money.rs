//! Money: a whole number of the token's smallest unit, never a float.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const DECIMALS: usize = 6;
const UNITS_PER_USDC: u128 = 1_000_000;

/// An amount of USDC in millionths. In JSON it is a decimal string of those units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount(u128);

/// Why a person's spelling of an amount was refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct AmountError {
    pub problem: String,
    pub hint: String,
}

impl Amount {
    pub const ZERO: Self = Self(0);
    /// The most that a task may name: a billion USDC.
    pub const MAX_TYPED: Self = Self(1_000_000_000 * UNITS_PER_USDC);

    pub const fn from_units(units: u128) -> Self {
        Self(units)
    }

    pub const fn units(self) -> u128 {
        self.0
    }

    /// Reads an amount as people type it: `5 usdc`, `$5`, `5.00 USDC`, `1,250.50`.
    pub fn parse(typed: &str) -> Result<Self, AmountError> {
        let refuse = |problem: &str, hint: &str| AmountError {
            problem: format!("`{typed}` {problem}"),
            hint: hint.to_owned(),
        };
        let lower = typed.trim().to_lowercase();
        let number = ["usdc", "usd", "us$", "$"].iter().fold(lower.as_str(), |text, unit| {
            text.strip_suffix(unit).or_else(|| text.strip_prefix(unit)).unwrap_or(text).trim()
        });
        let (grouped, fraction) = number.split_once('.').unwrap_or((number, ""));
        let whole = grouped.replace(',', "");
        let digits = || whole.chars().chain(fraction.chars());
        if digits().next().is_none() || !digits().all(|c| c.is_ascii_digit()) {
            return Err(refuse("is not an amount of USDC", "Write it as \"0.25 USDC\" or \"$5\""));
        }
        // "1,250" is 1.25 in half the world; only a decimal point after it settles the matter.
        if grouped.contains(',') && !(number.contains('.') && is_grouped_in_thousands(grouped)) {
            return Err(refuse(
                "has a comma that could mark thousands or decimals",
                "Use a point for decimals and nothing for thousands, as in \"1250.50 USDC\"",
            ));
        }
        let fraction = fraction.trim_end_matches('0');
        if fraction.len() > DECIMALS {
            let whole = if whole.is_empty() { "0" } else { &whole };
            return Err(refuse(
                "has more than the 6 decimals that USDC can pay",
                &format!("Round it, for example to \"{whole}.{} USDC\"", &fraction[..DECIMALS]),
            ));
        }
        format!("{whole}{fraction:0<DECIMALS$}")
            .parse()
            .ok()
            .map(Self)
            .filter(|amount| *amount <= Self::MAX_TYPED)
            .ok_or_else(|| refuse("is too large", "The most is 1000000000 USDC"))
    }
}

fn is_grouped_in_thousands(whole: &str) -> bool {
    let mut groups = whole.split(',');
    groups.next().is_some_and(|first| (1..=3).contains(&first.len())) && groups.all(|group| group.len() == 3)
}

/// Shows whole cents at least, and every unit that is there: `5.00 USDC`, `0.2425 USDC`.
impl fmt::Display for Amount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = format!("{:06}", self.0 % UNITS_PER_USDC);
        formatter.pad(&format!("{}.{:0<2} USDC", self.0 / UNITS_PER_USDC, fraction.trim_end_matches('0')))
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        // One spelling per amount, so that signed bytes have one reading.
        let units = text.parse::<u128>().ok().filter(|units| units.to_string() == text);
        units.map(Self).ok_or_else(|| de::Error::custom("an amount is a string of decimal digits"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_amounts_as_people_type_them() {
        for typed in ["5 usdc", "$5", "5.00 USDC", "5", " $ 5. ", "5USDC", "USDC 5", "$5 USDC", "5.0000000"] {
            assert_eq!(Amount::parse(typed), Ok(Amount(5_000_000)), "{typed}");
        }
        assert_eq!(Amount::parse(".25"), Ok(Amount(250_000)));
        assert_eq!(Amount::parse("$1,250.000001"), Ok(Amount(1_250_000_001)));
    }

    #[test]
    fn refuses_what_it_would_have_to_guess_or_round() {
        let too_long = "9".repeat(60);
        for typed in ["", "$", ".", "-5", "5 EUR", "1e3", "0,25", "1,250", "1,25.0", "1.2.3", "٥", &too_long]
        {
            assert!(Amount::parse(typed).is_err(), "{typed}");
        }
        assert!(Amount::parse("0.1234567 USDC").unwrap_err().hint.contains("0.123456 USDC"));
    }

    #[test]
    fn shows_every_unit() {
        assert_eq!(Amount(5_000_000).to_string(), "5.00 USDC");
        assert_eq!(Amount(242_501).to_string(), "0.242501 USDC");
    }

    #[test]
    fn json_has_one_spelling() {
        assert_eq!(serde_json::to_string(&Amount(7)).unwrap(), "\"7\"");
        for json in ["7", "\"07\"", "\"+7\"", "\"7.0\""] {
            assert!(serde_json::from_str::<Amount>(json).is_err(), "{json}");
        }
    }
}
