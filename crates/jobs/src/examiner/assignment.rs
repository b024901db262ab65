//! What it takes to have an agent work on a stranger's task, and what comes of that.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use holdback_attest::Attester;
use holdback_gateway::{Access, Reach};
use holdback_harness::{Agent, Settings};
use holdback_protocol::evidence::Evidence;
use holdback_protocol::receipt::SigningKey;
use holdback_protocol::spec::Spec;
use holdback_protocol::trajectory::{JobBinding, PriceTable, Stop, Totals, Usd};
use serde::{Deserialize, Serialize};

use super::Permissions;

/// A signed task, and how much of it is to be checked here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undertaking {
    pub spec: Spec,
    pub permissions: Permissions,
    pub scrutiny: Scrutiny,
    /// Say on standard error what takes time.
    pub speaks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scrutiny {
    /// Somebody else runs the tests.
    Paths,
    /// The tests too, unless they are hidden.
    Tests,
    /// A pass must be one that the provider can stake its money on.
    Claim,
}

/// One run of an agent, for one attempt.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub undertaking: Undertaking,
    pub agent: Agent,
    pub outfit: Outfit,
    pub tries: u8,
    /// For all tries and their checks.
    pub seconds: u32,
    pub start: Start,
}

/// It holds keys.
impl fmt::Debug for Assignment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Assignment(..)")
    }
}

/// All but the first begin from [`super::files::WORK`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Start {
    Afresh,
    /// The verifier has failed it, and said this.
    Failed(String),
    /// A run that was cut short has left it. If it passes as it is, no agent is started.
    Unchecked,
    /// A try was interrupted, and has left it.
    Partial,
}

/// The harness's settings, as they travel to the process that runs it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outfit {
    pub folder: PathBuf,
    pub access: Access,
    pub prices: PriceTable,
    pub budget: Option<Usd>,
    pub more_hosts: BTreeSet<String>,
    pub reach: Reach,
    pub job: Option<JobBinding>,
    pub recorder: [u8; 32],
    pub attester: Attester,
}

impl From<Settings> for Outfit {
    fn from(settings: Settings) -> Self {
        let Settings { folder, access, prices, budget, more_hosts, reach, job, recorder, attester } =
            settings;
        Self {
            folder,
            access,
            prices,
            budget,
            more_hosts,
            reach,
            job,
            recorder: recorder.to_bytes(),
            attester,
        }
    }
}

impl From<Outfit> for Settings {
    fn from(outfit: Outfit) -> Self {
        let Outfit { folder, access, prices, budget, more_hosts, reach, job, recorder, attester } = outfit;
        let recorder = SigningKey::from_bytes(&recorder);
        Self { folder, access, prices, budget, more_hosts, reach, job, recorder, attester }
    }
}

/// The patch is in [`super::files::PATCH`], and the sealed trajectory in the outfit's folder if an agent was started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Worked {
    /// An interrupted one does not count.
    pub tries: u8,
    pub totals: Totals,
    /// Of the last try. None if no agent was started.
    pub stop: Option<Stop>,
    /// The end of what the agent printed then.
    pub log: String,
    /// Estimated costs, refused requests and failed model calls.
    pub warnings: Vec<String>,
    /// The agent failed before it had spent or changed anything, as one does that is set up wrongly.
    pub is_idle: bool,
    /// Why the patch is not worth submitting.
    pub flaw: Option<String>,
    /// Paths whose changes were taken out, since they broke a path term.
    pub dropped: BTreeSet<String>,
    /// The evidence of a pass that can be claimed.
    pub evidence: Option<Box<Evidence>>,
    /// Why a claim was wanted, and is too risky.
    pub doubt: Option<String>,
}
