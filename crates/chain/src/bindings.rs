//! The contracts' ABI and bytecode, as `scripts/contracts export` wrote them, and our types in their form.

mod protocol {
    pub use holdback_protocol::escrow::*;
    pub use holdback_protocol::ticket::{Channel, Ticket};
}

pub use generated::{
    Anchors as anchors, Arbiters as arbiters, Court as court, Escrow as escrow, IdentityRegistry as identity,
    Prepaid as prepaid, Purse as purse, ReputationRegistry as reputation, Reserve as reserve,
    SmartAccount as account, TestToken as token, Tickets as tickets, Tribunal as tribunal,
    ValidationRegistry as validation, Vault as vault,
};

#[allow(clippy::too_many_arguments, reason = "EIP-3009 and ERC-8004 fix these signatures")]
mod generated {
    alloy::sol!(Anchors, "artifacts/Anchors.json");
    alloy::sol!(Arbiters, "artifacts/Arbiters.json");
    alloy::sol!(Court, "artifacts/Court.json");
    alloy::sol!(Escrow, "artifacts/Escrow.json");
    alloy::sol!(IdentityRegistry, "artifacts/IdentityRegistry.json");
    alloy::sol!(Prepaid, "artifacts/Prepaid.json");
    alloy::sol!(Purse, "artifacts/Purse.json");
    alloy::sol!(ReputationRegistry, "artifacts/ReputationRegistry.json");
    alloy::sol!(Reserve, "artifacts/Reserve.json");
    alloy::sol!(SmartAccount, "artifacts/SmartAccount.json");
    alloy::sol!(TestToken, "artifacts/TestToken.json");
    alloy::sol!(Tickets, "artifacts/Tickets.json");
    alloy::sol!(Tribunal, "artifacts/Tribunal.json");
    alloy::sol!(ValidationRegistry, "artifacts/ValidationRegistry.json");
    alloy::sol!(Vault, "artifacts/Vault.json");
}

/// Copies fields by name, so that one which a contract adds, drops or retypes fails the build.
macro_rules! same_fields {
    ($contract:ident and $($others:ident)+, $($rest:tt)+) => {
        same_fields!($contract, $($rest)+);
        same_fields!($($others)+, $($rest)+);
    };
    ($contract:ident both ways, $name:ident: $($field:ident),+) => {
        same_fields!($contract, $name: $($field),+);
        impl From<&$contract::$name> for protocol::$name {
            fn from(message: &$contract::$name) -> Self {
                Self { $($field: message.$field),+ }
            }
        }
    };
    ($contract:ident, $name:ident: $($field:ident),+) => {
        impl From<&protocol::$name> for $contract::$name {
            fn from(message: &protocol::$name) -> Self {
                Self { $($field: message.$field),+ }
            }
        }
    };
}

same_fields!(escrow and prepaid and tribunal and court both ways, Terms: work, salt, buyer, provider, payee, verifier,
    price, verifierFee, attempts, deadline, workTime, gradingTime, window, arbiter, disputes, stake);
same_fields!(escrow and prepaid, Acceptance: provider, payee, round, expiry);
same_fields!(escrow, Verdict: round, attempt, passed, submission, submittedAt, evidence);
same_fields!(prepaid, Grant: owner, delegate, dailyCap, monthlyCap, nonce, expiry);
same_fields!(prepaid, Reclaim: owner, amount, nonce, expiry);
same_fields!(tickets, Ticket: work, salt, buyer, provider, verifier, price, fee, deadline, channel, origin, trusted);
same_fields!(tickets, Channel: buyer, signer, provider, verifier, deposit, fee, notice, expiry, salt);
same_fields!(vault, Staking: owner, arbiter, amount, nonce, expiry);
same_fields!(vault, Unstaking: owner, arbiter, amount, nonce, expiry);
same_fields!(vault, Pledging: owner, arbiter, floor, allowance, notice, nonce, expiry);
same_fields!(vault, Enrolment: owner, provider, enrolled, nonce, expiry);

impl From<&protocol::Panel> for arbiters::Panel {
    fn from(panel: &protocol::Panel) -> Self {
        Self {
            members: panel.members.iter().map(|member| member.address).collect(),
            sealingKeys: panel.members.iter().map(|member| member.sealing_key.0.into()).collect(),
            threshold: panel.threshold,
            rulingTime: panel.ruling_time,
            bondMin: panel.bond_min.units(),
        }
    }
}
