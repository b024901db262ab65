//! Stake, panels, motions to the court, and evidence for its arbiters.

use alloy::primitives::{Address, B256};
use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use holdback_api::{Disclosure, Errand, Page, Stake, schema};
use holdback_chain::Motion;
use holdback_jobs::dossier::DOSSIER_BYTES_MAX;
use holdback_protocol::escrow::Panel;
use holdback_protocol::sealed::ENVELOPE_BYTES_MAX;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::parameters::{Binary, Id, download};
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Body, Path, Query, receive, upload};
use crate::problem::Answer;

pub fn all() -> Routes {
    let routes = Routes::new().routes(routes!(get_stake)).routes(routes!(get_panel)).routes(routes!(motion));
    let routes = routes.routes(routes!(get_dossier)).routes(routes!(hand_in)).routes(routes!(disclose));
    routes.routes(routes!(list_disclosures)).routes(routes!(get_disclosure))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Staker {
    #[param(value_type = schema::Address)]
    owner: Address,
    #[param(value_type = schema::Address)]
    arbiter: Address,
}

/// Read an owner's stake under an arbiter
#[utoipa::path(get, path = "/v1/stakes/{owner}/{arbiter}", tag = "disputes", params(Staker),
    responses((status = 200, description = "As the chain has it. Zero if nothing was staked", body = Stake))
)]
async fn get_stake(State(app): Shared, Path(Staker { owner, arbiter }): Path<Staker>) -> Answer<Json<Stake>> {
    Ok(Json(app.desk.stake(owner, arbiter).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Arbiter {
    #[param(value_type = schema::Address)]
    address: Address,
}

/// Read an arbiter's panel
///
/// Check that it hashes to the address.
#[utoipa::path(get, path = "/v1/arbiters/{address}", tag = "disputes", params(Arbiter),
    responses((status = 200, description = "As it is registered", body = schema::Panel))
)]
async fn get_panel(State(app): Shared, Path(Arbiter { address }): Path<Arbiter>) -> Answer<Json<Panel>> {
    Ok(Json(app.desk.panel(address).await?))
}

/// Bond, challenge, hold or rule, without gas
///
/// Anyone may, also on a job that it cannot see.
#[utoipa::path(post, path = "/v1/jobs/{id}/motions", tag = "disputes", params(Id), request_body = schema::Motion,
    responses((status = 202, description = "It is being sent", body = Errand))
)]
async fn motion(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Body(motion): Body<Motion>,
) -> Answer<(StatusCode, Json<Errand>)> {
    Ok((StatusCode::ACCEPTED, Json(app.desk.motion(caller.account, caller.request, id, &motion).await?)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Sealing {
    /// In the clear, for a caller who may see the work and the tests already.
    #[param(nullable = false)]
    open: Option<bool>,
}

/// Get the verifier's dossier
///
/// All that a replay needs. It is sealed to the panel, and for its members once a case is open.
#[utoipa::path(get, path = "/v1/jobs/{id}/dossier", tag = "disputes", params(Id, Sealing),
    responses((status = 200, description = "The dossier", body = Binary, content_type = "application/octet-stream"))
)]
async fn get_dossier(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Query(Sealing { open }): Query<Sealing>,
) -> Answer<Response> {
    let _turn = app.deliveries.acquire().await;
    download(match open {
        Some(true) => app.desk.open_dossier(caller.account, id).await?,
        _ => app.desk.sealed_dossier(caller.account, id).await?,
    })
}

/// Hand in held work
///
/// For the provider or a member of the panel. The buyer gets it if a ruling pays for it.
#[utoipa::path(put, path = "/v1/jobs/{id}/held-work", tag = "disputes", params(Id),
    request_body(content = Binary, content_type = "application/octet-stream", description = "The sealed patch"),
    responses((status = 204, description = "The node has it"))
)]
async fn hand_in(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    request: Request,
) -> Answer<StatusCode> {
    app.desk.expects_held_work(caller.account, id).await?;
    let (envelope, _room) = receive(&app, request, ENVELOPE_BYTES_MAX as u64).await?;
    app.desk.hand_in(caller.account, id, envelope).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Leave a dossier for the panel
///
/// For a party or the challenger, while the case is open. The same bytes are one disclosure.
#[utoipa::path(put, path = "/v1/jobs/{id}/disclosure", tag = "disputes", params(Id),
    request_body(content = Binary, content_type = "application/octet-stream", description = "Sealed to the panel"),
    responses((status = 200, description = "It is stored", body = Disclosure))
)]
async fn disclose(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    request: Request,
) -> Answer<Json<Disclosure>> {
    app.desk.expects_disclosure(caller.account, id, caller.body).await?;
    let (sealed, _turn) = upload(&app, &app.evidence, request, DOSSIER_BYTES_MAX).await?;
    Ok(Json(app.desk.disclose(caller.account, id, caller.body, sealed).await?))
}

/// List what was disclosed
///
/// For the panel's members.
#[utoipa::path(get, path = "/v1/jobs/{id}/disclosures", tag = "disputes", params(Id),
    responses((status = 200, description = "All of them, newest first", body = Page<Disclosure>))
)]
async fn list_disclosures(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
) -> Answer<Json<Page<Disclosure>>> {
    Ok(Json(app.desk.disclosures(caller.account, id).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Disclosed {
    #[param(value_type = schema::Hash)]
    id: B256,
    /// The disclosure's.
    number: u32,
}

/// Get a disclosure
///
/// For the panel's members.
#[utoipa::path(get, path = "/v1/jobs/{id}/disclosures/{number}", tag = "disputes", params(Disclosed),
    responses((status = 200, description = "As it was sent", body = Binary, content_type = "application/octet-stream"))
)]
async fn get_disclosure(State(app): Shared, caller: Signer, Path(at): Path<Disclosed>) -> Answer<Response> {
    download(app.desk.disclosure(caller.account, at.id, at.number).await?)
}
