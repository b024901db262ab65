//! The agents that a node runs for providers.

use std::num::NonZeroU16;
use std::path::PathBuf;

use holdback_attest::Attester;
use holdback_jobs::Agents;

use crate::options::read_prices;
use crate::terminal::hinted;
use crate::typed;

#[derive(clap::Args)]
pub struct AgentOptions {
    /// Run the agents in this file for providers who ask, with their keys
    #[arg(long, value_name = "FILE", requires = "allow_urls")]
    agents: Option<PathBuf>,
    /// How many run at once
    #[arg(long, default_value = "1", value_name = "N", requires = "agents")]
    agent_runs: NonZeroU16,
    /// The longest that one may run
    #[arg(long, default_value = "30m", value_name = "DURATION", value_parser = typed::seconds, requires = "agents")]
    agent_time_max: u32,
    /// A file of prices, laid over the built-in table
    #[arg(long, value_name = "FILE", requires = "agents")]
    agent_prices: Option<PathBuf>,
    /// What attests their runs: software, tpm or tsm
    #[arg(long, default_value = "software", value_name = "HOW", requires = "agents")]
    attest: Attester,
}

impl AgentOptions {
    pub fn chosen(&self) -> anyhow::Result<Option<Agents>> {
        let Some(file) = &self.agents else { return Ok(None) };
        holdback_harness::check_machine()?;
        self.attest.level().map_err(|it| hinted("attestation_failed", it.problem, it.hint))?;
        Ok(Some(Agents {
            named: holdback_harness::read_agents(file)?,
            runs_max: self.agent_runs.get().into(),
            seconds_max: self.agent_time_max,
            prices: read_prices(self.agent_prices.as_deref())?,
            attester: self.attest.clone(),
        }))
    }
}
