//! Sends a request out, and reads its reply with the secrets masked.

use std::error::Error;
use std::io::Write;
use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use hyper::header::{ACCEPT_ENCODING, CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode};
use reqwest::{Certificate, Client, redirect, retry};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::Problem;
use crate::address::{NotPublic, Place, PublicOnly};
use crate::limits::{CONNECT_WAIT_MAX, Held, NoRoom, UPSTREAM_SILENCE_MAX};
use crate::refusal::Refusal;
use crate::secrets::{Masker, Secrets};

const IDLE_CONNECTIONS_MAX: usize = 32;
/// Under the minute that load balancers allow: a call that meets a closing connection would be charged its bound.
const IDLE_TIME_MAX: Duration = Duration::from_secs(50);
/// gzip shrinks a thousandfold at most, so this much unpacks to a quarter of a MiB.
const PACKED_STEP_BYTES: usize = 256;
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(crate) struct Outbound {
    pub may_be_private: bool,
    roots: Option<Vec<Certificate>>,
    /// For HTTP and for HTTPS. Each is made when first used, since loading the system's authorities is slow.
    clients: [OnceLock<Result<Client, String>>; 2],
}

pub(crate) struct Outgoing<'a> {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Those that this destination is given. Masking any other would let it test guesses at them.
    pub secrets: &'a Secrets,
    /// The gateway reads the reply itself, so it must be unpacked.
    pub is_read: bool,
}

pub(crate) enum Failure {
    /// Nothing was sent.
    Unsent(Refusal),
    /// The request may have arrived, and the reply is missing or not whole.
    Broken(Refusal),
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    response: reqwest::Response,
    /// With what it has yet to take.
    gzip: Option<(MultiGzDecoder<Vec<u8>>, Bytes)>,
    masker: Masker,
    has_ended: bool,
    cut: CancellationToken,
}

pub(crate) fn broken(why: impl AsRef<str>) -> Refusal {
    Refusal::new(StatusCode::BAD_GATEWAY, "upstream_failed", format!("The upstream failed: {}", why.as_ref()))
}

pub(crate) fn keep(held: &mut Held, piece: &[u8]) -> Result<(), Refusal> {
    held.push(piece).map_err(|no_room| match no_room {
        NoRoom::TooLong => broken("its reply is too long to record"),
        NoRoom::MemoryFull => broken("its reply does not fit beside the others in flight"),
    })
}

pub(crate) fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let named = headers.get_all(CONNECTION).iter().flat_map(|it| it.to_str().unwrap_or_default().split(','));
    let named: Vec<String> = named.map(|name| name.trim().to_ascii_lowercase()).collect();
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |cause| (*cause).source())
}

/// Leaves out the error's own words, which hold the URL.
fn reason(error: &reqwest::Error) -> String {
    causes(error).last().map_or("no reason is known".into(), ToString::to_string)
}

impl Outbound {
    pub fn new(may_be_private: bool, roots_pem: Option<&str>) -> Result<Self, Problem> {
        let roots = roots_pem.map(|pem| Certificate::from_pem_bundle(pem.as_bytes())).transpose();
        let roots = roots.map_err(|_| Problem::new("The authorities cannot be read", "Give them as PEM"))?;
        Ok(Self { may_be_private, roots, clients: Default::default() })
    }

    fn client(&self, with_tls: bool) -> &Result<Client, String> {
        self.clients[usize::from(with_tls)].get_or_init(|| {
            let mut builder = Client::builder()
                .no_proxy()
                .redirect(redirect::Policy::none())
                .retry(retry::never())
                .tcp_nodelay(true)
                .pool_max_idle_per_host(IDLE_CONNECTIONS_MAX)
                .pool_idle_timeout(IDLE_TIME_MAX)
                .connect_timeout(CONNECT_WAIT_MAX)
                .read_timeout(UPSTREAM_SILENCE_MAX);
            if let Some(roots) = if with_tls { self.roots.clone() } else { Some(Vec::new()) } {
                builder = builder.tls_certs_only(roots);
            }
            if !self.may_be_private {
                builder = builder.dns_resolver(PublicOnly);
            }
            builder.build().map_err(|error| reason(&error))
        })
    }

