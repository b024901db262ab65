//! Runs an agent sealed, and turns what it did into a patch, a cost and a trajectory.

mod reading;
mod trail;

pub use reading::{Body, ReadError, read_body};
pub use trail::{TRAIL_BYTES_MAX, Trail, TrailError, files};
