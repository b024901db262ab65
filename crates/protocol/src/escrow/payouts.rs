//! Who gets what when a job ends.

use serde::{Deserialize, Serialize};

use super::Terms;
use crate::money::Amount;

const TREASURY_PER_MILLE: u128 = 25;
const JUDGES_PER_MILLE: u128 = 3;
const RESERVE_PER_MILLE: u128 = 2;

/// How a job ended, and after how many verdicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A pass, or the buyer's approval.
    Paid { attempts_used: u8 },
    /// The last fail, or a job that was cancelled, given up or never decided.
    Refunded { attempts_used: u8 },
}

/// Who got what over a job's whole life. The sum is the deposit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Payouts {
    /// To the provider's payee.
    pub provider: Amount,
    pub treasury: Amount,
    pub judges: Amount,
    pub reserve: Amount,
    /// The fees of all attempts.
    pub verifier: Amount,
    /// Unused fees, and the price if it was refunded.
    pub buyer: Amount,
}

impl Terms {
    /// What funding takes from the buyer: the price and a fee for every attempt.
    ///
    /// It saturates for terms that [`Terms::validate`] refuses.
    pub fn deposit(&self) -> Amount {
        Amount::from_units(self.price.saturating_add(self.fees(self.attempts)))
    }

    /// Divides the deposit as the contract does. Shares of the price round down, and the provider gets the rest.
    ///
    /// `None` if no job can end so: the terms are invalid, or more attempts were used than they allow.
    pub fn payouts(&self, outcome: Outcome) -> Option<Payouts> {
        self.validate().ok()?;
        let (paid, attempts_used) = match outcome {
            Outcome::Paid { attempts_used } => (self.price, attempts_used),
            Outcome::Refunded { attempts_used } => (0, attempts_used),
        };
        let attempts_left = self.attempts.checked_sub(attempts_used)?;
        let [treasury, judges, reserve] = shares_rounded_down(paid);
        Some(Payouts {
            provider: provider_share(paid),
            treasury: Amount::from_units(treasury),
            judges: Amount::from_units(judges),
            reserve: Amount::from_units(reserve),
            verifier: Amount::from_units(self.fees(attempts_used)),
            buyer: Amount::from_units(self.price - paid + self.fees(attempts_left)),
        })
    }

    fn fees(&self, attempts: u8) -> u128 {
        self.verifierFee.saturating_mul(attempts.into())
    }
}

/// What a provider gets of a price that is paid.
pub fn provider_share(price: u128) -> Amount {
    Amount::from_units(price - shares_rounded_down(price).iter().sum::<u128>())
}

fn shares_rounded_down(paid: u128) -> [u128; 3] {
    [TREASURY_PER_MILLE, JUDGES_PER_MILLE, RESERVE_PER_MILLE].map(|share| paid.saturating_mul(share) / 1000)
}
