//! A job, as one caller may see it. Times are Unix seconds.

use alloy_primitives::{Address, B256, Bytes};
use holdback_protocol::escrow::{Acceptance, Acknowledgement, Payouts, State, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Consent, Signed};
use holdback_protocol::sealed::SealingKey;
use holdback_protocol::verdict::{Counts, Decision, ReasonCode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AgentRun, AgentRunState, Case, EventKind, RunView, Summary, schema};

/// Which jobs to list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobView {
    /// As buyer, provider or challenger.
    #[default]
    Mine,
    Buyer,
    Provider,
    /// Funded jobs that anyone may take.
    Open,
    /// Those that anyone may read.
    Public,
    /// Those with a case before a panel that the caller sits on.
    Arbiter,
}

/// Posts a job. Sending the same one again changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Posting {
    #[schema(value_type = schema::Hash)]
    pub task: B256,
    #[schema(value_type = schema::Terms)]
    pub terms: Terms,
    #[schema(value_type = schema::Consent)]
    pub consent: Consent,
    /// A pass carries the key to the work, encrypted to this X25519 key.
    #[schema(value_type = schema::Key)]
    pub delivery_key: SealingKey,
    /// With it, the job is funded and accepted at once.
    #[schema(value_type = Option<schema::SignedAcceptance>)]
    pub acceptance: Option<Signed<Acceptance>>,
    /// The tender whose quote this takes. A tender is awarded once.
    #[schema(value_type = Option<schema::Hash>)]
    pub tender: Option<B256>,
    /// Anyone may read the job and its base, and its submissions once it is decided.
    #[serde(default)]
    pub public: bool,
    /// Once it has passed and is paid for, others with the same base may buy the work, for a royalty.
    #[serde(default)]
    pub shareable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    #[schema(value_type = schema::Hash)]
    pub id: B256,
    /// As the chain has confirmed it.
    #[schema(value_type = schema::State)]
    pub state: State,
    /// What the node is doing about it. Null while it waits for a party or the clock, and at the end.
    pub pending: Option<Pending>,
    /// The newest transaction that was sent for what is pending.
    #[schema(value_type = Option<schema::Hash>)]
    pub transaction: Option<B256>,
    /// Why the chain refused the last thing that the caller asked for.
    pub refusal: Option<String>,
    /// What the caller is to this job.
    pub roles: Vec<Role>,
    #[schema(value_type = schema::Terms)]
    pub terms: Terms,
    /// Null for a job that was funded on the chain and never posted here.
    pub task: Option<Summary>,
    pub public: bool,
    #[serde(default)]
    pub shareable: bool,
    /// The buyer's, to which a provider seals its trajectory's key. Null for others than the parties.
    #[schema(value_type = Option<schema::Key>)]
    pub delivery_key: Option<SealingKey>,
    #[schema(value_type = Option<schema::Address>)]
    pub provider: Option<Address>,
    #[schema(value_type = Option<schema::Address>)]
    pub payee: Option<Address>,
    /// How often the job has been reopened. Signatures name it.
    pub round: u32,
    pub attempts_used: u8,
    /// Accepted: when the work is due. Passed or failed: when the window ends. Challenged: when the case does.
    pub until: Option<u64>,
    /// The last second for a challenge, also of a job that is paid. Null with no arbiter, no verdict, or a case.
    pub challengeable_until: Option<u64>,
    /// The buyer's bond that the court holds now.
    #[serde(default)]
    #[schema(value_type = schema::Amount)]
    pub bond: Amount,
    /// A job that was paid at once stays `paid` through its case, even if the price is clawed back.
    pub case: Option<Case>,
    /// A buyer and an arbiter see all, a provider its own.
    pub submissions: Vec<Submitted>,
    pub run: Option<RunView>,
    /// The node's runs of an agent for the caller, oldest first.
    #[serde(default)]
    pub agent_runs: Vec<AgentRun>,
    /// What the escrow recorded, oldest first.
    pub steps: Vec<Step>,
    /// Null until the job ends.
    #[schema(value_type = Option<schema::Payouts>)]
    pub payouts: Option<Payouts>,
}

