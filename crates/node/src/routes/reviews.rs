//! Judged work: what a reviewer reads and decides, and what a drawn judge is given.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use holdback_api::{HeldWork, NewReview, Page};
use utoipa_axum::routes;

use super::parameters::{Binary, Id, Part, download};
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Body, Path, Query};
use crate::problem::Answer;

pub fn all() -> Routes {
    Routes::new()
        .routes(routes!(list_held_work))
        .routes(routes!(get_held_work, review))
        .routes(routes!(get_brief))
}

/// List held work
#[utoipa::path(get, path = "/v1/reviews", tag = "judging", params(Part),
    responses((status = 200, description = "Newest first", body = Page<HeldWork>))
)]
async fn list_held_work(
    State(app): Shared,
    caller: Signer,
    Query(part): Query<Part>,
) -> Answer<Json<Page<HeldWork>>> {
    Ok(Json(app.desk.held_works(caller.account, part.checked()?).await?))
}

/// Read held work
#[utoipa::path(get, path = "/v1/jobs/{id}/review", tag = "judging", params(Id),
    responses((status = 200, description = "With its input and result", body = HeldWork))
)]
async fn get_held_work(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
) -> Answer<Json<HeldWork>> {
    let _turn = app.deliveries.acquire().await;
    Ok(Json(app.desk.held_work(caller.account, id).await?))
}

/// Overrule or uphold a hold
#[utoipa::path(post, path = "/v1/jobs/{id}/review", tag = "judging", params(Id), request_body = NewReview,
    responses((status = 202, description = "The verdict will follow it", body = NewReview))
)]
async fn review(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Body(review): Body<NewReview>,
) -> Answer<(StatusCode, Json<NewReview>)> {
    app.desk.review(caller.account, id, review.clone()).await?;
    Ok((StatusCode::ACCEPTED, Json(review)))
}

/// Get a case, as a judge that the tribunal has drawn
#[utoipa::path(get, path = "/v1/jobs/{id}/brief", tag = "judging", params(Id),
    responses((status = 200, description = "A dossier, not sealed", body = Binary, content_type = "application/octet-stream"))
)]
async fn get_brief(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Response> {
    let _turn = app.deliveries.acquire().await;
    download(app.desk.brief(caller.account, id).await?)
}
