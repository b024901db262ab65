//! What tokens and gas cost. A trajectory pins one table, and every step's cost follows from it.

use std::collections::BTreeMap;
use std::ops::Add;

use serde::{Deserialize, Serialize};

use super::Usd;
use crate::canonical::INTEGER_MAX;

pub const PRICES_VERSION: u32 = 1;
const MILLION: u128 = 1_000_000;
const WEI_PER_ETHER: u128 = 1_000_000_000_000_000_000;

/// Tokens. No token is in two counts: `input` leaves out the cached ones, and `output` the reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    pub input: u64,
    pub cached_input: u64,
    pub cache_write: u64,
    /// Written to a cache that lasts an hour.
    pub cache_write_long: u64,
    pub output: u64,
    pub reasoning: u64,
}

impl Usage {
    /// All that the model read.
    pub fn prompt(&self) -> u64 {
        [self.input, self.cached_input, self.cache_write, self.cache_write_long].into_iter().fold(0, sum)
    }

    /// All that the model wrote.
    pub fn completion(&self) -> u64 {
        sum(self.output, self.reasoning)
    }
}

/// Stops where JSON's numbers stop being exact.
pub(super) fn sum(one: u64, other: u64) -> u64 {
    one.saturating_add(other).min(INTEGER_MAX)
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: sum(self.input, other.input),
            cached_input: sum(self.cached_input, other.cached_input),
            cache_write: sum(self.cache_write, other.cache_write),
            cache_write_long: sum(self.cache_write_long, other.cache_write_long),
            output: sum(self.output, other.output),
            reasoning: sum(self.reasoning, other.reasoning),
        }
    }
}

/// Dollars for a million tokens of each kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rates {
    pub input: Usd,
    pub cached_input: Usd,
    pub cache_write: Usd,
    pub cache_write_long: Usd,
    pub output: Usd,
    pub reasoning: Usd,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long_context: Option<Box<LongContext>>,
}

/// The rates for the whole of a call whose prompt has more than `above` tokens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongContext {
    pub above: u32,
    pub rates: Rates,
}

impl Rates {
    pub fn cost(&self, usage: &Usage) -> Usd {
        if let Some(long) = self.long_context.as_ref().filter(|long| usage.prompt() > long.above.into()) {
            return long.rates.cost(usage);
        }
        let priced = [
            (self.input, usage.input),
            (self.cached_input, usage.cached_input),
            (self.cache_write, usage.cache_write),
            (self.cache_write_long, usage.cache_write_long),
            (self.output, usage.output),
            (self.reasoning, usage.reasoning),
        ];
        priced
            .iter()
            .map(|(rate, tokens)| rate.times_rounded_up((*tokens).into(), MILLION))
            .fold(Usd::ZERO, Add::add)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriceTable {
    pub version: u32,
    pub models: BTreeMap<String, Rates>,
    /// For every model that is not listed.
    pub unknown: Rates,
    /// For 10^18 of the unit that gas is paid in.
    pub ether: Usd,
    /// By model. What a reply without usage is charged rests on these.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, ModelLimits>,
}

/// The most tokens that a model reads, and writes, in one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelLimits {
    pub context: u64,
    pub output: u64,
}

impl PriceTable {
    /// The rates under exactly this name.
    pub fn rates(&self, listed: Option<&str>) -> Option<&Rates> {
        listed.map_or(Some(&self.unknown), |name| self.models.get(name))
    }

    pub fn gas_cost(&self, wei: u128) -> Usd {
        self.ether.times_rounded_up(wei, WEI_PER_ETHER)
    }
}
