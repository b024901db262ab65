//! Runs one command sealed: no network, no host files, and bounded time, memory, processes, disk and output.
//! It reports the walls that it measured, and fails rather than run without them. A run can be observed:
//! it then has one socket that leads out, and each program that it executes is reported.
//!
//! Entering namespaces needs a process with one thread, so [`run`] starts the current program again as a
//! helper. A program that calls [`run`] must call [`serve_if_helper`] first thing in `main`.

mod account;
mod cgroup;
mod control;
mod gvisor;
mod helper;
mod launch;
mod linkage;
mod log;
mod observer;
mod plan;
mod watch;

pub use account::separate_account;
pub use gvisor::{RUNSC_VARIABLE, runsc};
pub use helper::serve_if_helper;
pub use launch::{Finished, Scratch, observe, run};
pub use linkage::Linkage;
pub use observer::{Observer, Program};
pub use plan::{Cell, Layer, Mount, Plan, SANDBOX_ID};

/// The sandbox could not be built, or was ended from outside. Never the fault of the code inside.
#[derive(Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("could not {step}: {cause}")]
pub struct SandboxError {
    step: String,
    cause: String,
}

pub(crate) type Result<T> = std::result::Result<T, SandboxError>;

pub(crate) trait During<T> {
    /// Names the step that failed, to complete "could not ...".
    fn during(self, step: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: std::fmt::Display> During<T> for std::result::Result<T, E> {
    fn during(self, step: impl std::fmt::Display) -> Result<T> {
        self.map_err(|cause| SandboxError { step: step.to_string(), cause: cause.to_string() })
    }
}
