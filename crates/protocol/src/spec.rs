//! The work that a job buys: a task with everything pinned. Its digest goes into the escrow's terms.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::document::DocumentTerms;
use crate::evidence::{Finding, Isolation};
use crate::judging::JudgeTerms;
use crate::paths::PathTerms;
use crate::trajectory::RunTerms;

pub const SPEC_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub version: u32,
    pub title: String,
    /// What is wanted, in words. An agent is given it, and no verdict depends on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The kind of work. A node sets its least window by it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    pub base: Base,
    pub paths: PathTerms,
    /// The files laid over the repository, if any.
    pub bundle: Option<Digest>,
    /// The buyer's own solution, if any. Its run steers later ones, so a replay must use the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<Digest>,
    pub tests: TestTerms,
    #[serde(default, skip_serializing_if = "RunTerms::is_empty")]
    pub run: RunTerms,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub documents: Option<DocumentTerms>,
    pub limits: Limits,
    pub environment: Environment,
    pub pins: Pins,
}

impl Spec {
    pub fn digest(&self) -> Digest {
        Digest::of_json(self)
    }

    pub fn judge(&self) -> Option<&JudgeTerms> {
        self.documents.as_ref()?.judge.as_ref()
    }

    /// The work is a document that only our own checks read.
    pub(crate) fn runs_nothing(&self) -> bool {
        self.documents.as_ref().is_some_and(|documents| !documents.has_program)
    }

    /// Split only if no test that must pass shares a sandbox with the provider's code.
    pub fn isolation(&self) -> Isolation {
        let is_split = self.runs_nothing() || (self.tests.split.is_some() && self.pins.unsplit.is_empty());
        if is_split { Isolation::Split } else { Isolation::Shared }
    }
}

/// Git object ids, in hex.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Base {
    pub commit: String,
    pub tree: String,
}

/// How the buyer's tests are run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestTerms {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub timeout_seconds: u32,
    pub runner: RunnerKind,
    /// For [`RunnerKind::Junit`]: globs for the XML files that the command writes.
    pub report: Vec<String>,
    /// Globs for more files that are the buyer's, whatever a submission does to them.
    pub files: Vec<String>,
    /// Guards of shared isolation that the buyer switched off.
    pub allow: BTreeSet<Guard>,
    /// Test ids and files appear only as salted commitments, and feedback is counts alone.
    pub hidden: bool,
    pub split: Option<Split>,
}

impl TestTerms {
    /// For a task whose calls alone decide it.
    pub(crate) fn none() -> Self {
        Self {
            command: vec!["true".into()],
            env: BTreeMap::new(),
            timeout_seconds: 60,
            runner: RunnerKind::ExitCode,
            report: Vec::new(),
            files: Vec::new(),
            allow: BTreeSet::new(),
            hidden: false,
            split: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunnerKind {
    Pytest,
    Node,
    Cargo,
    Junit,
    /// The whole command is one test, which passes on exit code 0.
    ExitCode,
}

/// A defence of shared isolation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Guard {
    /// A test that must fail did not.
    Canary,
    /// The runner, its assertions or its report were changed.
    Runner,
    /// An object claimed to equal a value that it cannot.
    Equality,
    /// The code looked into a running test's frames or modules.
    Introspection,
    /// The code read test source that no test handed to it.
    TestSource,
    /// The run changed one of the buyer's files.
    TestFiles,
}

/// What runs in the provider's own sandbox, away from the tests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Split {
    /// Modules that the tests import as proxies.
    pub python: Vec<String>,
    /// Programs on the tests' PATH, and what each one runs on the other side.
    pub commands: BTreeMap<String, Vec<String>>,
    /// Refuse a test in which the provider's side decided, and any fallback to shared isolation.
    pub strict: bool,
}

/// The bounds that a run is asked to keep. What held is in the evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    pub output_bytes: u64,
    pub processes: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_bytes: 4 << 30, disk_bytes: 4 << 30, output_bytes: 64 << 20, processes: 1024 }
    }
}

/// The programs that the tests run on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Environment {
    /// An OCI image's manifest, or a fingerprint of the host's toolchain.
    pub digest: Digest,
    pub is_image: bool,
    /// Versions, for people: `python` is `3.11.7`.
    pub tools: BTreeMap<String, String>,
    pub setup: Option<Setup>,
}

/// The buyer's set-up command, and the files that it made from the base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    pub command: Vec<String>,
    pub layer: Digest,
}

/// Each is held against every test.
pub(crate) const OPTIONAL_PREFIXES_MAX: usize = 1000;

/// What a run of the reference solution, or else of the base, showed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pins {
    pub from_reference: bool,
    /// Each of these tests must be seen to pass.
    pub required: BTreeSet<String>,
    /// These may end either way.
    pub optional: BTreeSet<String>,
    /// So may any test or file whose id begins with one of these, though no pinning run saw it. Hidden tests have one
    /// fixed prefix, which the grader puts before their commitments.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub optional_prefixes: BTreeSet<String>,
    /// Test files that the base could not load. Each must yield passing tests and no skips.
    pub uncollected: BTreeSet<String>,
    /// Required tests that cannot be split, and count from a second run under shared isolation.
    pub unsplit: BTreeSet<String>,
    /// What the buyer's own code did that a guard would hold against a submission.
    pub excused: BTreeSet<Finding>,
}

impl Pins {
    /// Whether a test of this file may end either way. A file's own id is its name.
    pub fn is_optional(&self, id: &str, file: &str) -> bool {
        let is_listed = self.optional.contains(id) || self.optional.contains(file);
        (is_listed && !self.required.contains(id)) || self.is_optional_by_prefix(id)
    }

    /// The prefix `FILE::` covers that file too.
    pub fn is_optional_by_prefix(&self, id: &str) -> bool {
        let covers = |prefix: &String| id.starts_with(prefix) || prefix.strip_suffix("::") == Some(id);
        !self.required.contains(id) && self.optional_prefixes.iter().any(covers)
    }
}
