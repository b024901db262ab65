//! Holdback's contracts, reached on any EVM chain.
//!
//! [`Escrow`] and [`TestToken`] deploy and call the contracts through any alloy provider that has a wallet.
//! That wallet only pays gas: parties act by signing the hashes of `holdback_protocol::escrow`.

mod bindings;
mod error;
mod escrow;
pub mod inspect;
mod mined;
mod send;
mod token;

pub use error::{Error, Refusal};
pub use escrow::{Escrow, FeeRecipients, Job};
pub use mined::{Event, Fees, Mined};
pub use token::{TestToken, balance_of};
