//! Passes a call to a model's API within the budget, and records what it cost.

mod bound;
mod endpoint;
mod events;
mod meter;
mod report;
mod request;
mod screen;

use std::time::Duration;

use bytes::Bytes;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, SET_COOKIE};
use hyper::{HeaderMap, Method, StatusCode};
use url::Url;

use self::bound::Bound;
use self::endpoint::Endpoint;
use self::events::Relay;
pub use self::meter::metered_again;
use self::request::Request;
use crate::access::Vendor;
use crate::answer::whole;
use crate::gateway::{Call, exchange};
use crate::limits::{Held, REPLY_BYTES_MAX};
use crate::outbound::{Failure, Outgoing, Reply, broken, keep};
use crate::refusal::{Refusal, Shape};
use crate::route::{self, Destination};
use crate::{json, prices};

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

pub fn serves(vendor: Vendor, method: &Method, path: &str) -> bool {
    Endpoint::of(vendor, method, path).is_ok()
}

pub async fn serve(call: &mut Call, vendor: Vendor, path: &str, query: &str) -> Result<(), Refusal> {
    let shared = call.shared.clone();
    let upstream = shared.routes.model(vendor).ok_or_else(|| {
        let (name, variable) = (vendor.name(), vendor.key_variables()[0]);
        Refusal::forbidden(
            "no_upstream",
            format!("This run has no {name} upstream. Set {variable} outside the sandbox"),
        )
    })?;
    let endpoint = Endpoint::of(vendor, &call.method, path)?;
    if call.headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
        let why = "A compressed request cannot be metered. Send it as plain JSON";
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "compressed", why));
    }
    let mut url = upstream.url.clone();
    url.set_path(&format!("{}{path}", upstream.base_path()));
    let shown = route::shown(&url);
    endpoint::pass_query(query, &mut url);
    let trip = Trip { vendor, upstream, url };

    let Endpoint::Metered(api) = endpoint else {
        let body = if call.method == Method::GET { Bytes::new() } else { call.body.clone() };
        if call.method != Method::GET {
            screen::screen(vendor, &json::strict(&body).map_err(Refusal::unreadable)?)?;
        }
        let record = |call: &Call, status, complete, response: &[u8]| {
            call.record(&upstream.place, status, complete, exchange(&shown, &body, response));
        };
        return trip.make(call, body.clone(), None, record).await;
    };

    let mut request = Request::screened(api, &shown, &call.body)?;
    let listed = request.listing(&shared.prices)?;
    let mut body = call.body.clone();
    if request.hides_usage {
        body = request.ask_for_usage(&body).into();
    }
    let limits = prices::limits(&shared.prices, &request.model);
    let bound = Bound::new(&request, shared.prices.rates(listed).unwrap_or(&shared.prices.unknown), limits);
    let reservation = call.reserve(bound.cost()).await?;
    if let Some(left) = reservation.alone_with
        && let Some(cap) = bound.cap_within(left).map_err(|least| shared.over_budget(&shown, least, left))?
    {
        body = request.lower_cap(&body, cap).into();
    }
    let relay = request.streams.then(|| Relay::new(request.hides_usage));
    let record = |_: &Call, status: Option<StatusCode>, _, response: &[u8]| {
        let (status, parts) = (status.map_or(0, |it| it.as_u16()), exchange(&shown, &body, response));
        let deed = meter::meter(&request, status, &parts, &shared.prices);
        shared.charge(reservation, deed, parts);
    };
    trip.make(call, body.clone(), relay, record).await
}

struct Trip<'a> {
    vendor: Vendor,
    upstream: &'a Destination,
    url: Url,
}

impl Trip<'_> {
    /// Unless nothing was sent, `record` is given the status, whether the reply is whole, and the reply.
    async fn make(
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
            // It is read to its end even if the agent hangs up, since the end says what it cost.
            let is_whole = loop {
                match reply.next().await {
                    Ok(Some(piece)) if keep(&mut response, &piece).is_ok() => {
                        outlet.send(relay.ready(response.as_ref())).await;
                    }
                    other => break matches!(other, Ok(None)),
                }
                if relay.has_ended {
                    break true;
                }
            };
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