impl Job {
    pub fn has_open_case(&self) -> bool {
        self.case.as_ref().is_some_and(Case::is_open)
    }

    /// Whether the node is running an agent for the caller.
    pub fn is_running(&self) -> bool {
        self.agent_runs.iter().any(|run| run.state == AgentRunState::Running)
    }

    /// Whether a ruling has taken the price back from the provider's stake.
    pub fn is_clawed_back(&self) -> bool {
        self.state == State::Paid && self.case.as_ref().is_some_and(Case::denies_payment)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Buyer,
    Provider,
    /// A member of the panel, once there is a case.
    Arbiter,
    Challenger,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Pending {
    Funding,
    Accepting,
    /// A claim's lot is on its way to the chain.
    Committing,
    /// The round that decides on an audit has not come yet.
    Drawing,
    /// The judges hold the work for a person.
    Reviewing,
    Grading,
    Settling,
    /// The node is sending its own challenge of a false claim.
    Challenging,
    Cancelling,
    Abandoning,
    Approving,
    /// A bond, challenge, hold or ruling that the chain undid is being sent again.
    Refiling,
    /// Time has run out, or the window or the case has ended.
    Closing,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Step {
    pub kind: EventKind,
    #[schema(value_type = schema::Hash)]
    pub transaction: B256,
    pub block: u64,
    pub time: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Submitted {
    /// Counts the job's submissions from 1, also those that spent no attempt.
    pub number: u32,
    pub state: SubmittedState,
    #[schema(value_type = schema::Address)]
    pub provider: Address,
    pub submitted_at: u64,
    /// The pushed commit, if the work came so.
    pub commit: Option<String>,
    /// Proof that the work came in time. Null until a pushed commit is fetched.
    #[schema(value_type = Option<schema::SignedAcknowledgement>)]
    pub acknowledgement: Option<Signed<Acknowledgement>>,
    /// Null until the verdict is settled.
    pub outcome: Option<Outcome>,
    /// Why it was dropped, or why grading is held up.
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SubmittedState {
    Grading,
    Settling,
    Settled,
    /// A newer push took its place. It spent no attempt.
    Superseded,
    /// It got no verdict, and spent no attempt.
    Dropped,
}

/// A settled verdict, in the words that the caller may see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Outcome {
    #[schema(value_type = String)]
    pub verdict: Decision,
    #[schema(value_type = String)]
    pub reason: ReasonCode,
    /// Of the pinned tests.
    #[schema(value_type = schema::Counts)]
    pub tests: Counts,
}

/// What helps a provider to mend its work. With hidden tests it holds a broken term or nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Feedback {
    pub message: String,
    pub failures: Vec<Failure>,
    /// Paths whose changes were not graded, since they steer the tests.
    pub left_out: Vec<String>,
    pub log: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub id: String,
    pub message: String,
}

/// Work that was paid for, as patches for `git apply` on the base.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Work {
    /// The submission's number.
    pub submission: u32,
    /// What was graded.
    #[schema(value_type = schema::Hex)]
    pub patch: Bytes,
    /// The provider's changes to files that steer the tests. No test ran on them.
    #[schema(value_type = schema::Hex)]
    pub left_out: Bytes,
}

/// A party's signature on the job's `Cancellation`, `Abandonment` or `Approval` in its present round.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Authority {
    #[schema(value_type = schema::Hex)]
    pub signature: Bytes,
}

/// Lets pushes to a branch submit work.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LinkRequest {
    /// The HTTPS URL to fetch from.
    #[schema(max_length = 2000)]
    pub repository: String,
    #[schema(max_length = 250)]
    pub branch: String,
    /// The provider's, on the `Mandate` whose source is `repository#branch`.
    #[schema(value_type = schema::Hex)]
    pub signature: Bytes,
}

/// What to enter in the repository's webhook settings.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Link {
    /// Below the node's URL.
    pub path: String,
    pub secret: String,
}
