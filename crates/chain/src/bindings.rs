//! The contracts' ABI and bytecode, as `scripts/contracts export` wrote them, and our types in their form.

use holdback_protocol::escrow as protocol;

pub use generated::{
    Escrow as escrow, Prepaid as prepaid, Purse as purse, SmartAccount as account, TestToken as token,
};

#[allow(clippy::too_many_arguments, reason = "EIP-3009 fixes the token's signatures")]
mod generated {
    alloy::sol!(Escrow, "artifacts/Escrow.json");
    alloy::sol!(Prepaid, "artifacts/Prepaid.json");
    alloy::sol!(Purse, "artifacts/Purse.json");
    alloy::sol!(SmartAccount, "artifacts/SmartAccount.json");
    alloy::sol!(TestToken, "artifacts/TestToken.json");
}

/// Copies fields by name, so that one which a contract adds, drops or retypes fails the build.
macro_rules! same_fields {
    ($contract:ident and $other:ident, $($rest:tt)+) => {
        same_fields!($contract, $($rest)+);
        same_fields!($other, $($rest)+);
    };
    ($contract:ident, $name:ident: $($field:ident),+) => {
        impl From<&protocol::$name> for $contract::$name {
            fn from(message: &protocol::$name) -> Self {
                Self { $($field: message.$field),+ }
            }
        }
    };
}

same_fields!(escrow and prepaid, Terms: work, salt, buyer, provider, payee, verifier, price, verifierFee,
    attempts, deadline, workTime, gradingTime, window, arbiter, disputes, stake);
same_fields!(escrow and prepaid, Acceptance: provider, payee, round, expiry);
same_fields!(escrow, Verdict: round, attempt, passed, submission, submittedAt, evidence);
same_fields!(prepaid, Grant: owner, delegate, dailyCap, monthlyCap, nonce, expiry);
same_fields!(prepaid, Reclaim: owner, amount, nonce, expiry);
