//! What an examination found. It holds no conclusion: [`super::conclude`] draws that.

use std::collections::BTreeSet;
use std::fmt;

use alloy::primitives::B256;
use holdback_protocol::escrow::{Party, Subject};
use holdback_protocol::evidence::{Change, Finding};
use holdback_protocol::verdict::ReasonCode;
use serde::{Deserialize, Serialize};

pub(super) const FINDINGS_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Findings {
    pub version: u32,
    pub job: B256,
    pub subject: Subject,
    /// Whether the escrow counted a verdict on this work. Only a hold may have none.
    pub has_verdict: bool,
    pub is_evidence_due: bool,
    /// The verifier's node was asked for its dossier and answered, if only to refuse.
    pub has_verifier_answered: bool,
    /// The challenge committed to reasons of its own.
    pub has_grounds: bool,
    pub has_hidden_tests: bool,
    /// What no dossier held in a form that hashes back to the chain.
    pub missing: BTreeSet<Part>,
    /// How the verifier's evidence contradicts the verdict that it signed.
    pub contradiction: Option<String>,
    /// The pass that the provider signed, if a verdict or a commitment rests on it.
    pub word: Option<Word>,
    /// What no program can settle.
    pub suspicions: Vec<Suspicion>,
    /// A fail is on work that no signature ties to the provider.
    pub is_work_unsigned: bool,
    /// Why this machine could not replay what it was given.
    pub trouble: Option<String>,
    pub trial: Trial,
    /// Parties' own words. Nothing vouches for them.
    pub statements: Vec<Statement>,
    /// Parts of dossiers that were not believed, and why.
    pub set_aside: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Spec,
    Task,
    Work,
    Evidence,
    Claim,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Word {
    /// The verifier graded the work too, so its verdict is its own.
    pub is_audited: bool,
    /// How what the provider signed contradicts itself.
    pub contradiction: Option<String>,
    /// None for a watcher, who is owed no body.
    pub body: Option<BodyState>,
}

/// What became of a trajectory's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BodyState {
    Sound,
    /// No dossier has one, or none has its key. A node takes no claim without both.
    Withheld,
    /// Those that came do not open, or are not the signed steps. A node cannot see that, so the provider owes a better.
    Unusable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suspicion {
    /// Who is at fault unless the question has an innocent answer.
    pub party: Party,
    pub question: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    pub dossier: String,
    pub text: String,
}

/// The replays of one submission.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    pub replays: Vec<Replay>,
    /// The runs' clock was set to the time of the grading.
    pub has_recorded_clock: bool,
    /// None if there is no reference solution, or it was not tried.
    pub reference_passes: Option<bool>,
    /// How one more replay ended, with more time than the terms give. Only a vouched pass that ran into a limit has it.
    pub passes_with_more_time: Option<bool>,
    pub doubts: BTreeSet<Doubt>,
    /// What the work changes, if it applies. Findings leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    /// What the last replay printed. Findings leave it out.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    pub passed: bool,
    pub reason: ReasonCode,
    pub message: String,
    /// The first of the tests that stood in the way.
    pub failures: Vec<String>,
    /// The first of the things that guards saw the work do.
    pub guards: Vec<Finding>,
}

/// A reason why an honest verifier may have seen another result than the replays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    OtherToolchain,
    OtherSandbox,
    OtherDate,
    ClockDecides,
    NotAsPinned,
    ReferenceFails,
    CutShortHere,
    CutShortThere,
    Tampering,
}

impl fmt::Display for Doubt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::OtherToolchain => "this machine's toolchain is not that of the terms",
            Self::OtherSandbox => "the verifier ran another kind of sandbox",
            Self::OtherDate => "the grading was on another date, and setting the clock needs libfaketime",
            Self::ClockDecides => "only the replay on the real clock ended otherwise",
            Self::NotAsPinned => "the base does not behave here as it was pinned",
            Self::ReferenceFails => "the buyer's own solution fails here",
            Self::CutShortHere => "a replay ran into a limit, which a slower machine does sooner",
            Self::CutShortThere => "the verifier's run ran into a limit, which a slower machine does sooner",
            Self::Tampering => "a guard saw the work tamper with the tests",
        })
    }
}

impl fmt::Display for Part {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Spec => "the pinned terms",
            Self::Task => "the task's files",
            Self::Work => "the work",
            Self::Evidence => "the verifier's evidence",
            Self::Claim => "the claim that the verifier committed to",
        })
    }
}

impl Trial {
    /// Whether replays show a provider's signed pass to be false, and leave no doubt that speaks for the provider. Node,
    /// watcher and arbiter all go by this.
    pub(crate) fn refutes_claim(&self) -> bool {
        self.fails_throughout() && self.excuses().next().is_none()
    }

    /// A call that is not shown proves nothing, since whoever passed the steps on could leave it out.
    pub(super) fn fails_throughout(&self) -> bool {
        self.replays.len() >= super::REPLAYS_MIN.into()
            && self.replays.iter().all(|replay| !replay.passed && replay.reason != ReasonCode::CallMissing)
    }

    /// The doubts that a forger cannot raise at will, with its patch or with what it says of its own machine.
    pub(super) fn excuses(&self) -> impl Iterator<Item = &Doubt> {
        self.doubts.iter().filter(|doubt| match doubt {
            Doubt::OtherSandbox | Doubt::CutShortThere | Doubt::Tampering => false,
            Doubt::CutShortHere => self.passes_with_more_time != Some(false),
            Doubt::OtherDate => self.reference_passes != Some(true),
            Doubt::OtherToolchain | Doubt::ClockDecides | Doubt::NotAsPinned | Doubt::ReferenceFails => true,
        })
    }
}

impl Findings {
    /// Whether the provider has the price if no ruling comes.
    pub(super) fn pays_as_recorded(&self) -> bool {
        self.subject == Subject::Pass
    }

    /// How many replays ended as the record says.
    pub(super) fn agreeing(&self) -> usize {
        self.trial.replays.iter().filter(|replay| replay.passed == self.pays_as_recorded()).count()
    }

    /// The provider's word alone is behind the record.
    pub(super) fn is_unaudited(&self) -> bool {
        self.word.as_ref().is_some_and(|word| !word.is_audited)
    }

    /// Whether enough replays ran, and none ended as the record says.
    pub(super) fn is_refuted(&self) -> bool {
        self.trial.replays.len() >= super::REPLAYS_MIN.into() && self.agreeing() == 0
    }
}
