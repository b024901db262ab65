//! A2A 1.0 over JSON-RPC, in which a job or an order is a task. Its own card describes it, so `/openapi.json` does not.

mod artifacts;
mod cancelling;
mod card;
mod following;
mod listing;
mod messages;
mod protojson;
mod rpc;
mod status;
mod task;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use serde::Deserialize;

use self::following::Until;
use self::rpc::{Call, Failure, Kind, Outcome, Replier};
use self::task::Reader;
use super::shop::BODY_BYTES_MAX;
use crate::gate::{self, Caller, receive};
use crate::problem::Answer;
use crate::{App, Shared};

const PATH: &str = "/a2a";
const VERSION: &str = "1.0";

pub fn all(app: &Arc<App>) -> Router<Arc<App>> {
    Router::new()
        .route(PATH, post(answer))
        .route_layer(from_fn_with_state(app.clone(), authenticate_if_signed))
        .route("/.well-known/agent-card.json", get(card::card))
}

async fn authenticate_if_signed(app: Shared, request: Request, next: Next) -> Answer<Response> {
    if request.headers().contains_key(header::AUTHORIZATION) {
        gate::authenticate(app, request, next).await
    } else {
        Ok(next.run(request).await)
    }
}

async fn answer(State(app): Shared, request: Request) -> Answer<Response> {
    let (version, signer) = (version_of(&request), request.extensions().get::<Caller>().map(|it| it.account));
    let account = signer.unwrap_or_else(|| app.desk.visitor());
    let reader = Reader { app: app.clone(), account, is_signed: signer.is_some() };

    let (body, room) = receive(&app, request, BODY_BYTES_MAX).await?;
    let (replier, call) = Call::read(body);
    let answered = async {
        let call = call?;
        require_version(version.as_deref())?;
        if !matches!(&*call.method, "SendMessage" | "SendStreamingMessage") {
            return dispatch(reader, call, replier.clone()).await;
        }
        let is_streaming = call.method != "SendMessage";
        let intent = messages::read(&reader, call.params()?).await?;
        // The package has left memory, and the waits that follow are long.
        drop(room);
        messages::answer(reader, intent, is_streaming, replier.clone()).await
    };
    Ok(answered.await.unwrap_or_else(|failure| replier.respond(Err(failure))))
}

#[derive(Deserialize)]
struct Named {
    id: String,
}

async fn dispatch(reader: Reader, call: Call, replier: Replier) -> Outcome<Response> {
    let result = match &*call.method {
        "GetTask" => reader.find(&call.params::<Named>()?.id).await?.whole(&reader).await?,
        "ListTasks" => listing::list(&reader, call.params()?).await?,
        "CancelTask" => cancelling::cancel(&reader, call.params()?).await?,
        "SubscribeToTask" => {
            let task = reader.find(&call.params::<Named>()?.id).await?.unless_ended()?;
            return following::stream(reader, task, Until::Ended, replier).await;
        }
        "CreateTaskPushNotificationConfig"
        | "GetTaskPushNotificationConfig"
        | "ListTaskPushNotificationConfigs"
        | "DeleteTaskPushNotificationConfig" => return Err(Failure::no_push()),
        "GetExtendedAgentCard" => {
            let hint = "Read /.well-known/agent-card.json";
            return Err(Kind::UnsupportedOperation.because("This node has no extended card", hint));
        }
        _ => {
            let hint =
                "Call SendMessage, SendStreamingMessage, GetTask, ListTasks, SubscribeToTask or CancelTask";
            return Err(Kind::MethodNotFound.because("A2A 1.0 has no such method", hint));
        }
    };
    Ok(replier.respond(Ok(result)))
}

fn version_of(request: &Request) -> Option<String> {
    let header = request.headers().get("a2a-version").map(|it| String::from_utf8_lossy(it.as_bytes()));
    let mut query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let version =
        header.or_else(|| Some(query.find(|(name, _)| name.eq_ignore_ascii_case("a2a-version"))?.1));
    version.map(|version| version.trim().to_owned()).filter(|version| !version.is_empty())
}

/// A patch number plays no part.
fn require_version(version: Option<&str>) -> Outcome<()> {
    let problem = match version {
        Some(version) if version.split('.').take(2).eq(VERSION.split('.')) => return Ok(()),
        Some(_) => "This node speaks only A2A 1.0",
        None => "A request with no A2A-Version is of version 0.3, and this node speaks only 1.0",
    };
    Err(Kind::VersionNotSupported.because(problem, "Use a client of 1.0, which sends `A2A-Version: 1.0`"))
}
