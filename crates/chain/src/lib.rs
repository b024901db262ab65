//! Holdback's contracts, reached on any EVM chain.
//!
//! [`Escrow`] and [`TestToken`] deploy and call the contracts through any alloy provider that has a wallet.
//! That wallet only pays gas: parties act by signing the hashes of `holdback_protocol::escrow`.
//! A [`Call`] or an [`Errand`] holds what they signed as data, and becomes a [`Message`] that anyone can send.

mod accounts;
mod admin;
mod bindings;
mod call;
mod deployed;
mod endpoint;
mod errand;
mod error;
mod escrow;
pub mod index;
pub mod inspect;
mod message;
mod mined;
pub mod relay;
mod send;
mod token;

pub use accounts::{Allowance, Balances, allowance, balances, delegate_of};
pub use admin::{AdminCall, Administration, administration};
pub use call::Call;
pub use deployed::{Deployed, DeployedError, deploy_all};
pub use errand::Errand;
pub use error::{Error, Refusal};
pub use escrow::{Escrow, FeeRecipients, Job};
pub use message::{Message, send, simulate};
pub use mined::{Event, Fees, Mined};
pub use token::{TestToken, balance_of, deploy_test_account, mint_message};
