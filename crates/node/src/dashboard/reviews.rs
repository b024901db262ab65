//! The queue of held work, and a reviewer's decision.

use axum::extract::Request;
use axum::response::{Redirect, Response};
use holdback_jobs::Paging;
use holdback_protocol::digest::Digest;

use super::visit::{Visit, if_allowed};

pub async fn queue(visit: Visit) -> Response {
    let draw = async {
        let held =
            if_allowed(visit.desk().held_works(visit.caller(), Paging { after: None, limit: 200 }).await)?;
        Ok(holdback_pages::queue(&visit.frame, held.as_ref().map(|page| &page.items[..])))
    };
    visit.show(draw.await)
}

pub async fn work(visit: Visit) -> Response {
    let draw = async {
        let _turn = visit.app.deliveries.acquire().await;
        Ok(holdback_pages::held_work(
            &visit.frame,
            &visit.desk().held_work(visit.caller(), visit.required("id")?).await?,
        ))
    };
    visit.show(draw.await)
}

pub async fn decide(mut visit: Visit, request: Request) -> Response {
    let take = async {
        let (reviewer, pays) = (visit.take_form(request).await?, visit.required("pays")?);
        let salt = Digest(visit.required::<alloy::primitives::B256>("salt")?.0);
        visit.desk().witness_review(reviewer, visit.required("id")?, salt, pays).await?;
        Ok(Redirect::to(if pays { "/reviews#overruled" } else { "/reviews#upheld" }))
    };
    let taken = take.await;
    visit.answer(taken)
}
