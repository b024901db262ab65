//! Whom to believe and whom to hire: audit rates and stakes that make forging a loss, reputations, and the choice among
//! agents. This crate does no I/O; randomness comes from a seed.
//!
//! Money is a count of the token's smallest unit. Only chances and expected values are floats.

mod deterrence;
mod record;
pub mod reputation;
pub mod routing;
pub mod shadow;
pub mod simulation;

pub use deterrence::{Chance, Exposure};
pub use record::Record;
