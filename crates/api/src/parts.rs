//! The parts that a provider's work was made with.

use holdback_protocol::receipt::composite::Composition;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Parts {
    /// Null until work is bought, and if its provider named no parts.
    #[schema(value_type = Option<Object>)]
    pub composition: Option<Composition>,
}
