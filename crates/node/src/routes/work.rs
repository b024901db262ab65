//! What passes between the parties: the base, submissions, feedback, the work and its receipt.

use alloy::primitives::{B256, Bytes};
use axum::Json;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use holdback_api::{Feedback, Link, LinkRequest, Submitted, Work, schema};
use holdback_jobs::Pushed;
use holdback_protocol::sealed::ENVELOPE_BYTES_MAX;
use holdback_protocol::spec::Spec;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::parameters::{Binary, Id, download};
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Body, Path, Query, receive};
use crate::problem::Answer;

/// GitHub sends nothing larger.
const PUSH_BYTES_MAX: u64 = 25 << 20;

pub fn all() -> Routes {
    let routes =
        Routes::new().routes(routes!(get_base)).routes(routes!(submit)).routes(routes!(get_envelope));
    let routes = routes.routes(routes!(get_patch)).routes(routes!(get_feedback)).routes(routes!(get_work));
    routes.routes(routes!(get_receipt)).routes(routes!(link)).routes(routes!(get_spec))
}

/// Get the base
///
/// A package with no history, no reference solution and no hidden tests.
#[utoipa::path(get, path = "/v1/jobs/{id}/base", tag = "work", params(Id),
    responses((status = 200, description = "The package", body = Binary, content_type = "application/octet-stream"))
)]
async fn get_base(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Response> {
    download(app.desk.base(caller.account, id).await?)
}

/// Read the spec
///
/// For whoever may get the base. Its digest is the terms' `work`.
#[utoipa::path(get, path = "/v1/jobs/{id}/spec", tag = "work", params(Id),
    responses((status = 200, description = "The task with everything pinned", body = Object))
)]
async fn get_spec(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Json<Spec>> {
    Ok(Json(app.desk.spec(caller.account, id).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Attempt {
    #[param(maximum = 255)]
    attempt: u8,
    /// On `Submission(bytes32 jobId,address provider,address payee,uint32 round,uint8 attempt,bytes32 content)`.
    #[param(value_type = schema::Hex)]
    signature: Bytes,
}

/// Submit work
///
/// The deadline applies to the time in the acknowledgement. The same work for the same attempt is one submission.
#[utoipa::path(post, path = "/v1/jobs/{id}/submissions", tag = "work", params(Id, Attempt),
    request_body(content = Binary, content_type = "application/octet-stream", description = "The sealed patch"),
    responses((status = 202, description = "It will be graded, or was before", body = Submitted))
)]
async fn submit(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Query(Attempt { attempt, signature }): Query<Attempt>,
    request: Request,
) -> Answer<(StatusCode, Json<Submitted>)> {
    app.desk.expects_work(caller.account, id).await?;
    let (envelope, _room) = receive(&app, request, ENVELOPE_BYTES_MAX as u64).await?;
    Ok((StatusCode::ACCEPTED, Json(app.desk.submit(caller.account, id, attempt, signature, envelope).await?)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Numbered {
    #[param(value_type = schema::Hash)]
    id: B256,
    /// The submission's.
    number: u32,
}

/// Get a submission's ciphertext
///
/// Keep it: with the key that a pass puts on the chain, it opens without the node.
#[utoipa::path(get, path = "/v1/jobs/{id}/submissions/{number}/envelope", tag = "work", params(Numbered),
    responses((status = 200, description = "The envelope", body = Binary, content_type = "application/octet-stream"))
)]
async fn get_envelope(State(app): Shared, caller: Signer, Path(at): Path<Numbered>) -> Answer<Response> {
    download(app.desk.envelope(caller.account, at.id, at.number).await?)
}

/// Get a submission as it was sent
///
/// For its provider, a buyer who has paid for it, and anyone once a public job is decided.
#[utoipa::path(get, path = "/v1/jobs/{id}/submissions/{number}/patch", tag = "work", params(Numbered),
    responses((status = 200, description = "The bytes", body = Binary, content_type = "application/octet-stream"))
)]
async fn get_patch(State(app): Shared, caller: Signer, Path(at): Path<Numbered>) -> Answer<Vec<u8>> {
    let _turn = app.deliveries.acquire().await;
    Ok(app.desk.submitted_bytes(caller.account, at.id, at.number).await?)
}

/// Read why a submission passed or failed
#[utoipa::path(get, path = "/v1/jobs/{id}/submissions/{number}/feedback", tag = "work", params(Numbered),
    responses((status = 200, description = "What the caller may know", body = Feedback))
)]
async fn get_feedback(
    State(app): Shared,
    caller: Signer,
    Path(at): Path<Numbered>,
) -> Answer<Json<Feedback>> {
    Ok(Json(app.desk.feedback(caller.account, at.id, at.number).await?))
}

/// Collect work that was paid for
#[utoipa::path(get, path = "/v1/jobs/{id}/work", tag = "work", params(Id),
    responses((status = 200, description = "What was graded, and what was left out", body = Work))
)]
async fn get_work(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Json<Work>> {
    let _turn = app.deliveries.acquire().await;
    Ok(Json(app.desk.work(caller.account, id).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Which {
    /// Counts the job's `steps` from 1. By default the newest that has a receipt.
    #[param(nullable = false)]
    step: Option<u32>,
}

/// Get a receipt
///
/// A fail's evidence is withheld from a buyer, and under hidden tests from the provider.
#[utoipa::path(get, path = "/v1/jobs/{id}/receipt", tag = "work", params(Id, Which),
    responses((status = 200, description = "A DSSE envelope, for `holdback verify`", body = Object))
)]
async fn get_receipt(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Query(Which { step }): Query<Which>,
) -> Answer<impl IntoResponse> {
    Ok(([(header::CONTENT_TYPE, "application/json")], app.desk.receipt(caller.account, id, step).await?))
}

/// Let pushes to a branch submit work
///
/// The provider signs `Mandate(bytes32 jobId,address provider,address payee,uint32 round,string source)`.
#[utoipa::path(post, path = "/v1/jobs/{id}/link", tag = "work", params(Id), request_body = LinkRequest,
    responses((status = 200, description = "The webhook's settings", body = Link))
)]
async fn link(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Body(request): Body<LinkRequest>,
) -> Answer<Json<Link>> {
    let secret = app.desk.link(caller.account, id, request).await?;
    Ok(Json(Link { path: format!("/v1/jobs/{id}/pushes"), secret }))
}

#[derive(Serialize, ToSchema)]
pub struct Ignored {
    /// Why.
    ignored: String,
}

/// Take GitHub's push webhook
///
/// A new head ends the grading of the old one, which then spends no attempt.
#[utoipa::path(post, path = "/v1/jobs/{id}/pushes", tag = "work", request_body = Object,
    params(Id, ("X-Hub-Signature-256" = String, Header, description = "`sha256=` and the body's HMAC under the link's secret")),
    responses(
        (status = 202, description = "The commit will be graded", body = Submitted),
        (status = 200, description = "It is no push for this job", body = Ignored)
    )
)]
pub async fn push(State(app): Shared, Path(Id { id }): Path<Id>, request: Request) -> Answer<Response> {
    let signature = request.headers().get("x-hub-signature-256").and_then(|value| value.to_str().ok());
    let signature = signature.unwrap_or_default().to_owned();
    app.desk.expects_pushes(id).await?;
    let (body, _room) = receive(&app, request, PUSH_BYTES_MAX).await?;
    Ok(match app.desk.push(id, &signature, &body).await? {
        Pushed::Submitted(submitted) => (StatusCode::ACCEPTED, Json(submitted)).into_response(),
        Pushed::Ignored(reason) => Json(Ignored { ignored: reason.into() }).into_response(),
    })
}
