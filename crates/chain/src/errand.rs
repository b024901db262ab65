//! Calls that belong to no job, and that anyone may send for the account that they serve.

use alloy::primitives::{Address, B256, Bytes, U256, keccak256};
use alloy::sol_types::{SolStruct, SolValue};
use holdback_protocol::escrow::{Deployment, Grant, Reclaim, TransferWithAuthorization};
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use crate::Message;
use crate::bindings::{escrow, prepaid, token};

/// `signature` is the owner's, on [`Errand::signing_hash`]. In `Delegate` and `Reclaim` it may be empty when the
/// owner sends the transaction.
///
/// `nonce` must be new, and in `Delegate` also greater than the last for that delegate. The Unix time in
/// milliseconds serves. `expiry` is the last Unix second at which the errand works.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Errand {
    /// Sends `account` the payouts that the token once refused.
    Withdraw { account: Address },
    /// Pays out the fees of this verifier's jobs.
    Collect { verifier: Address },
    /// Moves `amount` from the owner's wallet into its prepaid balance.
    Deposit { owner: Address, amount: Amount, nonce: u64, expiry: u64, signature: Bytes },
    /// Sets a delegate's caps, and leaves what it has spent. A cap of zero revokes it.
    Delegate {
        owner: Address,
        delegate: Address,
        daily_cap: Amount,
        monthly_cap: Amount,
        nonce: u64,
        expiry: u64,
        signature: Bytes,
    },
    /// Moves up to `amount` from the owner's prepaid balance back to its wallet.
    Reclaim { owner: Address, amount: Amount, nonce: u64, expiry: u64, signature: Bytes },
}

/// What an errand asks of which contract.
enum Request {
    Unsigned(Message),
    Transfer(TransferWithAuthorization),
    Grant(Grant),
    Reclaim(Reclaim),
}

impl Errand {
    pub fn message(&self, deployment: &Deployment) -> Message {
        let signature = self.clone().signature_mut().map(std::mem::take).unwrap_or_default();
        match self.request(deployment) {
            Request::Unsigned(message) => message,
            Request::Transfer(transfer) => {
                let call = token::transferWithAuthorization_0Call {
                    from: transfer.from,
                    to: transfer.to,
                    value: transfer.value,
                    validAfter: transfer.validAfter,
                    validBefore: transfer.validBefore,
                    nonce: transfer.nonce,
                    signature,
                };
                Message::new(deployment.token, call)
            }
            Request::Grant(grant) => {
                Message::new(deployment.prepaid(), prepaid::grantCall { message: (&grant).into(), signature })
            }
            Request::Reclaim(reclaim) => Message::new(
                deployment.prepaid(),
                prepaid::reclaimCall { message: (&reclaim).into(), signature },
            ),
        }
    }

    /// Whom the errand is for.
    pub fn account(&self) -> Address {
        match *self {
            Self::Withdraw { account } => account,
            Self::Collect { verifier } => verifier,
            Self::Deposit { owner, .. } | Self::Delegate { owner, .. } | Self::Reclaim { owner, .. } => owner,
        }
    }

    /// What the owner signs, if the errand needs a signature.
    pub fn signing_hash(&self, deployment: &Deployment) -> Option<B256> {
        match self.request(deployment) {
            Request::Unsigned(_) => None,
            Request::Transfer(transfer) => Some(transfer.eip712_signing_hash(&deployment.token_domain())),
            Request::Grant(grant) => Some(deployment.signing_hash(&grant)),
            Request::Reclaim(reclaim) => Some(deployment.signing_hash(&reclaim)),
        }
    }

    /// The errand with this signature, if it takes one.
    pub fn signed(mut self, signature: Bytes) -> Self {
        if let Some(place) = self.signature_mut() {
            *place = signature;
        }
        self
    }

    fn signature_mut(&mut self) -> Option<&mut Bytes> {
        match self {
            Self::Withdraw { .. } | Self::Collect { .. } => None,
            Self::Deposit { signature, .. }
            | Self::Delegate { signature, .. }
            | Self::Reclaim { signature, .. } => Some(signature),
        }
    }

    fn request(&self, deployment: &Deployment) -> Request {
        match *self {
            Self::Withdraw { account } => {
                Request::Unsigned(Message::new(deployment.escrow, escrow::withdrawCall { account }))
            }
            Self::Collect { verifier } => {
                Request::Unsigned(Message::new(deployment.escrow, escrow::collectCall { verifier }))
            }
            Self::Deposit { owner, amount, nonce, expiry, .. } => {
                let purse = deployment.prepaid_buyer(owner);
                Request::Transfer(TransferWithAuthorization {
                    from: owner,
                    to: purse,
                    value: U256::from(amount.units()),
                    validAfter: U256::ZERO,
                    validBefore: U256::from(expiry) + U256::ONE,
                    // The token keeps one set of nonces for all of an owner's payments.
                    nonce: keccak256((purse, nonce).abi_encode()),
                })
            }
            Self::Delegate { owner, delegate, daily_cap, monthly_cap, nonce, expiry, .. } => {
                let (daily, monthly) = (daily_cap.units(), monthly_cap.units());
                Request::Grant(Grant { owner, delegate, dailyCap: daily, monthlyCap: monthly, nonce, expiry })
            }
            Self::Reclaim { owner, amount, nonce, expiry, .. } => {
                Request::Reclaim(Reclaim { owner, amount: amount.units(), nonce, expiry })
            }
        }
    }
}
