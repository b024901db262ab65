//! The verifier's workflow on a chain, and `holdback verify` on the receipts that come of it.

mod cases;
mod endings;
mod greeting;
mod prepaid;
#[path = "../support/mod.rs"]
mod support;
mod verifying;
mod workflow;
mod world;
