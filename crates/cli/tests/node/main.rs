//! A node, buyers and providers as separate processes of the real binary.

mod delegates;
mod disputes;
mod exposure;
mod hiring;
mod hooks;
mod logging;
#[path = "../support/mini.rs"]
mod mini;
mod paying;
mod posting;
mod quotes;
mod staking;
#[path = "../support/mod.rs"]
mod support;
mod walkthrough;
mod ways_out;
mod working;
mod world;
