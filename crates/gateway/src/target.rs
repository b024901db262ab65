//! Reads where a request asks to go, and refuses one that names two places.

use hyper::header::{HOST, UPGRADE};
use hyper::http::request::Parts as Head;

use crate::address::Place;
use crate::refusal::{Refusal, quoted};

/// A step holds the method in the clear.
const METHOD_BYTES_MAX: usize = 20;

pub(crate) struct Tunnel {
    pub scheme: &'static str,
    pub place: Place,
}

/// What a request asks for.
pub(crate) struct Target {
    /// None if it is the gateway itself.
    pub beyond: Option<Tunnel>,
    pub path: String,
    pub query: String,
}

impl Target {
    pub fn of(head: &Head, tunnel: Option<&Tunnel>, own_port: u16) -> Result<Self, Refusal> {
        let scheme = match (tunnel, head.uri.scheme_str()) {
            (Some(tunnel), _) => tunnel.scheme,
            (None, None | Some("http")) => "http",
            (None, Some("https")) => "https",
            (None, Some(_)) => {
                return Err(Refusal::forbidden("unsupported", "Only HTTP and HTTPS are served"));
            }
        };
        let parse = |authority: &str| Place::parse(scheme, authority).ok_or_else(|| not_a_host(authority));
        let in_line = head.uri.authority().map(|authority| parse(authority.as_str())).transpose()?;
        let place = tunnel.map(|tunnel| tunnel.place.clone()).or(in_line.clone());
        if let Some(place) = &place {
            let in_headers =
                head.headers.get_all(HOST).iter().map(|it| parse(it.to_str().unwrap_or_default()));
            for named in in_headers.chain(in_line.map(Ok)) {
                if named?.host != place.host {
                    let why = format!("The request names another host than {place}, where it is going");
                    return Err(Refusal::forbidden("host_mismatch", why));
                }
            }
        }
        if !head.uri.path().starts_with('/') {
            return Err(Refusal::malformed("The request names no path"));
        }
        let beyond = place.filter(|place| !is_own(place, own_port)).map(|place| Tunnel { scheme, place });
        Ok(Self { beyond, path: head.uri.path().into(), query: head.uri.query().unwrap_or_default().into() })
    }

    /// Refuses what no route takes.
    pub fn admit(head: &Head) -> Result<(), Refusal> {
        let method = head.method.as_str();
        let is_plain = method.len() <= METHOD_BYTES_MAX && method.bytes().all(|it| it.is_ascii_uppercase());
        if !is_plain || ["TRACE", "TRACK", "CONNECT"].contains(&method) {
            Err(Refusal::forbidden("method", format!("The method {} is not passed on", quoted(method))))
        } else if head.headers.get(UPGRADE).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))
        {
            Err(Refusal::forbidden("websocket", "A WebSocket cannot be metered or recorded. Use HTTP"))
        } else {
            Ok(())
        }
    }

    /// For a refusal's step.
    pub fn shown(&self) -> String {
        let origin = self.beyond.as_ref().map(|Tunnel { scheme, place }| format!("{scheme}://{place}"));
        origin.unwrap_or_default() + &self.path
    }
}

pub(crate) fn is_own(place: &Place, own_port: u16) -> bool {
    place.port == own_port && ["127.0.0.1", "localhost"].contains(&place.host.as_str())
}

pub(crate) fn not_a_host(authority: &str) -> Refusal {
    Refusal::malformed(format!("{} is not a host and port", quoted(authority)))
}
