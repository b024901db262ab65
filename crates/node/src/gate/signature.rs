//! Finds out who sent a request, and that it is not a recording.

use std::sync::Arc;

use alloy::primitives::{Address, B256, keccak256};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use holdback_api::{Credentials, SIGNATURE_SECONDS_MAX};
use holdback_jobs::{DeskError, system_time};

use crate::App;
use crate::problem::{Answer, Refusal};

const KEY_BYTES_MAX: usize = 200;

#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub account: Address,
    /// The digest that the body must have. Whatever reads the body checks it.
    pub body: B256,
    /// Names this request. Those with one idempotency key have the same name.
    pub request: B256,
    pub has_key: bool,
}

pub async fn authenticate(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Answer<Response> {
    let header = request.headers().get(header::AUTHORIZATION);
    let header =
        header.ok_or_else(|| refuse("unsigned", "This route needs an Authorization header".into()))?;
    let credentials = header.to_str().unwrap_or_default().parse::<Credentials>();
    let credentials = credentials
        .map_err(|problem| refuse("unsigned", format!("The Authorization header is wrong: {problem}")))?;
    let (Credentials { account, body, nonce, expires, .. }, now) = (credentials.clone(), system_time());
    if !(now..=now + SIGNATURE_SECONDS_MAX).contains(&expires) {
        let detail = format!(
            "The signature expires at Unix time {expires}. It is {now} here, and that may be at most \
             {SIGNATURE_SECONDS_MAX} s ahead: check your clock"
        );
        return Err(refuse("expired", detail));
    }

    let key = idempotency_key(&request)?.to_owned();
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    let message = credentials.request(app.desk.verifier(), request.method().as_str(), target, &key);
    let hash = app.desk.deployment().signing_hash(&message);
    app.desk.signed_by(account, hash, credentials.signature, "request for this node").await.map_err(
        |error| match error {
            DeskError::Denied(denial) => refuse(denial.code, denial.detail),
            other => other.into(),
        },
    )?;
    let name = |kind: u8, value: &[u8]| keccak256([&account[..], &[kind], value].concat());
    if !app.desk.parts().store.spend_nonce(&name(0, &nonce[..]).to_string(), expires).await? {
        return Err(refuse("replayed", "This signature's nonce has been used".into()));
    }
    let has_key = !key.is_empty();
    let named = if has_key { name(1, key.as_bytes()) } else { name(0, &nonce[..]) };
    request.extensions_mut().insert(Caller { account, body, request: named, has_key });
    Ok(next.run(request).await)
}

fn idempotency_key(request: &Request) -> Answer<&str> {
    let Some(header) = request.headers().get("idempotency-key") else { return Ok("") };
    let is_plain =
        |key: &&str| (1..=KEY_BYTES_MAX).contains(&key.len()) && key.bytes().all(|c| c.is_ascii_graphic());
    let key = header.to_str().ok().filter(is_plain);
    key.ok_or_else(|| {
        Refusal::malformed(format!("An Idempotency-Key is 1 to {KEY_BYTES_MAX} visible ASCII characters"))
    })
}

fn refuse(code: &'static str, detail: String) -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, code, detail, "Sign each request anew, as /openapi.json describes")
}
