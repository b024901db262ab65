//! A sealed agent's only way out: it holds the keys, meters what is spent, and records every call.
//!
//! One listener serves the model APIs, a JSON-RPC route and a proxy for the allowed hosts. `docs/gateway.md` says what
//! passes, what it costs, and what the budget guarantees.

mod access;
mod address;
mod answer;
mod authority;
mod budget;
mod environment;
mod gateway;
mod hosts;
mod json;
mod limits;
mod listener;
mod model;
mod outbound;
mod prices;
mod refusal;
mod route;
mod rpc;
mod secrets;
mod target;
mod vendor;

use std::collections::BTreeSet;
use std::fmt;

use holdback_protocol::trajectory::{Deed, Parts, PriceTable, Usd};
use serde::{Deserialize, Serialize};

pub use crate::access::{Access, Credential, Upstream};
pub use crate::gateway::Gateway;
pub use crate::prices::price_table;

pub trait Recorder: Send + Sync {
    /// Is called on an async thread, before the agent has the reply's last byte, so it must be quick. `Err` halts the
    /// run. Calls that are in flight then are still recorded.
    fn record(&self, deed: Deed, parts: Parts) -> Result<(), Halt>;
}

/// Why nothing more goes out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    OverBudget,
    TrajectoryFull,
    Failed(String),
}

pub struct Config {
    pub access: Access,
    pub prices: PriceTable,
    pub budget: Option<Usd>,
    /// Each as [`holdback_protocol::trajectory::host_named`] takes it.
    pub hosts: BTreeSet<String>,
    pub reach: Reach,
}

/// Which may be at a loopback, private or link-local address. It is checked on the address that is then used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    pub private_hosts: bool,
    pub private_upstreams: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub problem: String,
    pub hint: String,
}

impl Problem {
    fn new(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { problem: problem.into(), hint: hint.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.problem)
    }
}

impl std::error::Error for Problem {}

/// Does a `Model` or `Gas` step say what its recorded request and response give? True for other deeds.
pub fn remeter(deed: &Deed, parts: &Parts, prices: &PriceTable) -> bool {
    match deed {
        Deed::Model { api, status, .. } => {
            model::metered_again(*api, *status, parts, prices).as_ref() == Some(deed)
        }
        Deed::Gas { .. } => rpc::metered_again(parts).as_ref() == Some(deed),
        _ => true,
    }
}
