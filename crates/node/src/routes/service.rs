//! The routes that need no signature: what this node is, its health and metrics, and the embedded chain.

use std::sync::atomic::Ordering::Relaxed;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header;
use axum::response::IntoResponse;
use holdback_api::Node;
use holdback_devchain::Access;
use holdback_jobs::system_time;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::Shared;
use crate::gate::collect;
use crate::problem::{Answer, Refusal};

const CHAIN_SILENCE_SECONDS_MAX: u64 = 60;
const RPC_BYTES_MAX: u64 = 512 << 10;

pub fn all() -> Routes {
    let routes = Routes::new().routes(routes!(node)).routes(routes!(health));
    routes.routes(routes!(metrics)).routes(routes!(rpc))
}

/// Describe the node
#[utoipa::path(get, path = "/v1/node", tag = "node", responses((status = 200, description = "The node", body = Node)))]
async fn node(State(app): Shared) -> Json<Node> {
    Json(app.desk.describe(app.embedded.is_some()))
}

#[derive(Serialize, ToSchema)]
struct Health {
    /// Always `ok`; otherwise the answer is a problem.
    status: String,
    block: u64,
    /// Submissions that wait for a verdict.
    backlog: i64,
}

/// Check the store and the chain
#[utoipa::path(get, path = "/healthz", tag = "node", responses((status = 200, description = "Both answer", body = Health)))]
async fn health(State(app): Shared) -> Answer<Json<Health>> {
    let (counters, backlog) = (&app.desk.counters, app.desk.backlog().await?);
    let silence = system_time().saturating_sub(counters.chain_seen_at.load(Relaxed));
    if silence > CHAIN_SILENCE_SECONDS_MAX {
        return Err(Refusal::unavailable(format!("The chain has not answered for {silence} s")));
    } else if !app.blobs_answer.load(Relaxed) {
        return Err(Refusal::unavailable("The node's blobs cannot be read".to_owned()));
    }
    Ok(Json(Health { status: "ok".into(), block: counters.head_block.load(Relaxed), backlog }))
}

/// Read the metrics
#[utoipa::path(get, path = "/metrics", tag = "node", responses(
    (status = 200, description = "For Prometheus", body = String, content_type = "application/openmetrics-text")
))]
async fn metrics(State(app): Shared) -> Answer<impl IntoResponse> {
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, kind)], app.metrics.render(&app).await?))
}

/// Call the embedded chain
///
/// Ethereum's JSON-RPC. A node on another chain answers 404.
#[utoipa::path(post, path = "/rpc", tag = "node", request_body = serde_json::Value, responses(
    (status = 200, description = "A result or an error of JSON-RPC", body = serde_json::Value)
))]
async fn rpc(State(app): Shared, request: Request) -> Answer<impl IntoResponse> {
    let chain = app.embedded.clone().ok_or_else(|| Refusal::not_found("This node has no embedded chain"))?;
    let call = collect(request, RPC_BYTES_MAX).await?;
    if call.is_empty() {
        return Err(Refusal::malformed("The body is empty"));
    }
    let answer = tokio::task::spawn_blocking(move || chain.answer(&call, Access::Public)).await;
    Ok(([(header::CONTENT_TYPE, "application/json")], answer.map_err(std::io::Error::other)?))
}
