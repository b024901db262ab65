//! What happened, as the event stream and webhooks tell it.

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::schema;

/// It says that something changed; read the job or tender for the rest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    /// Rises with each event, with gaps. Pass the last one seen as `after`.
    pub id: u64,
    pub kind: EventKind,
    /// The job, or for `quoted` the tender.
    #[schema(value_type = schema::Hash)]
    pub subject: B256,
    pub time: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    Quoted,
    Posted,
    Funded,
    Accepted,
    Reopened,
    Submitted,
    Superseded,
    Dropped,
    /// A claim's lot is on the chain, so its provider can no longer give the job up.
    Committed,
    /// The node's replays have shown a claim to be false.
    Forged,
    /// A fail that leaves attempts.
    AttemptFailed,
    Passed,
    Failed,
    /// The buyer has put up a bond.
    Bonded,
    /// A challenge or a hold has opened a case.
    Challenged,
    Disclosed,
    Ruled,
    /// The time for a ruling ran out.
    CaseExpired,
    Paid,
    Refunded,
    /// The chain refused a call that a party asked for.
    Refused,
    /// The chain undid confirmed steps. The node sends them again.
    Reorganised,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    #[schema(max_length = 2000)]
    pub url: String,
}

/// The caller's events are posted there in order, signed as Standard Webhooks describes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Webhook {
    #[schema(value_type = schema::Hash)]
    pub id: B256,
    pub url: String,
    /// `whsec_` and the key in base64.
    pub secret: String,
    /// Deliveries that have failed in a row.
    pub failures: u32,
}
