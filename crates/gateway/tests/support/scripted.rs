//! A scripted server on loopback, and replies in the shapes of the model APIs. It needs only `serde_json`, so that the
//! tests of other crates can take it in by its path.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    /// With its query.
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Seen {
    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// Each is written as soon as it is given.
    pub pieces: Box<dyn Iterator<Item = Vec<u8>>>,
    /// The connection is closed after the pieces, with the body unfinished.
    pub is_cut: bool,
}

impl Reply {
    pub fn whole(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let length = body.len().to_string();
        Self { status, ..Self::pieces("application/json", [body]) }.with("content-length", length)
    }

    pub fn json(body: Value) -> Self {
        Self::whole(200, body.to_string())
    }

    pub fn pieces<P: Into<Vec<u8>> + 'static>(
        kind: &str,
        pieces: impl IntoIterator<Item = P> + 'static,
    ) -> Self {
        let (headers, pieces) = (vec![("content-type", kind.into())], pieces.into_iter().map(Into::into));
        Self { status: 200, headers, pieces: Box::new(pieces), is_cut: false }
    }

    /// Server-sent events. A string stands for itself, as `[DONE]` does.
    pub fn events(events: Vec<Value>) -> Self {
        let text = |event: Value| match (&event, event["type"].as_str()) {
            (Value::String(text), _) => format!("data: {text}\n\n"),
            (_, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
            _ => format!("data: {event}\n\n"),
        };
        Self::pieces("text/event-stream", events.into_iter().map(text))
    }

    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn cut_after(self, pieces: usize) -> Self {
        Self { pieces: Box::new(self.pieces.take(pieces)), is_cut: true, ..self }
    }

    fn write(self, stream: &mut impl Write) -> io::Result<()> {
        let is_chunked = self.headers.iter().all(|(name, _)| *name != "content-length");
        let mut head = format!("HTTP/1.1 {} Scripted\r\n", self.status);
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        head += if is_chunked { "transfer-encoding: chunked\r\n\r\n" } else { "\r\n" };
        stream.write_all(head.as_bytes())?;
        for piece in self.pieces.filter(|piece| !piece.is_empty()) {
            let size = format!("{:x}\r\n", piece.len());
            stream.write_all(&if is_chunked {
                [size.as_bytes(), &piece, b"\r\n"].concat()
            } else {
                piece
            })?;
            stream.flush()?;
        }
        if self.is_cut {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        stream.write_all(if is_chunked { b"0\r\n\r\n" } else { b"" })?;
        stream.flush()
    }
}

/// It stops listening when it is dropped.
pub struct Server {
    pub address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    seen: Mutex<Vec<Seen>>,
    connections: AtomicUsize,
    is_dropped: AtomicBool,
}

impl Server {
    /// `script` is called on a thread of each connection, so it may block.
    pub fn start(script: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        Self::behind(|stream| stream, script)
    }

    /// `wrap` can put TLS around each connection.
    pub fn behind<S: Read + Write + Send + 'static>(
        wrap: impl Fn(TcpStream) -> S + Send + 'static,
        script: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let (state, script) = (server.state.clone(), Arc::new(script));
        thread::spawn(move || {
            for stream in
                listener.incoming().flatten().take_while(|_| !state.is_dropped.load(Ordering::SeqCst))
            {
                let _ = stream.set_nodelay(true);
                state.connections.fetch_add(1, Ordering::SeqCst);
                let (mut stream, state, script) =
                    (BufReader::new(wrap(stream)), state.clone(), script.clone());
                thread::spawn(move || {
                    while let Some(seen) = read(&mut stream) {
                        state.seen.lock().unwrap().push(seen.clone());
                        if script(&seen).write(stream.get_mut()).is_err() {
                            break;
                        }
                    }
                });
            }
        });
        server
    }

    /// With no path. OpenAI's base URL is this and `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.state.seen.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(Ordering::SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.is_dropped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn read(stream: &mut impl BufRead) -> Option<Seen> {
    let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let header =
        |line: String| line.split_once(':').map(|(name, it)| (name.to_lowercase(), it.trim().to_owned()));
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
    stream.read_exact(&mut body).ok()?;
    let mut words = first.split(' ').map(str::to_owned);
    Some(Seen { method: words.next()?, path: words.next()?, headers, body })
}

/// No token is in two counts. Gemini has no `written`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub written: u64,
    pub output: u64,
    pub reasoning: u64,
}

/// What a model answers.
#[derive(Clone, Debug, Default)]
pub struct Say {
    pub text: String,
    /// A tool's name and arguments. Only OpenAI's chat and Anthropic's messages carry it, when they do not stream.
    pub tool: Option<(String, Value)>,
    pub tokens: Tokens,
}

