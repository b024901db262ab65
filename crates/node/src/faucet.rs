//! Whether a node in the faucet tier has a faucet.

use alloy::primitives::Address;
use alloy::providers::Provider;
use holdback_api::FaucetLimits;
use holdback_chain::{Deployed, Error, mint_message, simulate};
use holdback_protocol::money::Amount;

/// What one request can get: no more than any limit, and nothing unless the verifier's key may mint.
pub async fn grant(
    chain: &impl Provider,
    deployed: &Deployed,
    verifier: Address,
    limits: FaucetLimits,
) -> Result<Amount, Error> {
    let FaucetLimits { grant, account_daily, account_total, address_daily, node_daily, .. } = limits;
    let grant = grant.min(account_daily).min(account_total).min(address_daily).min(node_daily);
    match simulate(chain, verifier, &mint_message(deployed.deployment.token, verifier, grant)).await {
        Err(Error::Refused(_)) => Ok(Amount::ZERO),
        tried => tried.map(|_| grant),
    }
}
