//! Whether the contracts at some addresses are, byte for byte, this version's, and obey each other.
//!
//! The chain runs our creation code in a simulation, so the values that are built into each contract are checked too.

use alloy::primitives::{Address, B256, keccak256};
use alloy::providers::Provider;
use alloy::sol_types::SolConstructor;
use holdback_protocol::escrow::Deployment;

use crate::bindings::{arbiters, court as court_abi, prepaid, purse, reserve, vault as vault_abi};
use crate::deployed::{court_code, creation_code, reserve_code};
use crate::send::{self, unless_refused};
use crate::{Deployed, Error, admin, anchors, court, tickets, token, tribunal, vault};

const PUSH32: u8 = 0x7f;

/// How a deployment's file differs from the chain.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    #[error("the deployment is on chain {claimed}, but the endpoint serves chain {served}")]
    Chain { claimed: u64, served: u64 },
    #[error("{address} is not this version's {contract} on this chain; check the deployment file")]
    Code { contract: &'static str, address: Address },
    #[error("the deployment was never finished: {0}; deploy again")]
    Unfinished(&'static str),
    #[error("the reserve obeys {0}, which is not this escrow's vault; do not use this deployment")]
    ForeignReserve(Address),
    #[error(
        "the vault's rules are {in_force}, not {court}; if those were adopted, name them as the file's `court`"
    )]
    Rules { court: Address, in_force: Address },
}

/// The first way in which the chain is not as `deployed` says, if there is one.
///
/// A court that was replaced passes for as long as the vault lets it finish its jobs.
pub async fn check_deployed(
    provider: &impl Provider,
    deployed: &Deployed,
) -> Result<Option<Mismatch>, Error> {
    let Deployed { ref deployment, court, arbiters, tickets, anchors, .. } = *deployed;
    let (claimed, served) = (deployment.chain_id, provider.get_chain_id().await?);
    let wrong = |contract, address| Ok(Some(Mismatch::Code { contract, address }));
    if claimed != served {
        return Ok(Some(Mismatch::Chain { claimed, served }));
    } else if !runs_our_escrow(provider, deployment).await? {
        return wrong("escrow", deployment.escrow);
    } else if !anchors::is_genuine(provider, anchors).await? {
        return wrong("anchors", anchors);
    } else if stands_alone(provider, deployment).await? {
        return if court.is_zero() && tickets.is_zero() {
            Ok(None)
        } else {
            wrong("court for this escrow", court)
        };
    } else if !runs_our_reserve(provider, deployment).await? {
        return wrong("reserve", deployment.reserve);
    } else if !runs(provider, arbiters, arbiters::BYTECODE.to_vec(), &[]).await? {
        return wrong("register of arbiters", arbiters);
    } else if !runs(provider, court, court_code(deployment.escrow, arbiters), &[]).await? {
        return wrong("court for this escrow", court);
    } else if !tickets::is_ours(provider, tickets, deployment.escrow).await? {
        return wrong("contract for this escrow's tickets", tickets);
    }
    if let Some(arbiter) = deployed.tribunal
        && !tribunal::is_ours(provider, deployed, arbiter).await?
    {
        return wrong("tribunal for this court", deployment.judges);
    }
    check_obedience(provider, deployment, court).await
}

/// The reserve must obey the vault, and the vault the court.
async fn check_obedience(
    provider: &impl Provider,
    deployment: &Deployment,
    court: Address,
) -> Result<Option<Mismatch>, Error> {
    let vault = vault::contract(deployment);
    let obeyed = admin::reserve_contract(deployment).read(provider, reserve::vaultCall).await?;
    let in_force = vault.read(provider, vault_abi::rulesCall).await?;
    Ok(if obeyed.is_zero() {
        Some(Mismatch::Unfinished("the reserve serves no vault"))
    } else if obeyed != vault.address {
        Some(Mismatch::ForeignReserve(obeyed))
    } else if in_force.is_zero() {
        Some(Mismatch::Unfinished("the vault has no rules"))
    } else if !vault.read(provider, vault_abi::mayRuleCall { caller: court }).await? {
        Some(Mismatch::Rules { court, in_force })
    } else {
        None
    })
}

