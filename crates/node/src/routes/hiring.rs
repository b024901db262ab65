//! Finding providers, and having one chosen.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use holdback_api::{Ranking, Route, RouteRequest, Search};
use utoipa_axum::routes;

use super::parameters::Id;
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Body, Path};
use crate::problem::Answer;

pub fn all() -> Routes {
    Routes::new().routes(routes!(search)).routes(routes!(route)).routes(routes!(get_route))
}

/// Search the active providers
///
/// It is a POST so that a task's description stays out of URLs and logs. It changes nothing.
#[utoipa::path(post, path = "/v1/search", tag = "hiring", request_body = Search,
    responses((status = 200, description = "The best first, each with what placed it", body = Ranking))
)]
async fn search(State(app): Shared, Body(search): Body<Search>) -> Answer<Json<Ranking>> {
    Ok(Json(app.desk.search(search).await?))
}

/// Have a provider chosen for a task
#[utoipa::path(post, path = "/v1/routes", tag = "hiring", request_body = RouteRequest,
    responses((status = 201, description = "No money has moved", body = Route))
)]
async fn route(
    State(app): Shared,
    caller: Signer,
    Body(request): Body<RouteRequest>,
) -> Answer<(StatusCode, Json<Route>)> {
    Ok((StatusCode::CREATED, Json(app.desk.route(caller.account, request).await?)))
}

/// Read a decision of the router
#[utoipa::path(get, path = "/v1/routes/{id}", tag = "hiring", params(Id),
    responses((status = 200, description = "For the buyer who asked for it", body = Route))
)]
async fn get_route(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Json<Route>> {
    Ok(Json(app.desk.recorded_route(caller.account, id).await?))
}
