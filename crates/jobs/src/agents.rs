//! The agents that an operator offers to run for providers.

use std::collections::BTreeMap;
use std::fmt;

use holdback_attest::Attester;
use holdback_harness::Agent;
use holdback_protocol::trajectory::PriceTable;

#[derive(Clone)]
pub struct Agents {
    pub named: BTreeMap<String, Agent>,
    /// Runs at once, in this process.
    pub runs_max: usize,
    pub seconds_max: u32,
    pub prices: PriceTable,
    pub attester: Attester,
}

/// An agent's variables are nothing for a log.
impl fmt::Debug for Agents {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.named.keys()).finish()
    }
}
