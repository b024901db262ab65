//! An attested job's trajectory and claim, and the local beacon.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use holdback_api::{BeaconInfo, BeaconRound, CLAIM_BYTES_MAX, Claim, Disclosed, TRAJECTORY_BYTES_MAX};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::parameters::{Binary, Id, download};
use super::{Routes, Signer};
use crate::gate::{Path, json_object, receive, upload};
use crate::problem::{Answer, Refusal};
use crate::{App, Shared};

pub fn all() -> Routes {
    Routes::new().routes(routes!(put_trajectory, get_trajectory)).routes(routes!(put_claim, get_claim))
}

/// These need no signature.
pub fn beacon() -> Routes {
    Routes::new().routes(routes!(beacon_info)).routes(routes!(latest_round)).routes(routes!(get_round))
}

/// Upload a run's encrypted body
///
/// For the provider who holds an attested job, before its claim. Another body replaces it, and voids that claim.
#[utoipa::path(put, path = "/v1/jobs/{id}/trajectory", tag = "runs", params(Id),
    request_body(content = Binary, content_type = "application/octet-stream", description = "At most 512 MiB"),
    responses((status = 204, description = "The node has it"))
)]
async fn put_trajectory(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    request: Request,
) -> Answer<StatusCode> {
    let is_new = app.desk.expects_trajectory(caller.account, id, caller.body).await?;
    // A repeat is read too, since its sender hears no answer until it has sent it all.
    let (body, _turn) = upload(&app, &app.evidence, request, TRAJECTORY_BYTES_MAX).await?;
    if is_new {
        app.desk.upload_trajectory(caller.account, id, caller.body, body).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}

/// Get a run's encrypted body
///
/// For its provider, a buyer who may have the work, and the panel's members once there is a case.
#[utoipa::path(get, path = "/v1/jobs/{id}/trajectory", tag = "runs", params(Id),
    responses((status = 200, description = "As it was recorded", body = Binary, content_type = "application/octet-stream"))
)]
async fn get_trajectory(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Response> {
    let _turn = app.deliveries.acquire().await;
    download(app.desk.trajectory(caller.account, id).await?)
}

/// Claim that work passes
///
/// It is checked at once, and spends nothing. It counts when the same work is submitted.
#[utoipa::path(put, path = "/v1/jobs/{id}/claim", tag = "runs", params(Id), request_body = Claim,
    responses((status = 204, description = "It holds"))
)]
async fn put_claim(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    request: Request,
) -> Answer<StatusCode> {
    app.desk.expects_claim(caller.account, id).await?;
    let (bytes, _room) = receive(&app, request, CLAIM_BYTES_MAX).await?;
    // The schema cannot say what its objects must hold, so a claim that fits it may still be unreadable.
    let claim = serde_json::from_slice(json_object(&bytes)?).map_err(|error| {
        let (detail, hint) =
            (format!("The claim cannot be read: {error}"), "Send the run's files as they are");
        Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "claim_invalid", detail, hint)
    })?;
    drop(bytes);
    app.desk.claim(caller.account, id, claim).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Get a run's seal and keys
///
/// For those who may get its body.
#[utoipa::path(get, path = "/v1/jobs/{id}/claim", tag = "runs", params(Id),
    responses((status = 200, description = "What opens the body", body = Disclosed))
)]
async fn get_claim(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Json<Disclosed>> {
    let _turn = app.deliveries.acquire().await;
    Ok(Json(app.desk.disclosed_run(caller.account, id).await?))
}

/// Describe the local beacon
///
/// In drand's format. A node that follows drand answers 404.
#[utoipa::path(get, path = "/v1/beacon/info", tag = "runs",
    responses((status = 200, description = "Its key and its pace", body = BeaconInfo))
)]
async fn beacon_info(State(app): Shared) -> Answer<Json<BeaconInfo>> {
    Ok(Json(app.desk.local_beacon()?.into()))
}

/// Get the local beacon's newest round
#[utoipa::path(get, path = "/v1/beacon/public/latest", tag = "runs",
    responses((status = 200, description = "In drand's format", body = BeaconRound))
)]
async fn latest_round(State(app): Shared) -> Answer<Json<BeaconRound>> {
    round(&app, None).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Numbered {
    /// 0 stands for the newest.
    round: u64,
}

/// Get a round of the local beacon
///
/// One that lies ahead answers 404, and so do those that could decide a lot which the chain has not confirmed.
#[utoipa::path(get, path = "/v1/beacon/public/{round}", tag = "runs", params(Numbered),
    responses((status = 200, description = "In drand's format", body = BeaconRound))
)]
async fn get_round(State(app): Shared, Path(at): Path<Numbered>) -> Answer<Json<BeaconRound>> {
    round(&app, Some(at.round).filter(|number| *number > 0)).await
}

async fn round(app: &App, number: Option<u64>) -> Answer<Json<BeaconRound>> {
    let early =
        || Refusal::new(StatusCode::NOT_FOUND, "too_early", "The round is not out yet", "Ask again later");
    Ok(Json(app.desk.local_round(number).await?.ok_or_else(early)?.into()))
}
