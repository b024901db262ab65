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
use crate::gate::{Path, spool};
use crate::problem::{Answer, Refusal};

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
    let _turn = app
        .transfers
        .try_acquire()
        .map_err(|_| Refusal::unavailable("Too many packages are on their way"))?;
    let (package, _) = spool(request, PACKAGE_BYTES_MAX, &app.desk.parts().scratch).await?;
    Ok((StatusCode::ACCEPTED, Json(app.desk.upload(caller.account, caller.body, package).await?)))
}

/// Read a task
#[utoipa::path(get, path = "/v1/tasks/{id}", tag = "tasks", params(Id),
    responses((status = 200, description = "The task", body = Task))
)]
async fn get_task(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Json<Task>> {
    Ok(Json(app.desk.task(caller.account, id).await?))
}
