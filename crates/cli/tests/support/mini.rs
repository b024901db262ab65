//! The real mini-swe-agent, and a model on loopback that tells it what to do. Include it with `#[path]`.
#![allow(dead_code, reason = "each test file uses its own part")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub const KEY: &str = "sk-the-real-key-0123456789abcdef";
pub const MODEL: &str = "gpt-4o-mini";
/// What each answer says that it used.
pub const INPUT_TOKENS: u64 = 1_000;
pub const OUTPUT_TOKENS: u64 = 100;

/// The last arguments of `holdback run` or `holdback work`, which make mini-swe-agent the agent.
pub fn arguments() -> Vec<String> {
    let mini = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/agent/bin/mini");
    assert!(mini.exists(), "run scripts/tools to install mini-swe-agent");
    let before = ["--env", "MSWEA_CONFIGURED=true", "--", mini.to_str().unwrap()];
    before
        .into_iter()
        .chain(["-y", "--exit-immediately", "-m", MODEL, "-t", "{task}"])
        .map(str::to_owned)
        .collect()
}

/// A shell command that applies a patch.
pub fn applying(patch: &str) -> String {
    format!("git apply <<'END_OF_PATCH'\n{patch}END_OF_PATCH")
}

/// Speaks OpenAI's chat API. Each answer is the next command of its script, and the one after the last submits. A
/// request with the model `echo` is refused with an error that quotes its key, as real providers' errors do.
pub struct ScriptedModel {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone)]
pub struct Request {
    pub authorization: String,
    pub body: Value,
}

impl ScriptedModel {
    pub fn start(script: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let (requests, script) =
            (model.requests.clone(), script.iter().map(|it| it.to_string()).collect::<Vec<_>>());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(request) = read(&stream) else { continue };
                let (status, body) = answer(&request, &script);
                requests.lock().unwrap().push(request);
                let (body, kind) = (body.to_string(), "Content-Type: application/json\r\nConnection: close");
                let _ = write!(
                    &stream,
                    "HTTP/1.1 {status}\r\n{kind}\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        model
    }

    /// The variables that make this a gateway's every upstream, with [`KEY`] for OpenAI.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let url = format!("http://127.0.0.1:{}", self.port);
        let openai = ["OPENAI_BASE_URL", "OPENAI_API_BASE"].map(|name| (name, format!("{url}/v1")));
        let others = ["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"].map(|name| (name, url.clone()));
        openai.into_iter().chain(others).chain([("OPENAI_API_KEY", KEY.into())]).collect()
    }

    pub fn serve<'a>(&self, holdback: &'a mut Command) -> &'a mut Command {
        holdback.envs(self.variables())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let header = |name: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
    };
    let mut body = vec![0; header("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    Some(Request {
        authorization: header("authorization").unwrap_or_default(),
        body: serde_json::from_slice(&body).ok()?,
    })
}

fn answer(request: &Request, script: &[String]) -> (&'static str, Value) {
    if request.body["model"] == "echo" {
        let message = format!("Incorrect API key provided: {}", request.authorization);
        return ("401 Unauthorized", json!({ "error": { "message": message } }));
    }
    let turn = request.body["messages"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| it["role"] == "assistant")
        .count();
    let command = script.get(turn).map_or("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", String::as_str);
    let function = json!({ "name": "bash", "arguments": json!({ "command": command }).to_string() });
    let call = json!({ "id": format!("call_{turn}"), "type": "function", "function": function });
    let message = json!({ "role": "assistant", "content": "Next.", "tool_calls": [call] });
    let usage = json!({
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    });
    let choices = json!([{ "index": 0, "message": message, "finish_reason": "tool_calls" }]);
    let model = &request.body["model"];
    (
        "200 OK",
        json!({ "id": "chat", "object": "chat.completion", "created": 1, "model": model, "choices": choices, "usage": usage }),
    )
}
