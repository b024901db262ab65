//! Hands out receipts, and checks any that is brought.

use axum::body::Bytes;
use axum::extract::Request;
use axum::http::header;
use axum::response::{Html, Response};
use holdback_jobs::{DisputeStatus, confirm, confirm_ticket};
use holdback_pages::{Examined, OnChain};
use holdback_protocol::receipt::composite::{self, Link, Proven};

use super::visit::Visit;
use crate::gate::collect;
use crate::problem::Answer;

/// `holdback verify` takes larger ones.
const DROPPED_BYTES_MAX: u64 = 16 << 20;

pub async fn download(visit: Visit) -> Response {
    let fetch = async {
        let receipt = visit.desk().receipt(visit.caller(), visit.required("id")?, None).await?;
        Ok((
            [(header::CONTENT_TYPE, "application/json"), (header::CONTENT_DISPOSITION, "attachment")],
            receipt,
        ))
    };
    visit.answer(fetch.await)
}

pub async fn form(visit: Visit) -> Response {
    visit.show(Ok(holdback_pages::receipt(&visit.frame, None)))
}

pub async fn of_job(visit: Visit) -> Response {
    let draw = async {
        let file = visit.desk().receipt(visit.caller(), visit.required("id")?, None).await?;
        Ok(holdback_pages::receipt(&visit.frame, Some(&examine(&visit, file.into()).await?)))
    };
    visit.show(draw.await)
}

pub async fn dropped(visit: Visit, request: Request) -> Response {
    let draw = async {
        let _turn = visit.app.transfers.acquire().await;
        let examined = examine(&visit, collect(request, DROPPED_BYTES_MAX).await?).await?;
        Ok(Html(holdback_pages::receipt(&visit.frame, Some(&examined))))
    };
    visit.answer(draw.await)
}

async fn examine(visit: &Visit, file: Bytes) -> Answer<Examined> {
    let verify = move || {
        composite::verify(&file)
            .unwrap_or_else(|| Ok(Link { proven: Proven::verify(&file)?, composed: None }))
    };
    let link = tokio::task::spawn_blocking(verify).await.map_err(std::io::Error::other)?;
    let (chain, ours) = (&visit.desk().parts().chain, visit.desk().deployment());
    let asked = match link.as_ref().map(|link| &link.proven) {
        Ok(Proven::Job(verified)) if verified.receipt.deployment == *ours => {
            confirm(chain, verified).await.ok().map(|it| OnChain::Answered {
                faults: it.faults,
                has_open_case: it.dispute.is_some_and(|it| it.status == DisputeStatus::Open),
            })
        }
        Ok(Proven::Ticket(verified)) if verified.receipt.deployment == *ours => {
            confirm_ticket(chain, verified)
                .await
                .ok()
                .map(|faults| OnChain::Answered { faults, has_open_case: false })
        }
        _ => return Ok(Examined { link, chain: OnChain::Elsewhere }),
    };
    Ok(Examined { link, chain: asked.unwrap_or(OnChain::Silent) })
}
