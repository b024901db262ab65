//! The signed-in account's money, stake, cases and runs.

use std::collections::{BTreeMap, BTreeSet};

use alloy::primitives::Address;
use axum::response::Response;
use holdback_api::{Account, Job, JobView};
use holdback_chain::{allowance, balances};
use holdback_jobs::Paging;
use holdback_pages::{Holdings, Stakes};
use holdback_protocol::money::Amount;

use super::visit::{Visit, if_allowed};

/// Of an account's newest channels, and of the jobs that its cases and arbiters are found among.
const NEWEST: Paging = Paging { after: None, limit: 200 };
const ARBITERS_MAX: usize = 10;

pub async fn wallet(visit: Visit) -> Response {
    let draw = async {
        let Some(owner) = visit.account() else { return Ok(holdback_pages::sign_in(&visit.frame)) };
        let (desk, mut delegates) = (visit.desk(), Vec::new());
        let (chain, asked) =
            (&desk.parts().chain, visit.optional("delegate", |it| it.parse::<Address>().ok())?);
        let known = desk.delegates(owner).await?.into_iter().filter(|it| Some(*it) != asked);
        for key in asked.into_iter().chain(known).filter(|_| desk.require_companions().is_ok()) {
            delegates.push((key, allowance(chain, desk.deployment(), owner, key).await?.into()));
        }
        let account = Account::new(owner, balances(chain, &desk.parts().deployed, owner).await?);
        let channels =
            if_allowed(desk.channels(owner, NEWEST).await)?.map(|page| page.items).unwrap_or_default();
        Ok(holdback_pages::wallet(&visit.frame, &Holdings { account, delegates, channels }))
    };
    visit.show(draw.await)
}

pub async fn stake(visit: Visit) -> Response {
    let draw = async {
        let Some(owner) = visit.account() else { return Ok(holdback_pages::sign_in(&visit.frame)) };
        let (desk, node, mut jobs) = (visit.desk(), &visit.frame.node, BTreeMap::new());
        for view in [JobView::Mine, JobView::Arbiter] {
            jobs.extend(
                desk.jobs(owner, view, None, NEWEST).await?.items.into_iter().map(|job| (job.id, job)),
            );
        }
        let (asked, mut seen, mut pots) =
            (visit.optional("arbiter", |it| it.parse().ok())?, BTreeSet::new(), Vec::new());
        let named = jobs.values().map(|job| job.terms.arbiter).filter(|it| !it.is_zero());
        let arbiters = [asked, node.arbiter, node.tribunal].into_iter().flatten().chain(named);
        for arbiter in arbiters.filter(|it| seen.insert(*it)).take(ARBITERS_MAX).collect::<Vec<_>>() {
            let stake = if_allowed(desk.stake(owner, arbiter).await)?;
            pots.extend(
                stake
                    .filter(|it| it.pot.balance != Amount::ZERO || asked == Some(arbiter))
                    .map(|it| (arbiter, it)),
            );
        }
        let mut disputed: Vec<Job> = jobs
            .into_values()
            .filter(|it| it.case.is_some() || it.challengeable_until > Some(node.time))
            .collect();
        disputed.sort_by_key(|job| {
            std::cmp::Reverse((job.has_open_case(), job.steps.last().map(|step| step.time)))
        });
        Ok(holdback_pages::stake(&visit.frame, &Stakes { pots, disputed }))
    };
    visit.show(draw.await)
}

pub async fn runs(visit: Visit) -> Response {
    let kept = visit.desk().outlines(visit.caller()).await;
    visit.show(kept.map(|kept| holdback_pages::runs(&visit.frame, &kept)).map_err(Into::into))
}

pub async fn run(visit: Visit) -> Response {
    let draw = async {
        Ok(holdback_pages::run(
            &visit.frame,
            &visit.desk().outline(visit.caller(), visit.required("id")?).await?,
        ))
    };
    visit.show(draw.await)
}
