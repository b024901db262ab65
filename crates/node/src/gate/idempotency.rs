//! Gives a repeated request the answer that the first one got.
//!
//! Every route is safe to run twice by itself, since a node can die between doing a thing and keeping its answer. So
//! twins may run side by side, and only a success is kept.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use holdback_jobs::system_time;

use super::Caller;
use crate::App;
use crate::problem::{Answer, Refusal};

const KEPT_SECONDS: u64 = 24 * 3600;

pub async fn once(State(app): State<Arc<App>>, request: Request, next: Next) -> Answer<Response> {
    let caller = request.extensions().get::<Caller>().filter(|caller| caller.has_key).copied();
    let Some(caller) = caller.filter(|_| request.method() == Method::POST) else {
        return Ok(next.run(request).await);
    };
    let (store, key) = (&app.desk.parts().store, caller.request.to_string());
    let (route, body) = (request.uri().to_string(), caller.body.to_string());
    let first = store.reserve_reply(&key, &format!("{route} {body}"), system_time() + KEPT_SECONDS).await?;
    let (first_route, first_body) = first.request.rsplit_once(' ').unwrap_or_default();
    if (first_route, first_body) != (&route, &body) {
        let difference = if first_route == route { "another body" } else { first_route };
        let detail = format!("This Idempotency-Key was first used for {difference}");
        return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "key_reused", detail, "Choose a new key"));
    } else if let Some((status, body)) = first.answer {
        let headers = [(header::CONTENT_TYPE.as_str(), "application/json"), ("idempotent-replayed", "true")];
        return Ok((StatusCode::from_u16(status).unwrap_or_default(), headers, body).into_response());
    }

    let (head, body) = next.run(request).await.into_parts();
    let body = to_bytes(body, usize::MAX).await.map_err(std::io::Error::other)?;
    if head.status.is_success() {
        store.keep_reply(&key, head.status.as_u16(), &String::from_utf8_lossy(&body)).await?;
    }
    Ok(Response::from_parts(head, Body::from(body)))
}
