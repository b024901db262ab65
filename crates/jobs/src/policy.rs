//! What an operator decides.

use std::time::Duration;

use alloy::primitives::Address;
use holdback_api::Windows;
use holdback_attest::Allowed;
use holdback_chain::relay::RelayPolicy;
use holdback_protocol::money::Amount;
use holdback_protocol::pricing::Tariff;
use holdback_protocol::spec::Spec;
use holdback_protocol::tier::Tier;
use holdback_trust::Chance;

use crate::{Drand, Outbound};

/// On top of the tests' own time, for a queue or an outage.
const GRADING_SLACK_SECONDS: u32 = 3600;
/// How long a draw waits for the chain to log its lot, and then for a round that is due.
pub(crate) const DRAW_PATIENCE_SECONDS: u32 = 300;
/// Of a lot's delay, and of a beacon's period.
pub const BEACON_SECONDS_MAX: u32 = 600;
/// The longest that a draw takes.
pub(crate) const DRAW_SECONDS: u32 = 2 * DRAW_PATIENCE_SECONDS + 2 * BEACON_SECONDS_MAX;

#[derive(Clone, Debug)]
pub struct Policy {
    /// The least fee for each attempt.
    pub fee: Amount,
    /// For grading a ticket.
    pub ticket_fee: Amount,
    /// What a million gas is taken to cost.
    pub million_gas: Amount,
    /// How long a ticket waits for its batch to fill.
    pub batch_wait_seconds: u32,
    /// The longest `tests.timeout` of a task.
    pub test_seconds_max: u32,
    /// The most that a task may ask for, of memory and of disk.
    pub test_bytes_max: u64,
    /// Buyers whose `setup` may use this machine's network, and whose `image` its files.
    pub trusted_buyers: Vec<Address>,
    /// Anybody's `setup` may use the network. Nothing keeps it from private addresses.
    pub setup_for_everyone: bool,
    pub outbound: Outbound,
    /// The one that the node suggests to buyers.
    pub arbiter: Option<Address>,
    pub windows: Windows,
    /// Gradings at once, unless the examiner has fewer places. Half as many tasks are pinned beside them.
    pub graders: usize,
    /// How often the chain and the store are read while nothing happens.
    pub poll: Duration,
    /// Its `confirmations` give way to the deployment's.
    pub relay: RelayPolicy,
    /// A node sets it from its token.
    pub tier: Tier,
    /// They hold in the faucet tier alone.
    pub faucet: holdback_api::FaucetLimits,
    pub anchoring: crate::Anchoring,
    pub auditing: Auditing,
    /// None runs no agent for providers.
    pub agents: Option<crate::Agents>,
    /// Its `semantic` follows from `embedder`.
    pub directory: holdback_api::Directory,
    pub embedder: Option<std::sync::Arc<holdback_discovery::Embedder>>,
    /// How many jobs' merits stay in memory. A change to an older one has its parties' records read from the store again.
    pub merits_kept: usize,
    /// The outcome of a cheaper job is not worth the gas of publishing it.
    pub feedback_price_min: Amount,
    /// None leaves judged work undecided.
    pub judge: Option<std::sync::Arc<dyn crate::Judge>>,
    /// Who may read held work, and overrule or uphold its hold.
    pub reviewers: Vec<Address>,
    /// None has the node check and send payments itself.
    pub facilitator: Option<crate::Facilitator>,
    /// The ERC-8183 contracts whose jobs the node evaluates. Its key calls no others.
    pub evaluates: Vec<Address>,
}

/// For attested jobs.
#[derive(Clone, Debug)]
pub struct Auditing {
    pub allowed: Allowed,
    pub rate_min: Chance,
    /// In place of the node's own beacon.
    pub drand: Option<Drand>,
    /// From a lot's block to its round, so that the block is confirmed before anyone knows the draw.
    pub delay_seconds: u32,
}

impl Default for Auditing {
    fn default() -> Self {
        Self { allowed: Allowed::default(), rate_min: Chance::NEVER, drand: None, delay_seconds: 30 }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            fee: Amount::from_units(10_000),
            ticket_fee: Amount::from_units(500),
            million_gas: Amount::from_units(30_000),
            batch_wait_seconds: 30,
            test_seconds_max: 30 * 60,
            test_bytes_max: 8 << 30,
            trusted_buyers: Vec::new(),
            setup_for_everyone: false,
            outbound: Outbound::Closed,
            arbiter: None,
            windows: Windows::default(),
            graders: 2,
            poll: Duration::from_secs(1),
            relay: RelayPolicy::default(),
            tier: Tier::Money,
            faucet: Default::default(),
            anchoring: Default::default(),
            auditing: Auditing::default(),
            agents: None,
            directory: Default::default(),
            embedder: None,
            merits_kept: 20_000,
            feedback_price_min: Amount::from_units(500_000),
            judge: None,
            reviewers: Vec::new(),
            facilitator: None,
            evaluates: Vec::new(),
        }
    }
}

impl Policy {
    pub(crate) fn tariff(&self) -> Tariff {
        Tariff { verdict: self.fee, grading: self.ticket_fee, million_gas: self.million_gas }
    }
}

/// The least that a job's terms must allow. A task that is partly split runs its tests twice.
pub(crate) fn grading_time(spec: &Spec) -> u32 {
    let draw = if spec.run.attested.is_some() { DRAW_SECONDS } else { 0 };
    let review = spec.judge().map_or(0, |judge| judge.review_seconds);
    spec.tests
        .timeout_seconds
        .saturating_mul(2)
        .saturating_add(GRADING_SLACK_SECONDS + draw)
        .saturating_add(review)
}
