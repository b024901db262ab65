//! Asking for quotes, and giving them.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use holdback_api::{NewTender, Page, Quote, Tender};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::parameters::{Id, Part};
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Body, Path, Query};
use crate::problem::Answer;

pub fn all() -> Routes {
    Routes::new()
        .routes(routes!(invite, list_tenders))
        .routes(routes!(get_tender, withdraw))
        .routes(routes!(quote))
}

/// Ask for quotes
///
/// No money moves. To take a quote, post a job with its terms, its acceptance and this tender's id.
#[utoipa::path(post, path = "/v1/tenders", tag = "tenders", request_body = NewTender,
    responses((status = 201, description = "It is listed", body = Tender))
)]
async fn invite(
    State(app): Shared,
    caller: Signer,
    Body(tender): Body<NewTender>,
) -> Answer<(StatusCode, Json<Tender>)> {
    Ok((StatusCode::CREATED, Json(app.desk.invite(caller.account, tender).await?)))
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum View {
    Open,
    Mine,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// By default the open ones. `mine` gives those that the caller made or quoted for.
    #[param(inline, nullable = false)]
    view: Option<View>,
}

/// List tenders
#[utoipa::path(get, path = "/v1/tenders", tag = "tenders", params(Filter, Part),
    responses((status = 200, description = "Newest first", body = Page<Tender>))
)]
async fn list_tenders(
    State(app): Shared,
    caller: Signer,
    Query(filter): Query<Filter>,
    Query(part): Query<Part>,
) -> Answer<Json<Page<Tender>>> {
    Ok(Json(app.desk.tenders(caller.account, filter.view == Some(View::Mine), part.checked()?).await?))
}

/// Read a tender
#[utoipa::path(get, path = "/v1/tenders/{id}", tag = "tenders", params(Id),
    responses((status = 200, description = "As the caller may see it", body = Tender))
)]
async fn get_tender(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Json<Tender>> {
    Ok(Json(app.desk.tender(caller.account, id).await?))
}

/// Withdraw a tender
#[utoipa::path(delete, path = "/v1/tenders/{id}", tag = "tenders", params(Id),
    responses((status = 200, description = "It is closed", body = Tender))
)]
async fn withdraw(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Json<Tender>> {
    Ok(Json(app.desk.withdraw_tender(caller.account, id).await?))
}

/// Quote a price
#[utoipa::path(post, path = "/v1/tenders/{id}/quotes", tag = "tenders", params(Id), request_body = Quote,
    responses((status = 200, description = "The tender, with this quote", body = Tender))
)]
async fn quote(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Body(quote): Body<Quote>,
) -> Answer<Json<Tender>> {
    Ok(Json(app.desk.quote(caller.account, id, quote).await?))
}
