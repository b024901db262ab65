//! OpenAPI descriptions of other crates' types. They hold no data, and `tests/mirrors.rs` holds each to its type.

mod disputes;
mod tickets;

use std::borrow::Cow;

use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

pub use self::disputes::*;
pub use self::tickets::*;

macro_rules! text {
    ($($name:ident, $pattern:literal, $description:literal;)+) => {$(
        #[doc = $description]
        #[derive(serde::Serialize)]
        pub struct $name;

        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                let text = ObjectBuilder::new().schema_type(Type::String);
                text.pattern(Some($pattern)).description(Some($description)).into()
            }
        }

        impl ToSchema for $name {
            fn name() -> Cow<'static, str> {
                stringify!($name).into()
            }
        }
    )+};
}

text! {
    Address, "^(0x)?[0-9a-fA-F]{40}$", "An account on the chain, in hex";
    Hash, "^(0x)?[0-9a-fA-F]{64}$", "32 bytes, in hex";
    Key, "^0x[0-9a-fA-F]{64}$", "An X25519 public key, in hex";
    Hex, "^(0x)?([0-9a-fA-F]{2})*$", "Bytes, in hex";
    Quantity, "^0x[0-9a-f]{1,64}$", "A number of up to 256 bits, in hex";
    Usd, "^(0|[1-9][0-9]{0,25})([.][0-9]{0,11}[1-9])?$", "Dollars that models cost, with no spare zeros";
    Amount, "^(0|[1-9][0-9]{0,37}|340282366920938463463374607431768211455)$",
        "A count of the token's smallest unit, a millionth of a USDC. 2^128 - 1 stands for all or no limit";
}

#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
pub enum State {
    Unfunded,
    Funded,
    Accepted,
    Passed,
    Failed,
    Challenged,
    Paid,
    Refunded,
}

/// What buyer and provider agree to. Its EIP-712 hash is the job's id. Times are in seconds.
#[derive(ToSchema)]
pub struct Terms {
    /// The task's `work`.
    pub work: Hash,
    pub salt: Hash,
    pub buyer: Address,
    /// Zero makes the job open to any provider.
    pub provider: Address,
    /// Zero leaves it to the acceptance.
    pub payee: Address,
    pub verifier: Address,
    pub price: Amount,
    pub verifier_fee: Amount,
    #[schema(maximum = 255)]
    pub attempts: u8,
    pub deadline: u64,
    /// Zero means until the deadline.
    #[schema(format = Int64, maximum = 4294967295_u32)]
    pub work_time: u32,
    #[schema(format = Int64, maximum = 4294967295_u32)]
    pub grading_time: u32,
    #[schema(format = Int64, maximum = 4294967295_u32)]
    pub window: u32,
    pub arbiter: Address,
    pub disputes: Address,
    pub stake: Amount,
}

/// Where an escrow lives and whom it pays. It fixes the domain of every signature.
#[derive(ToSchema)]
pub struct Deployment {
    pub chain_id: u64,
    pub escrow: Address,
    pub token: Address,
    pub token_name: String,
    pub token_version: String,
    pub treasury: Address,
    pub judges: Address,
    pub reserve: Address,
}

/// An EIP-712 signature. A node finds out the kind for itself.
#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
pub enum Signature {
    Key(Hex),
    SmartAccount(Hex),
    Sent,
}

/// How the buyer pays and agrees.
#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
pub enum Consent {
    /// EIP-3009's `ReceiveWithAuthorization`, with the job's id as its nonce.
    Payment(Signature),
    /// A delegate spends from its owner's prepaid balance.
    Delegate { owner: Address, delegate: Address, signature: Signature },
    /// The money is at the job's deposit address, or `payment` takes it there.
    Deposit { payment: Option<Transfer> },
}

/// EIP-3009's `TransferWithAuthorization`, to the job's deposit address.
#[derive(ToSchema)]
pub struct Transfer {
    pub from: Address,
    pub value: Amount,
    pub valid_after: Quantity,
    pub valid_before: Quantity,
    pub nonce: Hash,
    pub signature: Hex,
}

