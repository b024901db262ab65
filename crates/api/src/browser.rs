//! How a wallet's command line reaches the dashboard. No key ever does.

use alloy_primitives::{Address, B256};
use holdback_protocol::trajectory::Usd;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Search, schema};

/// Of an [`Outline`] as JSON.
pub const OUTLINE_BYTES_MAX: u64 = 4 << 20;
pub const OUTLINE_STEPS_MAX: usize = 5000;

/// Whoever opens `/sign-in?link=` with it first sees what the caller may.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SignIn {
    #[schema(value_type = schema::Hash)]
    pub link: B256,
    pub expires: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewChoice {
    pub title: String,
    pub search: Search,
}

/// A buyer's command waits for it to pick a provider in the dashboard. Picking moves no money.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Choice {
    #[schema(value_type = schema::Hash)]
    pub id: B256,
    pub expires: u64,
    pub pick: Option<Pick>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Pick {
    #[schema(value_type = schema::Address)]
    pub provider: Address,
    /// As the page showed it.
    #[schema(value_type = schema::Amount)]
    pub price: holdback_protocol::money::Amount,
}

/// A run's steps without their prompts, answers and files. It is its sender's word, and is shown to nobody else.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Outline {
    pub title: String,
    #[schema(value_type = Option<schema::Hash>)]
    pub job: Option<B256>,
    /// Of the whole run. A long one's `steps` are only the dearest.
    pub step_count: u64,
    #[schema(value_type = schema::Usd)]
    pub usd: Usd,
    pub steps: Vec<OutlineStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OutlineStep {
    pub number: u64,
    pub at_ms: u64,
    pub kind: String,
    pub detail: String,
    #[schema(value_type = schema::Usd)]
    pub usd: Usd,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KeptOutline {
    #[schema(value_type = schema::Hash)]
    pub id: B256,
    pub title: String,
    #[schema(value_type = Option<schema::Hash>)]
    pub job: Option<B256>,
    #[schema(value_type = schema::Usd)]
    pub usd: Usd,
    pub time: u64,
}
