//! Which jobs a watcher looks at, and in what order.

use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;

use alloy::primitives::{Address, B256};
use futures_util::{StreamExt, TryStreamExt};
use holdback_api::Job;
use holdback_client::{Client, Error, JobView};
use holdback_protocol::escrow::Party;

/// Of each list, newest first.
const LISTED_MAX: usize = 20_000;
/// No job with an arbiter lasts longer, with its case.
const AGE_SECONDS_MAX: u64 = 90 * 24 * 3600;

/// The jobs that can still be challenged. Those of a party that was found at fault come first, then the most urgent.
pub async fn challengeable(client: &Client, now: u64) -> Result<Vec<Job>, Error> {
    let mut jobs: BTreeMap<B256, Job> = BTreeMap::new();
    for view in [JobView::Public, JobView::Mine] {
        let is_recent = |job: &Job| {
            ready(Ok(job.steps.first().is_none_or(|first| first.time.saturating_add(AGE_SECONDS_MAX) > now)))
        };
        let listed = client.jobs(view, None).take(LISTED_MAX).try_take_while(is_recent);
        let disputable = listed.try_filter(|job| ready(job.terms.is_disputable()));
        jobs.extend(disputable.map_ok(|job| (job.id, job)).try_collect::<Vec<_>>().await?);
    }
    let at_fault = |job: &Job| job.case.as_ref().map(|case| accounts(job, case.fault)).unwrap_or_default();
    let slashed: BTreeSet<Address> = jobs.values().flat_map(at_fault).collect();
    let suspects = |job: &Job| {
        let parties = [Party::Provider, Party::Verifier, Party::Buyer];
        parties.into_iter().flat_map(|party| accounts(job, party)).filter(|it| slashed.contains(it)).count()
    };
    let mut open: Vec<Job> =
        jobs.into_values().filter(|job| job.challengeable_until.is_some_and(|until| until >= now)).collect();
    // Every job here has the one verifier, so its slash must not hide a provider's.
    open.sort_by_key(|job| (std::cmp::Reverse(suspects(job)), job.challengeable_until));
    Ok(open)
}

/// A provider's stake is its payee's, who may run other providers.
fn accounts(job: &Job, party: Party) -> Vec<Address> {
    match party {
        Party::Nobody => Vec::new(),
        Party::Provider => job.provider.into_iter().chain(job.payee).collect(),
        Party::Verifier => vec![job.terms.verifier],
        Party::Buyer => vec![job.terms.buyer],
    }
}
