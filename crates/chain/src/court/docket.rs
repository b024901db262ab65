//! Finds the cases that wait for an arbiter, and what led to one, from the chain alone.

use alloy::eips::BlockNumberOrTag;
use alloy::primitives::{Address, B256};
use alloy::providers::Provider;
use alloy::rpc::types::Filter;
use alloy::sol_types::SolEvent;
use holdback_protocol::escrow::{Stage, State, Terms};
use holdback_protocol::receipt::Inclusion;

use super::{Case, CourtEvent, case, panel};
use crate::bindings::court::Opened;
use crate::logs::Search;
use crate::{Deployed, Error, Event, Mined, endpoint, inspect, rules};

/// The cases that `arbiter` can still rule on, oldest first. It reads as far back as the panel's ruling time.
pub async fn open_cases(
    provider: &impl Provider,
    deployed: &Deployed,
    arbiter: Address,
) -> Result<Vec<(Terms, Case)>, Error> {
    let Some(panel) = panel(provider, deployed, arbiter).await? else { return Ok(Vec::new()) };
    let head = endpoint::header(provider, BlockNumberOrTag::Latest).await?;
    let since = head.time().saturating_sub(panel.ruling_time.into());
    let first = first_block_since(provider, since, deployed.block, head.number()).await?;
    let courts = vec![deployed.court, rules(provider, &deployed.deployment).await?.in_force];
    let filter = Filter::new().address(courts).event_signature(Opened::SIGNATURE_HASH).topic2(arbiter);

    let mut open = Vec::new();
    for log in Search::new(filter, first..=head.number()).all(provider).await? {
        if let Some((_, CourtEvent::Opened { terms, .. })) = CourtEvent::decode(&log)?
            && let Some(found @ Case { stage: Stage::Open, .. }) =
                case(provider, &deployed.deployment, &terms).await?
        {
            open.push((terms, found));
        }
    }
    Ok(open)
}

/// The transactions that moved or committed a job in the escrow since a Unix time, oldest first. They may have
/// moved others too.
pub async fn history(
    provider: &impl Provider,
    deployed: &Deployed,
    job_id: B256,
    since: u64,
) -> Result<Vec<Mined>, Error> {
    let (escrow, head) =
        (deployed.deployment.escrow, endpoint::header(provider, BlockNumberOrTag::Latest).await?);
    let first = first_block_since(provider, since, deployed.block, head.number()).await?;
    let filter = Filter::new().address(escrow).topic1(job_id);
    let logs = Search::new(filter, first..=head.number()).all(provider).await?;
    let mut hashes: Vec<B256> = logs.iter().filter_map(|log| log.transaction_hash).collect();
    hashes.dedup();
    let mut history = Vec::new();
    for hash in hashes {
        let lacking = || endpoint::unsettled(&format!("it lacks transaction {hash}"));
        history.push(inspect::transaction(provider, escrow, hash).await?.ok_or_else(lacking)?);
    }
    Ok(history)
}

/// The digest of the lot that a job's latest attempt was committed to since a Unix time, and when. A commitment ends
/// when the job reopens or gets another attempt, and outlasts all else.
pub async fn commitment(
    provider: &impl Provider,
    deployed: &Deployed,
    id: B256,
    since: u64,
) -> Result<Option<(B256, Inclusion)>, Error> {
    let mut standing = None;
    for Mined { tx_hash, block_number, block_time, events, .. } in
        history(provider, deployed, id, since).await?
    {
        let included = Inclusion { transaction: tx_hash, block: block_number, time: block_time };
        for event in events {
            match event {
                Event::Committed { job_id, lot } if job_id == id => standing = Some((lot, included)),
                Event::Moved { job_id, state: State::Funded | State::Accepted, .. } if job_id == id => {
                    standing = None
                }
                _ => {}
            }
        }
    }
    Ok(standing)
}

async fn first_block_since(
    provider: &impl Provider,
    time: u64,
    mut low: u64,
    mut high: u64,
) -> Result<u64, Error> {
    while low < high {
        let middle = low.midpoint(high);
        if endpoint::header(provider, middle).await?.time() < time {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Ok(low)
}
