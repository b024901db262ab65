//! What trust costs in each way of paying, and which way suits a job. Trust must never cost more than it protects.

use serde::{Deserialize, Serialize};

use crate::money::Amount;
use crate::ticket::Source;

/// Rounded up from receipts. Tests in `holdback-node` and `holdback-chain` hold them to what they measure.
const ESCROW_GAS: u128 = 180_000;
const FURTHER_ATTEMPT_GAS: u128 = 50_000;
/// One ticket in a transaction of its own.
pub const DIRECT_GAS: u128 = 160_000;
/// One ticket of 50.
pub const BATCH_GAS: u128 = 75_000;
/// Opening and closing.
pub const CHANNEL_GAS: u128 = 250_000;
/// Above it, a job gets an escrow if that is cheap enough, however else it could be paid.
const SMALL_PRICE_MAX: Amount = Amount::from_units(500_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Cached,
    Channel,
    Direct,
    Escrow,
    Batch,
}

/// What a node charges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tariff {
    /// For each attempt of an escrowed job.
    pub verdict: Amount,
    /// For grading a ticket. Its gas comes on top.
    pub grading: Amount,
    /// What the operator reckons that a million gas costs.
    pub million_gas: Amount,
}

impl Tariff {
    pub fn gas(&self, gas: u128) -> u128 {
        self.million_gas.units().saturating_mul(gas).div_ceil(1_000_000)
    }

    /// Verification plus gas.
    pub fn escrow_cost(&self, attempts: u8) -> Amount {
        let gas = ESCROW_GAS + FURTHER_ATTEMPT_GAS * u128::from(attempts.saturating_sub(1));
        Amount::from_units(self.verdict.units().saturating_mul(attempts.into()).saturating_add(self.gas(gas)))
    }

    /// A channel's gas is in the channel's own fee.
    pub fn ticket_fee(&self, source: Source, is_graded: bool) -> Amount {
        let gas = match source {
            Source::Wallet => DIRECT_GAS,
            Source::Prepaid => BATCH_GAS,
            Source::Channel => 0,
        };
        Amount::from_units(self.gas(gas).saturating_add(if is_graded { self.grading.units() } else { 0 }))
    }

    pub fn channel_fee(&self) -> Amount {
        Amount::from_units(self.gas(CHANNEL_GAS))
    }
}

