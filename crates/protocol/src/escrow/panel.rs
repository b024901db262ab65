//! An arbiter: the keys that rule on a challenge, and how many of them must agree.
//!
//! `contracts/src/interfaces/IArbiters.sol` is the other half.

use alloy_primitives::{Address, B256, U256, keccak256};
use alloy_sol_types::SolValue;
use serde::{Deserialize, Serialize};

use super::Terms;
use super::state::AMOUNT_MAX;
use crate::money::Amount;
use crate::sealed::SealingKey;

/// A panel never changes, since its address is its hash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Panel {
    /// In rising order of address.
    pub members: Vec<Member>,
    /// How many must sign a ruling.
    pub threshold: u8,
    /// Seconds from a challenge to the last second for its ruling. Evidence is due halfway.
    pub ruling_time: u32,
    /// The least bond for a challenge or a hold.
    pub bond_min: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Member {
    pub address: Address,
    /// Evidence is sealed to it.
    pub sealing_key: SealingKey,
}

/// Why a panel cannot be registered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PanelError {
    #[error("a panel has 1 to {} members, each once, in rising order of address", Panel::MEMBERS_MAX)]
    Members,
    #[error("the threshold must be more than half of the members, and at most all of them")]
    Threshold,
    #[error("the ruling time must be between 1 hour and 30 days")]
    RulingTime,
    #[error("the least bond must be between 1 and {AMOUNT_MAX} of the token's smallest unit")]
    BondMin,
}

impl Panel {
    pub const MEMBERS_MAX: usize = 15;
    pub(crate) const RULING_TIME_MIN: u32 = 3600;
    pub const RULING_TIME_MAX: u32 = 30 * 24 * 3600;

    /// What terms name as their arbiter.
    pub fn address(&self) -> Address {
        let (addresses, keys): (Vec<Address>, Vec<B256>) =
            self.members.iter().map(|member| (member.address, B256::new(member.sealing_key.0))).unzip();
        let fields = (addresses, keys, U256::from(self.threshold), self.ruling_time, self.bond_min.units());
        Address::from_word(keccak256(fields.abi_encode()))
    }

    /// Applies the contract's rules. They do not ask whether anything can be sealed to the members' keys.
    pub fn validate(&self) -> Result<(), PanelError> {
        let (count, threshold) = (self.members.len(), usize::from(self.threshold));
        let addresses = self.members.iter().map(|member| member.address);
        let rises = std::iter::once(Address::ZERO).chain(addresses).is_sorted_by(|low, high| low < high);
        if !(1..=Self::MEMBERS_MAX).contains(&count) || !rises {
            Err(PanelError::Members)
        } else if threshold <= count / 2 || threshold > count {
            Err(PanelError::Threshold)
        } else if !(Self::RULING_TIME_MIN..=Self::RULING_TIME_MAX).contains(&self.ruling_time) {
            Err(PanelError::RulingTime)
        } else if !(1..=AMOUNT_MAX).contains(&self.bond_min.units()) {
            Err(PanelError::BondMin)
        } else {
            Ok(())
        }
    }

    /// What a challenge or a hold takes: a tenth of the price, or the least bond if that is more.
    pub fn bond_for(&self, terms: &Terms) -> Amount {
        Amount::from_units(terms.price / 10).max(self.bond_min)
    }

    /// The member's place among a ruling's signatures, if it is one.
    pub fn seat_of(&self, account: Address) -> Option<usize> {
        self.members.iter().position(|member| member.address == account)
    }
}
