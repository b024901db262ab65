//! The Rust SDK for a Holdback node, and the wallets that sign for it.

mod keystore;
mod signer;
mod wallet;

pub use keystore::WalletError;
pub use signer::{Signer, Signing};
pub use wallet::Wallet;
