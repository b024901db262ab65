//! The endpoints that are served. Whatever is not named here is refused.

use holdback_protocol::trajectory::Api;
use hyper::Method;
use url::{Url, form_urlencoded};

use crate::refusal::{Refusal, quoted};
use crate::vendor::Vendor;

/// Google reads a key, a field mask and parts of the request from the query.
const PASSED_QUERY: [&str; 8] =
    ["after", "after_id", "alt", "before_id", "beta", "limit", "pageSize", "pageToken"];

pub(super) enum Endpoint {
    Metered(Api),
    Free,
}

impl Endpoint {
    pub fn of(vendor: Vendor, method: &Method, path: &str) -> Result<Self, Refusal> {
        let segments: Vec<&str> = path.split('/').skip(1).collect();
        let is_plain = |segment: &&str| {
            segment.starts_with(|it: char| it.is_ascii_alphanumeric())
                && segment.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.:".contains(&it))
        };
        if !segments.iter().all(is_plain) {
            return Err(Refusal::malformed(format!("The path {} is not a plain one", quoted(path))));
        }
        let found = match (vendor, method.as_str(), &segments[..]) {
            (Vendor::Openai, "POST", ["chat", "completions"]) => Some(Self::Metered(Api::OpenaiChat)),
            (Vendor::Openai, "POST", ["responses"] | ["responses", "compact"]) => {
                Some(Self::Metered(Api::OpenaiResponses))
            }
            (Vendor::Openai, "POST", ["completions"]) => Some(Self::Metered(Api::OpenaiCompletions)),
            (Vendor::Openai, "POST", ["embeddings"]) => Some(Self::Metered(Api::OpenaiEmbeddings)),
            (Vendor::Anthropic, "POST", ["v1", "messages"]) => Some(Self::Metered(Api::Anthropic)),
            (Vendor::Openai, "POST", ["responses", "input_tokens"])
            | (Vendor::Openai, "GET", ["models"] | ["models", _])
            | (Vendor::Anthropic, "POST", ["v1", "messages", "count_tokens"])
            | (Vendor::Anthropic, "GET", ["v1", "models"] | ["v1", "models", _]) => Some(Self::Free),
            (Vendor::Gemini, method, ["v1" | "v1beta" | "v1alpha", "models", model @ ..])
                if model.len() < 2 =>
            {
                match (method, model.first().and_then(|model| model.split_once(':'))) {
                    ("POST", Some((_, "generateContent" | "streamGenerateContent"))) => {
                        Some(Self::Metered(Api::Gemini))
                    }
                    ("POST", Some((_, "countTokens"))) | ("GET", None) => Some(Self::Free),
                    _ => None,
                }
            }
            _ => None,
        };
        found.ok_or_else(|| {
            let served = match vendor {
                Vendor::Openai => "chat completions, responses, completions, embeddings",
                Vendor::Anthropic => "messages",
                Vendor::Gemini => "generateContent, streamGenerateContent",
            };
            let path = quoted(path);
            let why = format!(
                "{method} {path} cannot be metered. Served are {served}, token counts and model lists"
            );
            Refusal::forbidden("unmetered", why)
        })
    }
}

pub(super) fn pass_query(query: &str, url: &mut Url) {
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        if PASSED_QUERY.contains(&&*name) && (name != "alt" || value == "sse") {
            url.query_pairs_mut().append_pair(&name, &value);
        }
    }
}
