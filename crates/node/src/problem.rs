//! Every error as `application/problem+json`.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use holdback_api::Problem;
use holdback_jobs::{Denial, DenialKind, DeskError, causes};

pub type Answer<T> = Result<T, Refusal>;

/// A caller's text may be quoted in a problem, but not at any length.
const DETAIL_CHARACTERS_MAX: usize = 1000;

#[derive(Debug)]
pub struct Refusal {
    status: StatusCode,
    code: &'static str,
    detail: String,
    hint: String,
    retry_seconds: Option<u64>,
}

impl Refusal {
    pub fn new(
        status: StatusCode,
        code: &'static str,
        detail: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        let retry_seconds = (status == StatusCode::SERVICE_UNAVAILABLE).then_some(1);
        Self { status, code, detail: detail.into(), hint: hint.into(), retry_seconds }
    }

    pub fn malformed(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "malformed", detail, "Compare the request with /openapi.json")
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", detail, "/openapi.json lists the routes")
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "unavailable",
            detail,
            "Send the same request again; that is safe",
        )
    }

    pub fn problem(&self) -> Problem {
        Problem {
            kind: format!("urn:holdback:problem:{}", self.code),
            title: self.status.canonical_reason().unwrap_or_default().into(),
            status: self.status.as_u16(),
            code: self.code.into(),
            detail: self.detail.chars().take(DETAIL_CHARACTERS_MAX).collect(),
            hint: self.hint.clone(),
        }
    }

    pub fn is_about_payment(&self) -> bool {
        self.status == StatusCode::PAYMENT_REQUIRED
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_seconds: Some(seconds), ..self }
    }
}

impl From<DeskError> for Refusal {
    fn from(error: DeskError) -> Self {
        let DeskError::Denied(Denial { kind, code, detail, hint }) = error else {
            // The cause may name the node's files or its endpoint, so it goes to the log alone.
            tracing::error!(error = causes(&error), "a request failed");
            return match error {
                DeskError::Chain(_) => Self::unavailable("The chain did not answer"),
                DeskError::Damaged(_) => {
                    let detail = "The node cannot read something that it stored";
                    Self::new(StatusCode::INTERNAL_SERVER_ERROR, "damaged", detail, "Tell its operator")
                }
                _ => Self::unavailable("The node's store did not answer"),
            };
        };
        let status = match kind {
            DenialKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            DenialKind::Forbidden => StatusCode::FORBIDDEN,
            DenialKind::Unpaid => StatusCode::PAYMENT_REQUIRED,
            DenialKind::Missing => StatusCode::NOT_FOUND,
            DenialKind::Conflict => StatusCode::CONFLICT,
            DenialKind::Busy => StatusCode::SERVICE_UNAVAILABLE,
            DenialKind::Later { seconds } => {
                return Self::new(StatusCode::TOO_MANY_REQUESTS, code, detail, hint).retry_after(seconds);
            }
        };
        Self::new(status, code, detail, hint)
    }
}

macro_rules! through_the_desk {
    ($($error:ty),+) => {$(
        impl From<$error> for Refusal {
            fn from(error: $error) -> Self {
                DeskError::from(error).into()
            }
        }
    )+};
}

through_the_desk!(holdback_store::Error, holdback_chain::Error, std::io::Error);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, axum::Json(self.problem())).into_response();
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        if let Some(seconds) = self.retry_seconds {
            headers.insert(header::RETRY_AFTER, seconds.into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Holdback"));
        }
        response
    }
}
