//! One request, signed anew for each try under one idempotency key.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use alloy::primitives::{B256, hex};
use futures_util::stream::{self, Stream, TryStreamExt};
use holdback_api::{Credentials, Page, SIGNATURE_SECONDS_MAX};
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{Body, Method};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep};
use tokio_util::io::ReaderStream;
use url::form_urlencoded::byte_serialize;

use crate::client::unix_seconds;
use crate::error::trust;
use crate::http::{self, Answer, Setback};
use crate::{Client, Error, random_bytes};

const PAUSE_FIRST: Duration = Duration::from_millis(25);
const PAUSE_MAX: Duration = Duration::from_secs(2);
const FILE_CHUNK_BYTES: usize = 64 << 10;
const FILE_BYTES_MAX: u64 = 4 << 30;
const PAGE_ITEMS: usize = 200;
const OCTETS: &str = "application/octet-stream";

pub(crate) struct Request {
    method: Method,
    target: String,
    idempotency_key: String,
    content: Content,
    digest: B256,
}

enum Content {
    Empty,
    Bytes { bytes: Vec<u8>, media_type: &'static str },
    File { path: PathBuf, length: u64 },
}

impl Request {
    pub fn new(method: Method, target: impl Into<String>) -> Self {
        let idempotency_key =
            if method == Method::POST { hex::encode(random_bytes()) } else { String::new() };
        Self { method, target: target.into(), idempotency_key, content: Content::Empty, digest: sha256(&[]) }
    }

    pub fn get(target: impl Into<String>) -> Self {
        Self::new(Method::GET, target)
    }

    pub fn json(target: impl Into<String>, body: &impl Serialize) -> Self {
        let bytes = serde_json::to_vec(body).expect("the API's types have string keys");
        Self::post(target, sha256(&bytes), Content::Bytes { bytes, media_type: "application/json" })
    }

    pub fn octets(target: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self::post(target, sha256(&bytes), Content::Bytes { bytes, media_type: OCTETS })
    }

    /// Reads the file once for its digest, and again for each try.
    pub async fn file(target: impl Into<String>, path: &Path) -> Result<Self, Error> {
        let mut file = std::fs::File::open(path)?;
        let hash = move || -> std::io::Result<(B256, u64)> {
            let (mut hasher, mut chunk) = (Sha256::new(), vec![0; FILE_CHUNK_BYTES]);
            loop {
                match file.read(&mut chunk)? {
                    0 => return Ok((B256::new(hasher.finalize().into()), file.stream_position()?)),
                    length => hasher.update(&chunk[..length]),
                }
            }
        };
        let (digest, length) = tokio::task::spawn_blocking(hash).await.map_err(std::io::Error::other)??;
        Ok(Self::post(target, digest, Content::File { path: path.into(), length }))
    }

    /// The same as a PUT, which can be repeated without a key.
    pub fn put(self) -> Self {
        Self { method: Method::PUT, idempotency_key: String::new(), ..self }
    }

    /// For a POST that is safe to repeat, and whose answer is not worth keeping.
    pub fn unkeyed(self) -> Self {
        Self { idempotency_key: String::new(), ..self }
    }

    fn post(target: impl Into<String>, digest: B256, content: Content) -> Self {
        Self { content, digest, ..Self::new(Method::POST, target) }
    }
}

pub(crate) fn sha256(bytes: &[u8]) -> B256 {
    B256::new(Sha256::digest(bytes).into())
}

/// Paces the tries of one request.
pub(crate) struct Patience {
    left: Duration,
    /// Counted from the first setback, since one try may rightly take long.
    since: Option<Instant>,
    pause: Duration,
}

impl Patience {
    pub fn new(patience: Duration) -> Self {
        Self { left: patience, since: None, pause: PAUSE_FIRST }
    }

    /// Waits until the next try, or gives the error if there is to be none.
    pub async fn bear(&mut self, Setback { error, retry_after }: Setback) -> Result<(), Error> {
        // Callers that were turned away together must not come back together.
        let jitter = self.pause.mul_f32(f32::from(random_bytes()[0]) / 255.0);
        let spent = self.since.get_or_insert_with(Instant::now).elapsed();
        let pause = retry_after.map(|asked| asked.max(self.pause).saturating_add(jitter));
        sleep(pause.filter(|pause| spent.saturating_add(*pause) <= self.left).ok_or(error)?).await;
        self.pause = PAUSE_MAX.min(self.pause * 2);
        Ok(())
    }
}

impl Client {
    pub(crate) async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T, Error> {
        self.exchange(request, Answer::json).await
    }

