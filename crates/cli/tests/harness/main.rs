//! Agents under the harness: the real binary and sandbox, with a scripted model on loopback.

#[path = "../support/mini.rs"]
mod mini;
#[path = "../support/mod.rs"]
mod support;

mod agents;
mod commands;
mod halting;
mod patches;
mod rig;
mod routing;
mod trajectories;
mod walls;
