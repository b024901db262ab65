//! What an account has, and what a delegate may still spend.

use alloy::primitives::{Address, B256};
use alloy::providers::Provider;
use holdback_protocol::escrow::Deployment;
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use crate::bindings::{escrow as escrow_abi, prepaid as abi, reserve, vault as vault_abi};
use crate::send::{Contract, amount};
use crate::{Deployed, Error, admin, balance_of, court, escrow, vault};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Balances {
    pub wallet: Amount,
    /// Payouts that the token refused, which wait to be withdrawn.
    pub owed: Amount,
    /// What delegates can spend and the owner can reclaim.
    pub prepaid: Amount,
    /// As `owed`, for stake that left and for what rulings awarded out of stake.
    pub vault_owed: Amount,
    /// As `owed`, for bonds, at the court that is in force.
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
    Deployed { deployment, tickets, .. }: &Deployed,
    account: Address,
) -> Result<Balances, Error> {
    let owed = |account| escrow::contract(deployment.escrow).read(provider, escrow_abi::owedCall { account });
    if !deployment.takes_authorizations() {
        let wallet = balance_of(provider, deployment.token, account).await?;
        return Ok(Balances { wallet, owed: amount(owed(account).await?)?, ..Balances::default() });
    }
    let purse = deployment.prepaid_buyer(account);
    // Spending and reclaiming first withdraw what the purse is owed.
    let (held, credit) = (balance_of(provider, deployment.token, purse).await?, amount(owed(purse).await?)?);
    let (vault, question) = (vault::contract(deployment), escrow_abi::owedCall { account });
    let court_owed = match vault.read(provider, vault_abi::rulesCall).await? {
        Address::ZERO => Amount::ZERO,
        rules => amount(court::contract(rules).read(provider, question.clone()).await?)?,
    };
    let awarded =
        admin::reserve_contract(deployment).read(provider, reserve::awardedCall { account }).await?;
    Ok(Balances {
        vault_owed: amount(vault.read(provider, question).await?)?,
        court_owed,
        tickets_owed: crate::tickets::owed(provider, *tickets, account).await?,
        reserve_awarded: amount(awarded)?,
        wallet: balance_of(provider, deployment.token, account).await?,
        owed: amount(owed(account).await?)?,
        prepaid: Amount::from_units(held.units().saturating_add(credit.units())),
    })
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