    /// For an answer that says nothing more than its status.
    pub(crate) async fn send(&self, request: Request) -> Result<(), Error> {
        self.call::<IgnoredAny>(request).await.map(drop)
    }

    pub(crate) async fn fetch(&self, request: Request, bytes_max: usize) -> Result<Vec<u8>, Error> {
        self.exchange(request, |answer| answer.bytes(bytes_max)).await
    }

    pub(crate) async fn download(&self, target: String, file: &Path) -> Result<(), Error> {
        let save = async |mut answer: Answer| {
            let (mut file, mut length) = (tokio::fs::File::create(file).await?, 0);
            while let Some(chunk) = answer.chunk().await? {
                length += chunk.len() as u64;
                if length > FILE_BYTES_MAX {
                    return Err(http::too_long(FILE_BYTES_MAX));
                }
                file.write_all(&chunk).await?;
            }
            Ok(file.flush().await?)
        };
        self.exchange(Request::get(target), save).await
    }

    /// The items of a list. Each page is fetched when the stream reaches it.
    pub(crate) fn paged<T: DeserializeOwned + Send>(
        &self,
        list: String,
    ) -> impl Stream<Item = Result<T, Error>> + Send {
        let first = format!("{list}{}limit={PAGE_ITEMS}", if list.contains('?') { '&' } else { '?' });
        let pages = stream::try_unfold(Some(first.clone()), move |target| {
            let after = format!("{first}&after=");
            async move {
                let Some(target) = target else { return Ok::<_, Error>(None) };
                let Page::<T> { items, next } = self.call(Request::get(&target)).await?;
                let next = next.map(|next| after + &byte_serialize(next.as_bytes()).collect::<String>());
                trust(next.as_ref() != Some(&target), "its list goes round in a circle")?;
                Ok(Some((stream::iter(items.into_iter().map(Ok)), next)))
            }
        });
        pages.try_flatten()
    }

    /// Tries until `read` has the whole answer.
    async fn exchange<T, Reading: Future<Output = Result<T, Error>>>(
        &self,
        request: Request,
        read: impl Fn(Answer) -> Reading,
    ) -> Result<T, Error> {
        let mut patience = Patience::new(self.patience);
        loop {
            let setback = match self.try_once(&request).await {
                Ok(answer) => match read(answer).await {
                    Ok(value) => return Ok(value),
                    Err(error) => error.into(),
                },
                Err(setback) => setback,
            };
            patience.bear(setback).await?;
        }
    }

    pub(crate) async fn try_once(&self, request: &Request) -> Result<Answer, Setback> {
        let Request { method, target, idempotency_key, content, digest } = request;
        let mut credentials = Credentials {
            account: self.address(),
            body: *digest,
            nonce: random_bytes().into(),
            // Midway, so that the clocks may differ in either direction.
            expires: unix_seconds() + SIGNATURE_SECONDS_MAX / 2,
            signature: Default::default(),
        };
        let message = credentials.request(self.node().verifier, method.as_str(), target, idempotency_key);
        let hash = self.deployment().signing_hash(&message);
        credentials.signature = self.signer.signature(hash).await?;

        let mut builder = self.connection.http.request(method.clone(), format!("{}{target}", self.url()));
        builder = builder.header(AUTHORIZATION, credentials.to_string());
        if !idempotency_key.is_empty() {
            builder = builder.header("Idempotency-Key", idempotency_key);
        }
        let (media_type, length, body) = match content {
            Content::Empty => return http::send(builder, self.url(), 0).await,
            Content::Bytes { bytes, media_type } => (*media_type, bytes.len() as u64, bytes.clone().into()),
            Content::File { path, length } => {
                let chunks =
                    ReaderStream::with_capacity(tokio::fs::File::open(path).await?, FILE_CHUNK_BYTES);
                (OCTETS, *length, Body::wrap_stream(chunks))
            }
        };
        builder = builder.header(CONTENT_TYPE, media_type).header(CONTENT_LENGTH, length).body(body);
        http::send(builder, self.url(), length).await
    }
}
