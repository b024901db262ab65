//! A gateway that is being served, with the steps that it records.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use holdback_gateway::{Access, Config, Gateway, Halt, Reach, Recorder, Upstream, price_table, remeter};
use holdback_protocol::trajectory::{Deed, Parts, PriceTable, Usage, Usd};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

use crate::answers::{Say, Tokens};
use crate::server::{Reply, Seen, Server};

pub const KEY: &str = "sk-real/0123456789abcdefghij";
pub const CHAT: &str = "/openai/v1/chat/completions";
pub const RESPONSES: &str = "/openai/v1/responses";
pub const MESSAGES: &str = "/anthropic/v1/messages";
pub const GENERATE: &str = "/gemini/v1beta/models/gemini-3.5-flash:generateContent";
pub const STREAM_GENERATE: &str = "/gemini/v1beta/models/gemini-3.5-flash:streamGenerateContent";
pub const TOKENS: Tokens = Tokens { input: 100, cached: 40, written: 30, output: 20, reasoning: 7 };
const PATIENCE: Duration = Duration::from_secs(60);

pub fn hello(seen: &Seen) -> Reply {
    Say { text: "Hello to you".into(), tool: None, tokens: TOKENS }.to(seen)
}

pub fn chat(more: Value) -> Value {
    let mut request = json!({"model": "gpt-5", "messages": [{"role": "user", "content": "Hello"}]});
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

pub fn usd(dollars: &str) -> Usd {
    dollars.parse().unwrap()
}

/// All three APIs are at `upstream`.
pub fn config(upstream: &Server) -> Config {
    let at = |path| {
        Some(Upstream { url: format!("{}{path}", upstream.url()).parse().unwrap(), key: Some(KEY.into()) })
    };
    Config {
        access: Access { openai: at("/v1"), anthropic: at(""), gemini: at(""), ..Access::default() },
        prices: price_table(None).unwrap(),
        budget: None,
        hosts: [].into(),
        reach: Reach { private_hosts: true, private_upstreams: true },
    }
}

pub async fn until(mut condition: impl FnMut() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.expect("the condition never held");
}

/// Keeps a script waiting until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub fn wait(&self) {
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |is_open| !*is_open));
    }

    /// Keeps back all of `reply` but its first piece.
    pub fn holding(&self, reply: Reply) -> Reply {
        let gate = self.clone();
        let pieces = reply.pieces.enumerate().map(move |(at, piece)| {
            if at == 1 {
                gate.wait();
            }
            piece
        });
        Reply { pieces: Box::new(pieces), ..reply }
    }
}

#[derive(Default)]
pub struct Steps {
    pub taken: Mutex<Vec<(Deed, Parts)>>,
    pub failure: Mutex<Option<Halt>>,
}

impl Recorder for Steps {
    fn record(&self, deed: Deed, parts: Parts) -> Result<(), Halt> {
        self.taken.lock().unwrap().push((deed, parts));
        self.failure.lock().unwrap().clone().map_or(Ok(()), Err)
    }
}

/// What a `Model` step says.
#[derive(Debug, PartialEq)]
pub struct Bill {
    pub priced_as: Option<String>,
    pub usage: Usage,
    pub estimated: bool,
}

pub struct Run {
    pub gateway: Gateway,
    pub port: u16,
    pub recorder: Arc<Steps>,
    pub prices: PriceTable,
    pub serving: JoinHandle<()>,
    client: reqwest::Client,
}

impl Run {
    pub fn start(config: Config) -> Self {
        Self::trusting(config, None)
    }

    pub fn trusting(config: Config, roots_pem: Option<&str>) -> Self {
        let (recorder, prices) = (Arc::new(Steps::default()), config.prices.clone());
        let gateway = Gateway::trusting(config, recorder.clone(), roots_pem).unwrap();
        let (port, serving) = serve(&gateway);
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE);
        let client = client.redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { gateway, port, recorder, prices, serving, client }
    }

    pub fn request(&self, path: &str, body: impl ToString) -> reqwest::RequestBuilder {
        self.client.post(format!("http://127.0.0.1:{}{path}", self.port)).body(body.to_string())
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> (u16, String) {
        let response = self.request(path, body).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap_or_else(|_| "cut off".into()))
    }

    /// Sends `head` as it is, which no client would, and gives the whole answer.
    pub async fn raw(&self, head: &str, body: &str) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).await.unwrap();
        let request = format!("{head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        let mut answer = Vec::new();
        // A refusal may close the connection early.
        let _ = stream.write_all(request.as_bytes()).await;
        let _ = stream.read_to_end(&mut answer).await;
        String::from_utf8_lossy(&answer).into()
    }

    /// Also checks what must hold of every step.
    pub fn steps(&self) -> Vec<(Deed, Parts)> {
        let steps = self.recorder.taken.lock().unwrap().clone();
        for (deed, parts) in &steps {
            assert!(remeter(deed, parts, &self.prices), "{deed:?}");
            assert!(parts.values().all(|part| !String::from_utf8_lossy(part).contains(KEY)), "{deed:?}");
        }
        steps
    }

    pub fn deeds(&self) -> Vec<Deed> {
        self.steps().into_iter().map(|(deed, _)| deed).collect()
    }

    pub fn bills(&self) -> Vec<Bill> {
        let bill = |deed| match deed {
            Deed::Model { priced_as, usage, estimated, .. } => Some(Bill { priced_as, usage, estimated }),
            _ => None,
        };
        self.deeds().into_iter().filter_map(bill).collect()
    }

    pub fn refusals(&self) -> Vec<String> {
        let code = |deed| if let Deed::Refused { code } = deed { Some(code) } else { None };
        self.deeds().into_iter().filter_map(code).collect()
    }

    pub fn spent(&self) -> Usd {
        self.deeds().iter().fold(Usd::ZERO, |sum, deed| sum + deed.cost(&self.prices).unwrap())
    }
}

pub fn serve(gateway: &Gateway) -> (u16, JoinHandle<()>) {
    let (listener, gateway) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), gateway.clone());
    (listener.local_addr().unwrap().port(), tokio::spawn(async move { gateway.serve(listener).await }))
}
