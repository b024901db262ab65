//! The record of one agent run: numbered, hash-chained steps under a Merkle root, and three ways to show them.
//!
//! A [`Seal`] gives totals and verdict, an [`Extract`] adds the steps that the outcome rests on, and the encrypted
//! body holds everything. `docs/trajectories.md` describes the formats.

mod body;
mod chain;
mod claim;
mod conditions;
mod extract;
mod keys;
mod prices;
mod seal;
mod step;
mod tree;
mod usd;

pub use body::{BODY_HEADER, PART_BYTES_MAX, RECORD_BYTES_MAX, Record, Replay, TrajectoryKey};
pub use chain::{Chain, Closing, Opening};
pub use claim::check_claim;
pub(crate) use conditions::{CONDITIONS_MAX, HOSTS_MAX};
pub use conditions::{Condition, RunTerms, WITNESS_BYTES_MAX, host_named};
pub use extract::{EXTRACT_BYTES_MAX, Extract, Opened, Shown};
pub use keys::KeyBox;
pub use prices::{LongContext, ModelLimits, PRICES_VERSION, PriceTable, Rates, Usage};
pub use seal::{Assurance, Attestation, JobBinding, Level, Seal, Summary};
pub use step::{Api, Deed, Part, Parts, Step, Stop, Totals};
pub use usd::Usd;

pub const TRAJECTORY_VERSION: u32 = 1;

/// Why a trajectory, or what is shown of it, does not hold. No message quotes the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("it is of format {0}, which needs a later Holdback")]
    Version(u32),
    #[error("its summary is not signed by the key that it names")]
    Unsigned,
    #[error("record {0} does not open: it is damaged or out of place, or the key is another run's")]
    Unreadable(u64),
    #[error("step {number} {problem}")]
    Step { number: u64, problem: &'static str },
    #[error("its summary {0}")]
    Summary(&'static str),
}