impl Say {
    /// In the API that was asked, streaming if that was asked.
    pub fn to(&self, seen: &Seen) -> Reply {
        let (request, path) = (seen.json(), seen.path.split('?').next().unwrap_or_default());
        let (whole, events) = match path.rsplit(['/', ':']).next().unwrap_or_default() {
            "completions" => self.chat(&request),
            "responses" => self.response(&request),
            "messages" => self.message(&request),
            "generateContent" | "streamGenerateContent" => self.content(),
            _ => return Reply::whole(404, r#"{"error": {"message": "This is not in the script"}}"#),
        };
        if request["stream"] == true || seen.path.contains("alt=sse") {
            Reply::events(events)
        } else if path.ends_with(":streamGenerateContent") {
            let items = events
                .into_iter()
                .enumerate()
                .map(|(at, it)| format!("{}{it}", if at == 0 { "[" } else { ",\r\n" }));
            Reply::pieces("application/json", items.chain(["]".into()]))
        } else {
            Reply::json(whole)
        }
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split_inclusive(' ')
    }

    fn openai_usage(&self, read: &str, wrote: &str) -> Value {
        let Tokens { input, cached, written, output, reasoning } = self.tokens;
        json!({
            read: input + cached + written,
            wrote: output + reasoning,
            "total_tokens": input + cached + written + output + reasoning,
            format!("{read}_details"): {"cached_tokens": cached, "cache_write_tokens": written},
            format!("{wrote}_details"): {"reasoning_tokens": reasoning},
        })
    }

    fn chat(&self, request: &Value) -> (Value, Vec<Value>) {
        let usage = self.openai_usage("prompt_tokens", "completion_tokens");
        let reply = |object: &str, choices: Value, usage: &Value| json!({"id": "chatcmpl-1", "object": object, "created": 1, "model": request["model"], "choices": choices, "usage": usage});
        let chunk = |delta: Value, finish: Option<&str>| {
            reply(
                "chat.completion.chunk",
                json!([{"index": 0, "delta": delta, "finish_reason": finish}]),
                &Value::Null,
            )
        };
        let mut events: Vec<_> =
            self.words().map(|word| chunk(json!({"role": "assistant", "content": word}), None)).collect();
        events.push(chunk(json!({}), Some("stop")));
        if request["stream_options"]["include_usage"] == true {
            events.push(reply("chat.completion.chunk", json!([]), &usage));
        }
        events.push("[DONE]".into());
        let mut choice = json!({"index": 0, "message": {"role": "assistant", "content": self.text}, "finish_reason": "stop"});
        if let Some((name, arguments)) = &self.tool {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            choice["message"]["tool_calls"] =
                json!([{"id": "call_1", "type": "function", "function": function}]);
            choice["finish_reason"] = "tool_calls".into();
        }
        (reply("chat.completion", json!([choice]), &usage), events)
    }

    fn response(&self, request: &Value) -> (Value, Vec<Value>) {
        let response = |status: &str, output: Value, usage: Value| json!({"id": "resp_1", "object": "response", "created_at": 1, "model": request["model"], "status": status, "output": output, "usage": usage});
        let text = json!({"type": "output_text", "text": self.text, "annotations": []});
        let output = json!([{"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [text]}]);
        let whole = response("completed", output, self.openai_usage("input_tokens", "output_tokens"));
        let mut events = vec![
            json!({"type": "response.created", "response": response("in_progress", json!([]), Value::Null)}),
        ];
        events.extend(self.words().map(|word| json!({"type": "response.output_text.delta", "delta": word})));
        events.push(json!({"type": "response.completed", "response": whole}));
        (whole, events)
    }

    fn message(&self, request: &Value) -> (Value, Vec<Value>) {
        let Tokens { input, cached, written, output, reasoning } = self.tokens;
        let totals = json!({
            "input_tokens": input,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": written,
            "output_tokens": output + reasoning,
            "output_tokens_details": {"thinking_tokens": reasoning},
        });
        let mut whole = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": totals});
        let long = written / 3;
        whole["usage"]["cache_creation"] =
            json!({"ephemeral_5m_input_tokens": written - long, "ephemeral_1h_input_tokens": long});
        let mut start = whole.clone();
        (start["usage"]["output_tokens"], start["usage"]["output_tokens_details"]) =
            (output.min(1).into(), Value::Null);
        let mut events = vec![
            json!({"type": "message_start", "message": start}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        ];
        let delta = |word| json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": word}});
        events.extend(self.words().map(delta));
        events.extend([
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": totals}),
            json!({"type": "message_stop"}),
        ]);
        let tool = self
            .tool
            .iter()
            .map(|(name, input)| json!({"type": "tool_use", "id": "toolu_1", "name": name, "input": input}));
        whole["content"] = [json!({"type": "text", "text": self.text})].into_iter().chain(tool).collect();
        whole["stop_reason"] = if self.tool.is_some() { "tool_use" } else { "end_turn" }.into();
        (whole, events)
    }

    fn content(&self) -> (Value, Vec<Value>) {
        let Tokens { input, cached, output, reasoning, .. } = self.tokens;
        // A tenth of the input stands for the prompts of tools.
        let prompt = input - input / 10 + cached;
        let piece = |text: &str| {
            let usage = json!({"promptTokenCount": prompt, "totalTokenCount": prompt});
            json!({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}], "usageMetadata": usage})
        };
        let last = |text: &str| {
            let mut last = piece(text);
            last["candidates"][0]["finishReason"] = "STOP".into();
            last["usageMetadata"] = json!({
                "promptTokenCount": prompt,
                "toolUsePromptTokenCount": input / 10,
                "cachedContentTokenCount": cached,
                "candidatesTokenCount": output,
                "thoughtsTokenCount": reasoning,
                "totalTokenCount": input + cached + output + reasoning,
            });
            last
        };
        let mut events: Vec<_> = self.words().map(piece).collect();
        events.push(last(""));
        (last(&self.text), events)
    }
}
