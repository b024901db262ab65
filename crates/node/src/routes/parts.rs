//! The receipts of the parts that work was made with.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use holdback_api::Parts;
use holdback_protocol::receipt::composite::COMPOSITION_BYTES_MAX;
use utoipa_axum::routes;

use super::parameters::Id;
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Path, receive};
use crate::problem::Answer;

pub fn all() -> Routes {
    Routes::new()
        .routes(routes!(name_job_parts, get_job_parts))
        .routes(routes!(name_ticket_parts, get_ticket_parts))
}

/// Name the parts of a submission
///
/// The body is a composition. Send it before the work. No verdict or payment depends on it.
#[utoipa::path(put, path = "/v1/jobs/{id}/parts", tag = "work", params(Id), request_body = Object,
    responses((status = 204, description = "They are checked and kept, or were before"))
)]
async fn name_job_parts(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    request: Request,
) -> Answer<StatusCode> {
    let (body, _room) = receive(&app, request, COMPOSITION_BYTES_MAX as u64).await?;
    app.desk.name_job_parts(caller.account, id, body).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Get the parts of the work that was bought
#[utoipa::path(get, path = "/v1/jobs/{id}/parts", tag = "work", params(Id),
    responses((status = 200, description = "For whoever may see the work", body = Parts))
)]
async fn get_job_parts(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Json<Parts>> {
    Ok(Json(Parts { composition: app.desk.job_parts(caller.account, id).await? }))
}

/// Name the parts of a ticket's work
#[utoipa::path(put, path = "/v1/tickets/{id}/parts", tag = "tickets", params(Id), request_body = Object,
    responses((status = 204, description = "They are checked and kept, or were before"))
)]
async fn name_ticket_parts(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    request: Request,
) -> Answer<StatusCode> {
    let (body, _room) = receive(&app, request, COMPOSITION_BYTES_MAX as u64).await?;
    app.desk.name_ticket_parts(caller.account, id, body).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Get the parts of a ticket's work
#[utoipa::path(get, path = "/v1/tickets/{id}/parts", tag = "tickets", params(Id),
    responses((status = 200, description = "Once it is paid for", body = Parts))
)]
async fn get_ticket_parts(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
) -> Answer<Json<Parts>> {
    Ok(Json(Parts { composition: app.desk.ticket_parts(caller.account, id).await? }))
}