    pub async fn send(&self, outgoing: Outgoing<'_>, cut: &CancellationToken) -> Result<Reply, Failure> {
        let Outgoing { method, url, mut headers, body, secrets, is_read } = outgoing;
        let host = url.host_str().unwrap_or_default().to_owned();
        let private = || {
            let why = format!("{host} has a private address, which this run may not reach");
            Failure::Unsent(Refusal::forbidden("private_address", why))
        };
        let unreachable = |why: &str| {
            let why = format!("{host} cannot be reached: {why}");
            Failure::Unsent(Refusal::new(StatusCode::BAD_GATEWAY, "unreachable", why))
        };
        // A client does not ask its resolver about an address that is written out.
        if !self.may_be_private
            && Place::of(&url).is_none_or(|it| it.literal().is_some() && it.is_plainly_private())
        {
            return Err(private());
        } else if cut.is_cancelled() {
            return Err(unreachable("the run has ended"));
        }
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let client = self.client(url.scheme() == "https").as_ref().map_err(|why| unreachable(why))?;
        match cut.run_until_cancelled(client.request(method, url).headers(headers).body(body).send()).await {
            Some(Ok(response)) => Reply::new(response, secrets, is_read, cut).map_err(Failure::Broken),
            Some(Err(error)) if causes(&error).any(|cause| cause.is::<NotPublic>()) => Err(private()),
            Some(Err(error)) if error.is_connect() || error.is_builder() => Err(unreachable(&reason(&error))),
            Some(Err(error)) => Err(Failure::Broken(broken(reason(&error)))),
            None => Err(Failure::Broken(broken("the run ended first"))),
        }
    }
}

impl Reply {
    fn new(
        response: reqwest::Response,
        secrets: &Secrets,
        is_read: bool,
        cut: &CancellationToken,
    ) -> Result<Self, Refusal> {
        let mut headers = HeaderMap::new();
        for (name, value) in response.headers() {
            if let Ok(value) = HeaderValue::from_bytes(&secrets.masked(value.as_bytes()))
                && secrets.masked(name.as_ref()) == name.as_str().as_bytes()
            {
                headers.append(name, value);
            }
        }
        drop_hop_by_hop(&mut headers);
        let codings = headers.get_all(CONTENT_ENCODING).iter().map(|it| it.as_bytes().to_ascii_lowercase());
        let gzip = match &codings.filter(|it| it != b"identity").collect::<Vec<_>>()[..] {
            [] => None,
            _ if !is_read && secrets.is_empty() => None,
            [coding] if coding == b"gzip" => Some((MultiGzDecoder::new(Vec::new()), Bytes::new())),
            _ => return Err(broken("its reply is packed in a way that was not asked for")),
        };
        if gzip.is_some() || is_read {
            headers.remove(CONTENT_ENCODING);
            headers.remove(CONTENT_LENGTH);
        }
        let (status, masker) = (response.status(), Masker::new(secrets.clone()));
        Ok(Self { status, headers, response, gzip, masker, has_ended: false, cut: cut.clone() })
    }

    /// The next piece, which may be empty.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        let damaged = |_| broken("its reply does not unpack");
        if let Some((decoder, packed)) = self.gzip.as_mut().filter(|(_, packed)| !packed.is_empty()) {
            let step = packed.split_to(packed.len().min(PACKED_STEP_BYTES));
            decoder.write_all(&step).and_then(|()| decoder.flush()).map_err(damaged)?;
            return Ok(Some(self.masker.pass(std::mem::take(decoder.get_mut()).into())));
        } else if self.has_ended {
            return Ok(None);
        }
        let piece = self.cut.run_until_cancelled(self.response.chunk()).await;
        let piece = piece.ok_or_else(|| broken("the run ended first"))?.map_err(|it| broken(reason(&it)))?;
        Ok(Some(match (piece, &mut self.gzip) {
            (Some(piece), None) => self.masker.pass(piece),
            (Some(piece), Some((_, packed))) => {
                *packed = piece;
                Bytes::new()
            }
            (None, gzip) => {
                self.has_ended = true;
                gzip.as_mut().map_or(Ok(()), |(decoder, _)| decoder.try_finish()).map_err(damaged)?;
                self.masker.rest()
            }
        }))
    }

    /// After an error `held` has what came.
    pub async fn read_into(&mut self, held: &mut Held) -> Result<(), Refusal> {
        while let Some(piece) = self.next().await? {
            keep(held, &piece)?;
        }
        Ok(())
    }
}
