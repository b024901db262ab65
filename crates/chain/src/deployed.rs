//! Deploys the contracts, and describes the result in the file that nodes and clients read.

use alloy::primitives::{Address, U256};
use alloy::providers::Provider;
use alloy::sol_types::SolConstructor;
use holdback_protocol::escrow::Deployment;
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use crate::bindings::{
    anchors, arbiters, court, escrow as abi, reserve, token as token_abi, vault as vault_abi,
};
use crate::registry::Registries;
use crate::send::Contract;
use crate::{Error, FeeRecipients, admin, escrow, send, vault};

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deployed {
    pub version: u32,
    pub deployment: Deployment,
    /// The rules of disputes that this deployment's jobs name. Zero, as is `arbiters`, for a token without EIP-3009.
    pub court: Address,
    /// The register of panels.
    pub arbiters: Address,
    /// Pays for tickets. Zero for a token without EIP-3009.
    pub tickets: Address,
    /// Where receipt logs are dated.
    pub anchors: Address,
    /// ERC-8004's, if agents can have an identity on this chain.
    #[serde(default)]
    pub registries: Option<Registries>,
    /// The arbiter whose one member is the tribunal, if the judges' share goes to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tribunal: Option<Address>,
    /// The escrow has no event before this block.
    pub block: u64,
    /// How deep a block must lie to count. 1 is the newest block.
    pub confirmations: u64,
}

/// Why a file does not describe a deployment.
#[derive(Debug, thiserror::Error)]
pub enum DeployedError {
    #[error("it is not what `holdback deploy` writes: {}", .0.to_string().escape_debug())]
    Malformed(serde_json::Error),
    #[error("it has version {0}, and this program reads version {VERSION}")]
    Version(u64),
    #[error("its `confirmations` must be at least 1")]
    NoConfirmations,
}

impl Deployed {
    pub fn parse(json: &[u8]) -> Result<Self, DeployedError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let Versioned { version } = serde_json::from_slice(json).map_err(DeployedError::Malformed)?;
        if version != u64::from(VERSION) {
            return Err(DeployedError::Version(version));
        }
        let deployed: Self = serde_json::from_slice(json).map_err(DeployedError::Malformed)?;
        if deployed.confirmations == 0 { Err(DeployedError::NoConfirmations) } else { Ok(deployed) }
    }
}

/// What is chosen at deployment. Only the administrator can change afterwards.
#[derive(Clone, Copy, Debug)]
pub struct Blueprint {
    pub token: Address,
    pub fees: FeeRecipients,
    /// Zero for none.
    pub admin: Address,
    /// The most that the administrator may grant from the reserve in a UTC day.
    pub reserve_daily_cap: Amount,
}

impl Blueprint {
    /// 1,000 USDC.
    pub const RESERVE_DAILY_CAP: Amount = Amount::from_units(1_000_000_000);

    pub fn new(token: Address, fees: FeeRecipients, admin: Address) -> Self {
        Self { token, fees, admin, reserve_daily_cap: Self::RESERVE_DAILY_CAP }
    }

    /// Makes and connects all contracts in eight transactions, and tells `report` of each before it is sent.
    ///
    /// The vault gets its rules last, and takes no stake until then. The result asks for 1 confirmation; raise that
    /// on a chain that can reorganise.
    pub async fn deploy(&self, provider: &impl Provider, report: impl Fn(&str)) -> Result<Deployed, Error> {
        let (deployment, block) = self.deploy_escrow(provider, &report).await?;
        report("Deploying the anchors");
        let (anchors, _) = send::deploy(provider, anchors::BYTECODE.to_vec()).await?;
        let [court, arbiters, tickets] = [Address::ZERO; 3];
        let alone = Deployed {
            version: VERSION,
            deployment,
            court,
            arbiters,
            tickets,
            anchors,
            registries: None,
            tribunal: None,
            block,
            confirmations: 1,
        };
        let deployment = &alone.deployment;
        if !deployment.takes_authorizations() {
            return Ok(alone);
        }
        report("Deploying batches and channels");
        let (tickets, _) = send::deploy(provider, crate::tickets::creation_code(deployment.escrow)).await?;
        report("Deploying the register of arbiters");
        let (arbiters, _) = send::deploy(provider, arbiters::BYTECODE.to_vec()).await?;
        report("Deploying the court");
        let (court, _) = send::deploy(provider, court_code(deployment.escrow, arbiters)).await?;
        report("Making the court the vault's rules");
        vault::contract(deployment).send(provider, vault_abi::foundCall { first: court }).await?;
        Ok(Deployed { court, arbiters, tickets, ..alone })
    }

    /// Refuses, at no gas, a token or a recipient that the escrow would. Otherwise says what it would be like.
    pub async fn rehearse(&self, provider: &impl Provider) -> Result<Deployment, Error> {
        // Every amount that people type or read assumes them.
        let usdc_like = Contract { address: self.token, expected: "a token with 6 decimals" };
        if usdc_like.read(provider, token_abi::decimalsCall).await? != 6 {
            return Err(usdc_like.is_wrong());
        }
        // The treasury stands in for the reserve.
        let planned =
            escrow::describe(provider, Address::ZERO, self.token, self.fees, self.fees.treasury).await?;
        send::rehearse_creation(provider, Address::ZERO, creation_code(&planned, self.admin))
            .await
            .map(|_| planned)
    }

    /// The part that serves jobs with no arbiter, and the escrow's block.
    pub(crate) async fn deploy_escrow(
        &self,
        provider: &impl Provider,
        report: impl Fn(&str),
    ) -> Result<(Deployment, u64), Error> {
        let planned = self.rehearse(provider).await?;
        if !planned.takes_authorizations() {
            report("Deploying the escrow");
            let (escrow, block) = send::deploy(provider, creation_code(&planned, self.admin)).await?;
            return Ok((Deployment { escrow, ..planned }, block));
        }
        report("Deploying the reserve");
        let (reserve, _) = send::deploy(provider, reserve_code(self.token, self.reserve_daily_cap)).await?;
        let planned = Deployment { reserve, ..planned };
        report("Deploying the escrow, with its prepaid balances and its vault");
        let (escrow, block) = send::deploy(provider, creation_code(&planned, self.admin)).await?;
        let deployment = Deployment { escrow, ..planned };
        report("Tying the reserve to the vault");
        let tie = reserve::serveCall { chosen: deployment.vault() };
        admin::reserve_contract(&deployment).send(provider, tie).await?;
        Ok((deployment, block))
    }
}

/// [`Blueprint::deploy`], with the reserve's usual cap. `admin` may be zero, for none.
pub async fn deploy_all(
    provider: &impl Provider,
    token: Address,
    fees: FeeRecipients,
    admin: Address,
) -> Result<Deployed, Error> {
    Blueprint::new(token, fees, admin).deploy(provider, |_| {}).await
}

pub(crate) fn reserve_code(token: Address, daily_cap: Amount) -> Vec<u8> {
    let arguments = reserve::constructorCall { token, dailyCap: U256::from(daily_cap.units()) };
    [&reserve::BYTECODE[..], &arguments.abi_encode()].concat()
}

pub(crate) fn court_code(escrow: Address, arbiters: Address) -> Vec<u8> {
    [&court::BYTECODE[..], &court::constructorCall { escrow, arbiters }.abi_encode()].concat()
}

pub(crate) fn creation_code(deployment: &Deployment, admin: Address) -> Vec<u8> {
    let Deployment { token, treasury, judges, reserve, .. } = *deployment;
    [&abi::BYTECODE[..], &abi::constructorCall { token, treasury, judges, reserve, admin }.abi_encode()]
        .concat()
}