/// Whether the escrow, its prepaid contract, the purses' code and the vault are ours, with this deployment's token,
/// fee recipients and signing domain.
pub async fn runs_our_escrow(provider: &impl Provider, deployment: &Deployment) -> Result<bool, Error> {
    let simulated = Deployment { escrow: deployer().create(0), ..deployment.clone() };
    let (token, separator) = (deployment.token, deployment.domain().separator());
    let (escrow, prepaid, vault) = (deployment.escrow, deployment.prepaid(), deployment.vault());
    let prepaid_arguments = prepaid::constructorCall { token, domainSeparator: separator }.abi_encode();
    let vault_arguments =
        vault_abi::constructorCall { token, domainSeparator: separator, deployer: Address::ZERO }
            .abi_encode();
    // Each contract holds the address of the one that created it, of those that it created, or of both.
    let creator = |real: Address| (deployer().into_word(), real.into_word());
    let created = |nonce, real: Address| (simulated.escrow.create(nonce).into_word(), real.into_word());
    let domain = (simulated.domain().separator(), separator);
    let contracts = [
        (
            escrow,
            creation_code(deployment, Address::ZERO),
            vec![domain, created(1, prepaid), created(2, vault)],
        ),
        (
            prepaid,
            [&prepaid::BYTECODE[..], &prepaid_arguments].concat(),
            vec![creator(escrow), created(1, deployment.purse_code())],
        ),
        (deployment.purse_code(), purse::BYTECODE.to_vec(), vec![creator(prepaid)]),
        (vault, [&vault_abi::BYTECODE[..], &vault_arguments].concat(), vec![creator(escrow)]),
    ];
    let count = if stands_alone(provider, deployment).await? { 1 } else { contracts.len() };
    for (address, code, replaced) in contracts.into_iter().take(count) {
        if !runs(provider, address, code, &replaced).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether `address` is our court for this escrow, and asks our register of arbiters.
pub async fn runs_our_court(
    provider: &impl Provider,
    deployment: &Deployment,
    address: Address,
) -> Result<bool, Error> {
    let register = court::contract(address).read(provider, court_abi::ARBITERSCall).await;
    let Some(register) = unless_refused(register)? else { return Ok(false) };
    Ok(runs(provider, address, court_code(deployment.escrow, register), &[]).await?
        && runs(provider, register, arbiters::BYTECODE.to_vec(), &[]).await?)
}

/// Whether the escrow rightly has no other contract beside it. The file's word is not enough: it could skip their checks.
async fn stands_alone(provider: &impl Provider, deployment: &Deployment) -> Result<bool, Error> {
    Ok(!deployment.takes_authorizations() && token::is_tip_20(provider, deployment.token).await?)
}

async fn runs_our_reserve(provider: &impl Provider, deployment: &Deployment) -> Result<bool, Error> {
    let cap = admin::reserve_contract(deployment).read(provider, reserve::DAILY_CAPCall).await;
    match unless_refused(cap)?.map(send::amount) {
        Some(Ok(cap)) => runs(provider, deployment.reserve, reserve_code(deployment.token, cap), &[]).await,
        _ => Ok(false),
    }
}

/// Whether `address` holds what `creation` makes, once each simulated word in that is `replaced` by the real one.
pub(crate) async fn runs(
    provider: &impl Provider,
    address: Address,
    creation: Vec<u8>,
    replaced: &[(B256, B256)],
) -> Result<bool, Error> {
    let made = unless_refused(send::rehearse_creation(provider, deployer(), creation).await)?;
    let mut expected = made.unwrap_or_default().to_vec();
    // Every node runs this at its start, so only the places where the compiler puts such a word are tried.
    for at in 0..expected.len().saturating_sub(32) {
        if expected[at] == PUSH32
            && let Some((_, real)) =
                replaced.iter().find(|(word, _)| expected[at + 1..].starts_with(&word[..]))
        {
            expected[at + 1..at + 33].copy_from_slice(&real[..]);
        }
    }
    Ok(!expected.is_empty() && provider.get_code_at(address).await? == expected)
}

/// Nobody has this address's key, so its nonce is zero and the simulated contracts' addresses are known.
fn deployer() -> Address {
    Address::from_word(keccak256("holdback: simulated deployer"))
}
