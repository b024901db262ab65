//! Objects in an S3 bucket. The first write stays because each is sent with `If-None-Match`.

use std::fmt;
use std::io::{self, ErrorKind, Read, Seek};
use std::sync::LazyLock;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use object_store::aws::{AmazonS3, AmazonS3Builder, S3CopyIfNotExists};
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use tokio::runtime::{Builder, Runtime};

use super::container::{Fill, Objects};
use super::transport::Transport;

/// At most this much of an object is in memory.
const PART_BYTES: u64 = 8 << 20;
/// The callers try again too, and a request must not wait for long.
const RETRIES_MAX: usize = 4;
const RETRYING_MAX: Duration = Duration::from_secs(10);
/// Without one of these the library would ask a cloud's metadata address, and say little of why it failed.
const CREDENTIALS: [&str; 5] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
];

/// The callers block, and their own runtime may be shutting down.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a thread can be started")
});

pub(super) struct Bucket {
    client: AmazonS3,
    prefix: Path,
    url: String,
}

impl Bucket {
    pub fn open(url: &str, variables: Vec<(String, String)>) -> io::Result<Self> {
        let invalid = |problem: &str| io::Error::new(ErrorKind::InvalidInput, problem);
        let is_named = |rest: &&str| {
            let name = rest.split('/').next().unwrap_or_default();
            !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._".contains(&it))
        };
        let rest = url.trim_end_matches('/').strip_prefix("s3://").filter(is_named);
        let rest = rest.ok_or_else(|| invalid("a bucket is written s3://BUCKET or s3://BUCKET/PREFIX"))?;
        let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if !variables.iter().any(|(name, _)| CREDENTIALS.contains(&name.as_str())) {
            return Err(invalid("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for the bucket"));
        }
        let mut builder = AmazonS3Builder::new();
        for (name, value) in variables {
            if name.starts_with("AWS_ENDPOINT") && !is_http_url(&value) {
                return Err(invalid(&format!("{name} must be a URL that starts with https:// or http://")));
            } else if value.contains(|it: char| !it.is_ascii() || it.is_ascii_control()) {
                return Err(invalid(&format!("{name} holds a line break, or a character that is not ASCII")));
            } else if let Ok(key) = name.to_ascii_lowercase().parse() {
                builder = builder.with_config(key, value);
            }
        }
        let retry =
            RetryConfig { max_retries: RETRIES_MAX, retry_timeout: RETRYING_MAX, ..Default::default() };
        let builder = builder.with_bucket_name(name).with_retry(retry).with_http_connector(Transport::new()?);
        let client = builder.with_copy_if_not_exists(S3CopyIfNotExists::Multipart).build().map_err(failed)?;
        let prefix = Path::parse(prefix).map_err(|error| invalid(&error.to_string()))?;
        let bucket = Self { client, prefix, url: format!("s3://{rest}") };
        bucket.require_first_write_to_stay()?;
        Ok(bucket)
    }

    /// On a server that ignores the condition, two nodes could fork the receipt log.
    fn require_first_write_to_stay(&self) -> io::Result<()> {
        let (key, mut kept) = (passing_key()?, String::new());
        for text in ["first", "second"] {
            self.create(&key, &mut |sink| sink.write_all(text.as_bytes()))?;
        }
        Objects::open(self, &key)?.map(|mut object| object.read_to_string(&mut kept)).transpose()?;
        self.remove(&key)?;
        let problem = "the server let a second write replace the first; use one that honours If-None-Match";
        if kept == "first" { Ok(()) } else { Err(io::Error::new(ErrorKind::Unsupported, problem)) }
    }

    fn path(&self, key: &str) -> Path {
        self.prefix.parts().chain(key.split('/').map(Into::into)).collect()
    }

