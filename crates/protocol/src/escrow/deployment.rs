//! One escrow on one chain, and the hashes that are signed for it.

use alloy_primitives::{Address, B256, U256, keccak256};
use alloy_sol_types::{Eip712Domain, SolStruct, SolValue, eip712_domain};
use serde::{Deserialize, Serialize};

use super::{ReceiveWithAuthorization, Terms};

/// Where an escrow lives and whom it pays. The addresses and the chain enter every job id and signature; the
/// token's name and version enter the buyer's payment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deployment {
    pub chain_id: u64,
    pub escrow: Address,
    pub token: Address,
    /// The name in the token's EIP-712 domain.
    pub token_name: String,
    /// The version in the token's EIP-712 domain. Empty for a token without EIP-3009.
    pub token_version: String,
    pub treasury: Address,
    pub judges: Address,
    pub reserve: Address,
}

impl Deployment {
    /// Whether the token has EIP-3009. Tempo's have not, and then the escrow stands alone: jobs are funded through their
    /// deposit addresses, and there are no prepaid balances, no stake and no court.
    pub fn takes_authorizations(&self) -> bool {
        !self.token_version.is_empty()
    }

    /// The escrow's EIP-712 domain.
    pub fn domain(&self) -> Eip712Domain {
        eip712_domain! {
            name: "Holdback",
            version: "1",
            chain_id: self.chain_id,
            verifying_contract: self.escrow,
            salt: keccak256((self.token, self.treasury, self.judges, self.reserve).abi_encode()),
        }
    }

    /// The token's EIP-712 domain.
    pub fn token_domain(&self) -> Eip712Domain {
        eip712_domain! {
            name: self.token_name.clone(),
            version: self.token_version.clone(),
            chain_id: self.chain_id,
            verifying_contract: self.token,
        }
    }

    /// The hash to sign for an acceptance, submission, verdict, cancellation, abandonment or approval.
    pub fn signing_hash(&self, message: &impl SolStruct) -> B256 {
        message.eip712_signing_hash(&self.domain())
    }

    pub fn job_id(&self, terms: &Terms) -> B256 {
        self.signing_hash(terms)
    }

    /// The payment that funds a job. Its nonce is the job's id, so signing it also agrees to the terms.
    pub fn funding(&self, terms: &Terms) -> ReceiveWithAuthorization {
        self.funding_of(terms, self.job_id(terms))
    }

    /// [`Self::funding`], for a caller that has the job's id already.
    pub(crate) fn funding_of(&self, terms: &Terms, job_id: B256) -> ReceiveWithAuthorization {
        ReceiveWithAuthorization {
            from: terms.buyer,
            to: self.escrow,
            value: U256::from(terms.deposit().units()),
            validAfter: U256::ZERO,
            validBefore: U256::from(terms.deadline),
            nonce: job_id,
        }
    }

    /// The hash that the buyer signs to fund a job.
    pub fn funding_hash(&self, terms: &Terms) -> B256 {
        self.funding(terms).eip712_signing_hash(&self.token_domain())
    }
}

/// An escrow's domain, hashed once. Hashing it for each of many messages would double the work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Separator(B256);

impl Separator {
    pub fn of(deployment: &Deployment) -> Self {
        Self(deployment.domain().separator())
    }

    /// As [`Deployment::signing_hash`].
    pub fn hash(self, message: &impl SolStruct) -> B256 {
        keccak256([&[0x19, 0x01][..], &self.0[..], &message.eip712_hash_struct()[..]].concat())
    }
}

/// The address that `CREATE` gives at a contract's `nonce`, from 1 to 127, by the RLP list of the two.
pub(super) fn creation_of(creator: Address, nonce: u8) -> Address {
    Address::from_word(keccak256([&[0xd6, 0x94], creator.as_slice(), &[nonce]].concat()))
}
