//! Metered spend: dollars to twelve decimals, since one token costs less than USDC's smallest unit.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::money::Amount;

const DECIMALS: usize = 12;
const PICOS_PER_DOLLAR: u128 = 1_000_000_000_000;
const PICOS_PER_USDC_UNIT: u128 = 1_000_000;

/// In JSON it is a decimal string of dollars, in its shortest spelling. Sums stop at the greatest value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usd(u128);

impl Usd {
    pub const ZERO: Self = Self(0);

    pub const fn from_picos(picos: u128) -> Self {
        Self(picos)
    }

    pub const fn picos(self) -> u128 {
        self.0
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// The cost of `count` things, of which `per` cost this much.
    pub fn times_rounded_up(self, count: u128, per: u128) -> Self {
        Self(self.0.checked_mul(count).map_or(u128::MAX, |product| product.div_ceil(per)))
    }

    fn decimal(self, least_decimals: usize) -> String {
        let fraction = format!("{:0DECIMALS$}", self.0 % PICOS_PER_DOLLAR);
        let text =
            format!("{}.{:0<least_decimals$}", self.0 / PICOS_PER_DOLLAR, fraction.trim_end_matches('0'));
        text.trim_end_matches('.').to_owned()
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl From<Amount> for Usd {
    fn from(amount: Amount) -> Self {
        Self(amount.units().saturating_mul(PICOS_PER_USDC_UNIT))
    }
}

/// Every digit that is there, and whole cents at least: `$0.50`, `$0.000125`.
impl fmt::Display for Usd {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("${}", self.decimal(2)))
    }
}

/// Reads digits with at most one point. What people type goes through [`Amount::parse`].
impl FromStr for Usd {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let is_plain =
            !whole.is_empty() && whole.bytes().chain(fraction.bytes()).all(|it| it.is_ascii_digit());
        let picos =
            (is_plain && fraction.len() <= DECIMALS).then(|| format!("{whole}{fraction:0<DECIMALS$}"));
        picos.and_then(|it| it.parse().ok()).map(Self).ok_or("dollars are digits with up to 12 decimals")
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.decimal(0))
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let dollars: Self = text.parse().map_err(de::Error::custom)?;
        // One spelling per amount, so that signed bytes have one reading.
        (dollars.decimal(0) == text)
            .then_some(dollars)
            .ok_or_else(|| de::Error::custom("dollars have spare zeros"))
    }
}
