//! Deploys the contracts, and describes the result in the file that nodes and clients read.

use alloy::primitives::Address;
use alloy::providers::Provider;
use alloy::sol_types::SolConstructor;
use holdback_protocol::escrow::Deployment;
use serde::{Deserialize, Serialize};

use crate::bindings::{escrow as abi, token as token_abi};
use crate::send::Contract;
use crate::{Error, FeeRecipients, escrow, send};

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deployed {
    pub version: u32,
    pub deployment: Deployment,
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

/// Deploys the escrow and its prepaid contract in one transaction, for a token that is checked first.
///
/// `admin` may be zero, for none. The result asks for 1 confirmation; raise that on a chain that can reorganise.
pub async fn deploy_all(
    provider: &impl Provider,
    token: Address,
    fees: FeeRecipients,
    admin: Address,
) -> Result<Deployed, Error> {
    // Every amount that people type or read assumes them.
    let usdc_like = Contract { address: token, expected: "a token with 6 decimals" };
    if usdc_like.read(provider, token_abi::decimalsCall).await? != 6 {
        return Err(usdc_like.is_wrong());
    }
    let planned = escrow::describe(provider, Address::ZERO, token, fees).await?;
    let (escrow, block) = send::deploy(provider, creation_code(&planned, admin)).await?;
    Ok(Deployed { version: VERSION, deployment: Deployment { escrow, ..planned }, block, confirmations: 1 })
}

pub(crate) fn creation_code(deployment: &Deployment, admin: Address) -> Vec<u8> {
    let Deployment { token, treasury, judges, reserve, .. } = *deployment;
    [&abi::BYTECODE[..], &abi::constructorCall { token, treasury, judges, reserve, admin }.abi_encode()]
        .concat()
}
