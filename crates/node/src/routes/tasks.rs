//! Uploading a task, and reading what became of it.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use holdback_api::Task;
use holdback_grader::package::PACKAGE_BYTES_MAX;
use utoipa_axum::routes;

use super::parameters::{Binary, Id};
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Path, upload};
use crate::problem::Answer;

pub fn all() -> Routes {
    Routes::new().routes(routes!(upload_task)).routes(routes!(get_task))
}

/// Upload a task
///
/// The node runs its tests and pins it. Read the task until it is no longer `pinning`.
#[utoipa::path(post, path = "/v1/tasks", tag = "tasks",
    request_body(content = Binary, content_type = "application/octet-stream", description = "The task's package"),
    responses((status = 202, description = "It is stored", body = Task))
)]
async fn upload_task(
    State(app): Shared,
    caller: Signer,
    request: Request,
) -> Answer<(StatusCode, Json<Task>)> {
    let (package, _turn) = upload(&app, &app.transfers, request, PACKAGE_BYTES_MAX).await?;
    Ok((StatusCode::ACCEPTED, Json(app.desk.upload(caller.account, caller.body, package).await?)))
}

/// Read a task
#[utoipa::path(get, path = "/v1/tasks/{id}", tag = "tasks", params(Id),
    responses((status = 200, description = "The task", body = Task))
)]
async fn get_task(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Json<Task>> {
    Ok(Json(app.desk.task(caller.account, id).await?))
}
