//! Disputes: what parties and arbiters sign, and what a ruling awards.
//!
//! `contracts/src/interfaces/ICourt.sol` is the other half. `Bond`, `Challenge` and `Hold` come with money: their
//! signer signs the payment that [names them](super::ReceiveWithAuthorization::agreeing_to).

use std::fmt;

use alloy_sol_types::sol;
use serde::{Deserialize, Serialize};

use super::messages::units;
use crate::money::Amount;

sol! {
    /// The buyer vouches that its tests can be passed and are not rigged.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Bond {
        #[serde(rename = "job_id")]
        bytes32 jobId;
        /// The buyer, or the owner of the prepaid balance that is.
        address from;
        #[serde(with = "units")]
        uint128 amount;
        uint64 expiry;
    }

    /// Anyone says that a job's deciding verdict is false.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Challenge {
        #[serde(rename = "job_id")]
        bytes32 jobId;
        address challenger;
        /// A digest of why, or zero.
        bytes32 grounds;
        uint64 expiry;
    }

    /// The provider says that the verifier ignores this work, or has failed it falsely with attempts left.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Hold {
        #[serde(rename = "job_id")]
        bytes32 jobId;
        uint32 round;
        /// SHA-256 of the work, so that it cannot be improved afterwards.
        bytes32 submission;
        uint64 expiry;
    }

    /// Signed by members of the arbiter's panel, to decide a case.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Ruling {
        #[serde(rename = "job_id")]
        bytes32 jobId;
        /// Whether the provider gets, or keeps, the price.
        bool pays;
        /// The [`Party::code`] of whoever is proven to have falsified. In JSON it is that party's name.
        #[serde(with = "party")]
        uint8 fault;
        /// SHA-256 of the arbiter's findings.
        bytes32 findings;
        /// Where it pays for work that had no pass: the key to the work, encrypted to the buyer.
        #[serde(rename = "wrapped_key")]
        bytes wrappedKey;
    }
}

impl Ruling {
    /// Who is at fault. None if the court would not understand the number.
    pub fn party(&self) -> Option<Party> {
        Party::from_code(self.fault)
    }
}

/// An enum that the court stores as a number, and JSON and people know by its name in lower case.
macro_rules! coded {
    ($(#[$about:meta])* $name:ident { $($(#[$note:meta])* $variant:ident = $code:literal,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            $($(#[$note])* $variant = $code,)+
        }

        impl $name {
            /// The contract's number for it.
            pub fn code(self) -> u8 {
                self as u8
            }

            pub fn from_code(code: u8) -> Option<Self> {
                [$(Self::$variant),+].into_iter().find(|known| known.code() == code)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&format!("{self:?}").to_lowercase())
            }
        }
    };
}

coded! {
    /// Who a ruling finds at fault. Failing is no fault.
    Party { Nobody = 0, Provider = 1, Verifier = 2, Buyer = 3, }
}

coded! {
    /// What is disputed.
    Subject { Pass = 0, Fail = 1, Hold = 2, }
}

coded! {
    /// Where a case stands.
    Stage {
        Open = 1,
        Ruled = 2,
        /// The time for a ruling ran out, so the verdict stands and a hold refunds.
        Expired = 3,
    }
}

/// Where a ruling sent money, beside a price that waited in the escrow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Awards {
    /// From the provider's lock to the buyer.
    pub clawed_back: Amount,
    /// From whoever was at fault. It is the sum of the next three.
    pub slashed: Amount,
    /// To the wronged party.
    pub damages: Amount,
    /// To the challenger.
    pub reward: Amount,
    pub to_reserve: Amount,
    /// From the reserve to the wronged party, who must claim it.
    pub repaid: Amount,
    /// The challenger's bond, if it went to the accused and the arbiter.
    pub forfeited: Amount,
}

/// Writes a party's code as its name.
mod party {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Party;

    pub fn serialize<S: Serializer>(code: &u8, serializer: S) -> Result<S::Ok, S::Error> {
        match Party::from_code(*code) {
            Some(party) => party.serialize(serializer),
            None => code.serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
        Party::deserialize(deserializer).map(Party::code)
    }
}
