//! Errors, as RFC 9457 writes them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The body of every error, as `application/problem+json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// `urn:holdback:problem:` and the code.
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub status: u16,
    /// For programs, such as `wrong_state`.
    pub code: String,
    /// The cause. It may quote other parties' text.
    pub detail: String,
    /// What to do next.
    pub hint: String,
}
