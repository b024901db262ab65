//! A whole node, driven by the SDK, while its chain, endpoint, token, clock or database misbehaves.

mod audits;
mod chain;
mod claims;
mod court;
mod deadlines;
mod disputes;
mod dossiers;
mod faucet;
mod log;
mod payments;
mod recovery;
#[path = "../support/mod.rs"]
mod support;
mod token;
mod vouching;
mod world;
