//! HTTP with a bound on every wait and every answer.

use std::time::Duration;

use holdback_api::Problem;
use reqwest::header::RETRY_AFTER;
use reqwest::{RequestBuilder, Response};
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use url::{Host, Url};

use crate::Error;

const CONNECT_WAIT_MAX: Duration = Duration::from_secs(10);
/// Twice as long as a node may hold an answer back for `?wait=`.
const SILENCE_MAX: Duration = Duration::from_secs(60);
const UPLOAD_BYTES_PER_SECOND_MIN: u64 = 16 << 10;
const PROBLEM_BYTES_MAX: usize = 1 << 20;
/// Room for the largest work, twice, in hex.
const JSON_BYTES_MAX: usize = 256 << 20;

/// A failed try, and how long to leave before the next, if another could help.
pub(crate) struct Setback {
    pub error: Error,
    pub retry_after: Option<Duration>,
}

impl<E: Into<Error>> From<E> for Setback {
    fn from(error: E) -> Self {
        let error = error.into();
        Self { retry_after: matches!(error, Error::Unreachable { .. }).then_some(Duration::ZERO), error }
    }
}

/// The URL without a slash at its end. A host and port alone mean HTTP on loopback, and HTTPS elsewhere.
pub(crate) fn base_url(typed: &str) -> Result<Url, Error> {
    let typed = typed.trim();
    let parsed = match Url::parse(&format!("http://{typed}")) {
        _ if typed.contains("://") => Url::parse(typed),
        Ok(url) if is_loopback(&url) => Ok(url),
        _ => Url::parse(&format!("https://{typed}")),
    };
    let is_plain =
        |url: &Url| url.query().is_none() && url.fragment().is_none() && url.authority().find('@').is_none();
    let url = parsed.ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
    url.ok_or_else(|| Error::Url(typed.into()))
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// It follows no redirect, since a signed request is meant for one place.
pub(crate) fn builder(url: &Url) -> reqwest::ClientBuilder {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("holdback/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_WAIT_MAX);
    if is_loopback(url) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // Reading the system's certificates is most of a short command's time.
            builder = builder.tls_certs_only([]);
        }
    }
    builder
}

/// A successful answer whose body is still to come.
pub(crate) struct Answer(Response);

/// Sends a request once.
pub(crate) async fn send(request: RequestBuilder, url: &str, body_bytes: u64) -> Result<Answer, Setback> {
    let wait = SILENCE_MAX + Duration::from_secs(body_bytes / UPLOAD_BYTES_PER_SECOND_MIN);
    let sent = timeout(wait, request.send()).await.map_err(|_| silent(url))?;
    let response = sent.map_err(|error| unreachable(url, &error))?;
    let status = response.status();
    if status.is_success() {
        return Ok(Answer(response));
    }
    let asked = response.headers().get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    let may_pass = matches!(status.as_u16(), 408 | 429 | 500 | 502..=504) || asked.is_some();
    let body = Answer(response).bytes(PROBLEM_BYTES_MAX).await?;
    let error = match serde_json::from_slice::<Problem>(&body) {
        Ok(problem) => Problem { status: status.as_u16(), ..problem }.into(),
        // Perhaps a proxy's, which cannot know what the node did.
        Err(_) => {
            Error::Unreachable { url: url.into(), cause: format!("something else there answers {status}") }
        }
    };
    Err(Setback { error, retry_after: may_pass.then(|| Duration::from_secs(asked.unwrap_or(0))) })
}

impl Answer {
    /// The next part of the body. No data is lost if the future is dropped.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let chunk = timeout(SILENCE_MAX, self.0.chunk()).await;
        let origin = || self.0.url().origin().ascii_serialization();
        let chunk = chunk.map_err(|_| silent(&origin()))?.map_err(|error| unreachable(&origin(), &error))?;
        Ok(chunk.map(Vec::from))
    }

    pub async fn bytes(mut self, bytes_max: usize) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if body.len() + chunk.len() > bytes_max {
                return Err(too_long(bytes_max as u64));
            }
            body.extend(chunk);
        }
        Ok(body)
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T, Error> {
        let body = self.bytes(JSON_BYTES_MAX).await?;
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body }).map_err(|error| {
            Error::Untrusted(format!("it is not the JSON that this version expects: {error}"))
        })
    }
}

pub(crate) fn too_long(bytes_max: u64) -> Error {
    Error::Untrusted(format!("it is longer than {} MiB", bytes_max >> 20))
}

fn silent(url: &str) -> Error {
    Error::Unreachable { url: url.into(), cause: "it took too long".into() }
}

/// Only the innermost cause says what happened.
pub(crate) fn unreachable(url: &str, error: &(dyn std::error::Error + 'static)) -> Error {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    Error::Unreachable { url: url.into(), cause: innermost.to_string() }
}
