//! Paying with a signature that names no terms: a transfer to an address that does.
//!
//! `contracts/src/DepositAddresses.sol` is the other half.

use alloy_primitives::{Address, B256, Bytes, U256, hex};
use alloy_sol_types::SolStruct;
use serde::{Deserialize, Serialize};

use super::{Deployment, TransferWithAuthorization};
use crate::money::Amount;

/// The code that empties a deposit address, before and after the token's address.
const SWEEPER: [&[u8]; 2] = [
    &hex!("73"),
    &hex!("6370a082315f5230602052602060406024601c845afa63a9059cbb5f52336020525f5f6044601c5f865af132ff"),
];

/// A signed EIP-3009 `TransferWithAuthorization`, as x402 and MPP clients make it. Its context says whom it pays.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    pub from: Address,
    pub value: Amount,
    pub valid_after: U256,
    pub valid_before: U256,
    pub nonce: B256,
    pub signature: Bytes,
}

impl Deployment {
    /// Whatever is sent here can only fund this job or go to its buyer.
    pub fn deposit_address(&self, job_id: B256) -> Address {
        self.escrow.create2_from_code(job_id, [SWEEPER[0], self.token.as_slice(), SWEEPER[1]].concat())
    }

    pub fn transfer_hash(&self, transfer: &Transfer, to: Address) -> B256 {
        let message = TransferWithAuthorization {
            from: transfer.from,
            to,
            value: U256::from(transfer.value.units()),
            validAfter: transfer.valid_after,
            validBefore: transfer.valid_before,
            nonce: transfer.nonce,
        };
        message.eip712_signing_hash(&self.token_domain())
    }
}
