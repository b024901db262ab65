//! The gateway's own errors, in the shape that the caller's client reads.

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::{Value, json};

use crate::Halt;
use crate::answer::{Body, whole};
use crate::vendor::Vendor;

const QUOTED_CHARS_MAX: usize = 80;

#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub code: &'static str,
    pub why: String,
}

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Model(Vendor),
    Rpc,
    Text,
}

/// The agent's words, cut to fit in a message.
pub(crate) fn quoted(text: &str) -> String {
    format!(
        "`{}`",
        holdback_protocol::text::printable(&text.chars().take(QUOTED_CHARS_MAX).collect::<String>())
    )
}

impl Refusal {
    pub fn new(status: StatusCode, code: &'static str, why: impl Into<String>) -> Self {
        Self { status, code, why: why.into() }
    }

    pub fn forbidden(code: &'static str, why: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, code, why)
    }

    pub fn malformed(why: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "malformed", why)
    }

    pub fn misspelled(key: &str) -> Self {
        Self::malformed(format!("{} can be read in two ways. Spell it as the API does, once", quoted(key)))
    }

    pub fn unreadable(error: serde_json::Error) -> Self {
        Self::malformed(format!("The body cannot be read as JSON: {error}"))
    }

    fn message(&self) -> String {
        format!("Holdback gateway: {}", self.why)
    }

    pub fn rpc_error(&self, id: &Value) -> Value {
        // Clients fall back to another method on "method not found". The other is EIP-1474's "transaction rejected".
        let code = if self.code == "rpc_method" { -32601 } else { -32003 };
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": self.message()}})
    }

    pub fn response(&self, shape: Shape) -> Response<Body> {
        let (message, status) = (self.message(), self.status.as_u16());
        let (kind, google) = match status {
            401 => ("authentication_error", "UNAUTHENTICATED"),
            402 => ("billing_error", "FAILED_PRECONDITION"),
            403 => ("permission_error", "PERMISSION_DENIED"),
            500.. => ("api_error", "UNAVAILABLE"),
            _ => ("invalid_request_error", "INVALID_ARGUMENT"),
        };
        let json = match shape {
            Shape::Model(Vendor::Openai) => {
                Some(json!({"error": {"message": message, "type": kind, "param": null, "code": self.code}}))
            }
            Shape::Model(Vendor::Anthropic) => {
                Some(json!({"type": "error", "error": {"type": kind, "message": message}}))
            }
            Shape::Model(Vendor::Gemini) => {
                Some(json!({"error": {"code": status, "message": message, "status": google}}))
            }
            Shape::Rpc => Some(self.rpc_error(&Value::Null)),
            Shape::Text => None,
        };
        let (content_type, text) = match json {
            Some(json) => ("application/json", json.to_string()),
            None => ("text/plain; charset=utf-8", message + "\n"),
        };
        let mut response = Response::new(whole(text.into()));
        *response.status_mut() = self.status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        headers.insert("x-holdback-error", HeaderValue::from_static(self.code));
        if self.status.is_client_error() {
            headers.insert("x-should-retry", HeaderValue::from_static("false"));
        }
        response
    }
}

/// Never 429 or 5xx, which clients try again.
impl From<Halt> for Refusal {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::OverBudget => Self::new(
                StatusCode::PAYMENT_REQUIRED,
                "over_budget",
                "The run's budget is spent, so it has halted",
            ),
            Halt::TrajectoryFull => {
                Self::forbidden("halted", "The run's trajectory is full, so it has halted")
            }
            Halt::Failed(_) => Self::forbidden("halted", "The run cannot be recorded, so it has halted"),
        }
    }
}
