//! The receipt log, as monitors read it. Checkpoints and proofs are text, in the C2SP formats.

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::schema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Log {
    /// The receipt key, as programs for signed notes take it.
    pub verifier_key: String,
    pub size: u64,
    /// How many of the entries are anchored on the chain.
    pub anchored: u64,
    /// When the rest will be sent to the chain at the latest. Null if there is no rest.
    pub anchor_due: Option<u64>,
}

/// RFC 6962's proof that the log at one size is the start of the log at another.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Consistency {
    pub from: u64,
    pub to: u64,
    #[schema(value_type = Vec<schema::Hash>)]
    pub hashes: Vec<B256>,
}

/// Part of the log, oldest first. It is empty past the end.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogEntries {
    pub from: u64,
    pub entries: Vec<String>,
}
