//! The list of jobs, one job's story, and a transaction.

use std::time::Duration;

use alloy::primitives::B256;
use axum::http::StatusCode;
use axum::response::Response;
use holdback_api::JobView;
use holdback_chain::inspect;
use holdback_jobs::Paging;
use holdback_pages::{Filter, Graded, Story, Transaction};
use holdback_protocol::escrow::State;
use serde::de::DeserializeOwned;

use super::visit::{Visit, if_allowed};
use crate::problem::Refusal;

const LISTED: u32 = 30;
const PAID_SEARCHED_MAX: u32 = 500;
/// The newest of a job's submissions are told in full.
const TOLD_MAX: usize = 5;

pub async fn list(mut visit: Visit) -> Response {
    let draw = async {
        let usual = if visit.account().is_some() { "mine" } else { "public" };
        let view = Some(visit.text("view")).filter(|it| !it.is_empty()).unwrap_or(usual).to_owned();
        let view = view.as_str();
        let filter =
            Filter { view, state: visit.optional("state", named)?, is_first: visit.text("after").is_empty() };
        let paging = Paging {
            after: visit.optional("after", |it| it.is_ascii().then(|| it.replace('\0', "")))?,
            limit: LISTED,
        };
        if view == "tickets" {
            let page = visit.desk().tickets(visit.caller(), false, paging, Duration::ZERO).await?;
            return Ok(holdback_pages::tickets(&visit.frame, filter, &page));
        }
        let view = visit.optional("view", named)?.or(named(usual)).unwrap_or(JobView::Public);
        let mut page = visit.desk().jobs(visit.caller(), view, filter.state, paging).await?;
        if filter.state == Some(State::Challenged) && filter.is_first {
            // A job that was paid at once stays paid while it is challenged.
            let newest = Paging { after: None, limit: PAID_SEARCHED_MAX };
            let paid = visit.desk().jobs(visit.caller(), view, Some(State::Paid), newest).await?;
            page.items.splice(..0, paid.items.into_iter().filter(|job| job.has_open_case()));
        }
        visit.name_providers(&page.items).await?;
        Ok(holdback_pages::jobs(&visit.frame, filter, &page))
    };
    let page = draw.await;
    visit.show(page)
}

pub async fn story(mut visit: Visit) -> Response {
    let draw = async {
        let (desk, caller, id) = (visit.desk(), visit.caller(), visit.required("id")?);
        let (job, mut graded) = (desk.job(caller, id, Duration::ZERO).await?, Vec::new());
        for number in job.submissions.iter().rev().take(TOLD_MAX).map(|it| it.number) {
            if let Some(feedback) = if_allowed(desk.feedback(caller, id, number).await)? {
                graded.push(Graded { number, feedback, tests: desk.test_results(caller, id, number).await? });
            }
        }
        let has_receipt = if_allowed(desk.receipt(caller, id, None).await)?.is_some();
        let outline = desk.outlines(caller).await?.into_iter().find(|it| it.job == Some(id)).map(|it| it.id);
        visit.name_providers(std::slice::from_ref(&job)).await?;
        Ok(holdback_pages::story(&visit.frame, &Story { job, graded, has_receipt, outline }))
    };
    let page = draw.await;
    visit.show(page)
}

/// For a chain that has no explorer.
pub async fn transaction(visit: Visit) -> Response {
    let draw = async {
        let (hash, desk): (B256, _) = (visit.required("id")?, visit.desk());
        let mined = inspect::transaction(&desk.parts().chain, desk.deployment().escrow, hash).await?;
        let (detail, hint) =
            ("The chain has no such transaction, or it reverted", "Follow a link in a job's timeline");
        let mined = mined.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "not_found", detail, hint))?;
        let found = Transaction {
            hash,
            block: mined.block_number,
            time: mined.block_time,
            gas: mined.gas_used,
            payouts: mined.payouts,
        };
        Ok(holdback_pages::transaction(&visit.frame, &found))
    };
    visit.show(draw.await)
}

fn named<T: DeserializeOwned>(name: &str) -> Option<T> {
    serde_json::from_value(name.into()).ok()
}
