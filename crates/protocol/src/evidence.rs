//! What the grader saw. It holds no conclusion: [`crate::verdict::decide`] draws that.

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::draw::{Lot, Round};
use crate::judging::Judgement;
use crate::receipt::{Inclusion, IssuerKey, Signature};
use crate::spec::Guard;
use crate::trajectory::Extract;

pub const EVIDENCE_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    pub version: u32,
    /// The digest of the [`crate::spec::Spec`] that was graded against.
    pub spec: Digest,
    /// The digest of the submission's bytes, as sent.
    pub submission: Digest,
    /// The key that will issue this attempt's receipt. The verifier names it here, and so endorses it with the verdict.
    pub issuer: Option<IssuerKey>,
    /// Random, so that one who knows the evidence's digest cannot find the evidence by guessing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub salt: Option<Digest>,
    /// Why the submission does not apply. Nothing below is filled in then.
    pub patch_problem: Option<String>,
    /// How the resulting tree differs from the base, sorted by path.
    pub changes: Vec<Change>,
    /// None if a term was broken; a second one for tests that cannot be split.
    pub runs: Vec<Run>,
    /// How the work was made, if a harness recorded that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trajectory: Option<Box<Recorded>>,
    /// It counts only where the terms ask for a judge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judgement: Option<Box<Judgement>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recorded {
    pub extract: Extract,
    /// None if whoever graded also ran the agent.
    pub vouched: Option<Vouched>,
}

/// A provider ran and graded the work itself, and a draw said whether to believe it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vouched {
    /// The provider's, on [`crate::escrow::Vouching`].
    pub signature: Signature,
    pub lot: Lot,
    /// Where the escrow logged the lot. None if it did not, which leaves only an audit.
    pub committed: Option<Inclusion>,
    /// None if the audit did not wait for it.
    pub round: Option<Round>,
    /// The rest of the evidence is the verifier's own. Otherwise it is the provider's.
    pub audited: bool,
}

impl Evidence {
    pub fn digest(&self) -> Digest {
        Digest::of_json(self)
    }

    /// The paths whose changes were not graded, and are not delivered.
    pub fn left_out(&self) -> Vec<String> {
        self.changes.iter().filter(|change| change.left_out).map(|change| change.path.clone()).collect()
    }

    /// The digest that it had when it left the grader, which is the one that a trajectory names.
    pub fn digest_as_graded(&self) -> Digest {
        self.as_graded().digest()
    }

    /// Without what a verifier adds.
    pub(crate) fn as_graded(&self) -> Self {
        Self { issuer: None, salt: None, trajectory: None, judgement: None, ..self.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub path: String,
    /// What is at the path now; nothing if it was deleted.
    pub now: Option<Entry>,
    /// The file steers the tests, so the buyer's version was graded and is delivered.
    pub left_out: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub kind: EntryKind,
    pub content: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    File,
    Executable,
    Symlink,
    /// A symlink that leads out of the tree.
    EscapingSymlink,
    Submodule,
}

/// One sealed run of the buyer's command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub isolation: Isolation,
    pub confinement: Confinement,
    pub ending: Ending,
    /// The runner itself said that it got to the end.
    pub complete: bool,
    /// Sorted by id.
    pub tests: Vec<TestResult>,
    /// The buyer's test files that failed to compile, load or finish. Sorted.
    pub broken_files: Vec<String>,
    /// Sorted.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// The provider's code ran in the tests' sandbox.
    Shared,
    /// It ran in another, which never held the tests; or the work is a document, which nothing ran.
    Split,
}

/// The walls of one run, read back from the kernel inside it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Confinement {
    /// `namespaces`, or `gvisor` within them.
    pub runtime: String,
    /// The kinds of namespace that differed from the grader's.
    pub namespaces: Vec<String>,
    /// Network interfaces that the run could see.
    pub interfaces: Vec<String>,
    pub seccomp: bool,
    /// Neither a capability nor the host's root account, and no way to gain one.
    pub unprivileged: bool,
    pub memory: Option<Bound>,
    pub processes: Option<Bound>,
    pub disk: Option<Bound>,
}

/// A limit, and the mechanism that held it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bound {
    pub limit: u64,
    pub by: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    OutputLimit,
    MemoryLimit,
}

impl Ending {
    /// The sandbox ended the run, so how far it got is a matter of timing.
    pub fn was_cut_short(self) -> bool {
        matches!(self, Self::TimedOut | Self::OutputLimit | Self::MemoryLimit)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestResult {
    /// Unique within a run.
    pub id: String,
    /// The file that holds the test; empty if the runner does not say.
    pub file: String,
    pub outcome: Outcome,
    /// It lives in source that the provider may change, so it is reported and decides nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inline: bool,
    /// Under split isolation, the provider's side answered a yes-or-no question that the test relied on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub provider_decided: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    /// Skipped or expected to fail, in a way that the code under test could have caused.
    Skipped,
    /// Skipped or expected to fail by a mark in the buyer's own source.
    Waived,
    /// The runner announced it and never reported on it.
    NotRun,
}

/// Something that a guard saw the code do. Its text is the same on every run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    pub guard: Guard,
    /// Completes "The submission ...": `replaced assert.deepStrictEqual`.
    pub detail: String,
}
