//! The node itself, and money that belongs to no job.

use alloy_primitives::{Address, B256};
use holdback_chain::registry::Registries;
use holdback_chain::{Balances, Deployed, Source};
use holdback_protocol::draw::Beacon;
use holdback_protocol::escrow::Deployment;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::IssuerKey;
use holdback_protocol::sealed::SealingKey;
use holdback_protocol::trajectory::Level;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Tier, Windows, schema};

/// All that a client needs to sign for this node.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Node {
    pub version: String,
    #[schema(value_type = schema::Deployment)]
    pub deployment: Deployment,
    /// The dispute contract that terms with an arbiter must name.
    #[schema(value_type = schema::Address)]
    pub court: Address,
    /// The register of panels.
    #[schema(value_type = schema::Address)]
    pub arbiters: Address,
    /// The contract that pays for tickets. Zero if there is none.
    #[schema(value_type = schema::Address)]
    pub tickets: Address,
    /// Where the receipt log is dated.
    #[schema(value_type = schema::Address)]
    pub anchors: Address,
    /// ERC-8004's `identity`, `reputation` and `validation`, if the chain has them.
    #[schema(value_type = Option<Object>)]
    pub registries: Option<Registries>,
    /// What it asks of providers who want to be listed, and how it searches.
    pub directory: crate::Directory,
    /// No event of the escrow is older.
    pub first_block: u64,
    pub confirmations: u64,
    #[schema(value_type = schema::Address)]
    pub verifier: Address,
    /// Submissions are encrypted to it.
    #[schema(value_type = schema::Hash)]
    pub sealing_key: SealingKey,
    #[schema(value_type = schema::Hash)]
    pub receipt_key: IssuerKey,
    /// The least fee for each attempt.
    #[schema(value_type = schema::Amount)]
    pub fee: Amount,
    /// What each way of paying costs follows from it.
    #[schema(value_type = schema::Tariff)]
    pub tariff: holdback_protocol::pricing::Tariff,
    /// The chain lives inside the node, and answers JSON-RPC at `/rpc`.
    pub embedded: bool,
    #[schema(value_type = schema::Tier)]
    pub tier: Tier,
    /// Null outside the faucet tier.
    pub faucet: Option<crate::FaucetLimits>,
    /// The clock that deadlines are held against.
    pub time: u64,
    /// The one that it suggests. Terms may name any registered panel that lacks the verifier.
    #[schema(value_type = Option<schema::Address>)]
    pub arbiter: Option<Address>,
    /// The arbiter for judged work, whose panels are drawn from staked judges.
    #[schema(value_type = Option<schema::Address>)]
    pub tribunal: Option<Address>,
    /// It has a source judge or a reviewer. Otherwise all judged work passes that passes its checks.
    pub judges: bool,
    pub windows: Windows,
    /// Its rounds decide which claims are audited: `public_key`, `genesis` and `period`.
    #[schema(value_type = Object)]
    pub beacon: Beacon,
    /// The levels of attestation that it takes a claim at.
    #[schema(value_type = Vec<String>)]
    pub levels: Vec<Level>,
    /// Those that it runs for a provider.
    #[serde(default)]
    pub agents: Vec<String>,
}

impl Node {
    /// Its deployment, as `holdback deploy` writes it.
    pub fn deployed(&self) -> Deployed {
        let Self {
            court,
            arbiters,
            tickets,
            anchors,
            registries,
            tribunal,
            confirmations,
            first_block: block,
            ..
        } = *self;
        let deployment = self.deployment.clone();
        Deployed {
            tribunal,
            version: 1,
            deployment,
            court,
            arbiters,
            tickets,
            anchors,
            registries,
            block,
            confirmations,
        }
    }

    /// The least window of a job that has an arbiter.
    pub fn window_for(&self, category: Option<&str>) -> u32 {
        self.windows.of(category)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Account {
    #[schema(value_type = schema::Address)]
    pub address: Address,
    #[schema(value_type = schema::Amount)]
    pub wallet: Amount,
    /// Payouts that the token refused, which wait to be withdrawn.
    #[schema(value_type = schema::Amount)]
    pub owed: Amount,
    /// What its delegates spend from.
    #[schema(value_type = schema::Amount)]
    pub prepaid: Amount,
    /// Stake and awards that the token refused.
    #[schema(value_type = schema::Amount)]
    pub vault_owed: Amount,
    /// Bonds and awards that the token refused.
    #[schema(value_type = schema::Amount)]
    pub court_owed: Amount,
    /// What tickets earned or channels returned, and the token refused.
    #[schema(value_type = schema::Amount)]
    pub tickets_owed: Amount,
    /// What the reserve has awarded. It is paid only when it is claimed.
    #[schema(value_type = schema::Amount)]
    pub reserve_awarded: Amount,
}

impl Account {
    pub fn new(address: Address, balances: Balances) -> Self {
        let Balances { wallet, owed, prepaid, vault_owed, court_owed, tickets_owed, reserve_awarded } =
            balances;
        Self { address, wallet, owed, prepaid, vault_owed, court_owed, tickets_owed, reserve_awarded }
    }

    pub fn owed_by(&self, source: Source) -> Amount {
        match source {
            Source::Vault => self.vault_owed,
            Source::Court => self.court_owed,
            Source::Tickets => self.tickets_owed,
            Source::Reserve => self.reserve_awarded,
        }
    }
}

/// What a delegate may spend of its owner's prepaid balance.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Allowance {
    #[schema(value_type = schema::Amount)]
    pub daily_cap: Amount,
    #[schema(value_type = schema::Amount)]
    pub monthly_cap: Amount,
    #[schema(value_type = schema::Amount)]
    pub spent_today: Amount,
    #[schema(value_type = schema::Amount)]
    pub spent_this_month: Amount,
    /// A new grant must have a higher one.
    pub nonce: u64,
}

impl From<holdback_chain::Allowance> for Allowance {
    fn from(allowance: holdback_chain::Allowance) -> Self {
        let holdback_chain::Allowance { daily_cap, monthly_cap, spent_today, spent_this_month, nonce } =
            allowance;
        Self { daily_cap, monthly_cap, spent_today, spent_this_month, nonce }
    }
}

/// A transaction that the node sends for the caller.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Errand {
    #[schema(value_type = schema::Hash)]
    pub id: B256,
    pub state: ErrandState,
    #[schema(value_type = Option<schema::Hash>)]
    pub transaction: Option<B256>,
    pub refusal: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrandState {
    Pending,
    Done,
    Refused,
}
