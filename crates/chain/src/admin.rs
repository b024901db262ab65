//! The escrow's administrator, who can refuse new jobs and nothing else.

use alloy::primitives::Address;
use alloy::providers::Provider;
use holdback_protocol::escrow::Deployment;
use holdback_protocol::money::Amount;
use serde::Serialize;

use crate::bindings::escrow as abi;
use crate::{Error, Message, escrow};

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

/// Only the administrator's own transaction can make these calls; `Accept` is the proposed one's.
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
