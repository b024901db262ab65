//! A run of an agent that the node makes for a provider. Its keys are no part of this.

use alloy::primitives::{Address, B256};
use holdback_api::{AgentRun, AgentRunState};
use holdback_protocol::receipt::Signature;
use holdback_protocol::trajectory::Totals;
use serde::{Deserialize, Serialize};

/// The provider's leave to submit what one run makes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Commission {
    pub source: String,
    pub mandate: Signature,
}

/// One process, from its start to its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Runner {
    pub name: String,
    pub life: B256,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HostedRun {
    pub agent: String,
    pub provider: Address,
    pub source: String,
    pub started_at: u64,
    pub runner: Runner,
    /// By the system's clock. It submits nothing after this.
    pub ends_by: u64,
    pub end: Option<RunEnd>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunEnd {
    pub totals: Option<Totals>,
    /// The submission's number, or why there is none.
    pub submission: Result<u32, String>,
}

impl HostedRun {
    /// Only its runner had its keys, so it ends with that. `asker` knows that of its own earlier lives.
    pub fn state(&self, asker: &Runner, system_time: u64) -> AgentRunState {
        let has_outlived = self.runner.name == asker.name && self.runner.life != asker.life;
        match &self.end {
            Some(RunEnd { submission: Ok(_), .. }) => AgentRunState::Submitted,
            Some(_) => AgentRunState::Failed,
            None if has_outlived || system_time > self.ends_by => AgentRunState::Lost,
            None => AgentRunState::Running,
        }
    }

    pub fn view(&self, index: usize, state: AgentRunState) -> AgentRun {
        let lost = "The node stopped while the agent ran, and does not know what that cost";
        let submission = self.end.as_ref().map(|end| end.submission.clone());
        AgentRun {
            number: index as u32 + 1,
            agent: self.agent.clone(),
            provider: self.provider,
            started_at: self.started_at,
            state,
            submission: submission.clone().and_then(Result::ok),
            totals: self.end.as_ref().and_then(|end| end.totals),
            note: submission.and_then(Result::err).or((state == AgentRunState::Lost).then(|| lost.into())),
        }
    }
}
