//! Takes one request to a model's upstream, and brings its reply back, whole or as it streams.

use std::time::Duration;

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue, SET_COOKIE};
use hyper::{HeaderMap, StatusCode};
use url::Url;

use super::events::Relay;
use crate::answer::{Outlet, whole};
use crate::gateway::Call;
use crate::limits::{Held, REPLY_BYTES_MAX};
use crate::outbound::{Failure, Outgoing, Reply, broken, keep};
use crate::refusal::{Refusal, Shape};
use crate::route::Destination;
use crate::vendor::Vendor;

/// Any other could choose the account, the price or the reply's fields.
const PASSED_HEADERS: [&str; 8] = [
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "http-referer",
    "openai-beta",
    "user-agent",
    "x-goog-api-client",
    "x-title",
];
/// For a stream to close after its last event, so that its connection can be used again.
const CLOSE_WAIT_MAX: Duration = Duration::from_millis(250);

pub(super) struct Trip<'a> {
    pub vendor: Vendor,
    pub upstream: &'a Destination,
    pub url: Url,
}

impl Trip<'_> {
    /// Unless nothing was sent, `record` is given the status, whether the reply is whole, and the reply.
    pub async fn make(
        self,
        call: &mut Call,
        body: Bytes,
        relay: Option<Relay>,
        record: impl FnOnce(&Call, Option<StatusCode>, bool, &[u8]),
    ) -> Result<(), Refusal> {
        let Self { vendor, upstream, url } = self;
        let passed = call.headers.iter().filter(|(name, _)| PASSED_HEADERS.contains(&name.as_str()));
        let mut headers: HeaderMap = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.extend(upstream.key.clone());
        let (method, secrets) = (call.method.clone(), &upstream.secrets);
        let outgoing = Outgoing { method, url, headers, body, secrets, is_read: true };
        let mut reply = match call.shared.routes.to_upstreams.send(outgoing, &call.cut).await {
            Ok(reply) => reply,
            Err(Failure::Unsent(refusal)) => return Err(refusal),
            Err(Failure::Broken(refusal)) => {
                record(call, None, false, &[]);
                call.answer.give(refusal.response(Shape::Model(vendor)));
                return Ok(());
            }
        };
        let (status, mut headers) = (reply.status, std::mem::take(&mut reply.headers));
        headers.remove(SET_COOKIE);
        let mut response = call.shared.memory.hold(REPLY_BYTES_MAX);

        if let Some(mut relay) = relay.filter(|_| status.is_success()) {
            relay.is_events =
                headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
            let mut outlet = call.answer.stream(status, headers, &call.cut);
            let is_whole = read_stream(&mut reply, &mut response, &mut relay, &mut outlet).await;
            record(call, Some(status), is_whole, response.as_ref());
            if is_whole {
                outlet.send(response.into_bytes().slice(relay.passed..)).await;
                outlet.finish().await;
                let close = async { while let Ok(Some(_)) = reply.next().await {} };
                let _ = tokio::time::timeout(CLOSE_WAIT_MAX, close).await;
            }
            return Ok(());
        }

        let read = read_whole(vendor, &mut reply, &mut response).await;
        record(call, Some(status), read.is_ok(), response.as_ref());
        match read {
            Ok(()) => call.answer.give_parts(status, headers, whole(response.into_bytes())),
            Err(refusal) => call.answer.give(refusal.response(Shape::Model(vendor))),
        }
        Ok(())
    }
}

/// Reads to the end even if the agent hangs up, since the end says what it cost. Gives whether it got there.
async fn read_stream(reply: &mut Reply, response: &mut Held, relay: &mut Relay, outlet: &mut Outlet) -> bool {
    while !relay.has_ended {
        match reply.next().await {
            Ok(Some(piece)) if keep(response, &piece).is_ok() => {
                outlet.send(relay.ready(response.as_ref())).await;
            }
            other => return matches!(other, Ok(None)),
        }
    }
    true
}

async fn read_whole(vendor: Vendor, reply: &mut Reply, response: &mut Held) -> Result<(), Refusal> {
    if reply.status == StatusCode::UNAUTHORIZED {
        // Such a reply quotes a part of the key, which no mask would find.
        let why =
            format!("The upstream refused the key. Check {} outside the sandbox", vendor.key_variables()[0]);
        Err(Refusal::new(reply.status, "key_refused", why))
    } else if reply.status.is_redirection() {
        Err(broken("it redirects, and a key is never taken elsewhere. Set its base URL to where it leads"))
    } else {
        reply.read_into(response).await
    }
}
