//! Holdback's contracts, reached on any EVM chain.
//!
//! [`Escrow`] and [`TestToken`] deploy and call the contracts through any alloy provider that has a wallet.
//! That wallet only pays gas: parties act by signing the hashes of `holdback_protocol::escrow`.
//! A [`Call`], a [`Motion`] or an [`Errand`] holds what they signed as data, and becomes a [`Message`] that anyone
//! can send.

mod accounts;
mod admin;
pub mod anchors;
mod bindings;
mod call;
mod code;
pub mod commerce;
mod court;
mod deployed;
mod endpoint;
mod errand;
mod error;
mod escrow;
pub mod index;
pub mod inspect;
mod logs;
mod message;
mod mined;
mod motion;
pub mod payment;
mod refusal;
pub mod registry;
pub mod relay;
mod send;
pub mod tempo;
pub mod tickets;
mod token;
pub mod tribunal;
mod vault;

pub use accounts::{Allowance, Balances, allowance, balances, delegate_of};
pub use admin::{AdminCall, Administration, Reserve, administration, reserve};
pub use call::Call;
pub use court::{
    Case, CourtEvent, buyers_bond, case, commitment, history, open_cases, panel, revocable_until, ruling,
};
pub use deployed::{Blueprint, Deployed, DeployedError, deploy_all};
pub use errand::{Errand, Source};
pub use error::Error;
pub use escrow::{Escrow, FeeRecipients, Job};
pub use message::{Message, send, simulate};
pub use mined::{Event, Fees, Mined};
pub use motion::Motion;
pub use refusal::Refusal;
pub use token::{TestToken, balance_of, deploy_test_account, mint_message};
pub use vault::{Lock, Pot, Rules, is_enrolled, pot, rules};
