//! A node, buyers and providers as separate processes of the real binary.

mod agents;
mod browsing;
mod cluster;
mod command_line;
mod compressing;
mod delegates;
mod disputes;
mod documents;
mod exposure;
mod hiring;
mod hooks;
mod logging;
#[path = "../support/mini.rs"]
mod mini;
mod operating;
#[path = "../support/pages.rs"]
mod pages;
mod paying;
mod posting;
mod quotes;
#[path = "../../../judge/tests/support/scripted.rs"]
mod scripted;
#[path = "../../../store/tests/services/mod.rs"]
mod services;
mod staking;
#[path = "../support/mod.rs"]
mod support;
mod walkthrough;
mod ways_out;
mod working;
#[path = "../support/world.rs"]
mod world;

// For `scripted`.
use support::server;
