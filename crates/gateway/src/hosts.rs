//! Passes a request to an allowed host, with its credential, and records it.

use bytes::Bytes;
use holdback_protocol::text::printable;
use hyper::header::{CONTENT_LENGTH, HeaderName, HeaderValue, RANGE};
use hyper::{Method, StatusCode};
use url::Url;

use crate::access::secret_header;
use crate::address::{Pattern, Place, is_public};
use crate::answer::{Outlet, whole};
use crate::gateway::{Call, exchange};
use crate::limits::{Held, KEPT_BYTES_MAX};
use crate::outbound::{Failure, Outgoing, Reply, drop_hop_by_hop};
use crate::refusal::{Refusal, Shape};
use crate::route::Routes;
use crate::secrets::Secrets;
use crate::{Credential, Problem};

/// With these a server would act on another method, host or path than the step records.
const DROPPED: [&str; 10] = [
    "expect",
    "forwarded",
    "host",
    "x-forwarded-host",
    "x-host",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

/// A credential that has been checked.
pub(crate) struct HostCredential {
    host: Pattern,
    may_go_in_the_clear: bool,
    header: HeaderName,
    value: HeaderValue,
    pub secrets: Secrets,
}

impl HostCredential {
    pub fn new(Credential { host, header, value }: &Credential) -> Result<Self, Problem> {
        let whose = format!("The credential for {}", printable(host));
        Ok(Self {
            host: Pattern::parse(host)?,
            may_go_in_the_clear: host.starts_with("http://"),
            header: header.trim().parse().map_err(|_| {
                Problem::new(
                    format!("{whose} names no header"),
                    "Name one such as Authorization or X-Api-Key",
                )
            })?,
            value: secret_header(value.trim(), &whose)?,
            secrets: Secrets::of([value.trim().to_owned()]),
        })
    }
}

pub(crate) async fn serve(call: &mut Call, place: &Place, url: Url) -> Result<(), Refusal> {
    let shared = call.shared.clone();
    let routes = &shared.routes;
    if call.cut.run_until_cancelled(is_an_upstream(routes, place)).await == Some(true) {
        let why = format!("{place} is another name for an upstream, which is reached only through the meter");
        return Err(Refusal::forbidden("unmetered", why));
    }
    let mut headers = std::mem::take(&mut call.headers);
    drop_hop_by_hop(&mut headers);
    for name in DROPPED {
        headers.remove(name);
    }
    if headers.remove(CONTENT_LENGTH).is_some() {
        headers.insert(CONTENT_LENGTH, call.body.len().into());
    }
    let credentials = || routes.credentials.iter().filter(|credential| credential.host.allows(place));
    for credential in credentials() {
        if url.scheme() == "https" || credential.may_go_in_the_clear || place.is_plainly_private() {
            headers.insert(&credential.header, credential.value.clone());
        }
        // An echo that is fetched in pieces could not be masked.
        headers.remove(RANGE);
    }
    let secrets = &Secrets::together(credentials().map(|credential| &credential.secrets));
    let (shown, method, body) = (url.to_string(), call.method.clone(), call.body.clone());
    let outgoing = Outgoing { method, url, headers, body, secrets, is_read: false };
    let record = |call: &Call, status, complete, response: &[u8]| {
        call.record(place, status, complete, exchange(&shown, &call.body, response));
    };
    let mut reply = match routes.to_hosts.send(outgoing, &call.cut).await {
        Ok(reply) => reply,
        Err(Failure::Unsent(refusal)) => return Err(refusal),
        Err(Failure::Broken(refusal)) => {
            record(call, None, false, &[]);
            call.answer.give(refusal.response(Shape::Text));
            return Ok(());
        }
    };

    let (status, headers) = (reply.status, std::mem::take(&mut reply.headers));
    let length = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    let has_no_body = [StatusCode::NO_CONTENT, StatusCode::NOT_MODIFIED].contains(&status);
    if has_no_body || call.method == Method::HEAD || length == Some(0) {
        record(call, Some(status), true, &[]);
        call.answer.give_parts(status, headers, whole(Bytes::new()));
        return Ok(());
    }
    let mut outlet = call.answer.stream(status, headers, &call.cut);
    let mut kept = shared.memory.hold(KEPT_BYTES_MAX);
    let ending = relay(&mut reply, length, &mut outlet, &mut kept).await;
    record(call, Some(status), ending.as_ref().is_some_and(|ending| ending.is_all_kept), kept.as_ref());
    if let Some(ending) = ending {
        outlet.send(ending.last_piece).await;
        outlet.finish().await;
    }
    Ok(())
}

/// Of a reply that came whole.
struct Ending {
    is_all_kept: bool,
    /// It completes the announced length, so it waits for the record.
    last_piece: Bytes,
}

/// Passes a reply on, and keeps its beginning. None if it broke off, or if nobody has a use for the rest.
async fn relay(
    reply: &mut Reply,
    length: Option<usize>,
    outlet: &mut Outlet,
    kept: &mut Held,
) -> Option<Ending> {
    let (mut is_all_kept, mut last_piece, mut passed) = (true, Bytes::new(), 0);
    while let Some(piece) = reply.next().await.ok()? {
        if !is_all_kept && outlet.is_abandoned() {
            return None;
        }
        let fitting = &piece[..piece.len().min(KEPT_BYTES_MAX.saturating_sub(passed))];
        is_all_kept = is_all_kept && kept.push(fitting).is_ok() && fitting.len() == piece.len();
        passed += piece.len();
        if length != Some(passed) {
            outlet.send(piece).await;
        } else if !piece.is_empty() {
            last_piece = piece;
        }
    }
    Some(Ending { is_all_kept, last_piece })
}

/// Public hosts share addresses, and are told apart by name. A private or written-out address is one server.
async fn is_an_upstream(routes: &Routes, place: &Place) -> bool {
    for upstream in routes.upstreams().map(|upstream| &upstream.place).filter(|it| it.shares_port_with(place))
    {
        let is_literal = place.literal().or(upstream.literal()).is_some();
        if is_literal || routes.to_hosts.may_be_private {
            let mut own = place.addresses().await;
            own.retain(|address| is_literal || !is_public(*address));
            if !own.is_empty() && upstream.addresses().await.iter().any(|address| own.contains(address)) {
                return true;
            }
        }
    }
    false
}
