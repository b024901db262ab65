//! Test runners: how each is made to report test by test, and which files steer it.

pub(crate) mod cargo;
pub(crate) mod conventions;
mod exit_code;
mod junit;
mod node;
pub(crate) mod pytest;

use std::collections::{BTreeMap, BTreeSet};

use holdback_protocol::evidence::{Ending, Finding, TestResult};
use holdback_protocol::spec::RunnerKind;
use serde::{Deserialize, Serialize};

use crate::bench::{Bench, Ran};
use crate::fault::Fault;
use crate::site::Site;

/// Several times what the channel carries.
const REPEATED_BYTES_MAX: usize = 128 << 20;

pub(crate) trait Runner: Sync {
    /// Files that runs find under [`crate::bench::LIB`], as (relative path, content).
    fn assets(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Whether the buyer's version of this file must stand. The bundle, the pinned test files and the
    /// test folders that hold them are the buyer's already.
    fn steers(&self, edit: &Edit<'_>, notes: &Notes) -> bool;

    /// A guess at those notes of the base's run that a split run goes by: all of `test_files`, and the lists.
    fn foresee(&self, _site: &Site) -> Option<Notes> {
        None
    }

    /// Runs the buyer's command. Once the base has run, whatever a submission can cause is an
    /// observation, never a [`Fault`].
    fn run(&self, bench: &Bench<'_>) -> Result<Observed, Fault>;
}

pub(crate) fn runner(kind: RunnerKind) -> &'static dyn Runner {
    match kind {
        RunnerKind::Pytest => &pytest::Pytest,
        RunnerKind::Node => &node::Node,
        RunnerKind::Cargo => &cargo::Cargo,
        RunnerKind::Junit => &junit::Junit,
        RunnerKind::ExitCode => &exit_code::ExitCode,
    }
}

/// The part of [`Runner::run`] that follows the launch.
#[cfg(feature = "fuzzing")]
pub(crate) fn observe(bench: &Bench<'_>, ran: Ran) -> Result<Observed, Fault> {
    match bench.tests.runner {
        RunnerKind::Pytest => pytest::report::observe(bench, ran),
        RunnerKind::Node => node::collect::observe(bench, ran),
        RunnerKind::Cargo => cargo::observe(bench, ran),
        RunnerKind::Junit => junit::observe(bench, ran),
        RunnerKind::ExitCode => Ok(Observed::of(ran)),
    }
}

/// One changed file. A symlink's content is its target.
pub(crate) struct Edit<'a> {
    pub path: &'a str,
    pub before: Option<&'a [u8]>,
    pub after: Option<&'a [u8]>,
}

/// What the run on the base learned, for later runs. It is cached with the pins and is no part of the terms.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Notes {
    /// Every file that holds the buyer's tests, whether or not it could be loaded.
    pub test_files: BTreeSet<String>,
    /// Folders that the set-up command added to the repository. The grader fills this in.
    pub installed: BTreeSet<String>,
    /// Whatever else the runner needs to know again, under names of its own.
    pub lists: BTreeMap<String, BTreeSet<String>>,
}

impl Notes {
    /// Empty if there is none of that name.
    pub fn list(&self, name: &str) -> &BTreeSet<String> {
        static NOTHING: BTreeSet<String> = BTreeSet::new();
        self.lists.get(name).unwrap_or(&NOTHING)
    }
}

/// What a runner saw.
pub(crate) struct Observed {
    /// The launch that ran the tests.
    pub ran: Ran,
    /// The runner itself said that it got to the end.
    pub complete: bool,
    /// In the order that they are declared. The grader numbers repeated ids.
    pub tests: Vec<TestResult>,
    /// The buyer's test files that failed to compile, load or finish.
    pub broken_files: BTreeSet<String>,
    pub findings: BTreeSet<Finding>,
    /// Why a test (by id) or a file (by path) failed, in a line or a few. For people only.
    pub messages: BTreeMap<String, String>,
    /// Read after the runs that pin.
    pub notes: Notes,
    /// Folders of the repository that the base's run built and later runs start from, such as `target`.
    pub warm: Vec<String>,
    repeated_bytes: usize,
}

impl Observed {
    /// A run that has reported nothing yet.
    pub fn of(ran: Ran) -> Self {
        Self {
            ran,
            complete: false,
            tests: Vec::new(),
            broken_files: BTreeSet::new(),
            findings: BTreeSet::new(),
            messages: BTreeMap::new(),
            notes: Notes::default(),
            warm: Vec::new(),
            repeated_bytes: 0,
        }
    }

    /// A report can give a long name once and have it copied for each of a million events. Past a bound on such
    /// copies, the run counts as one that said too much.
    pub fn may_repeat(&mut self, bytes: usize) -> bool {
        self.repeated_bytes = self.repeated_bytes.saturating_add(bytes);
        if self.repeated_bytes > REPEATED_BYTES_MAX {
            self.ran.ending = Ending::OutputLimit;
        }
        self.repeated_bytes <= REPEATED_BYTES_MAX
    }
}
