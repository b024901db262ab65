//! Stripping an input to what its provider says that it reads.

use alloy::primitives::Address;
use holdback_stencil::{StencilError, Stripped, strip};

use crate::{Client, Error};

impl Client {
    /// Strips JSON to the input schema of a capability in the provider's signed manifest. Do it before the input is
    /// pinned or sealed. A capability with no schema keeps everything.
    pub async fn compress(&self, provider: Address, category: &str, input: &str) -> Result<Stripped, Error> {
        let manifest = self.provider(provider).await?.listing.manifest;
        let capability = manifest.capability(category).ok_or_else(|| {
            let listed: Vec<_> = manifest.capabilities.iter().map(|it| it.category.as_str()).collect();
            StencilError {
                problem: format!("Provider {provider} lists no capability `{category}`"),
                hint: format!("Name one of its own: {}", listed.join(", ")),
            }
        })?;
        Ok(strip(&capability.input_schema.as_ref().map_or("true".into(), ToString::to_string), input)?)
    }
}
