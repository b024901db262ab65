//! The administrator, who can refuse new jobs, propose the vault's next rules, and make grants from the reserve.

use alloy::primitives::{Address, U256};
use alloy::providers::Provider;
use holdback_protocol::escrow::Deployment;
use holdback_protocol::money::Amount;
use serde::Serialize;

use crate::bindings::{escrow as abi, reserve as reserve_abi, vault};
use crate::send::{Contract, amount};
use crate::{Error, Message, balance_of, escrow};

const NO_CAP: u128 = u128::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Administration {
    /// None once the role is renounced.
    pub admin: Option<Address>,
    /// Who may accept the role.
    pub proposed_admin: Option<Address>,
    /// Whether new jobs are refused.
    pub paused: bool,
    /// The most that a new job's price and fees may come to.
    pub deposit_max: Option<Amount>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Reserve {
    /// What it holds, including awards that are not yet claimed.
    pub balance: Amount,
    /// The most that the administrator may grant in a UTC day.
    pub daily_cap: Amount,
    pub left_today: Amount,
}

/// Only the administrator's own transaction can make these calls. `Accept` is the proposed one's, and `AdoptRules`
/// anyone's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AdminCall {
    Pause,
    Resume,
    Cap(Option<Amount>),
    /// Proposes a successor. Zero withdraws the proposal.
    Transfer(Address),
    Accept,
    /// Ends the role for ever, with the limits as they stand.
    Renounce,
    /// Names the vault's next rules, which wait 100 days. Zero withdraws the proposal.
    ProposeRules(Address),
    AdoptRules,
    /// Awards money from the reserve, which its recipient then claims.
    Grant {
        to: Address,
        amount: Amount,
    },
}

impl AdminCall {
    pub fn message(self, deployment: &Deployment) -> Message {
        let to = deployment.escrow;
        match self {
            Self::Pause => Message::new(to, abi::setPausedCall { value: true }),
            Self::Resume => Message::new(to, abi::setPausedCall { value: false }),
            Self::Cap(most) => {
                Message::new(to, abi::setDepositMaxCall { value: most.map_or(NO_CAP, Amount::units) })
            }
            Self::Transfer(successor) => Message::new(to, abi::transferOwnershipCall { newOwner: successor }),
            Self::Accept => Message::new(to, abi::acceptOwnershipCall),
            Self::Renounce => Message::new(to, abi::renounceOwnershipCall),
            Self::ProposeRules(proposed) => {
                Message::new(deployment.vault(), vault::proposeRulesCall { proposed })
            }
            Self::AdoptRules => Message::new(deployment.vault(), vault::adoptRulesCall),
            Self::Grant { to, amount } => Message::new(
                deployment.reserve,
                reserve_abi::grantCall { to, amount: U256::from(amount.units()) },
            ),
        }
    }
}

pub async fn administration(
    provider: &impl Provider,
    deployment: &Deployment,
) -> Result<Administration, Error> {
    let escrow = escrow::contract(deployment.escrow);
    let somebody = |account: Address| Some(account).filter(|account| !account.is_zero());
    let (paused, most) = escrow.read(provider, abi::limitsCall).await?.into();
    Ok(Administration {
        admin: somebody(escrow.read(provider, abi::ownerCall).await?),
        proposed_admin: somebody(escrow.read(provider, abi::pendingOwnerCall).await?),
        paused,
        deposit_max: (most != NO_CAP).then_some(Amount::from_units(most)),
    })
}

pub async fn reserve(provider: &impl Provider, deployment: &Deployment) -> Result<Reserve, Error> {
    let reserve = reserve_contract(deployment);
    Ok(Reserve {
        balance: balance_of(provider, deployment.token, deployment.reserve).await?,
        daily_cap: amount(reserve.read(provider, reserve_abi::DAILY_CAPCall).await?)?,
        left_today: amount(reserve.read(provider, reserve_abi::leftTodayCall).await?)?,
    })
}

pub(crate) fn reserve_contract(deployment: &Deployment) -> Contract {
    Contract { address: deployment.reserve, expected: "a Holdback reserve" }
}
