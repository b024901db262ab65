//! The receipt log. Anybody may read it, unsigned.

use alloy::primitives::B256;
use axum::Json;
use axum::extract::State;
use holdback_api::{Consistency, Log, LogEntries, schema};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::Shared;
use crate::gate::{Path, Query};
use crate::problem::{Answer, Refusal};

const ENTRIES_MAX: u32 = 1000;

pub fn all() -> Routes {
    let routes = Routes::new().routes(routes!(get_log)).routes(routes!(get_checkpoint));
    routes.routes(routes!(get_consistency)).routes(routes!(get_entries)).routes(routes!(get_proof))
}

/// Describe the receipt log
#[utoipa::path(get, path = "/v1/log", tag = "log", responses((status = 200, description = "The log", body = Log)))]
async fn get_log(State(app): Shared) -> Answer<Json<Log>> {
    Ok(Json(app.desk.describe_log().await?))
}

/// Get the newest checkpoint
#[utoipa::path(get, path = "/v1/log/checkpoint", tag = "log",
    responses((status = 200, description = "As c2sp.org/tlog-checkpoint describes", body = String))
)]
async fn get_checkpoint(State(app): Shared) -> Answer<String> {
    Ok(app.desk.checkpoint().await?.to_string())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Sizes {
    /// The older checkpoint's size.
    from: u64,
    /// The newer one's. By default the log's.
    #[param(nullable = false)]
    to: Option<u64>,
}

/// Prove that the log has only grown
#[utoipa::path(get, path = "/v1/log/consistency", tag = "log", params(Sizes),
    responses((status = 200, description = "The proof", body = Consistency))
)]
async fn get_consistency(
    State(app): Shared,
    Query(Sizes { from, to }): Query<Sizes>,
) -> Answer<Json<Consistency>> {
    Ok(Json(app.desk.consistency(from, to).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Stretch {
    /// The first entry's index, counted from 0.
    #[param(nullable = false)]
    from: Option<u64>,
    #[param(minimum = 1, maximum = 1000, nullable = false)]
    limit: Option<u32>,
}

/// Read entries
#[utoipa::path(get, path = "/v1/log/entries", tag = "log", params(Stretch),
    responses((status = 200, description = "The entries", body = LogEntries))
)]
async fn get_entries(
    State(app): Shared,
    Query(Stretch { from, limit }): Query<Stretch>,
) -> Answer<Json<LogEntries>> {
    let (from, limit) = (from.unwrap_or(0), limit.unwrap_or(ENTRIES_MAX));
    if !(1..=ENTRIES_MAX).contains(&limit) {
        return Err(Refusal::malformed(format!("`limit` is from 1 to {ENTRIES_MAX}")));
    } else if i64::try_from(from).is_err() {
        return Err(Refusal::malformed("`from` is below 2^63"));
    }
    Ok(Json(app.desk.log_entries(from, limit).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Leaf {
    /// The SHA-256 of a zero byte and the receipt's entry.
    #[param(value_type = schema::Hash)]
    id: B256,
}

/// Prove that a receipt is in the log
///
/// It leads to the first anchored checkpoint that holds the receipt. Until there is one, it leads to the newest.
#[utoipa::path(get, path = "/v1/log/proofs/{id}", tag = "log", params(Leaf),
    responses((status = 200, description = "As c2sp.org/tlog-proof describes", body = String))
)]
async fn get_proof(State(app): Shared, Path(Leaf { id }): Path<Leaf>) -> Answer<String> {
    Ok(app.desk.proof(id).await?.to_string())
}
