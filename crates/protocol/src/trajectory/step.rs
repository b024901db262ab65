//! One step. What could be private is in its parts, of which the step holds only salted digests.

use std::collections::BTreeMap;

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

use super::prices::sum;
use super::{JobBinding, PriceTable, Usage, Usd};
use crate::digest::{Digest, canonical_json};
use crate::evidence::{Ending, EntryKind};
use crate::money::Amount;
use crate::verdict::{Decision, ReasonCode};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// From 0, with no gap.
    pub number: u64,
    /// The leaf hash of the step before. Zero in the first.
    pub previous: B256,
    /// Keeps a step that is not shown from being guessed by its hash.
    pub salt: B256,
    /// Since the run began.
    pub at_ms: u64,
    pub deed: Deed,
    pub parts: BTreeMap<Part, Digest>,
    pub cost: Usd,
    /// Of this step and all before it.
    pub totals: Totals,
}

impl Step {
    /// The step as the Merkle tree holds it.
    pub fn entry(&self) -> Vec<u8> {
        crate::canonical::to_vec(self).unwrap_or_else(|| canonical_json(self))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// The [`PriceTable`], as JSON.
    Prices,
    /// A program's words, as a JSON list.
    Command,
    /// What the agent was told to do.
    Brief,
    Url,
    Request,
    Response,
    Path,
    /// A file's SHA-256, as text.
    Content,
    Patch,
    /// Words for people.
    Note,
}

/// The bytes behind a step's digests.
pub type Parts = BTreeMap<Part, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    OpenaiChat,
    OpenaiResponses,
    OpenaiCompletions,
    OpenaiEmbeddings,
    Anthropic,
    Gemini,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Deed {
    /// The first step, and no other. Parts: `Prices`.
    Started {
        version: u32,
        /// The spec's digest.
        task: Digest,
        job: Option<JobBinding>,
        /// Not salted, so that a reader can tell a table that it knows.
        prices: Digest,
        budget: Option<Usd>,
        /// In Unix seconds.
        time: u64,
    },
    /// The agent was started, once for each try. Parts: `Command`, `Brief`.
    Launched,
    /// Parts: `Url`, `Request`, `Response`.
    Model {
        api: Api,
        model: String,
        /// Its name in the price table. None if it is not listed.
        priced_as: Option<String>,
        /// Zero if no answer came.
        status: u16,
        usage: Usage,
        /// The reply did not say, so `usage` is a bound from above.
        estimated: bool,
    },
    /// A transaction was sent. Parts: `Request`, `Response`.
    Gas {
        transaction: B256,
        wei: Amount,
        /// No receipt was seen, so `wei` is the most that it can cost.
        estimated: bool,
    },
    /// Any other request that went out. Parts: `Url`, `Request`, `Response`.
    Call {
        method: String,
        host: String,
        /// Zero if no answer came.
        status: u16,
        /// Request and response are in the parts whole.
        complete: bool,
    },
    /// The gateway did not let a request out. Parts: `Url`, `Note`.
    Refused { code: String },
    /// A program that the agent started has ended. Parts: `Command`.
    Command {
        /// Programs count from 0 in each try, as they start.
        id: u64,
        parent: Option<u64>,
        started_ms: u64,
        /// None if it became another program, or was still running when the agent ended.
        ending: Option<Ending>,
    },
    /// A path of the workspace changed. Parts: `Path`, and `Content` unless it was deleted.
    File { now: Option<EntryKind> },
    /// A try is over. Parts: `Patch`.
    Stopped { stop: Stop },
    /// The harness took changes out that the path terms forbid. Parts: `Patch`, `Note`.
    Mended,
    /// The last step, and no other.
    Ended {
        stop: Stop,
        /// The SHA-256 of the patch.
        submission: Digest,
        /// The digest of the grader's evidence, before a trajectory was added to it. None if it was not graded.
        evidence: Option<Digest>,
        verdict: Option<(Decision, ReasonCode)>,
    },
}

impl Deed {
    /// None if it names a model that `prices` does not list.
    pub fn cost(&self, prices: &PriceTable) -> Option<Usd> {
        Some(match self {
            Self::Model { priced_as, usage, .. } => prices.rates(priced_as.as_deref())?.cost(usage),
            Self::Gas { wei, .. } => prices.gas_cost(wei.units()),
            _ => Usd::ZERO,
        })
    }
}

/// Why the agent stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// By itself, or at a limit of the sandbox.
    Ended(Ending),
    OverBudget,
    /// The trajectory reached its greatest size.
    TrajectoryFull,
    /// Whoever started the run stopped it.
    Interrupted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Totals {
    /// Models and gas together.
    pub usd: Usd,
    pub gas_usd: Usd,
    pub tokens: Usage,
    pub model_calls: u64,
    /// Model calls and transactions whose cost is a bound: the model is not listed, or nothing said what was used.
    pub estimated: u64,
    pub transactions: u64,
    pub tool_calls: u64,
    pub refused: u64,
    pub commands: u64,
    pub file_changes: u64,
}

impl Totals {
    pub(super) fn with(mut self, deed: &Deed, cost: Usd) -> Self {
        self.usd = self.usd + cost;
        let count = match deed {
            Deed::Model { usage, estimated, priced_as, .. } => {
                self.tokens = self.tokens + *usage;
                self.estimated = sum(self.estimated, (*estimated || priced_as.is_none()).into());
                &mut self.model_calls
            }
            Deed::Gas { estimated, .. } => {
                self.gas_usd = self.gas_usd + cost;
                self.estimated = sum(self.estimated, (*estimated).into());
                &mut self.transactions
            }
            Deed::Call { .. } => &mut self.tool_calls,
            Deed::Refused { .. } => &mut self.refused,
            Deed::Command { .. } => &mut self.commands,
            Deed::File { .. } => &mut self.file_changes,
            _ => return self,
        };
        *count = sum(*count, 1);
        self
    }
}
