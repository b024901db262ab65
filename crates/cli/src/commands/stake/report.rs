//! A pot, for people.

use std::num::NonZeroU8;
use std::process::ExitCode;

use alloy::primitives::{Address, B256};
use holdback_api::{Stake, Tier};
use holdback_chain::Pot;
use holdback_protocol::escrow::Panel;
use holdback_protocol::money::Amount;
use holdback_trust::{Chance, Exposure};
use serde_json::json;

use crate::commands::job::describe;
use crate::layout::row;
use crate::remote::ids::short;
use crate::remote::{Access, Source};
use crate::terminal;
use crate::typed::{span, utc};

const ALLOWANCE_AT_FIRST: NonZeroU8 = NonZeroU8::new(10).unwrap();
/// A forger can challenge itself, and so gets half of its slash back as the reward.
const SHARE_LOST: Chance = Chance::HALF;
const USUAL_PRICE: Amount = Amount::from_units(1_000_000);

/// That of a pot which has never been used is the one that it will get.
pub fn allowance(pot: &Pot) -> NonZeroU8 {
    NonZeroU8::new(pot.allowance).unwrap_or(ALLOWANCE_AT_FIRST)
}

pub struct Report {
    owner: Address,
    panel: Panel,
    stake: Stake,
    now: u64,
    tier: Tier,
}

impl Report {
    pub async fn read(source: &Source, owner: Address, arbiter: Address) -> anyhow::Result<Self> {
        let (panel, stake) = (source.panel(arbiter).await?, source.stake_of(owner, arbiter).await?);
        Ok(Self { owner, panel, stake, now: source.now().await?, tier: source.tier() })
    }

    pub fn print(
        &self,
        access: &Access,
        price: Option<Amount>,
        transaction: Option<B256>,
    ) -> anyhow::Result<ExitCode> {
        let (Stake { pot, releasable, rules }, arbiter) = (&self.stake, self.panel.address());
        if let Some((next, from)) = rules.proposed {
            terminal::warning(&format!(
                "The administrator has proposed new rules, {next}, which could seize all stake from {}. \
                 Unless you trust them, leave before then with `holdback stake remove`",
                utc(from)
            ));
        }
        let price = price.or(pot.locks.iter().map(|lock| lock.amount).max()).unwrap_or(USUAL_PRICE);
        let (slashable, rate) = deterrence(pot, price, self.tier);
        let mut text = row("Owner", self.owner) + &row("Arbiter", arbiter) + &describe::panel(&self.panel);
        text += &self.holdings();
        if let Some(rate) = rate.filter(|_| pot.balance != Amount::ZERO) {
            let basis = match self.tier {
                Tier::Faucet => "whatever the stake, which is test money".to_owned(),
                Tier::Money if pot.floor == Amount::ZERO => {
                    "as the pot has no floor. `holdback stake set --floor` gives it one".to_owned()
                }
                Tier::Money => {
                    format!("for jobs of up to {price}, with {slashable} to slash beyond their prices")
                }
            };
            text += &row("Audit rate", format!("{:.2}% {basis}", rate * 100.0));
        }
        text.extend(transaction.map(|transaction| row("Done in", transaction)));
        let value = json!({
            "owner": self.owner, "arbiter": arbiter, "panel": self.panel, "pot": pot, "free": pot.free(),
            "releasable": releasable, "rules": rules, "transaction": transaction,
            "audit": { "rate": rate, "price": price, "slashable": slashable },
        });
        access.report(&value, &text)
    }

    fn holdings(&self) -> String {
        let Stake { pot, releasable, .. } = &self.stake;
        let mut text = row("Stake", format!("{}, of which new jobs can lock {}", pot.balance, pot.free()));
        text += &row("Jobs", format!("{} of at most {}", pot.open, allowance(pot)));
        for lock in &pot.locks {
            let end = match releasable.iter().any(|id| lock.is_for(*id)) {
                true => "whose window is over. It is freed when it is needed".into(),
                false if lock.challenged => format!("in a case until {}", utc(lock.until)),
                false => format!("until {} at the latest", utc(lock.until)),
            };
            let job = short(B256::right_padding_from(&lock.job[..]));
            text += &row("Locked", format!("{} for job {job}, {end}", lock.amount));
        }
        text.extend((pot.floor != Amount::ZERO).then(|| row("Floor", pot.floor)));
        text.extend((pot.notice != 0).then(|| row("Notice", span(pot.notice))));
        text.extend(pot.leaves_after.map(|after| {
            let when = if self.now > after { "now".into() } else { format!("after {}", utc(after)) };
            row("Leaving", format!("{}; `holdback stake remove` pays it {when}", pot.leaving))
        }));
        text
    }
}

/// What a slash is sure to find, and the least audit rate that then deters forging the whole allowance at `price`.
///
/// This takes honest work to be worth doing, so that a forgery gains at most the price.
fn deterrence(pot: &Pot, price: Amount, tier: Tier) -> (Amount, Option<f64>) {
    let slashable = holdback_jobs::slashable(pot).units();
    let exposure = Exposure {
        price: price.units(),
        cost: 0,
        success: Chance::CERTAIN,
        allowance: allowance(pot).into(),
        slashed: SHARE_LOST,
        challenged: Chance::NEVER,
        is_faucet: tier == Tier::Faucet,
    };
    (Amount::from_units(slashable), exposure.audit_rate(slashable).map(Chance::get))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stays_and_no_job_can_lock_lowers_the_audit_rate() {
        let usdc = |whole: u128| Amount::from_units(whole * 1_000_000);
        for (amounts, found) in [([900, 60, 0, 0], 60), ([72, 70, 10, 2], 60), ([900, 0, 0, 0], 0)] {
            let [balance, floor, leaving, locked] = amounts.map(usdc);
            let pot = Pot { balance, floor, leaving, locked, allowance: 1, ..Pot::default() };
            let (slashable, rate) = deterrence(&pot, usdc(2), Tier::Money);
            assert_eq!(slashable, usdc(found));
            assert!((rate.unwrap() - 2.0 / (2.0 + found as f64 / 2.0)).abs() < 1e-9);
        }
    }
}
