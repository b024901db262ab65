//! What the court and the register of arbiters know: panels, bonds, cases and rulings.

mod docket;
mod event;

use alloy::primitives::{Address, B256};
use alloy::providers::Provider;
use alloy::rpc::types::{Filter, Log};
use alloy::sol_types::SolEvent;
use holdback_protocol::escrow::{Awards, Deployment, Member, Panel, Party, Ruling, Stage, Subject, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::SealingKey;
use serde::{Deserialize, Serialize};

pub use docket::{commitment, history, open_cases};
pub use event::CourtEvent;

use crate::bindings::{arbiters as arbiters_abi, court as abi, escrow as escrow_abi};
use crate::send::Contract;
use crate::{Deployed, Error, Refusal, endpoint, escrow};

/// A job has at most one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    pub stage: Stage,
    pub subject: Subject,
    /// Once it has ended: whether the provider has the price.
    pub pays: bool,
    pub fault: Party,
    /// The last Unix second for a ruling.
    pub until: u64,
    pub challenger: Address,
    pub bond: Amount,
    /// The challenge's grounds, or the hold's submission.
    pub grounds: B256,
    pub awards: Awards,
    /// The block of its newest event.
    pub block: u64,
}

impl Case {
    /// Whether a ruling sent the price the other way than the verdict had.
    pub fn is_overturned(&self) -> bool {
        self.stage == Stage::Ruled && self.subject == if self.pays { Subject::Fail } else { Subject::Pass }
    }
}

/// None if nobody has registered it.
pub async fn panel(
    provider: &impl Provider,
    deployed: &Deployed,
    arbiter: Address,
) -> Result<Option<Panel>, Error> {
    let found = match register(deployed).read(provider, arbiters_abi::panelCall { arbiter }).await {
        Err(Error::Refused(Refusal::UnknownArbiter(_))) => return Ok(None),
        found => found?,
    };
    let member = |(address, key): (Address, B256)| Member { address, sealing_key: SealingKey(key.0) };
    let panel = Panel {
        members: found.members.into_iter().zip(found.sealingKeys).map(member).collect(),
        threshold: found.threshold,
        ruling_time: found.rulingTime,
        bond_min: Amount::from_units(found.bondMin),
    };
    // Evidence is sealed to these keys, so the endpoint's word is not enough.
    if panel.address() != arbiter {
        return Err(Error::Nonsense(format!("the panel that it gives is not {arbiter}")));
    }
    Ok(Some(panel))
}

/// None if the job was never challenged or held.
pub async fn case(
    provider: &impl Provider,
    deployment: &Deployment,
    terms: &Terms,
) -> Result<Option<Case>, Error> {
    if !terms.is_disputable() {
        return Ok(None);
    }
    let id = deployment.job_id(terms);
    let found = contract(terms.disputes).read(provider, abi::caseOfCall { id }).await?;
    if found.stage == 0 {
        return Ok(None);
    }
    Ok(Some(Case {
        stage: known("stage", found.stage, Stage::from_code)?,
        subject: known("subject", found.subject, Subject::from_code)?,
        pays: found.pays,
        fault: known("party", found.fault, Party::from_code)?,
        until: found.until,
        challenger: found.challenger,
        bond: Amount::from_units(found.bond),
        grounds: found.grounds,
        awards: awards(&found.awards),
        block: found.blockNumber,
    }))
}

/// The ruling on the job's case, if there is one.
pub async fn ruling(
    provider: &impl Provider,
    deployment: &Deployment,
    terms: &Terms,
) -> Result<Option<Ruling>, Error> {
    let Some(Case { stage: Stage::Ruled, block, .. }) = case(provider, deployment, terms).await? else {
        return Ok(None);
    };
    let filter = Filter::new().address(terms.disputes).event_signature(abi::Ruled::SIGNATURE_HASH);
    let filter = filter.topic1(deployment.job_id(terms)).select(block..=block);
    let logs: Vec<Log> = endpoint::ask(provider, "eth_getLogs", (filter,)).await?;
    match logs.first().map(CourtEvent::decode).transpose()?.flatten() {
        Some((_, CourtEvent::Ruled { ruling, .. })) => Ok(Some(ruling)),
        _ => Err(endpoint::unsettled(&format!("it left out the logs of block {block}"))),
    }
}

/// For a job that was paid at once against stake, the last Unix second at which it can be challenged.
pub async fn revocable_until(
    provider: &impl Provider,
    deployment: &Deployment,
    job_id: B256,
) -> Result<Option<u64>, Error> {
    let question = escrow_abi::revocableUntilCall { id: job_id };
    let until = escrow::contract(deployment.escrow).read(provider, question).await?;
    Ok((until != 0).then_some(until))
}

/// The buyer's bond that the court now holds for the job.
pub async fn buyers_bond(
    provider: &impl Provider,
    deployment: &Deployment,
    terms: &Terms,
) -> Result<Amount, Error> {
    if !terms.is_disputable() {
        return Ok(Amount::ZERO);
    }
    let held =
        contract(terms.disputes).read(provider, abi::bondOfCall { id: deployment.job_id(terms) }).await?;
    Ok(Amount::from_units(held.amount.to()))
}

pub(crate) fn contract(address: Address) -> Contract {
    Contract { address, expected: "a Holdback court" }
}

pub(crate) fn register(deployed: &Deployed) -> Contract {
    Contract { address: deployed.arbiters, expected: "Holdback's register of arbiters" }
}

fn known<T>(what: &str, code: u8, read: fn(u8) -> Option<T>) -> Result<T, Error> {
    read(code).ok_or_else(|| Error::Nonsense(format!("{what} {code} in a case")))
}

fn awards(awards: &abi::Awards) -> Awards {
    Awards {
        clawed_back: Amount::from_units(awards.clawedBack),
        slashed: Amount::from_units(awards.slashed),
        damages: Amount::from_units(awards.damages),
        reward: Amount::from_units(awards.reward),
        to_reserve: Amount::from_units(awards.toReserve),
        repaid: Amount::from_units(awards.repaid),
        forfeited: Amount::from_units(awards.forfeited),
    }
}
