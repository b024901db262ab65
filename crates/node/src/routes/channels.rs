//! Opening, filling and closing channels.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use holdback_api::tickets::{Channel, NewChannel};
use holdback_api::{Page, schema};
use holdback_protocol::ticket::TopUp;
use utoipa_axum::routes;

use super::parameters::{Id, Part, Wait};
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Body, Path, Query};
use crate::problem::Answer;

type Taken = Answer<(StatusCode, Json<Channel>)>;

pub fn all() -> Routes {
    let routes = Routes::new().routes(routes!(open_channel, list_channels)).routes(routes!(get_channel));
    routes.routes(routes!(top_up_channel)).routes(routes!(close_channel))
}

/// Open a channel
///
/// The same terms are the same channel.
#[utoipa::path(post, path = "/v1/channels", tag = "channels", request_body = NewChannel,
    responses((status = 202, description = "It is being opened, or was before", body = Channel))
)]
async fn open_channel(State(app): Shared, caller: Signer, Body(new): Body<NewChannel>) -> Taken {
    Ok((StatusCode::ACCEPTED, Json(app.desk.open_channel(caller.account, new).await?)))
}

/// List channels
#[utoipa::path(get, path = "/v1/channels", tag = "channels", params(Part),
    responses((status = 200, description = "The caller's own, newest first", body = Page<Channel>))
)]
async fn list_channels(
    State(app): Shared,
    caller: Signer,
    Query(part): Query<Part>,
) -> Answer<Json<Page<Channel>>> {
    Ok(Json(app.desk.channels(caller.account, part.checked()?).await?))
}

/// Read a channel
#[utoipa::path(get, path = "/v1/channels/{id}", tag = "channels", params(Id, Wait),
    responses((status = 200, description = "The channel", body = Channel))
)]
async fn get_channel(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Query(wait): Query<Wait>,
) -> Answer<Json<Channel>> {
    Ok(Json(wait.run(&app, |patience| app.desk.channel(caller.account, id, patience)).await??))
}

/// Add to a channel's deposit
#[utoipa::path(post, path = "/v1/channels/{id}/top-ups", tag = "channels", params(Id), request_body = schema::TopUp,
    responses((status = 202, description = "It is being sent, or was before", body = Channel))
)]
async fn top_up_channel(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Body(top_up): Body<TopUp>,
) -> Taken {
    Ok((StatusCode::ACCEPTED, Json(app.desk.top_up_channel(caller.account, id, top_up).await?)))
}

/// Close a channel
///
/// Any of its parties may. It closes once its open tickets have ended.
#[utoipa::path(post, path = "/v1/channels/{id}/closing", tag = "channels", params(Id),
    responses((status = 202, description = "It is being closed, or was before", body = Channel))
)]
async fn close_channel(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Taken {
    Ok((StatusCode::ACCEPTED, Json(app.desk.close_channel(caller.account, id).await?)))
}
