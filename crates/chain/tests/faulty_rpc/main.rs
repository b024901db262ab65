//! The relayer and the indexer, through an endpoint that fails in the ways that real ones do.

#[path = "../escrow/anvil.rs"]
#[allow(dead_code, reason = "these tests reach anvil through the proxy")]
mod anvil;
mod asking;
mod court;
mod crashes;
mod indexing;
mod outbox;
#[path = "../support/proxy.rs"]
mod proxy;
mod relaying;
mod world;
