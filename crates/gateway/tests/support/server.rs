//! A scripted HTTP server on loopback. It needs only `serde_json`, so that the tests of other crates can take it in by
//! its path.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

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
