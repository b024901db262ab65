//! An agent that the node runs for a provider.

use alloy_primitives::{Address, B256, Bytes};
use holdback_protocol::digest::Digest;
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::SealingKey;
use holdback_protocol::trajectory::{JobBinding, Totals};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::schema;

/// Sending the same one again never starts another run.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RunRequest {
    /// One of the node's `agents`.
    #[schema(max_length = 200)]
    pub agent: String,
    /// The attempt that the work is for, which must be the next.
    #[schema(maximum = 255)]
    pub attempt: u8,
    /// The most that models and gas may cost, in millionths of a dollar.
    #[schema(value_type = schema::Amount)]
    pub budget: Amount,
    /// The provider's endpoints and keys, as JSON in an envelope that is sealed to the node's `sealing_key`.
    #[schema(value_type = schema::Hex)]
    pub access: Bytes,
    /// The trajectory's key is sealed to it, beside the panel's members.
    #[schema(value_type = schema::Key)]
    pub reader: SealingKey,
    /// The provider's, on the `Mandate` whose source names the agent and all of the above.
    #[schema(value_type = schema::Hex)]
    pub signature: Bytes,
}

impl RunRequest {
    /// The source of the mandate.
    pub fn source(&self) -> String {
        let Self { agent, attempt, budget, access, reader, .. } = self;
        format!("agent:{agent}#{}", Digest::of_json(&(attempt, budget, access, reader)).hex())
    }

    /// What `access` is sealed for, in place of the job's id: it opens neither as work nor for another provider.
    pub fn purpose(job: &JobBinding) -> B256 {
        Digest::of_json(&("holdback access 1", job)).0.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct AgentRun {
    /// Counts the job's runs from 1.
    pub number: u32,
    pub agent: String,
    #[schema(value_type = schema::Address)]
    pub provider: Address,
    pub started_at: u64,
    pub state: AgentRunState,
    /// Its work's number among the job's submissions.
    pub submission: Option<u32>,
    /// What it used. Null while it runs, and if it was lost.
    #[schema(value_type = Option<Object>)]
    pub totals: Option<Totals>,
    /// Why it submitted nothing.
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentRunState {
    Running,
    Submitted,
    /// It made no work, or the job moved on. It spent no attempt.
    Failed,
    /// The node stopped while it ran. It spent no attempt, and is not run again.
    Lost,
}
