//! The contracts' ABI and bytecode, as `scripts/contracts export` wrote them, and our types in their form.

use holdback_protocol::escrow as protocol;

pub use generated::{Escrow as escrow, TestToken as token};

#[allow(clippy::too_many_arguments, reason = "EIP-3009 fixes the token's signatures")]
mod generated {
    alloy::sol!(Escrow, "artifacts/Escrow.json");
    alloy::sol!(TestToken, "artifacts/TestToken.json");
}

/// Copies fields by name, so that one which the contract adds, drops or retypes fails the build.
macro_rules! same_fields {
    ($name:ident: $($field:ident),+) => {
        impl From<&protocol::$name> for escrow::$name {
            fn from(message: &protocol::$name) -> Self {
                Self { $($field: message.$field),+ }
            }
        }
    };
}

same_fields!(Terms: work, salt, buyer, provider, payee, verifier, price, verifierFee, attempts, deadline,
    workTime, gradingTime, window, arbiter, disputes, stake);
same_fields!(Acceptance: provider, payee, round, expiry);
same_fields!(Verdict: round, attempt, passed, submission, submittedAt, evidence);
