//! Why a request gave no answer. A server's own words are never passed on: some quote the key.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

const OVERFLOWS: [&str; 13] = [
    "context_length_exceeded",
    "context length",
    "context limit",
    "context size",
    "context window",
    "exceeds the maximum number of tokens",
    "input is too long",
    "input tokens exceed",
    "payload size exceeds",
    "prompt is too long",
    "request too large",
    "request_too_large",
    "string_above_max_length",
];
const REFUSALS: [&str; 6] = [
    "content filtering policy",
    "content_filter",
    "content_policy_violation",
    "invalid_prompt",
    "prohibited_content",
    "safety system",
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Failure {
    #[error("it did not answer in time")]
    Silent,
    #[error("the connection to it failed")]
    Unreachable,
    #[error("this machine has no usable TLS certificates")]
    NoClient,
    #[error("its server is limiting requests or failing (HTTP {status})")]
    Busy { status: u16, wait: Option<Duration> },
    #[error("its server turned the request down (HTTP {0}); check `url`, `model` and the key")]
    Rejected(u16),
    #[error("it refused, or its vendor's filter did")]
    Refused,
    #[error("the request or the answer was too long for it")]
    Overflowed,
    #[error("its answer was not the one JSON object that was asked for")]
    Garbage,
}

impl Failure {
    pub fn of_error(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let said = String::from_utf8_lossy(body).to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        match status {
            _ if status == 413 || says(&OVERFLOWS) => Self::Overflowed,
            _ if says(&REFUSALS) => Self::Refused,
            408 | 409 | 429 | 500.. => {
                Self::Busy { status, wait: wait_in(headers).or_else(|| retry_info(body)) }
            }
            _ => Self::Rejected(status),
        }
    }

    /// Whether the same request may fare better in a moment.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Silent | Self::Unreachable | Self::Busy { .. } | Self::Garbage)
    }
}

fn wait_in(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let date = |typed| httpdate::parse_http_date(typed).ok()?.duration_since(SystemTime::now()).ok();
    let precise = header("retry-after-ms").and_then(seconds).map(|thousands| thousands / 1000);
    precise.or_else(|| header("retry-after").and_then(|typed| seconds(typed).or_else(|| date(typed))))
}

/// Gemini gives the wait in the body.
fn retry_info(body: &[u8]) -> Option<Duration> {
    let answer: Value = serde_json::from_slice(body).ok()?;
    let delay = answer["error"]["details"].as_array()?.iter().find_map(|it| it["retryDelay"].as_str())?;
    seconds(delay.trim_end_matches('s'))
}

fn seconds(typed: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(typed.trim().parse().ok()?).ok()
}
