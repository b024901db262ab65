//! How often to audit results that a provider vouches for itself, and how much it must stake, so that forging one is a
//! loss. This crate does no I/O; randomness comes from a seed.
//!
//! Money is a count of the token's smallest unit. Only chances and expected values are floats.

mod deterrence;
mod record;
pub mod simulation;

pub use deterrence::{Chance, Exposure};
pub use record::Record;
