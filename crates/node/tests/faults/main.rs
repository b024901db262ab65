//! A whole node, driven by the SDK, while its chain, endpoint, token, clock or database misbehaves.

mod audits;
mod batches;
mod bazaar;
mod chain;
mod channels;
mod claims;
mod court;
mod deadlines;
mod disputes;
mod dossiers;
mod faucet;
mod listings;
mod log;
mod payments;
mod queues;
mod recovery;
mod reputations;
#[path = "../../../store/tests/services/mod.rs"]
mod services;
mod sharing;
mod shop;
#[path = "../support/mod.rs"]
mod support;
mod token;
mod vouching;
mod workers;
mod world;
