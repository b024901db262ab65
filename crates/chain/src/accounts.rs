//! What an account has, and what a delegate may still spend.

use alloy::primitives::{Address, B256};
use alloy::providers::Provider;
use holdback_protocol::escrow::Deployment;
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use crate::bindings::{escrow as escrow_abi, prepaid as abi, reserve};
use crate::send::{Contract, amount};
use crate::{Deployed, Error, admin, balance_of, court, escrow, tickets, vault};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Balances {
    pub wallet: Amount,
    /// Payouts that the token refused, which wait to be withdrawn.
    pub owed: Amount,
    /// What delegates can spend and the owner can reclaim.
    pub prepaid: Amount,
    /// As `owed`, for stake that left and for what rulings awarded out of stake.
    pub vault_owed: Amount,
    /// As `owed`, for bonds, at the deployment's court, where they are withdrawn also once other rules are in force.
    pub court_owed: Amount,
    /// As `owed`, for what tickets earned and channels returned.
    pub tickets_owed: Amount,
    /// What the reserve has awarded, and waits to be claimed.
    pub reserve_awarded: Amount,
}

/// A delegate's caps, and its spending in the calendar day and month (UTC) of the chain's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowance {
    pub daily_cap: Amount,
    pub monthly_cap: Amount,
    pub spent_today: Amount,
    pub spent_this_month: Amount,
    /// Of the owner's last grant to this delegate.
    pub nonce: u64,
}

impl Allowance {
    /// The largest deposit that the caps allow now.
    pub fn left(&self) -> Amount {
        let left = |cap: Amount, spent: Amount| Amount::from_units(cap.units().saturating_sub(spent.units()));
        left(self.daily_cap, self.spent_today).min(left(self.monthly_cap, self.spent_this_month))
    }
}

pub async fn balances(
    provider: &impl Provider,
    deployed: &Deployed,
    account: Address,
) -> Result<Balances, Error> {
    let deployment = &deployed.deployment;
    let escrow = escrow::contract(deployment.escrow);
    let plain = Balances {
        wallet: balance_of(provider, deployment.token, account).await?,
        owed: owed(provider, escrow, account).await?,
        ..Balances::default()
    };
    if !deployment.takes_authorizations() {
        return Ok(plain);
    }
    let purse = deployment.prepaid_buyer(account);
    // Spending and reclaiming first withdraw what the purse is owed.
    let (held, credit) =
        (balance_of(provider, deployment.token, purse).await?, owed(provider, escrow, purse).await?);
    let awarded =
        admin::reserve_contract(deployment).read(provider, reserve::awardedCall { account }).await?;
    Ok(Balances {
        prepaid: Amount::from_units(held.units().saturating_add(credit.units())),
        vault_owed: owed(provider, vault::contract(deployment), account).await?,
        court_owed: owed(provider, court::contract(deployed.court), account).await?,
        tickets_owed: owed(provider, tickets::contract(deployed.tickets), account).await?,
        reserve_awarded: amount(awarded)?,
        ..plain
    })
}

/// Every contract that pays keeps its credits as the escrow does.
async fn owed(provider: &impl Provider, payer: Contract, account: Address) -> Result<Amount, Error> {
    amount(payer.read(provider, escrow_abi::owedCall { account }).await?)
}

/// All zero for a key that `owner` has never named.
pub async fn allowance(
    provider: &impl Provider,
    deployment: &Deployment,
    owner: Address,
    delegate: Address,
) -> Result<Allowance, Error> {
    let held = contract(deployment).read(provider, abi::allowanceCall { owner, delegate }).await?;
    Ok(Allowance {
        daily_cap: Amount::from_units(held.dailyCap),
        monthly_cap: Amount::from_units(held.monthlyCap),
        spent_today: Amount::from_units(held.spentToday),
        spent_this_month: Amount::from_units(held.spentThisMonth),
        nonce: held.nonce,
    })
}

/// Who funded a job from a prepaid balance, if anybody did.
pub async fn delegate_of(
    provider: &impl Provider,
    deployment: &Deployment,
    job_id: B256,
) -> Result<Option<Address>, Error> {
    let delegate = contract(deployment).read(provider, abi::delegateOfCall { id: job_id }).await?;
    Ok(Some(delegate).filter(|delegate| !delegate.is_zero()))
}

fn contract(deployment: &Deployment) -> Contract {
    Contract { address: deployment.prepaid(), expected: "a Holdback escrow's prepaid contract" }
}
