//! What is signed when a provider grades its own work.

use alloy_sol_types::sol;
use serde::{Deserialize, Serialize};

sol! {
    /// Signed by the provider: this run is mine, and its result is true. It goes into receipts, not on the chain.
    #[derive(Debug, PartialEq, Eq)]
    struct Vouching {
        bytes32 jobId;
        /// The binding of the trajectory's summary.
        bytes32 summary;
    }

    /// Signed by the verifier, to keep a provider from leaving between the draw and the verdict.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Commitment {
        #[serde(rename = "job_id")]
        bytes32 jobId;
        uint32 round;
        uint8 attempt;
        /// The digest of the draw's lot.
        bytes32 lot;
    }
}