#[derive(ToSchema)]
pub struct Acceptance {
    pub job_id: Hash,
    pub provider: Address,
    pub payee: Address,
    #[schema(format = Int64, maximum = 4294967295_u32)]
    pub round: u32,
    pub expiry: u64,
}

#[derive(ToSchema)]
pub struct SignedAcceptance {
    pub message: Acceptance,
    pub signature: Signature,
}

/// The verifier's word that it has this work, and when it came.
#[derive(ToSchema)]
pub struct Acknowledgement {
    pub job_id: Hash,
    pub provider: Address,
    pub round: u32,
    pub attempt: u8,
    pub content: Hash,
    pub submitted_at: u64,
}

#[derive(ToSchema)]
pub struct SignedAcknowledgement {
    pub message: Acknowledgement,
    pub signature: Signature,
}

/// Who got what over a job's whole life. The sum is the deposit.
#[derive(ToSchema)]
pub struct Payouts {
    pub provider: Amount,
    pub treasury: Amount,
    pub judges: Amount,
    pub reserve: Amount,
    pub verifier: Amount,
    pub buyer: Amount,
}

#[derive(ToSchema)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
pub enum Isolation {
    Shared,
    Split,
}

/// A call for the caller's own account. `docs/prepaid.md` and `docs/api.md` give the messages that the owner signs.
#[derive(serde::Serialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum NewErrand {
    /// Pays what the token had refused to.
    Withdraw {
        account: Address,
    },
    /// Pays a verifier's fees.
    Collect {
        verifier: Address,
    },
    /// From the wallet to the prepaid balance.
    Deposit {
        owner: Address,
        amount: Amount,
        nonce: u64,
        expiry: u64,
        signature: Hex,
    },
    /// Sets a delegate's caps. Zero revokes it.
    Delegate {
        owner: Address,
        delegate: Address,
        daily_cap: Amount,
        monthly_cap: Amount,
        nonce: u64,
        expiry: u64,
        signature: Hex,
    },
    /// From the prepaid balance to the wallet.
    Reclaim {
        owner: Address,
        amount: Amount,
        nonce: u64,
        expiry: u64,
        signature: Hex,
    },
    /// From the wallet to the pot under this arbiter.
    Stake {
        owner: Address,
        arbiter: Address,
        amount: Amount,
        nonce: u64,
        expiry: u64,
        signature: Hex,
    },
    /// Asks for stake back, in place of any earlier request. Zero withdraws the request.
    Unstake {
        owner: Address,
        arbiter: Address,
        amount: Amount,
        nonce: u64,
        expiry: u64,
        signature: Hex,
    },
    /// Sets a pot's fields of these names.
    Pledge {
        owner: Address,
        arbiter: Address,
        floor: Amount,
        #[schema(maximum = 255)]
        allowance: u8,
        #[schema(format = Int64, maximum = 4294967295_u32)]
        notice: u32,
        nonce: u64,
        expiry: u64,
        signature: Hex,
    },
    /// Lets a provider's key lock the owner's stake, or stops it.
    Enrol {
        owner: Address,
        provider: Address,
        enrolled: bool,
        nonce: u64,
        expiry: u64,
        signature: Hex,
    },
    /// Pays the owner the stake that has finished waiting.
    Depart {
        owner: Address,
        arbiter: Address,
    },
    /// Ends the locks of jobs whose windows are over. Anyone may ask for it.
    Release {
        owner: Address,
        arbiter: Address,
        jobs: Vec<Hash>,
    },
    RegisterPanel {
        by: Address,
        panel: Panel,
    },
    /// Pays what the vault, the court or the reserve owes.
    WithdrawAward {
        account: Address,
        from: Source,
    },
}

/// `faucet`: the token is free test money, under the node's limits, and earns no trust.
#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
pub enum Tier {
    Faucet,
    Money,
}

#[derive(ToSchema)]
pub struct Rating {
    pub job_id: Hash,
    /// The job's buyer, the owner of the prepaid balance that is, or one who held it.
    pub rater: Address,
    pub subject: Address,
    /// From 1 to 5.
    #[schema(maximum = 255)]
    pub stars: u8,
}

#[derive(ToSchema)]
pub struct SignedRating {
    pub message: Rating,
    pub signature: Signature,
}