/// What the router knows of a job and its buyer.
#[derive(Clone, Debug, Default)]
pub struct Situation {
    pub price: Amount,
    pub attempts: u8,
    /// Why nothing but an escrow will do, as in "it has an arbiter".
    pub needs_escrow: Option<&'static str>,
    pub has_provider: bool,
    /// The buyer would pay this provider for ungraded work.
    pub is_trusted: bool,
    /// Only a prepaid balance may be spent, as by a delegate.
    pub is_delegate: bool,
    pub prepaid: Amount,
    /// What an open channel to this provider has left.
    pub channel_room: Amount,
    /// How many such jobs the buyer means to send this provider.
    pub expected_jobs: u32,
    /// That of a shared result which the buyer would take.
    pub royalty: Option<Amount>,
    /// That result is of another task, and so is graded again.
    pub is_near_match: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Estimate {
    pub mode: Mode,
    /// Verification plus gas, for one job.
    pub cost: Amount,
    /// Why this job cannot be paid so.
    pub obstacle: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Choice {
    /// None if every way that is open would cost more than the price.
    pub mode: Option<Mode>,
    pub why: String,
    /// In the order of preference.
    pub estimates: Vec<Estimate>,
}

impl Situation {
    /// The first way that costs at most a tenth of the price, or else the cheapest. With `wanted`, that way or none.
    pub fn choose(&self, tariff: &Tariff, wanted: Option<Mode>) -> Choice {
        let order = match self.price <= SMALL_PRICE_MAX {
            true => [Mode::Cached, Mode::Channel, Mode::Direct, Mode::Escrow, Mode::Batch],
            false => [Mode::Cached, Mode::Escrow, Mode::Channel, Mode::Direct, Mode::Batch],
        };
        let estimates: Vec<_> = order.into_iter().map(|mode| self.estimate(tariff, mode)).collect();
        let asked_for = || estimates.iter().filter(|it| wanted.is_none_or(|mode| mode == it.mode));
        let open = || asked_for().filter(|it| it.obstacle.is_none());
        let is_light = |it: &&Estimate| it.cost.units() <= self.price.units() / 10;
        let (price, best) = (self.price, open().find(is_light).or(open().min_by_key(|it| it.cost)));
        let (mode, why) = match best {
            None => (
                None,
                format!(
                    "It cannot be paid so: {}",
                    asked_for().find_map(|it| it.obstacle).unwrap_or_default()
                ),
            ),
            Some(Estimate { cost, .. }) if *cost > price => (
                None,
                format!(
                    "Verification and gas would cost at least {cost}, which is more than the price of {price}"
                ),
            ),
            Some(best @ Estimate { mode, cost, .. }) => {
                let share = match is_light(&best) {
                    true => "at most a tenth of the price",
                    false if wanted.is_some() => "over a tenth of the price",
                    false => "over a tenth of the price, but the least that is open to it",
                };
                let reason = if wanted.is_some() { "You asked for it" } else { self.reason(*mode) };
                (Some(*mode), format!("{reason}. Verification and gas cost about {cost}: {share}"))
            }
        };
        Choice { mode, why, estimates }
    }

    /// Where a cached result's royalty comes from.
    pub fn royalty_source(&self, tariff: &Tariff) -> Source {
        let fee = tariff.ticket_fee(Source::Prepaid, self.is_near_match).units();
        let is_covered = self.prepaid.units() >= self.royalty.unwrap_or_default().units().saturating_add(fee);
        if self.is_delegate || is_covered { Source::Prepaid } else { Source::Wallet }
    }

    /// Whether the open channel can pay for one more ticket.
    pub fn fits_channel(&self, tariff: &Tariff) -> bool {
        self.channel_room.units() >= self.price.units().saturating_add(tariff.grading.units())
    }

    fn estimate(&self, tariff: &Tariff, mode: Mode) -> Estimate {
        let (price, fee) =
            (self.price.units(), |source, is_graded| tariff.ticket_fee(source, is_graded).units());
        let unless = |holds: bool, obstacle| (!holds).then_some(obstacle);
        let unnamed = unless(self.has_provider, "it names no provider");
        let (cost, obstacle) = match mode {
            Mode::Escrow => {
                return Estimate { mode, cost: tariff.escrow_cost(self.attempts), obstacle: None };
            }
            Mode::Cached => {
                let royalty = self.royalty.unwrap_or_default().units();
                let cost = fee(self.royalty_source(tariff), self.is_near_match);
                let missing = unless(self.royalty.is_some(), "no shared result serves it");
                (cost, missing.or(unless(royalty <= price, "the royalty is above the price")))
            }
            Mode::Direct => {
                let stranger = unless(self.is_trusted, "its provider is not trusted");
                let delegate = unless(!self.is_delegate, "a delegate has no wallet to charge");
                (fee(Source::Wallet, false), unnamed.or(stranger).or(delegate))
            }
            Mode::Batch => {
                let cost = fee(Source::Prepaid, true);
                let is_covered = self.prepaid.units() >= price.saturating_add(cost);
                (cost, unnamed.or(unless(is_covered, "the prepaid balance does not cover it")))
            }
            Mode::Channel if self.fits_channel(tariff) => (fee(Source::Channel, true), unnamed),
            Mode::Channel => {
                let opening = tariff.channel_fee().units().div_ceil(self.expected_jobs.max(1).into());
                let single =
                    unless(self.expected_jobs > 1, "no channel has room, and no more jobs are expected");
                let delegate = unless(!self.is_delegate, "a delegate cannot open a channel");
                (fee(Source::Channel, true).saturating_add(opening), unnamed.or(single).or(delegate))
            }
        };
        Estimate { mode, cost: Amount::from_units(cost), obstacle: self.needs_escrow.or(obstacle) }
    }

    fn reason(&self, mode: Mode) -> &'static str {
        match mode {
            Mode::Cached => "This work has been done, and its buyer shares it",
            Mode::Channel => "It is one of a stream of small jobs for one provider",
            Mode::Direct => "It is small, and you trust its provider",
            Mode::Escrow => "An escrow protects both sides best",
            Mode::Batch => "An escrow would cost too much, and your prepaid balance covers it",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TARIFF: Tariff = Tariff {
        verdict: Amount::from_units(10_000),
        grading: Amount::from_units(500),
        million_gas: Amount::from_units(30_000),
    };

    fn job(price: u128) -> Situation {
        Situation {
            price: Amount::from_units(price),
            attempts: 1,
            has_provider: true,
            ..Situation::default()
        }
    }

    #[test]
    fn each_situation_gets_its_way_of_paying() {
        let plenty = Amount::from_units(100_000_000);
        let cases = [
            (job(5_000_000), Some(Mode::Escrow)),
            (Situation { is_trusted: true, channel_room: plenty, ..job(5_000_000) }, Some(Mode::Escrow)),
            (Situation { prepaid: plenty, ..job(200_000) }, Some(Mode::Escrow)),
            (job(20_000), Some(Mode::Escrow)),
            (job(10_000), None),
            (Situation { is_trusted: true, ..job(200_000) }, Some(Mode::Direct)),
            (Situation { prepaid: plenty, ..job(10_000) }, Some(Mode::Batch)),
            (Situation { prepaid: plenty, expected_jobs: 1000, ..job(10_000) }, Some(Mode::Channel)),
            (Situation { channel_room: plenty, ..job(10_000) }, Some(Mode::Channel)),
            (Situation { channel_room: plenty, ..job(499) }, None),
            (Situation { channel_room: plenty, needs_escrow: Some("why"), ..job(10_000) }, None),
            (Situation { prepaid: plenty, has_provider: false, ..job(10_000) }, None),
            (Situation { royalty: Some(Amount::from_units(1)), ..job(5_000_000) }, Some(Mode::Cached)),
            (Situation { royalty: Some(plenty), ..job(5_000_000) }, Some(Mode::Escrow)),
        ];
        for (situation, mode) in cases {
            assert_eq!(situation.choose(&TARIFF, None).mode, mode, "{situation:?}");
        }
    }

    #[test]
    fn no_way_is_taken_that_costs_more_than_the_price_even_when_asked_for() {
        let plenty = Amount::from_units(u128::MAX);
        for price in (0..40).map(|step| 1.4_f64.powi(step) as u128) {
            let situation = Situation { is_trusted: true, prepaid: plenty, expected_jobs: 3, ..job(price) };
            for wanted in
                [None, Some(Mode::Escrow), Some(Mode::Direct), Some(Mode::Batch), Some(Mode::Channel)]
            {
                let Choice { mode, estimates, .. } = situation.choose(&TARIFF, wanted);
                let is_sensible = |it: &&Estimate| it.obstacle.is_none() && it.cost.units() <= price;
                let sensible: Vec<_> = estimates.iter().filter(is_sensible).map(|it| Some(it.mode)).collect();
                let can_pay = sensible.iter().any(|it| wanted.is_none() || *it == wanted);
                assert_eq!(sensible.contains(&mode), can_pay, "{price} {wanted:?}");
                assert_eq!(mode.is_some(), can_pay, "{price} {wanted:?}");
            }
        }
    }
}
