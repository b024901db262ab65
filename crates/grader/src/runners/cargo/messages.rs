//! What the grader and its helper inside the sandbox tell each other.

use std::collections::{BTreeMap, BTreeSet};

use holdback_protocol::evidence::Outcome;
use serde::{Deserialize, Serialize};

use crate::files::Stamp;

/// Files under [`crate::bench::RUN`].
pub const PLAN: &str = "cargo-plan.json";
pub const EMPTY_CRATE: &str = "empty.rs";

/// Differs in every run. What the base builds from the repository depends on it, so is never reused.
pub const BUILD_VARIABLE: &str = "HOLDBACK_BUILD";
/// The `LD_PRELOAD` of the tests alone.
pub const PRELOAD_VARIABLE: &str = "HOLDBACK_TESTS_PRELOAD";

/// The `cfg` that switches the equality probe on, and the crate that holds it.
pub const PROBE: &str = "holdback_probe";

/// A file under [`crate::bench::RUN`] that is held open while rustc reads one of [`Plan::roots`].
pub fn compiling_marker(index: usize) -> String {
    format!("compiling-{index}")
}

/// The variables through which cargo learns how to start a program built for this machine.
pub fn runner_variables() -> [String; 2] {
    let architecture = std::env::consts::ARCH.to_uppercase();
    ["GNU", "MUSL"].map(|library| format!("CARGO_TARGET_{architecture}_UNKNOWN_LINUX_{library}_RUNNER"))
}

/// All paths are relative to the repository.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub is_base: bool,
    /// The first file of each integration test.
    pub roots: Vec<String>,
    /// The name of the canary in each file that has one.
    pub canaries: BTreeMap<String, String>,
    /// Test source that only rustc has a reason to read.
    pub watched: BTreeSet<String>,
}

impl Plan {
    /// The file whose canary has this full name.
    pub fn canary_file(&self, test: &str) -> Option<&String> {
        let function = test.rsplit("::").next()?;
        self.canaries.iter().find(|(_, name)| *name == function).map(|(file, _)| file)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The buyer's command could not be started.
    NotStarted(String),
    Built(Build),
    Executed(Execution),
    /// Watched files that were compiled into something other than a test.
    Included(BTreeSet<String>),
    /// Watched files that were opened while no integration test was being compiled.
    Opened(BTreeSet<String>),
    /// Sent by the probe.
    EqualsAnything,
}

/// rustc was asked for a test program.
#[derive(Serialize, Deserialize)]
pub struct Build {
    pub program: String,
    pub root: String,
    /// Every file of the repository that went into it.
    pub sources: BTreeSet<String>,
    /// The compiler's complaint, if it did not compile.
    pub error: Option<String>,
    pub has_harness: bool,
    pub stamp: Option<Stamp>,
}

/// A test program was run.
#[derive(Serialize, Deserialize)]
pub struct Execution {
    pub program: String,
    pub stamp: Option<Stamp>,
    /// None if a signal ended it.
    pub exit_code: Option<i32>,
    /// None without libtest's harness, or if the program would not list its tests.
    pub tests: Option<Vec<(String, Outcome)>>,
    /// The buyer's arguments rule the canaries out.
    pub skips_canaries: bool,
}
