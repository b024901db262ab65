//! Stake: where it is kept, and what its owner signs.
//!
//! `contracts/src/interfaces/IVault.sol` is the other half. In each message, `nonce` must be greater than the owner's
//! last, and `expiry` is the last second at which it works.

use alloy_primitives::{Address, B256, U256};
use alloy_sol_types::sol;
use serde::{Deserialize, Serialize};

use super::deployment::creation_of;
use super::messages::units;
use super::{Deployment, ReceiveWithAuthorization};
use crate::money::Amount;

sol! {
    /// Adds to the owner's pot under an arbiter. The owner signs [`Deployment::staking_payment`], which names it.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Staking {
        address owner;
        address arbiter;
        #[serde(with = "units")]
        uint128 amount;
        uint64 nonce;
        uint64 expiry;
    }

    /// Asks for `amount` back, in place of any earlier request. Zero withdraws the request.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Unstaking {
        address owner;
        address arbiter;
        #[serde(with = "units")]
        uint128 amount;
        uint64 nonce;
        uint64 expiry;
    }

    /// Sets a pot's limits.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Pledging {
        address owner;
        address arbiter;
        /// What jobs cannot lock, so that it is there to be slashed however many are open.
        #[serde(with = "units")]
        uint128 floor;
        /// How many jobs may hold a lock at once.
        uint8 allowance;
        /// How many seconds a request to leave waits at least.
        uint32 notice;
        uint64 nonce;
        uint64 expiry;
    }

    /// Lets a provider's key lock the owner's stake, or stops it from locking more.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Enrolment {
        address owner;
        address provider;
        bool enrolled;
        uint64 nonce;
        uint64 expiry;
    }
}

impl Deployment {
    /// The contract that keeps stake. The escrow creates it.
    pub fn vault(&self) -> Address {
        creation_of(self.escrow, 2)
    }

    /// What the owner signs to stake, in the token's domain.
    pub fn staking_payment(&self, staking: &Staking) -> ReceiveWithAuthorization {
        let (amount, message) = (Amount::from_units(staking.amount), self.signing_hash(staking));
        ReceiveWithAuthorization::agreeing_to(message, staking.owner, self.vault(), amount, staking.expiry)
    }
}

impl ReceiveWithAuthorization {
    /// A payment whose nonce is a message's signing hash, so that one signature pays and agrees.
    pub fn agreeing_to(message: B256, from: Address, to: Address, amount: Amount, expiry: u64) -> Self {
        Self {
            from,
            to,
            value: U256::from(amount.units()),
            validAfter: U256::ZERO,
            validBefore: U256::from(expiry) + U256::ONE,
            nonce: message,
        }
    }
}
