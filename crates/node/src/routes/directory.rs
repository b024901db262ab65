//! Providers' listings, and what their jobs say of them.

use alloy::primitives::Address;
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use holdback_api::{
    Errand, Job, Page, Provider, Reputation, Scored, SignedManifest, Testimony, ValidationRequest, schema,
};
use holdback_protocol::escrow::Rating;
use holdback_protocol::receipt::Signed;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::parameters::{Id, Part};
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Body, Path, Peer, Query};
use crate::problem::Answer;

pub fn all() -> Routes {
    Routes::new()
        .routes(routes!(list, withdraw_listing))
        .routes(routes!(check_in))
        .routes(routes!(trial))
        .routes(routes!(get_provider))
        .routes(routes!(get_reputation))
        .routes(routes!(list_scored))
        .routes(routes!(get_testimony))
        .routes(routes!(rate))
        .routes(routes!(get_validation_request, validate))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Whose {
    #[param(value_type = schema::Address)]
    address: Address,
}

/// List the caller as a provider
///
/// The manifest takes the place of an earlier one. Search finds it once it has the stake and has passed a trial.
#[utoipa::path(put, path = "/v1/listing", tag = "providers", request_body = SignedManifest,
    responses((status = 200, description = "With what it still lacks", body = Provider))
)]
async fn list(
    State(app): Shared,
    caller: Signer,
    Extension(Peer(address)): Extension<Peer>,
    Body(signed): Body<SignedManifest>,
) -> Answer<Json<Provider>> {
    Ok(Json(app.desk.list(caller.account, address, signed).await?))
}

/// Withdraw the caller's listing
#[utoipa::path(delete, path = "/v1/listing", tag = "providers",
    responses((status = 204, description = "It is gone. The reputation stays"))
)]
async fn withdraw_listing(State(app): Shared, caller: Signer) -> Answer<StatusCode> {
    app.desk.withdraw_listing(caller.account).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Check in
///
/// The router may choose a provider for an hour after this, and search finds it for a day.
#[utoipa::path(post, path = "/v1/listing/check-in", tag = "providers",
    responses((status = 200, description = "With its stake, domain, agent and trial looked at again", body = Provider))
)]
async fn check_in(State(app): Shared, caller: Signer) -> Answer<Json<Provider>> {
    Ok(Json(app.desk.check_in(caller.account).await?))
}

/// Get a trial job
#[utoipa::path(post, path = "/v1/listing/trial", tag = "providers",
    responses((status = 200, description = "The one that is under way or was passed, or else a new one", body = Job))
)]
async fn trial(State(app): Shared, caller: Signer) -> Answer<Json<Job>> {
    Ok(Json(app.desk.trial(caller.account).await?))
}

/// Read a provider's listing
#[utoipa::path(get, path = "/v1/providers/{address}", tag = "providers", params(Whose),
    responses((status = 200, description = "As of its last check-in", body = Provider))
)]
async fn get_provider(
    State(app): Shared,
    caller: Signer,
    Path(Whose { address }): Path<Whose>,
) -> Answer<Json<Provider>> {
    Ok(Json(app.desk.provider(caller.account, address).await?))
}

/// Read an account's reputation
#[utoipa::path(get, path = "/v1/accounts/{address}/reputation", tag = "providers", params(Whose),
    responses((status = 200, description = "Empty for one with no jobs", body = Reputation))
)]
async fn get_reputation(
    State(app): Shared,
    Path(Whose { address }): Path<Whose>,
) -> Answer<Json<Reputation>> {
    Ok(Json(app.desk.reputation(address).await?))
}

/// List the jobs that the caller's reputation rests on
///
/// The node's own wallet gets everybody's.
#[utoipa::path(get, path = "/v1/scored", tag = "providers", params(Part),
    responses((status = 200, description = "Newest first", body = Page<Scored>))
)]
async fn list_scored(
    State(app): Shared,
    caller: Signer,
    Query(part): Query<Part>,
) -> Answer<Json<Page<Scored>>> {
    Ok(Json(app.desk.scored(caller.account, part.checked()?).await?))
}

/// Get a job's receipts, ruling and ratings
#[utoipa::path(get, path = "/v1/jobs/{id}/testimony", tag = "providers", params(Id),
    responses((status = 200, description = "For its parties, and for the node's own wallet", body = Testimony))
)]
async fn get_testimony(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
) -> Answer<Json<Testimony>> {
    Ok(Json(app.desk.testimony(caller.account, id).await?))
}

/// Rate the other party of a job
#[utoipa::path(post, path = "/v1/jobs/{id}/ratings", tag = "providers", params(Id), request_body = schema::SignedRating,
    responses((status = 200, description = "It is kept", body = schema::SignedRating))
)]
async fn rate(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Body(rating): Body<Signed<Rating>>,
) -> Answer<Json<Signed<Rating>>> {
    Ok(Json(app.desk.rate(caller.account, id, rating).await?))
}

/// Have the node answer an ERC-8004 validation request
#[utoipa::path(post, path = "/v1/jobs/{id}/validation", tag = "providers", params(Id),
    responses((status = 200, description = "The transaction that carries the response", body = Errand))
)]
async fn validate(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Json<Errand>> {
    Ok(Json(app.desk.validate(caller.account, id).await?))
}

/// What the caller's agent must request on the chain for the node to answer
#[utoipa::path(get, path = "/v1/jobs/{id}/validation", tag = "providers", params(Id),
    responses((status = 200, description = "It is the same each time", body = ValidationRequest))
)]
async fn get_validation_request(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
) -> Answer<Json<ValidationRequest>> {
    app.desk.job(caller.account, id, std::time::Duration::ZERO).await?;
    Ok(Json(app.desk.validation_request(caller.account, id)))
}
