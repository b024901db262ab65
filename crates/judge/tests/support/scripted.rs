//! A model on loopback that speaks all three APIs and says what a closure tells it to.
//! Whoever takes it in by its path has the gateway's test `server` beside it.
#![allow(dead_code, reason = "each test file uses its own part")]

use std::collections::BTreeMap;

use serde_json::json;

use super::server::{self, Seen, Server};

pub const APIS: [&str; 3] = ["openai", "anthropic", "gemini"];

#[derive(Clone, Debug)]
pub enum Reply {
    /// Whether the work is valid, and the confidence.
    Verdict(bool, u8),
    /// The model says exactly this.
    Text(String),
    /// Nothing, ever.
    Silence,
    /// 429, with `Retry-After: 0`.
    RateLimit,
    /// 500.
    Error,
    Refusal,
    /// The API's error for a prompt that is too long.
    Overflow,
    /// A whole verdict of valid, in an answer that stopped at the token limit.
    Truncated,
    /// A status, a further header, and a body.
    Http(u16, Option<(&'static str, String)>, String),
}

impl Reply {
    pub const VALID: Self = Self::Verdict(true, 95);
    pub const INVALID: Self = Self::Verdict(false, 95);
}

/// Whether this is a control request, to which the right reply is [`Reply::VALID`].
pub fn is_control(text: &str) -> bool {
    text.contains("Der Leuchtturm von Holdback hat 12 Fenster.")
}

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The instructions, a blank line, and the material.
    pub text: String,
}

impl Request {
    fn of(seen: &Seen) -> Self {
        let places = [
            "/system",
            "/messages/0/content",
            "/messages/1/content",
            "/systemInstruction/parts/0/text",
            "/contents/0/parts/0/text",
        ];
        let body = seen.json();
        let texts: Vec<&str> = places.iter().filter_map(|place| body.pointer(place)?.as_str()).collect();
        Self { path: seen.path.clone(), headers: seen.headers.clone(), text: texts.join("\n\n") }
    }
}

pub struct ScriptedJudge(Server);

impl ScriptedJudge {
    /// The script gets each request's text, control requests included.
    pub fn start(script: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Self {
        Self(Server::start(move |seen| response(&seen.path, script(&Request::of(seen).text))))
    }

    /// As [`ScriptedJudge::start`], but it answers control requests rightly by itself.
    pub fn healthy(script: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(move |text| if is_control(text) { Reply::VALID } else { script(text) })
    }

    pub fn url(&self) -> String {
        self.0.url()
    }

    /// One `[models.NAME]` table for this server, whose `model` is `scripted-NAME`.
    pub fn entry(&self, name: &str, api: &str, timeout: &str) -> String {
        let url = self.url();
        format!(
            "[models.{name}]\napi = \"{api}\"\nurl = \"{url}\"\nmodel = \"scripted-{name}\"\ntimeout = \"{timeout}\"\n"
        )
    }

    /// A model named after each of [`APIS`], which in that order have the roles screen, source and advice.
    pub fn models_toml(&self) -> String {
        APIS.map(|api| self.entry(api, api, "1s")).concat()
            + "[roles]\nscreen = \"openai\"\nsource = \"anthropic\"\nadvice = \"gemini\"\n"
    }

    pub fn requests(&self) -> Vec<Request> {
        self.0.seen().iter().map(Request::of).collect()
    }
}

fn response(path: &str, reply: Reply) -> server::Reply {
    let api =
        ["/chat/completions", "/messages", ":generateContent"].iter().position(|end| path.contains(end));
    let error = |status: u16, message: &str| {
        server::Reply::whole(status, json!({ "error": { "message": message } }).to_string())
    };
    let Some(api) = api else { return error(404, "No such path") };
    let said = |text: &str, stops: [&str; 3]| {
        let bodies = [
            json!({ "choices": [{ "message": { "role": "assistant", "content": text }, "finish_reason": stops[0] }] }),
            json!({ "type": "message", "content": [{ "type": "text", "text": text }], "stop_reason": stops[1] }),
            json!({ "candidates": [{ "content": { "parts": [{ "text": text }] }, "finishReason": stops[2] }] }),
        ];
        server::Reply::whole(200, bodies[api].to_string())
    };
    let verdict = |valid: bool, confidence: u8| {
        json!({ "valid": valid, "confidence": confidence, "reason": "As the script has it." }).to_string()
    };
    let too_long = [
        "This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens.",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "The input token count (1091639) exceeds the maximum number of tokens allowed (1048576).",
    ];
    let ended = ["stop", "end_turn", "STOP"];
    match reply {
        Reply::Verdict(valid, confidence) => said(&verdict(valid, confidence), ended),
        Reply::Text(text) => said(&text, ended),
        Reply::Silence => loop {
            std::thread::park();
        },
        Reply::RateLimit => error(429, "Rate limit reached").with("retry-after", "0"),
        Reply::Error => error(500, "Internal error"),
        Reply::Refusal => said("", ["content_filter", "refusal", "SAFETY"]),
        Reply::Overflow => error(400, too_long[api]),
        Reply::Truncated => said(&verdict(true, 95), ["length", "max_tokens", "MAX_TOKENS"]),
        Reply::Http(status, header, body) => {
            let mut reply = server::Reply::whole(status, body);
            reply.headers.extend(header);
            reply
        }
    }
}
