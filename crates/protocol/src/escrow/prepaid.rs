//! Prepaid balances: where they are held, and what owners and delegates sign for them.
//!
//! `contracts/src/interfaces/IPrepaid.sol` is the other half.

use alloy_primitives::{Address, B256, hex};
use alloy_sol_types::sol;

use super::deployment::creation_of;
use super::{Deployment, Terms};

/// The creation code of an ERC-1167 clone, before and after the address that it copies.
const CLONE_CODE: [&[u8]; 2] =
    [&hex!("3d602d80600a3d3981f3363d3d373d3d3d363d73"), &hex!("5af43d82803e903d91602b57fd5bf3")];

sol! {
    /// Signed by a delegate, to fund a job from its owner's prepaid balance.
    #[derive(Debug, PartialEq, Eq)]
    struct Spending {
        bytes32 jobId;
    }

    /// Signed by an owner, to set a delegate's caps. A cap of zero revokes the delegate.
    #[derive(Debug, PartialEq, Eq)]
    struct Grant {
        address owner;
        address delegate;
        uint128 dailyCap;
        uint128 monthlyCap;
        uint64 nonce;
        uint64 expiry;
    }

    /// Signed by an owner, to take up to `amount` out of its prepaid balance.
    #[derive(Debug, PartialEq, Eq)]
    struct Reclaim {
        address owner;
        uint128 amount;
        uint64 nonce;
        uint64 expiry;
    }

    /// EIP-3009's payment that anyone may send, signed in the token's domain. An owner deposits with it.
    #[derive(Debug, PartialEq, Eq)]
    struct TransferWithAuthorization {
        address from;
        address to;
        uint256 value;
        uint256 validAfter;
        uint256 validBefore;
        bytes32 nonce;
    }
}

impl Deployment {
    /// The contract that keeps prepaid balances and delegates' caps. The escrow creates it.
    pub fn prepaid(&self) -> Address {
        creation_of(self.escrow, 1)
    }

    /// The contract of which every purse is a clone.
    pub fn purse_code(&self) -> Address {
        creation_of(self.prepaid(), 1)
    }

    /// The purse that holds `owner`'s prepaid balance, and is `terms.buyer` in the jobs that it pays for.
    pub fn prepaid_buyer(&self, owner: Address) -> Address {
        let code = [CLONE_CODE[0], self.purse_code().as_slice(), CLONE_CODE[1]].concat();
        self.prepaid().create2_from_code(owner.into_word(), code)
    }

    /// The hash that a delegate signs to fund a job from its owner's prepaid balance.
    pub fn delegate_hash(&self, terms: &Terms) -> B256 {
        self.signing_hash(&Spending { jobId: self.job_id(terms) })
    }
}
