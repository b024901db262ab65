//! The contracts' ABI and bytecode, as `scripts/contracts export` wrote them, and our types in their form.

use holdback_protocol::escrow as protocol;
use holdback_protocol::money::Amount;

pub use generated::{Escrow as escrow, TestToken as token};

#[allow(clippy::too_many_arguments, reason = "EIP-3009 fixes the token's signatures")]
mod generated {
    alloy::sol!(Escrow, "artifacts/Escrow.json");
    alloy::sol!(TestToken, "artifacts/TestToken.json");
}

/// Copies a message field by field, so that one which the contract adds, drops or retypes fails the build.
macro_rules! same_fields {
    ($name:ident: $($field:ident),+) => {
        impl From<&protocol::$name> for escrow::$name {
            fn from(message: &protocol::$name) -> Self {
                let protocol::$name { $($field),+ } = message.clone();
                Self { $($field),+ }
            }
        }
    };
}

same_fields!(Terms: work, salt, buyer, provider, payee, verifier, price, verifierFee, attempts, deadline,
    workTime, gradingTime, window, arbiter, disputes, stake);
same_fields!(Acceptance: jobId, provider, payee, round, expiry);
same_fields!(Verdict: jobId, provider, round, attempt, passed, submission, submittedAt, evidence, wrappedKey);

impl From<escrow::Payouts> for protocol::Payouts {
    fn from(payouts: escrow::Payouts) -> Self {
        Self {
            provider: Amount::from_units(payouts.provider),
            treasury: Amount::from_units(payouts.treasury),
            judges: Amount::from_units(payouts.judges),
            reserve: Amount::from_units(payouts.reserve),
            verifier: Amount::from_units(payouts.verifier),
            buyer: Amount::from_units(payouts.buyer),
        }
    }
}
