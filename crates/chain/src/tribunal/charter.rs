//! Deploys a tribunal, and checks one that is deployed.

use alloy::primitives::{Address, U256};
use alloy::providers::Provider;
use alloy::sol_types::SolConstructor;
use holdback_protocol::escrow::{Deployment, Member, Panel};
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::SealingKey;
use serde::Serialize;

use super::contract;
use crate::bindings::{arbiters, tribunal as abi};
use crate::send::{self, amount};
use crate::{Deployed, Error, code, court};

/// What is fixed at a tribunal's deployment.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Charter {
    pub stake_min: Amount,
    pub seat_fee: Amount,
    /// The time for an appeal. A case lasts five.
    pub period: u32,
}

impl Default for Charter {
    fn default() -> Self {
        Self {
            stake_min: Amount::from_units(10_000_000),
            seat_fee: Amount::from_units(50_000),
            period: 12 * 3600,
        }
    }
}

impl Charter {
    /// Before the escrow, whose `judges` it is to be.
    pub async fn deploy(
        self,
        provider: &impl Provider,
        token: Address,
        keeper: Address,
    ) -> Result<Address, Error> {
        Ok(send::deploy(provider, self.creation_code(token, keeper)).await?.0)
    }

    /// Ties it to the court, and returns its arbiter. Parties seal their evidence to `key`.
    pub async fn seat(
        self,
        provider: &impl Provider,
        deployed: &Deployed,
        key: SealingKey,
    ) -> Result<Address, Error> {
        let members = vec![Member { address: deployed.deployment.judges, sealing_key: key }];
        let bond_min = Amount::from_units(self.seat_fee.units().saturating_mul(6).max(1));
        let panel = Panel { members, threshold: 1, ruling_time: self.period.saturating_mul(5), bond_min };
        court::register(deployed).send(provider, arbiters::registerCall { given: (&panel).into() }).await?;
        let serve = abi::serveCall { chosen: deployed.court, panel: panel.address() };
        contract(&deployed.deployment).send(provider, serve).await.map(|_| panel.address())
    }

    pub async fn read(provider: &impl Provider, deployment: &Deployment) -> Result<Self, Error> {
        let tribunal = contract(deployment);
        Ok(Self {
            stake_min: amount(tribunal.read(provider, abi::STAKE_MINCall).await?)?,
            seat_fee: amount(tribunal.read(provider, abi::SEAT_FEECall).await?)?,
            period: tribunal.read(provider, abi::PERIODCall).await?.saturating_to(),
        })
    }

    fn creation_code(self, token: Address, keeper: Address) -> Vec<u8> {
        let [stake_min, seat_fee, period] =
            [self.stake_min.units(), self.seat_fee.units(), self.period.into()].map(U256::from);
        let arguments =
            abi::constructorCall { token, keeper, stakeMin: stake_min, seatFee: seat_fee, period };
        [&abi::BYTECODE[..], &arguments.abi_encode()].concat()
    }
}

/// Whether the arbiter's one member is this version's tribunal, and that serves the deployment's court.
pub(crate) async fn is_ours(
    provider: &impl Provider,
    deployed: &Deployed,
    arbiter: Address,
) -> Result<bool, Error> {
    let deployment = &deployed.deployment;
    let Some(charter) = send::unless_refused(Charter::read(provider, deployment).await)? else {
        return Ok(false);
    };
    Ok(contract(deployment).read(provider, abi::arbiterCall).await? == arbiter
        && code::runs(
            provider,
            deployment.judges,
            charter.creation_code(deployment.token, deployment.judges),
            &[],
        )
        .await?
        && contract(deployment).read(provider, abi::courtCall).await? == deployed.court)
}
