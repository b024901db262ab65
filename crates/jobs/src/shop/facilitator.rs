//! An x402 facilitator, which checks and sends payments at its own gas. Its word never counts as a payment.

use std::time::Duration;

use serde_json::Value;
use url::Url;

use crate::causes;

const ANSWER_WAIT_MAX: Duration = Duration::from_secs(15);

#[derive(Clone, Debug)]
pub struct Facilitator {
    url: Url,
    http: reqwest::Client,
}

pub(super) enum Reply {
    Yes,
    No(String),
    Unclear,
}

impl Facilitator {
    pub fn new(url: Url) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder().timeout(ANSWER_WAIT_MAX);
        let http = if url.scheme() == "http" { http.tls_certs_only([]) } else { http };
        Ok(Self { url, http: http.build()? })
    }

    pub(super) async fn verify(&self, request: &Value) -> Reply {
        self.ask("verify", request, ["isValid", "invalidReason"]).await
    }

    pub(super) async fn settle(&self, request: &Value) -> Reply {
        self.ask("settle", request, ["success", "errorReason"]).await
    }

    /// A refusal may come with any status, so only the body is read.
    async fn ask(&self, route: &str, request: &Value, [yes, why_not]: [&str; 2]) -> Reply {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{route}", self.url.path().trim_end_matches('/')));
        let answer = async { self.http.post(url).json(request).send().await?.json::<Value>().await }.await;
        match answer.as_ref().map(|answer| (answer[yes].as_bool(), answer[why_not].as_str())) {
            Ok((Some(true), _)) => Reply::Yes,
            Ok((Some(false), reason)) => Reply::No(reason.unwrap_or("it gave no reason").into()),
            _ => {
                let error = answer.err().map(|error| causes(&error));
                tracing::warn!(route, error, "the facilitator gave no answer, so the node does without it");
                Reply::Unclear
            }
        }
    }
}
