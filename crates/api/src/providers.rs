//! A node's directory: who is listed, and what its jobs say of an account.

use alloy_primitives::{Address, B256};
use holdback_protocol::escrow::{Panel, Rating, Ruling};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Signature, Signed};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{SignedManifest, schema};

/// What a node asks of the providers that it lists, and how it searches.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Directory {
    /// For each of an owner's providers.
    #[schema(value_type = schema::Amount)]
    pub stake_min: Amount,
    /// For one with a verified domain.
    #[schema(value_type = schema::Amount)]
    pub stake_min_verified: Amount,
    /// Listings for one owner, and for one verified domain.
    pub owner_cap: u32,
    /// Listings from one network address.
    pub address_cap: u32,
    /// The fees that it waives in a day, for hires that explore.
    #[schema(value_type = schema::Amount)]
    pub subsidy_daily: Amount,
    /// Search also goes by meaning.
    pub semantic: bool,
}

impl Default for Directory {
    fn default() -> Self {
        let usdc = |count: u128| Amount::from_units(count * 1_000_000);
        Self {
            stake_min: usdc(10),
            stake_min_verified: usdc(2),
            owner_cap: 10,
            address_cap: 20,
            subsidy_daily: usdc(5),
            semantic: false,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Provider {
    pub listing: SignedManifest,
    /// Search finds it. That ends a day after its last check-in.
    pub active: bool,
    /// It has checked in within the hour, so the router may choose it.
    pub present: bool,
    pub checked_at: u64,
    /// Its owner's stake that is not leaving, as it was then.
    #[schema(value_type = schema::Amount)]
    pub stake: Amount,
    #[schema(value_type = schema::Amount)]
    pub stake_needed: Amount,
    pub domain_verified: bool,
    /// The ERC-8004 agent that gets its feedback: the last that it has shown to be its own.
    pub agent: Option<u64>,
    pub trial_passed: bool,
    /// Its newest trial. Null for others than the provider.
    #[schema(value_type = Option<schema::Hash>)]
    pub trial: Option<B256>,
    /// What keeps it from being active, and why its domain or agent does not count. Empty for others.
    pub problems: Vec<crate::Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reputation {
    #[schema(value_type = schema::Address)]
    pub account: Address,
    /// The Unix second to which the evidence has faded.
    pub time: u64,
    /// As a provider.
    pub categories: Vec<Standing>,
    /// From its buyers.
    pub stars: Option<Stars>,
    /// From its providers.
    pub stars_as_buyer: Option<Stars>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Standing {
    pub category: String,
    /// Validated jobs, neither weighted nor faded.
    pub passed: u64,
    pub failed: u64,
    pub forecast: Forecast,
    /// The dearest job that the router would give it, in dollars.
    pub ceiling_usd: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Forecast {
    /// The chance of a pass.
    pub success: f64,
    /// It lies between these two with 90% certainty.
    pub success_low: f64,
    pub success_high: f64,
    /// The weight of its own outcomes in the category. A fresh job of $1 has 1.
    pub evidence: f64,
    /// What its agent spends on a job, where a meter that can be believed has said so.
    pub spend_usd: Option<f64>,
    /// From acceptance to the last submission.
    pub seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Stars {
    /// From 1 to 5, drawn towards 3 while there is little weight.
    pub mean: f64,
    pub weight: f64,
}

/// All that is signed about how one job went. Reputations are folded from these.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Testimony {
    pub version: u32,
    /// Each is the text of a receipt's file.
    pub receipts: Vec<String>,
    /// A ruling on a job that was paid at once has no receipt.
    #[schema(value_type = Option<Object>)]
    pub ruling: Option<SignedRuling>,
    #[schema(value_type = Vec<schema::SignedRating>)]
    pub ratings: Vec<Signed<Rating>>,
}

impl Testimony {
    pub const VERSION: u32 = 1;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignedRuling {
    pub ruling: Ruling,
    pub panel: Panel,
    /// An entry for each member.
    pub signatures: Vec<Option<Signature>>,
}

/// A job that counts in somebody's reputation.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Scored {
    #[schema(value_type = schema::Hash)]
    pub job: B256,
}

/// What an agent's controller gives to ERC-8004's `validationRequest`, to have one job validated.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ValidationRequest {
    pub uri: String,
    #[schema(value_type = schema::Hash)]
    pub hash: B256,
}

/// A job in a provider's record, with nothing that names it or its buyer.
#[derive(Clone, Debug)]
pub struct PastJob {
    pub time: u64,
    pub category: String,
    pub price: Amount,
    pub passed: bool,
}
