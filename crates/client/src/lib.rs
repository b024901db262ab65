//! The Rust SDK for a Holdback node, and the wallets that sign for it.
//!
//! A [`Client`] signs each request, and repeats it under the same idempotency key while the node is busy or its
//! answer is lost. It makes terms itself, and checks jobs, acknowledgements and receipts. [`Chain`] holds the ways
//! out that need no node.
//!
//! The types that its functions name are in [`api`], [`protocol`] and [`contracts`], or come from [`alloy`],
//! [`futures_util`] and [`url`]. Depend on no other Holdback crate: only this one keeps its interface.
//!
//! What a node answers may gain fields in a later release: read those that you need, and end a pattern with `..`.
//! What a program builds, such as an [`Offer`], gains none.
//!
//! ```no_run
//! use holdback_client::protocol::Amount;
//! use holdback_client::{Client, Offer, Wallet};
//!
//! # async fn hire(package: &std::path::Path, patch: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
//! let buyer = Client::connect("http://127.0.0.1:8402", Wallet::open("buyer.json", "password")?).await?;
//! let task = buyer.pin(package).await?;
//! let terms = buyer.terms(&task, &Offer::new(Amount::parse("5 USDC")?))?;
//! let job = buyer.post(&buyer.posting(task.id, terms).await?).await?;
//!
//! let provider = buyer.with_signer(Wallet::open("provider.json", "password")?);
//! let job = provider.accept(&job, None).await?;
//! let submitted = provider.submit(&job, patch).await?;
//! let (job, _) = provider.verdict(job.id, submitted.number).await?;
//!
//! let receipt = buyer.receipt(job.id, None).await?;
//! println!("{}: {:?}", job.state, receipt.verified.payments());
//! # Ok(())
//! # }
//! ```

mod browser;
mod buying;
mod chain;
mod channels;
mod client;
mod composing;
mod compressing;
mod court;
mod directory;
mod disputes;
mod error;
mod events;
mod following;
mod funds;
mod http;
mod jobs;
mod judging;
mod keystore;
mod log;
mod providing;
mod request;
mod runs;
mod shadows;
mod signer;
mod staking;
mod tenders;
mod tickets;
mod types;
mod wallet;

pub use buying::{Offer, delivery_key, open_with_key};
pub use chain::Chain;
pub use channels::Closed;
pub use client::Client;
pub use composing::Commission;
pub use error::{Error, ProblemKind};
pub use events::{EventFilter, Events};
pub use following::CheckedReceipt;
pub use funds::Instruction;
pub use holdback_api::JobView;
pub use holdback_stencil as stencil;
pub use keystore::WalletError;
pub use log::LogReader;
pub use providing::SealedWork;
pub use runs::Attested;
pub use shadows::Sampler;
pub use signer::{Signer, Signing};
pub use tenders::TenderView;
pub use tickets::{Bought, TicketOffer};
pub use types::{api, contracts, protocol};
pub use wallet::Wallet;
pub use {alloy, futures_util, url};

/// The id of the embedded chain and of anvil, where money is worth nothing.
pub const TEST_CHAIN_ID: u64 = 31337;

fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the kernel gives random bytes");
    bytes
}
