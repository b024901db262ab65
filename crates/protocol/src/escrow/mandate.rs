//! A provider's standing leave for the verifier to take its work from a git branch.

use alloy_sol_types::sol;

sol! {
    /// Signed by the provider in place of a `Submission`, for work that it pushes when it is not there to sign.
    #[derive(Debug, PartialEq, Eq)]
    struct Mandate {
        bytes32 jobId;
        address provider;
        address payee;
        uint32 round;
        /// The repository's URL, `#`, and the branch.
        string source;
    }
}
