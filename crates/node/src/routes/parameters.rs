//! Parameters and answers that several routes share.

use std::fs::File;
use std::time::Duration;

use alloy::primitives::B256;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use holdback_api::schema;
use holdback_jobs::Paging;
use serde::Deserialize;
use tokio_util::io::ReaderStream;
use utoipa::openapi::{KnownFormat, ObjectBuilder, RefOr, Schema, SchemaFormat, Type};
use utoipa::{IntoParams, PartialSchema, ToSchema};

use crate::App;
use crate::problem::{Answer, Refusal};

const PAGE_DEFAULT: u32 = 50;
const PAGE_MAX: u32 = 200;
const WAIT_SECONDS_MAX: u64 = 30;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Id {
    #[param(value_type = schema::Hash)]
    pub id: B256,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Part {
    /// The `next` of the part before.
    #[param(pattern = "^[0-9a-f]{30}$", nullable = false)]
    after: Option<String>,
    #[param(minimum = 1, maximum = 200, nullable = false)]
    limit: Option<u32>,
}

impl Part {
    pub fn checked(self) -> Answer<Paging> {
        let limit = self.limit.unwrap_or(PAGE_DEFAULT);
        let is_place =
            |after: &str| after.len() == 30 && after.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
        if !(1..=PAGE_MAX).contains(&limit) {
            return Err(Refusal::malformed(format!("`limit` is from 1 to {PAGE_MAX}")));
        } else if !self.after.as_deref().is_none_or(is_place) {
            return Err(Refusal::malformed("`after` is not the `next` of a page"));
        }
        Ok(Paging { after: self.after, limit })
    }
}

#[derive(Clone, Copy, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Wait {
    /// Answer once nothing is pending, or after this many seconds.
    #[param(maximum = 30, nullable = false)]
    wait: Option<u64>,
}

impl Wait {
    /// Stock payment clients give up after 35 seconds.
    pub const PAID: Self = Self { wait: Some(20) };

    /// Runs `read` with the caller's patience, or with none once the node is stopping.
    pub async fn run<F: Future>(self, app: &App, read: impl Fn(Duration) -> F) -> Answer<F::Output> {
        let seconds = self.wait.unwrap_or(0);
        if seconds > WAIT_SECONDS_MAX {
            return Err(Refusal::malformed(format!("`wait` is at most {WAIT_SECONDS_MAX}")));
        }
        Ok(match app.stopping.run_until_cancelled(read(Duration::from_secs(seconds))).await {
            Some(answer) => answer,
            None => read(Duration::ZERO).await,
        })
    }
}

/// A body that is not JSON.
pub struct Binary;

impl PartialSchema for Binary {
    fn schema() -> RefOr<Schema> {
        let format = SchemaFormat::KnownFormat(KnownFormat::Binary);
        ObjectBuilder::new().schema_type(Type::String).format(Some(format)).into()
    }
}

impl ToSchema for Binary {}

pub fn download(file: File) -> Answer<Response> {
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_LENGTH, file.metadata()?.len().to_string()),
    ];
    let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 64 << 10);
    Ok((headers, Body::from_stream(chunks)).into_response())
}
