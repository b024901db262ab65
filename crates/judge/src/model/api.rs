//! The three vendors' ways to ask, and to answer.

use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use url::Url;

use super::{Failure, Prompt, Settings};

const GEMINI_BLOCKS: [&str; 8] = [
    "SAFETY",
    "RECITATION",
    "LANGUAGE",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "MODEL_ARMOR",
    "ESCALATION",
];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Api {
    Openai,
    Anthropic,
    Gemini,
}

impl Api {
    pub fn usual_url(self) -> &'static str {
        match self {
            Self::Openai => "https://api.openai.com",
            Self::Anthropic => "https://api.anthropic.com",
            Self::Gemini => "https://generativelanguage.googleapis.com",
        }
    }

    /// People give a host, a base with its version, or the whole endpoint.
    pub fn endpoint(self, mut url: Url, model: &str) -> Url {
        let base = url.path().trim_end_matches('/');
        let is_versioned = ["/v1", "/v1beta", "/v1alpha", "/google"].iter().any(|end| base.ends_with(end));
        let path = match self {
            _ if ["/chat/completions", "/messages", ":generateContent"]
                .iter()
                .any(|end| base.ends_with(end)) =>
            {
                base.to_owned()
            }
            Self::Openai => format!("{}/chat/completions", if base.is_empty() { "/v1" } else { base }),
            Self::Anthropic => format!("{base}{}/messages", if is_versioned { "" } else { "/v1" }),
            Self::Gemini => format!(
                "{base}{}/models/{}:generateContent",
                if is_versioned { "" } else { "/v1beta" },
                model.trim_start_matches("models/")
            ),
        };
        url.set_path(&path);
        url
    }

    /// It sets no temperature, since reasoning models refuse one.
    pub fn request(self, client: &Client, settings: &Settings, prompt: &Prompt) -> RequestBuilder {
        let (Settings { url, id, key, tokens_max, .. }, Prompt { system, user }) = (settings, prompt);
        let mut headers = HeaderMap::new();
        let (key_header, scheme, body) = match self {
            Self::Openai => {
                // OpenAI's newer models refuse the older name, and other servers know no other.
                let is_openai = |host: &str| host.ends_with(".openai.com") || host.ends_with(".azure.com");
                let limit = if url.host_str().is_some_and(is_openai) {
                    "max_completion_tokens"
                } else {
                    "max_tokens"
                };
                let messages =
                    json!([{ "role": "system", "content": system }, { "role": "user", "content": user }]);
                ("authorization", "Bearer ", json!({ "model": id, limit: tokens_max, "messages": messages }))
            }
            Self::Anthropic => {
                headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
                let messages = json!([{ "role": "user", "content": user }]);
                let body =
                    json!({ "model": id, "max_tokens": tokens_max, "system": system, "messages": messages });
                ("x-api-key", "", body)
            }
            Self::Gemini => {
                let body = json!({
                    "systemInstruction": { "parts": [{ "text": system }] },
                    "contents": [{ "role": "user", "parts": [{ "text": user }] }],
                    "generationConfig": { "maxOutputTokens": tokens_max },
                });
                ("x-goog-api-key", "", body)
            }
        };
        if let Some(mut key) =
            key.as_ref().and_then(|key| HeaderValue::try_from(format!("{scheme}{key}")).ok())
        {
            key.set_sensitive(true);
            headers.insert(key_header, key);
        }
        client.post(url.clone()).headers(headers).json(&body)
    }

    /// What the model said, without its reasoning. An answer that was stopped is none, however whole it looks.
    pub fn text_of(self, body: &[u8]) -> Result<String, Failure> {
        let answer: Value = serde_json::from_slice(body).map_err(|_| Failure::Garbage)?;
        // Some routers send an upstream's error with the status 200.
        if !answer["error"].is_null() {
            return Err(Failure::of_error(502, &HeaderMap::new(), body));
        }
        let (choice, candidate) = (&answer["choices"][0], &answer["candidates"][0]);
        let (stop, block, content) = match self {
            Self::Openai => {
                (&choice["finish_reason"], &choice["message"]["refusal"], &choice["message"]["content"])
            }
            Self::Anthropic => (&answer["stop_reason"], &Value::Null, &answer["content"]),
            Self::Gemini => {
                let block = &answer["promptFeedback"]["blockReason"];
                (&candidate["finishReason"], block, &candidate["content"]["parts"])
            }
        };
        match stop.as_str().unwrap_or_default() {
            _ if block.as_str().is_some_and(|why| !why.is_empty()) => Err(Failure::Refused),
            "content_filter" | "refusal" => Err(Failure::Refused),
            stop if GEMINI_BLOCKS.contains(&stop) => Err(Failure::Refused),
            "length" | "model_length" | "max_tokens" | "model_context_window_exceeded" | "MAX_TOKENS" => {
                Err(Failure::Overflowed)
            }
            _ => match content {
                Value::String(text) => Ok(text.clone()),
                Value::Array(parts) => {
                    let said = parts.iter().filter(|part| part["thought"] != true);
                    Ok(said.filter_map(|part| part["text"].as_str()).collect())
                }
                _ => Err(Failure::Garbage),
            },
        }
    }
}
