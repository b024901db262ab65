//! Finding providers, and having the node choose one.

use alloy_primitives::{Address, B256};
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Forecast, Proof, Stars, schema};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    /// What is wanted, in words. The first 2,000 characters count.
    pub query: String,
    pub category: Option<String>,
    #[schema(value_type = Option<schema::Amount>)]
    pub price_max: Option<Amount>,
    /// The least that a provider must offer.
    pub proof: Option<Proof>,
    /// By default `match` if there is a query, and else `value`.
    pub order: Option<Order>,
    /// By default 10, and at most 100.
    #[schema(maximum = 255)]
    pub limit: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Match,
    /// Expected passes for each dollar. With a category, also those that the query does not match.
    Value,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Ranking {
    /// False if the search was lexical only.
    pub semantic: bool,
    pub order: Order,
    pub providers: Vec<Ranked>,
}

/// One capability of one provider, with all that placed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Ranked {
    #[schema(value_type = schema::Address)]
    pub provider: Address,
    pub name: String,
    pub category: String,
    pub description: String,
    /// Null if the query does not match it.
    #[serde(rename = "match")]
    pub matched: Option<Match>,
    #[schema(value_type = schema::Amount)]
    pub price: Amount,
    /// The price and one fee.
    #[schema(value_type = schema::Amount)]
    pub cost: Amount,
    pub forecast: Forecast,
    /// Success over cost.
    pub per_dollar: f64,
    pub stars: Option<Stars>,
    /// Its record reaches to this price.
    pub qualified: bool,
    /// It has checked in within the hour.
    pub present: bool,
    /// If that is verified.
    pub domain: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Match {
    /// The sum of 1 / (60 + rank) over the two rankings.
    pub score: f64,
    /// By BM25.
    pub lexical_rank: Option<usize>,
    /// Those of the query's that it has.
    pub words: Vec<String>,
    pub semantic_rank: Option<usize>,
    pub cosine: Option<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RouteRequest {
    #[schema(value_type = schema::Hash)]
    pub task: B256,
    /// For the price and the fees of all attempts.
    #[schema(value_type = schema::Amount)]
    pub budget: Amount,
    #[schema(maximum = 255)]
    pub attempts: u8,
    /// False takes the best that is expected.
    pub explore: bool,
    /// The job cannot be tried again, so success counts and cost does not.
    #[serde(default)]
    pub one_chance: bool,
    /// At most 1,000.
    #[serde(default)]
    #[schema(value_type = Vec<schema::Address>)]
    pub exclude: Vec<Address>,
}

/// A decision of the router. It binds nobody: to follow it, post a job whose salt is its id.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Route {
    #[schema(value_type = schema::Hash)]
    pub id: B256,
    pub time: u64,
    pub request: RouteRequest,
    /// Of the draws. It is below 2^53.
    pub seed: u64,
    /// False if the request or a spent subsidy turned exploration off.
    pub drawn: bool,
    pub chosen: Ranked,
    /// Who would have been chosen with exploration off.
    #[schema(value_type = schema::Address)]
    pub leader: Address,
    /// For each attempt. It is waived if the chosen is not the leader.
    #[schema(value_type = schema::Amount)]
    pub fee: Amount,
    /// How many were weighed.
    pub considered: usize,
    /// The ten best of them, by expected value.
    pub best: Vec<Ranked>,
}
