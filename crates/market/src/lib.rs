//! Turns receipts into reputations, and ranks and chooses providers by them. It does no I/O, and is given the
//! time and its seeds.

mod catalogue;
pub mod erc8004;
mod fold;
mod ledger;
mod merit;
mod ranking;
mod testimony;

pub use catalogue::{Listed, Market, PRESENT_SECONDS};
pub use fold::{Refold, Side};
pub use ledger::{Ledger, forecast};
pub use merit::{Merit, input_bytes, merits};
pub use ranking::{Chosen, Inquiry, Routing};
pub use testimony::{Heard, hear, may_rate};

use holdback_protocol::money::Amount;
use holdback_protocol::trajectory::Usd;

/// For estimates alone. No money moves by a float.
pub fn dollars(amount: impl Into<Usd>) -> f64 {
    amount.into().picos() as f64 / 1e12
}

fn sum(one: Amount, other: Amount) -> Amount {
    Amount::from_units(one.units().saturating_add(other.units()))
}
