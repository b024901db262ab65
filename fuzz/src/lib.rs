//! Fuzz targets for the parsers that we wrote. Each panics on an input that breaks one of its parser's laws.
//!
//! `docs/fuzzing.md` lists the laws. The split channel's Python side is in `split_channel.py`.

mod frames;
mod log;
mod mutation;
#[path = "../../crates/protocol/tests/receipt/parties.rs"]
mod parties;
mod patch;
mod payment;
mod receipt;
pub mod reports;
mod samples;
mod task;

pub use mutation::mutate;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Its dictionary, with `|` between the words.
    pub words: &'static str,
}

pub const TARGETS: [Target; 10] = [
    patch::TARGET,
    task::TARGET,
    receipt::TARGET,
    log::TARGET,
    reports::JUNIT,
    reports::PYTEST,
    reports::NODE,
    reports::CARGO,
    frames::TARGET,
    payment::TARGET,
];
