//! What is signed for a node's directory of providers. None of it goes on the chain.

use alloy_sol_types::sol;
use serde::{Deserialize, Serialize};

sol! {
    /// Signed by a provider: this manifest is mine, and replaces any that was issued earlier.
    #[derive(Debug, PartialEq, Eq)]
    struct Listing {
        address provider;
        /// SHA-256 of the manifest in RFC 8785 form.
        bytes32 manifest;
        uint64 issuedAt;
    }

    /// Signed by a job's buyer about one who held it, or the other way round.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Rating {
        #[serde(rename = "job_id")]
        bytes32 jobId;
        address rater;
        address subject;
        /// From 1 to 5.
        uint8 stars;
    }
}
