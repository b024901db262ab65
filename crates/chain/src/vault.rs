//! What the vault holds for an owner, and whose rulings it obeys.

use alloy::primitives::{Address, B256, FixedBytes};
use alloy::providers::Provider;
use holdback_protocol::escrow::Deployment;
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::bindings::vault as abi;
use crate::send::{Contract, amount};

/// One owner's stake under one arbiter. All zero if there never was any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pot {
    /// All of it, whether locked, leaving or free.
    pub balance: Amount,
    pub locked: Amount,
    /// What jobs cannot lock.
    pub floor: Amount,
    /// Asked back. It backs no new job, and can still be slashed.
    pub leaving: Amount,
    /// After this Unix second it can leave.
    pub leaves_after: Option<u64>,
    /// How many seconds a request to leave waits at least.
    pub notice: u32,
    /// How many jobs may hold a lock at once.
    pub allowance: u8,
    /// How many do.
    pub open: u8,
    pub locks: Vec<Lock>,
    /// Of the owner's last message to the vault, under any arbiter.
    pub nonce: u64,
}

impl Pot {
    /// What new jobs can lock.
    pub fn free(&self) -> Amount {
        let held = [self.locked, self.floor, self.leaving].map(Amount::units);
        Amount::from_units(held.into_iter().fold(self.balance.units(), u128::saturating_sub))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    /// How the job's id begins.
    pub job: FixedBytes<19>,
    pub amount: Amount,
    /// The last Unix second at which it holds.
    pub until: u64,
    pub challenged: bool,
}

impl Lock {
    pub fn is_for(&self, job_id: B256) -> bool {
        job_id.starts_with(&self.job[..])
    }
}

/// The dispute contracts that the vault knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    /// What new terms must name. Zero if the deployment has no court.
    pub in_force: Address,
    /// Its proposed successor, and the Unix second from which that can be adopted.
    pub proposed: Option<(Address, u64)>,
}

pub async fn pot(
    provider: &impl Provider,
    deployment: &Deployment,
    owner: Address,
    arbiter: Address,
) -> Result<Pot, Error> {
    let vault = contract(deployment);
    let pot = vault.read(provider, abi::potCall { owner, arbiter }).await?;
    let lock = |lock: abi::Lock| {
        Ok(Lock {
            job: lock.job,
            amount: amount(lock.amount)?,
            until: lock.until,
            challenged: lock.challenged,
        })
    };
    let locks = vault.read(provider, abi::locksCall { owner, arbiter }).await?.into_iter().map(lock);
    Ok(Pot {
        balance: amount(pot.balance)?,
        locked: amount(pot.locked)?,
        floor: amount(pot.floor)?,
        leaving: amount(pot.leaving)?,
        leaves_after: (!pot.leaving.is_zero()).then_some(pot.leavesAfter),
        notice: pot.notice,
        allowance: pot.allowance,
        open: pot.open,
        locks: locks.collect::<Result<_, Error>>()?,
        nonce: vault.read(provider, abi::lastNonceCall { owner }).await?,
    })
}

/// Whether the key `key` may lock the stake of `owner`. The owner's own always may.
pub async fn is_enrolled(
    provider: &impl Provider,
    deployment: &Deployment,
    owner: Address,
    key: Address,
) -> Result<bool, Error> {
    Ok(key == owner
        || contract(deployment).read(provider, abi::enrolledCall { owner, provider: key }).await?)
}

pub async fn rules(provider: &impl Provider, deployment: &Deployment) -> Result<Rules, Error> {
    let vault = contract(deployment);
    let (next, from): (Address, u64) = vault.read(provider, abi::proposalCall).await?.into();
    Ok(Rules {
        in_force: vault.read(provider, abi::rulesCall).await?,
        proposed: (!next.is_zero()).then_some((next, from)),
    })
}

pub(crate) fn contract(deployment: &Deployment) -> Contract {
    Contract { address: deployment.vault(), expected: "a Holdback escrow's stake vault" }
}
