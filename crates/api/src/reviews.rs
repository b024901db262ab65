//! Judged work that waits for a person.

use alloy_primitives::{B256, Bytes};
use holdback_protocol::judging::{Findings, JudgeTerms};
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::schema;

/// Only the node's reviewers see it. Every text in it is a stranger's or a model's.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HeldWork {
    #[schema(value_type = schema::Hash)]
    pub job: B256,
    pub title: String,
    #[schema(value_type = schema::Amount)]
    pub price: Amount,
    #[schema(value_type = Object)]
    pub judge: JudgeTerms,
    /// The screen's `flags`, and the `source` judge's opinion.
    #[schema(value_type = Object)]
    pub findings: Findings,
    /// The last second for a review.
    pub until: u64,
    /// These two are null in a list.
    pub input: Option<String>,
    pub result: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewReview {
    pub pays: bool,
    /// By EIP-191, on `holdback v1 review pays ` or `holdback v1 review fails `, and the findings' digest.
    #[schema(value_type = schema::Hex)]
    pub signature: Bytes,
}
