//! A model on loopback that speaks all three APIs and says what a closure tells it to. Include it with `#[path]`.
#![allow(dead_code, reason = "each test file uses its own part")]

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

pub const APIS: [&str; 3] = ["openai", "anthropic", "gemini"];

#[derive(Clone, Debug)]
pub enum Reply {
    /// Whether the work is valid, and the confidence.
    Verdict(bool, u8),
    /// The model says exactly this.
    Text(String),
    /// Nothing, until the client gives up.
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
    /// A status, further header lines that each end in CRLF, and a body.
    Http(u16, String, String),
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
    pub body: Value,
    /// The instructions, a blank line, and the material.
    pub text: String,
}

pub struct ScriptedJudge {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
    is_stopped: Arc<AtomicBool>,
}

impl ScriptedJudge {
    /// The script gets each request's text, control requests included.
    pub fn start(script: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let judge = Self { address, requests: Arc::default(), is_stopped: Arc::default() };
        let (script, requests, is_stopped) =
            (Arc::new(script), judge.requests.clone(), judge.is_stopped.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                let (script, requests) = (script.clone(), requests.clone());
                thread::spawn(move || serve(&stream, &*script, &requests));
            }
        });
        judge
    }

    /// As [`ScriptedJudge::start`], but it answers control requests rightly by itself.
    pub fn healthy(script: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(move |text| if is_control(text) { Reply::VALID } else { script(text) })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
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
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for ScriptedJudge {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(
    mut stream: &TcpStream,
    script: &dyn Fn(&str) -> Reply,
    seen: &Mutex<Vec<Request>>,
) -> io::Result<()> {
    let request = read(stream)?;
    seen.lock().unwrap().push(request.clone());
    let Some((status, headers, body)) = response(&request.path, script(&request.text)) else {
        return io::copy(&mut stream, &mut io::sink()).map(drop);
    };
    let head =
        format!("HTTP/1.1 {status} Scripted\r\ncontent-type: application/json\r\nconnection: close\r\n");
    stream.write_all(format!("{head}{headers}content-length: {}\r\n\r\n{body}", body.len()).as_bytes())
}

fn read(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path =
        head.first().and_then(|line| line.split(' ').nth(1)).ok_or(io::ErrorKind::InvalidData)?.to_owned();
    let pairs = head.iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> =
        pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut bytes = vec![0; headers.get("content-length").and_then(|it| it.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut bytes)?;
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let places = [
        "/system",
        "/messages/0/content",
        "/messages/1/content",
        "/systemInstruction/parts/0/text",
        "/contents/0/parts/0/text",
    ];
    let texts: Vec<&str> = places.iter().filter_map(|place| body.pointer(place)?.as_str()).collect();
    let text = texts.join("\n\n");
    Ok(Request { path, headers, body, text })
}

fn response(path: &str, reply: Reply) -> Option<(u16, String, String)> {
    let api =
        ["/chat/completions", "/messages", ":generateContent"].iter().position(|end| path.contains(end));
    let error = |status, message: &str| {
        (status, String::new(), json!({ "error": { "message": message } }).to_string())
    };
    let Some(api) = api else { return Some(error(404, "No such path")) };
    let said = |text: &str, stops: [&str; 3]| {
        let bodies = [
            json!({ "choices": [{ "message": { "role": "assistant", "content": text }, "finish_reason": stops[0] }] }),
            json!({ "type": "message", "content": [{ "type": "text", "text": text }], "stop_reason": stops[1] }),
            json!({ "candidates": [{ "content": { "parts": [{ "text": text }] }, "finishReason": stops[2] }] }),
        ];
        (200, String::new(), bodies[api].to_string())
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
    Some(match reply {
        Reply::Verdict(valid, confidence) => said(&verdict(valid, confidence), ended),
        Reply::Text(text) => said(&text, ended),
        Reply::Silence => return None,
        Reply::RateLimit => (429, "retry-after: 0\r\n".into(), error(429, "Rate limit reached").2),
        Reply::Error => error(500, "Internal error"),
        Reply::Refusal => said("", ["content_filter", "refusal", "SAFETY"]),
        Reply::Overflow => error(400, too_long[api]),
        Reply::Truncated => said(&verdict(true, 95), ["length", "max_tokens", "MAX_TOKENS"]),
        Reply::Http(status, headers, body) => (status, headers, body),
    })
}
