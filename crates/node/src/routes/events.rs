//! The caller's events, as a stream that can be resumed.

use std::time::Duration;

use alloy::primitives::B256;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use holdback_api::schema;
use serde::Deserialize;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Routes, Signer};
use crate::Shared;
use crate::gate::Query;
use crate::problem::{Answer, Refusal};

const READ_AT_ONCE: u32 = 200;
/// A stream then ends, and the caller signs again: a smart account may have changed hands.
const LIFE: Duration = Duration::from_secs(3600);

pub fn all() -> Routes {
    Routes::new().routes(routes!(events))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Selection {
    /// The id of the last event seen. `Last-Event-ID` takes its place.
    #[param(nullable = false)]
    after: Option<u64>,
    /// One job or tender.
    #[param(value_type = Option<schema::Hash>, nullable = false)]
    subject: Option<B256>,
    /// False ends the stream once it has caught up.
    #[param(nullable = false)]
    follow: Option<bool>,
}

/// Follow the caller's events
///
/// Server-sent events, oldest first. Each one's data is an `Event`.
#[utoipa::path(get, path = "/v1/events", tag = "events", params(Selection),
    responses((status = 200, description = "The stream", content_type = "text/event-stream"))
)]
async fn events(
    State(app): Shared,
    caller: Signer,
    headers: HeaderMap,
    Query(Selection { after, subject, follow }): Query<Selection>,
) -> Answer<impl IntoResponse> {
    let resumed = headers.get("last-event-id").map(|id| id.to_str().unwrap_or_default().parse::<u64>());
    let resumed =
        resumed.transpose().map_err(|_| Refusal::malformed("Last-Event-ID is not an event's id"))?;
    let (account, end, stopping) = (caller.account, Instant::now() + LIFE, app.stopping.clone());
    let start = (app.desk.changes(), resumed.or(after).unwrap_or(0));
    let batches = stream::unfold(start, move |(mut changes, after)| {
        let desk = app.desk.clone();
        async move {
            while Instant::now() < end {
                // On an error the stream is broken off, so that it is not taken for one that has caught up.
                let events = match desk.events(account, subject, after, READ_AT_ONCE).await {
                    Ok(events) => events,
                    Err(error) => return Some((vec![Err(axum::Error::new(error))], (changes, after))),
                };
                if let Some(last) = events.last() {
                    let sent = events
                        .iter()
                        .map(|event| sse::Event::default().id(event.id.to_string()).json_data(event));
                    return Some((sent.collect(), (changes, last.id)));
                } else if follow == Some(false) {
                    break;
                }
                desk.wait_for(&mut changes, end, |changed| changed.accounts.contains(&account)).await;
            }
            None
        }
    });
    // The end of a stream that does not follow says that it has caught up, so it is never cut short.
    let stopping = if follow == Some(false) { CancellationToken::new() } else { stopping };
    let events = batches.flat_map(stream::iter).take_until(stopping.cancelled_owned());
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}
