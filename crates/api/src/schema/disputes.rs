//! OpenAPI descriptions of stake, panels and cases.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Address, Amount, Hash, Hex, Key};

/// The keys that decide a challenge. Its hash is the arbiter's address, so it never changes.
#[derive(Serialize, ToSchema)]
pub struct Panel {
    /// In rising order of address.
    pub members: Vec<Member>,
    /// How many must sign a ruling.
    #[schema(maximum = 255)]
    pub threshold: u8,
    /// Seconds from a challenge to the end of its case. Evidence is due halfway.
    #[schema(format = Int64, maximum = 4294967295_u32)]
    pub ruling_time: u32,
    /// A challenge's bond is a tenth of the price, or this if it is more.
    pub bond_min: Amount,
}

#[derive(Serialize, ToSchema)]
pub struct Member {
    pub address: Address,
    pub sealing_key: Key,
}

#[derive(ToSchema)]
pub struct Pot {
    /// All of it, whether locked, leaving or free.
    pub balance: Amount,
    pub locked: Amount,
    /// What jobs cannot lock.
    pub floor: Amount,
    /// Asked back. It backs no new job, and can still be slashed.
    pub leaving: Amount,
    pub leaves_after: Option<u64>,
    /// How long a request to leave waits at least.
    pub notice: u32,
    /// How many jobs may hold a lock at once, and how many do.
    pub allowance: u8,
    pub open: u8,
    pub locks: Vec<Lock>,
    /// The owner's next message must have a higher one.
    pub nonce: u64,
}

#[derive(ToSchema)]
pub struct Lock {
    /// The first 19 bytes of the job's id.
    pub job: Hex,
    pub amount: Amount,
    pub until: u64,
    pub challenged: bool,
}

/// The contract that may seize stake.
#[derive(ToSchema)]
pub struct Rules {
    pub in_force: Address,
    /// Another, and the time from which it may take over.
    #[schema(value_type = Option<Vec<serde_json::Value>>)]
    pub proposed: Option<(Address, u64)>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Vault,
    Court,
    Reserve,
    Tickets,
}

#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
pub enum Stage {
    Open,
    Ruled,
    Expired,
}

/// What is disputed.
#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
pub enum Subject {
    Pass,
    Fail,
    Hold,
}

/// Who is proven to have falsified.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Party {
    Nobody,
    Provider,
    Verifier,
    Buyer,
}

/// Where a ruling sent money, beside a price that waited in the escrow.
#[derive(ToSchema)]
pub struct Awards {
    /// From the provider's lock to the buyer.
    pub clawed_back: Amount,
    /// From whoever was at fault. It is the sum of the next three.
    pub slashed: Amount,
    pub damages: Amount,
    pub reward: Amount,
    pub to_reserve: Amount,
    /// From the reserve to the wronged party.
    pub repaid: Amount,
    /// The challenger's bond, if it was lost.
    pub forfeited: Amount,
}

/// A call to a job's court. `docs/api.md` gives the messages that are signed.
#[derive(Serialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Motion {
    /// The buyer vouches that its tests can be passed and are not rigged.
    Bond {
        from: Address,
        amount: Amount,
        expiry: u64,
        signature: Hex,
    },
    /// Returns that bond.
    Unbond,
    Challenge {
        challenger: Address,
        grounds: Hash,
        expiry: u64,
        signature: Hex,
    },
    /// The provider says that the verifier ignores the work with this digest, or has failed it falsely.
    Hold {
        #[schema(format = Int64, maximum = 4294967295_u32)]
        round: u32,
        submission: Hash,
        expiry: u64,
        signature: Hex,
    },
    /// With one signature for each member, empty if it did not sign.
    Rule {
        pays: bool,
        fault: Party,
        findings: Hash,
        wrapped_key: Hex,
        signatures: Vec<Hex>,
    },
    /// Ends a case whose time for a ruling is over.
    Expire,
}
