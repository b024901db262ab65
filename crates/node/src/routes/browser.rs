//! What a command line hands to the dashboard.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use holdback_api::browser::{Choice, KeptOutline, NewChoice, OUTLINE_BYTES_MAX, Outline, SignIn};
use utoipa_axum::routes;

use super::parameters::{Id, Wait};
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Body, Path, Query, collect, json_of};
use crate::problem::Answer;

type Made<T> = Answer<(StatusCode, Json<T>)>;

pub fn all() -> Routes {
    let routes = Routes::new().routes(routes!(sign_in)).routes(routes!(keep_outline));
    routes.routes(routes!(offer_choice)).routes(routes!(get_choice))
}

/// Make a link that signs a browser in
#[utoipa::path(post, path = "/v1/sign-ins", tag = "dashboard",
    responses((status = 201, description = "It works once", body = SignIn))
)]
async fn sign_in(State(app): Shared, caller: Signer) -> Made<SignIn> {
    Ok((StatusCode::CREATED, Json(app.desk.sign_in_link(caller.account).await?)))
}

/// Ask the caller's browser to pick a provider
#[utoipa::path(post, path = "/v1/choices", tag = "dashboard", request_body = NewChoice,
    responses((status = 201, description = "It takes the place of any earlier one", body = Choice))
)]
async fn offer_choice(State(app): Shared, caller: Signer, Body(new): Body<NewChoice>) -> Made<Choice> {
    Ok((StatusCode::CREATED, Json(app.desk.offer_choice(caller.account, new).await?)))
}

/// Wait for the pick
#[utoipa::path(get, path = "/v1/choices/{id}", tag = "dashboard", params(Id, Wait),
    responses((status = 200, description = "With or without one", body = Choice))
)]
async fn get_choice(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Query(wait): Query<Wait>,
) -> Answer<Json<Choice>> {
    Ok(Json(wait.run(&app, |patience| app.desk.choice(caller.account, id, patience)).await??))
}

/// Show a run's outline in the caller's dashboard
#[utoipa::path(post, path = "/v1/outlines", tag = "dashboard", request_body = Outline,
    responses((status = 201, description = "The newest 20 are kept", body = KeptOutline))
)]
async fn keep_outline(State(app): Shared, caller: Signer, request: Request) -> Made<KeptOutline> {
    let _turn = app.transfers.acquire().await;
    let outline = json_of(&collect(request, OUTLINE_BYTES_MAX).await?)?;
    Ok((StatusCode::CREATED, Json(app.desk.keep_outline(caller.account, outline).await?)))
}