    /// Not every server holds an upload in parts to the condition, so it is looked for first.
    fn create_in_parts(&self, path: &Path, mut source: impl Read) -> io::Result<object_store::Result<()>> {
        if found(RUNTIME.block_on(self.client.head(path)))?.is_some() {
            return Ok(Ok(()));
        }
        let draft = self.path(&passing_key()?);
        RUNTIME.block_on(async {
            let mut upload = self.client.put_multipart(&draft).await.map_err(failed)?;
            let sent = async {
                while let Some(part) = Some(next_part(&mut source)?).filter(|part| !part.is_empty()) {
                    upload.put_part(part.into()).await.map_err(failed)?;
                }
                upload.complete().await.map_err(failed)
            };
            if let Err(error) = sent.await {
                let _ = upload.abort().await;
                return Err(error);
            }
            let copied = self.client.copy_if_not_exists(&draft, path).await;
            let _ = self.client.delete(&draft).await;
            Ok(copied)
        })
    }
}

impl Objects for Bucket {
    fn create(&self, key: &str, fill: &mut Fill<'_>) -> io::Result<()> {
        let (path, mut object) = (self.path(key), tempfile::spooled_tempfile(PART_BYTES as usize));
        fill(&mut object)?;
        object.rewind()?;
        let created = if object.is_rolled() {
            self.create_in_parts(&path, object)?
        } else {
            let put = self.client.put_opts(&path, next_part(&mut object)?.into(), PutMode::Create.into());
            RUNTIME.block_on(put).map(drop)
        };
        match created {
            // The same answer comes while a rival's write is under way, which may yet fail.
            Err(Error::AlreadyExists { .. }) => RUNTIME.block_on(self.client.head(&path)).map(drop),
            other => other,
        }
        .map_err(failed)
    }

    fn open(&self, key: &str) -> io::Result<Option<Box<dyn Read>>> {
        let object = found(RUNTIME.block_on(self.client.get(&self.path(key))))?;
        Ok(object.map(|object| Box::new(Download { rest: object.into_stream(), chunk: Bytes::new() }) as _))
    }

    fn remove(&self, key: &str) -> io::Result<()> {
        found(RUNTIME.block_on(self.client.delete(&self.path(key)))).map(drop)
    }

    fn list(&self, shard: &str) -> io::Result<Vec<String>> {
        let keys = self.client.list(Some(&self.path(shard)));
        let keys =
            keys.map_ok(|object| format!("{shard}/{}", object.location.filename().unwrap_or_default()));
        RUNTIME.block_on(keys.try_collect()).map_err(failed)
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.url)
    }
}

struct Download {
    rest: BoxStream<'static, object_store::Result<Bytes>>,
    chunk: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let Some(chunk) = RUNTIME.block_on(self.rest.try_next()).map_err(failed)? else { return Ok(0) };
            self.chunk = chunk;
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

fn next_part(source: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut part = Vec::new();
    source.take(PART_BYTES).read_to_end(&mut part).map(|_| part)
}

fn is_http_url(text: &str) -> bool {
    !text.contains(' ') && reqwest::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

/// For an object that is removed again at once.
fn passing_key() -> io::Result<String> {
    let mut name = [0; 16];
    getrandom::fill(&mut name).map_err(io::Error::other)?;
    Ok(format!("tmp/{}", hex::encode(name)))
}

/// A bucket that is gone has the same status as a missing object, and must not read as lost blobs.
fn found<T>(result: object_store::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(Error::NotFound { source, .. }) if !source.to_string().contains("NoSuchBucket") => Ok(None),
        other => other.map(Some).map_err(failed),
    }
}

/// Never of the kind `InvalidData`, which callers take for damage.
fn failed(error: Error) -> io::Error {
    let text = error.to_string();
    io::Error::other(match error {
        _ if text.contains("NoSuchBucket") => "the server has no such bucket; make it first".into(),
        Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => {
            "the server refuses these keys; they need to get, put, delete and list in the bucket".into()
        }
        _ => text,
    })
}
