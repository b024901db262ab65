//! Calls that belong to no job, and that anyone may send for the account that they serve.

use alloy::primitives::{Address, B256, Bytes, U256, keccak256};
use alloy::sol_types::{SolStruct, SolValue};
use holdback_protocol::escrow::{
    Enrolment, Grant, Panel, Pledging, Reclaim, Staking, TransferWithAuthorization, Unstaking,
};
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use crate::bindings::{arbiters, escrow, prepaid, reserve, token, vault};
use crate::{Deployed, Message};

/// `signature` is the owner's, on [`Errand::signing_hash`]. Except in `Deposit` and `Stake`, it may be empty
/// when the owner sends the transaction.
///
/// `nonce` must be new, in `Delegate` also greater than the last for that delegate, and for stake greater than the
/// owner's last. The Unix time in milliseconds serves. `expiry` is the last Unix second at which the errand works.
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
    /// Moves `amount` from the owner's wallet into its pot under `arbiter`, who may then rule on it.
    Stake { owner: Address, arbiter: Address, amount: Amount, nonce: u64, expiry: u64, signature: Bytes },
    /// Asks for up to `amount` back, in place of any earlier request. With no notice and no lock it leaves at once.
    Unstake { owner: Address, arbiter: Address, amount: Amount, nonce: u64, expiry: u64, signature: Bytes },
    /// Sets the fields of these names in the [`Pot`](crate::Pot).
    Pledge {
        owner: Address,
        arbiter: Address,
        floor: Amount,
        allowance: u8,
        notice: u32,
        nonce: u64,
        expiry: u64,
        signature: Bytes,
    },
    /// Lets a provider's key lock the owner's stake, or stops it from locking more.
    Enrol { owner: Address, provider: Address, enrolled: bool, nonce: u64, expiry: u64, signature: Bytes },
    /// Pays the owner the stake that has finished waiting.
    Depart { owner: Address, arbiter: Address },
    /// Ends the locks of jobs that were paid at once and whose windows are over.
    Release { owner: Address, arbiter: Address, jobs: Vec<B256> },
    /// `by` is only whom the errand is for: a panel belongs to nobody.
    RegisterPanel { by: Address, panel: Panel },
    /// Sends `account` what another contract than the escrow holds for it.
    WithdrawAward { account: Address, from: Source },
}

/// A contract that can hold money for an account. [`Balances`](crate::Balances) says how much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Vault,
    Court,
    Reserve,
    Tickets,
}

/// What an errand asks of which contract.
enum Request {
    Unsigned(Message),
    Transfer(TransferWithAuthorization),
    Grant(Grant),
    Reclaim(Reclaim),
    Stake(Staking),
    Unstake(Unstaking),
    Pledge(Pledging),
    Enrol(Enrolment),
}

impl Errand {
    pub fn message(&self, deployed: &Deployed) -> Message {
        let deployment = &deployed.deployment;
        let signature = self.clone().signature_mut().map(std::mem::take).unwrap_or_default();
        match self.request(deployed) {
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
            Request::Stake(it) => Message::new(
                deployment.vault(),
                vault::stakeCall { message: (&it).into(), authorization: signature },
            ),
            Request::Unstake(it) => {
                Message::new(deployment.vault(), vault::unstakeCall { message: (&it).into(), signature })
            }
            Request::Pledge(it) => {
                Message::new(deployment.vault(), vault::pledgeCall { message: (&it).into(), signature })
            }
            Request::Enrol(it) => {
                Message::new(deployment.vault(), vault::enrolCall { message: (&it).into(), signature })
            }
        }
    }

    /// Whom the errand is for.
    pub fn account(&self) -> Address {
        match *self {
            Self::Withdraw { account } | Self::WithdrawAward { account, .. } => account,
            Self::RegisterPanel { by, .. } => by,
            Self::Collect { verifier } => verifier,
            Self::Deposit { owner, .. }
            | Self::Delegate { owner, .. }
            | Self::Reclaim { owner, .. }
            | Self::Stake { owner, .. }
            | Self::Unstake { owner, .. }
            | Self::Pledge { owner, .. }
            | Self::Enrol { owner, .. }
            | Self::Depart { owner, .. }
            | Self::Release { owner, .. } => owner,
        }
    }

    /// What the owner signs, if the errand needs a signature.
    pub fn signing_hash(&self, deployed: &Deployed) -> Option<B256> {
        let deployment = &deployed.deployment;
        match self.request(deployed) {
            Request::Unsigned(_) => None,
            Request::Transfer(transfer) => Some(transfer.eip712_signing_hash(&deployment.token_domain())),
            Request::Grant(grant) => Some(deployment.signing_hash(&grant)),
            Request::Reclaim(reclaim) => Some(deployment.signing_hash(&reclaim)),
            Request::Stake(it) => {
                Some(deployment.staking_payment(&it).eip712_signing_hash(&deployment.token_domain()))
            }
            Request::Unstake(it) => Some(deployment.signing_hash(&it)),
            Request::Pledge(it) => Some(deployment.signing_hash(&it)),
            Request::Enrol(it) => Some(deployment.signing_hash(&it)),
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
            Self::Withdraw { .. }
            | Self::Collect { .. }
            | Self::Depart { .. }
            | Self::Release { .. }
            | Self::RegisterPanel { .. }
            | Self::WithdrawAward { .. } => None,
            Self::Deposit { signature, .. }
            | Self::Delegate { signature, .. }
            | Self::Reclaim { signature, .. }
            | Self::Stake { signature, .. }
            | Self::Unstake { signature, .. }
            | Self::Pledge { signature, .. }
            | Self::Enrol { signature, .. } => Some(signature),
        }
    }

    fn request(&self, deployed: &Deployed) -> Request {
        let deployment = &deployed.deployment;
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
            Self::Stake { owner, arbiter, amount, nonce, expiry, .. } => {
                Request::Stake(Staking { owner, arbiter, amount: amount.units(), nonce, expiry })
            }
            Self::Unstake { owner, arbiter, amount, nonce, expiry, .. } => {
                Request::Unstake(Unstaking { owner, arbiter, amount: amount.units(), nonce, expiry })
            }
            Self::Pledge { owner, arbiter, floor, allowance, notice, nonce, expiry, .. } => {
                let floor = floor.units();
                Request::Pledge(Pledging { owner, arbiter, floor, allowance, notice, nonce, expiry })
            }
            Self::Enrol { owner, provider, enrolled, nonce, expiry, .. } => {
                Request::Enrol(Enrolment { owner, provider, enrolled, nonce, expiry })
            }
            Self::Depart { owner, arbiter } => {
                Request::Unsigned(Message::new(deployment.vault(), vault::departCall { owner, arbiter }))
            }
            Self::Release { owner, arbiter, ref jobs } => {
                let call = vault::releaseCall { owner, arbiter, ids: jobs.clone() };
                Request::Unsigned(Message::new(deployment.vault(), call))
            }
            Self::RegisterPanel { ref panel, .. } => Request::Unsigned(Message::new(
                deployed.arbiters,
                arbiters::registerCall { given: panel.into() },
            )),
            Self::WithdrawAward { account, from } => Request::Unsigned(match from {
                Source::Vault => Message::new(deployment.vault(), escrow::withdrawCall { account }),
                Source::Court => Message::new(deployed.court, escrow::withdrawCall { account }),
                Source::Tickets => Message::new(deployed.tickets, escrow::withdrawCall { account }),
                Source::Reserve => Message::new(deployment.reserve, reserve::claimCall { account }),
            }),
        }
    }
}
