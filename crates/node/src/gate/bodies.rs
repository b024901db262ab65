//! Reads a body within its limits of size and time, and holds it against the digest that was signed.

use std::fs::File;
use std::io::{Read, Seek};
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use futures_util::StreamExt;
use holdback_protocol::sealed::ENVELOPE_BYTES_MAX;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use super::Caller;
use crate::App;
use crate::problem::{Answer, Refusal};

/// Far above any JSON but a claim; a smart account's signature is the largest part.
const JSON_BYTES_MAX: u64 = 64 << 10;
/// A body has this long, and a second more for every [`BYTES_PER_SECOND_MIN`] that have come.
const GRACE: Duration = Duration::from_secs(30);
const BYTES_PER_SECOND_MIN: u64 = 32 << 10;

/// What [`receive`] may hold in memory for all requests together: the largest submission.
pub const MEMORY_KIBIBYTES: usize = (ENVELOPE_BYTES_MAX >> 10) + 1;

/// The JSON of a signed request.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Answer<Self> {
        json_of(&collect(request, JSON_BYTES_MAX).await?).map(Self)
    }
}

pub fn json_of<T: DeserializeOwned>(bytes: &[u8]) -> Answer<T> {
    let json = json_object(bytes)?;
    let read = serde_json::from_slice(json).or_else(|error| {
        let mut value = serde_json::from_slice(json)?;
        if make_whole(&mut value) { serde_json::from_value(value) } else { Err(error) }
    });
    read.map_err(|error| Refusal::malformed(format!("The body is wrong: {error}")))
}

/// Without a byte order mark.
pub fn json_object(bytes: &[u8]) -> Answer<&[u8]> {
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // serde would also read a struct from a list of its fields.
    if json.trim_ascii_start().first() != Some(&b'{') {
        return Err(Refusal::malformed("The body is not a JSON object"));
    }
    Ok(json)
}

/// To JSON Schema `3.0` is an integer, and some languages write no other. Returns whether there was such a number.
fn make_whole(value: &mut Value) -> bool {
    let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..u64::MAX as f64).contains(number);
    match value {
        Value::Object(fields) => fields.values_mut().map(make_whole).filter(|found| *found).count() > 0,
        Value::Array(items) => items.iter_mut().map(make_whole).filter(|found| *found).count() > 0,
        _ if value.is_f64() => {
            value.as_f64().filter(is_whole).map(|it| *value = (it as u64).into()).is_some()
        }
        _ => false,
    }
}

pub async fn collect(request: Request, bytes_max: u64) -> Answer<Bytes> {
    let mut bytes = Vec::new();
    copy(request, bytes_max, &mut bytes).await?;
    Ok(bytes.into())
}

/// Reads a body that may be large. It waits on disk until there is room for it in memory.
pub async fn receive(
    app: &App,
    request: Request,
    bytes_max: u64,
) -> Answer<(Vec<u8>, Option<SemaphorePermit<'_>>)> {
    let (mut file, length) = spool(app, request, bytes_max).await?;
    // A wait for more than there is would never end, and all later requests would stand behind it.
    let kibibytes = (length >> 10).min(MEMORY_KIBIBYTES as u64) as u32;
    let (room, mut bytes) = (app.memory.acquire_many(kibibytes).await.ok(), Vec::new());
    file.read_to_end(&mut bytes)?;
    Ok((bytes, room))
}

/// Reads a body that stays on disk, if one of `turns` is free.
pub async fn upload<'a>(
    app: &App,
    turns: &'a Semaphore,
    request: Request,
    bytes_max: u64,
) -> Answer<(File, SemaphorePermit<'a>)> {
    let turn = turns.try_acquire().map_err(|_| Refusal::unavailable("Too many uploads are on their way"))?;
    Ok((spool(app, request, bytes_max).await?.0, turn))
}

/// Into a file with no name, which is returned at its start, with its length.
async fn spool(app: &App, request: Request, bytes_max: u64) -> Answer<(File, u64)> {
    let mut file = tokio::fs::File::from_std(tempfile::tempfile_in(&app.desk.parts().scratch)?);
    let length = copy(request, bytes_max, &mut file).await?;
    let mut file = file.into_std().await;
    file.rewind()?;
    Ok((file, length))
}

async fn copy(request: Request, bytes_max: u64, sink: &mut (impl AsyncWrite + Unpin)) -> Answer<u64> {
    let too_large = || {
        let detail = format!("This route takes a body of at most {bytes_max} bytes");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail, "Send less")
    };
    let signed = request.extensions().get::<Caller>().map(|caller| caller.body);
    if request.body().size_hint().lower() > bytes_max {
        return Err(too_large());
    }
    let (mut chunks, start) = (request.into_body().into_data_stream(), Instant::now());
    let (mut length, mut digest) = (0, Sha256::new());
    loop {
        let end = start + GRACE + Duration::from_secs(length / BYTES_PER_SECOND_MIN);
        let Ok(chunk) = timeout_at(end, chunks.next()).await else {
            return Err(Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                "too_slow",
                "The body came too slowly",
                "Send it again",
            ));
        };
        let Some(chunk) = chunk else { break };
        let chunk = chunk.map_err(|_| Refusal::malformed("The body was cut short"))?;
        length += chunk.len() as u64;
        if length > bytes_max {
            return Err(too_large());
        }
        digest.update(&chunk);
        sink.write_all(&chunk).await?;
    }
    sink.flush().await?;
    if signed.is_some_and(|signed| signed[..] != digest.finalize()[..]) {
        let (detail, hint) =
            ("The body is not the one that was signed", "Sign the SHA-256 of the bytes that you send");
        return Err(Refusal::new(StatusCode::UNAUTHORIZED, "body_changed", detail, hint));
    }
    Ok(length)
}
