//! An agent that the node runs for a provider.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use holdback_api::{AgentRun, RunRequest};
use utoipa_axum::routes;

use super::parameters::Id;
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Body, Path};
use crate::problem::Answer;

pub fn all() -> Routes {
    Routes::new().routes(routes!(start_run))
}

/// Have the node run an agent
///
/// It spends the provider's keys, and submits what it makes. Follow it in the job's `agent_runs`. The provider signs
/// `Mandate(bytes32 jobId,address provider,address payee,uint32 round,string source)`.
#[utoipa::path(post, path = "/v1/jobs/{id}/runs", tag = "work", params(Id), request_body = RunRequest,
    responses((status = 202, description = "It has begun, or did before", body = AgentRun))
)]
async fn start_run(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Body(request): Body<RunRequest>,
) -> Answer<(StatusCode, Json<AgentRun>)> {
    Ok((StatusCode::ACCEPTED, Json(app.desk.start_run(caller.account, id, request).await?)))
}
