//! Lends `object_store` our HTTP client. Its own would switch HTTP/2 on for every other client in the program.

use std::io;
use std::time::Duration;

use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody,
    HttpService,
};

const CONNECTING_MAX: Duration = Duration::from_secs(5);
/// Also for sending one part, and for the server's copy of a large object.
const SILENCE_MAX: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub(super) struct Transport(reqwest::Client);

impl Transport {
    pub fn new() -> io::Result<Self> {
        let builder = || reqwest::Client::builder().connect_timeout(CONNECTING_MAX).read_timeout(SILENCE_MAX);
        // Plain HTTP needs no root certificates, which a small machine may not even have.
        builder()
            .build()
            .or_else(|_| builder().tls_certs_only([]).build())
            .map(Self)
            .map_err(io::Error::other)
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let request = self.0.request(head.method, head.uri.to_string()).headers(head.headers);
        let response = request.body(body.collect().await?.to_bytes()).send().await.map_err(classified)?;
        let response = http::Response::<reqwest::Body>::from(response);
        Ok(response.map(|body| HttpResponseBody::new(body.map_err(classified))))
    }
}

/// Every request of ours can be repeated, so all but a malformed one are of a kind that is.
fn classified(error: reqwest::Error) -> HttpError {
    let kind = match &error {
        error if error.is_builder() => HttpErrorKind::InvalidRequest,
        error if error.is_connect() => HttpErrorKind::Connect,
        _ => HttpErrorKind::Request,
    };
    HttpError::new(kind, error.without_url())
}
