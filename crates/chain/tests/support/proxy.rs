//! A JSON-RPC endpoint on a loopback port of its own, in front of a chain, with faults that a test scripts.
#![allow(dead_code, reason = "tests of several crates include this file, and each uses a part")]

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::Duration;

use alloy::primitives::{Bytes, keccak256};
use alloy::rpc::client::RpcClient;
use alloy::transports::http::reqwest;
use holdback_devchain::{Access, DevChain};
use serde_json::{Value, json};

pub const SEND: &str = "eth_sendRawTransaction";
pub const RECEIPT: &str = "eth_getTransactionReceipt";
pub const LOGS: &str = "eth_getLogs";
/// Stands for every method.
pub const ANY: &str = "*";

/// What happens to one call, also inside a batch.
#[derive(Clone, Debug)]
pub enum Fault {
    /// An error, and the chain never sees the call.
    Reject,
    /// As `Reject`, with this error object.
    Error(Value),
    /// The chain gets the call, and the connection closes with no answer.
    DropAnswer,
    /// The connection closes, and the chain never sees the call.
    Down,
    /// `null`, as for something that does not exist.
    Withhold,
    /// A transaction's hash is returned, and the chain never sees it.
    Swallow,
    /// A node this many blocks behind answers. Logs that it lacks are left out without a word.
    Lag(u64),
    /// `eth_getLogs` fails beyond this many blocks or results.
    CapLogs { blocks: u64, results: usize },
    /// `eth_getLogs` gives only this many results, without a word.
    CutLogs(usize),
}

type Rule = Box<dyn FnMut(&str, &Value) -> Option<Fault> + Send>;

#[derive(Default)]
struct Script {
    rules: Vec<Rule>,
    refuses_batches: bool,
    calls: Vec<(String, Value)>,
}

enum Upstream {
    Embedded(DevChain),
    Http(SocketAddr),
}

struct Shared {
    upstream: Upstream,
    script: Mutex<Script>,
}

/// Serves until it is dropped.
pub struct Proxy {
    shared: Arc<Shared>,
    address: SocketAddr,
}

impl Proxy {
    pub fn over(chain: &DevChain) -> Self {
        Self::start(Upstream::Embedded(chain.clone()))
    }

    /// In front of an anvil that the test started, at `127.0.0.1:PORT`.
    pub fn over_anvil(address: &str) -> Self {
        Self::start(Upstream::Http(address.parse().unwrap()))
    }

    fn start(upstream: Upstream) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared { upstream, script: Mutex::default() });
        let weak = Arc::downgrade(&shared);
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| weak.strong_count() > 0) {
                let weak = weak.clone();
                thread::spawn(move || serve(&weak, &stream));
            }
        });
        Self { shared, address }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn client(&self) -> RpcClient {
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        RpcClient::new_http_with_client(http, self.url().parse().unwrap())
            .with_poll_interval(Duration::from_millis(10))
    }

    /// `rule` sees each call's method and parameters before the chain does. The oldest rule that gives a fault wins.
    pub fn script(&self, rule: impl FnMut(&str, &Value) -> Option<Fault> + Send + 'static) {
        self.shared.script().rules.push(Box::new(rule));
    }

    pub fn once(&self, method: &'static str, fault: Fault) {
        let mut fault = Some(fault);
        self.script(move |called, _| fault.take_if(|_| method == called || method == ANY));
    }

    pub fn always(&self, method: &'static str, fault: Fault) {
        self.script(move |called, _| (method == called || method == ANY).then(|| fault.clone()));
    }

    pub fn refuse_batches(&self) {
        self.shared.script().refuses_batches = true;
    }

    /// Ends every fault.
    pub fn heal(&self) {
        let mut script = self.shared.script();
        script.rules.clear();
        script.refuses_batches = false;
    }

    /// The parameters of every call of `method` so far, whether or not the chain got it.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        let script = self.shared.script();
        script
            .calls
            .iter()
            .filter(|call| call.0 == method || method == ANY)
            .map(|call| call.1.clone())
            .collect()
    }

    /// A call straight to the chain, with no fault and no record.
    pub fn direct(&self, method: &str, params: Value) -> Value {
        self.shared.result(method, params)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // The listener ends at its first connection after the last strong reference is gone.
        let (weak, address) = (Arc::downgrade(&self.shared), self.address);
        thread::spawn(move || {
            while weak.strong_count() > 0 {
                thread::sleep(Duration::from_millis(10));
            }
            TcpStream::connect(address)
        });
    }
}

fn serve(shared: &Weak<Shared>, mut stream: &TcpStream) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(stream);
    loop {
        let request = read_body(&mut reader).ok()?;
        let body = shared.upgrade()?.respond(&request)?.to_string();
        let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json";
        stream
            .write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
            .ok()?;
    }
}

fn read_body(reader: &mut impl BufRead) -> io::Result<Value> {
    let mut length = None;
    for line in reader.by_ref().lines() {
        let line = line?.to_lowercase();
        if line.is_empty() {
            break;
        }
        length = length.or_else(|| line.strip_prefix("content-length:")?.trim().parse().ok());
    }
    let mut body = vec![0; length.ok_or(io::ErrorKind::UnexpectedEof)?];
    Read::read_exact(reader, &mut body)?;
    Ok(serde_json::from_slice(&body)?)
}

fn error(code: i64, message: &str) -> Value {
    json!({ "error": { "code": code, "message": message } })
}

fn number(hex: &Value) -> Option<u64> {
    u64::from_str_radix(hex.as_str()?.strip_prefix("0x")?, 16).ok()
}

fn hex(number: u64) -> Value {
    format!("{number:#x}").into()
}

impl Shared {
    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    /// Nothing means that the connection closes.
    fn respond(&self, request: &Value) -> Option<Value> {
        match request.as_array() {
            Some(_) if self.script().refuses_batches => Some(
                json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32600, "message": "no batches" } }),
            ),
            Some(batch) => batch.iter().map(|call| self.respond_to_call(call)).collect(),
            None => self.respond_to_call(request),
        }
    }

    fn respond_to_call(&self, call: &Value) -> Option<Value> {
        let (method, params) = (call["method"].as_str()?, call.get("params").cloned().unwrap_or(json!([])));
        let fault = {
            let mut script = self.script();
            script.calls.push((method.into(), params.clone()));
            script.rules.iter_mut().find_map(|rule| rule(method, &params))
        };
        let mut response = match fault {
            Some(Fault::Reject) => error(-32603, "internal error"),
            Some(Fault::Error(error)) => json!({ "error": error }),
            Some(Fault::DropAnswer) => {
                self.forward(method, params);
                return None;
            }
            Some(Fault::Down) => return None,
            Some(Fault::Withhold) => json!({ "result": null }),
            Some(Fault::Swallow) if method == SEND => {
                json!({ "result": keccak256(params[0].as_str()?.parse::<Bytes>().ok()?) })
            }
            Some(Fault::Lag(blocks)) => self.lagging(method, params, self.head().saturating_sub(blocks)),
            Some(Fault::CapLogs { blocks, results }) if method == LOGS => {
                self.capped(params, blocks, results)
            }
            Some(Fault::CutLogs(results)) if method == LOGS => {
                let logs = self.result(LOGS, params);
                json!({ "result": logs.as_array()?.iter().take(results).collect::<Vec<_>>() })
            }
            _ => self.forward(method, params),
        };
        response["jsonrpc"] = "2.0".into();
        response["id"] = call["id"].clone();
        Some(response)
    }

    fn capped(&self, params: Value, blocks: u64, results: usize) -> Value {
        let bound = |name: &str| number(&params[0][name]).unwrap_or_else(|| self.head());
        if bound("toBlock").saturating_sub(bound("fromBlock")) >= blocks {
            return error(-32614, &format!("eth_getLogs is limited to a {blocks} range"));
        }
        let response = self.forward(LOGS, params);
        if response["result"].as_array().is_some_and(|logs| logs.len() > results) {
            return error(-32005, &format!("query returned more than {results} results"));
        }
        response
    }

    /// As a node whose newest block is `head` would answer. Calls and balances still see the newest state.
    fn lagging(&self, method: &str, mut params: Value, head: u64) -> Value {
        let is_beyond = |block: &Value| number(block).is_some_and(|block| block > head);
        let number_of =
            |hash: &Value| self.result("eth_getBlockByHash", json!([hash, false]))["number"].take();
        let pin = |block: &mut Value| {
            if number(block).is_none() {
                *block = hex(head);
            }
        };
        match method {
            "eth_blockNumber" => return json!({ "result": hex(head) }),
            "eth_getTransactionCount" | "eth_call" if is_beyond(&params[1]) => {
                return error(-32000, "header not found");
            }
            "eth_getTransactionCount" => pin(&mut params[1]),
            "eth_getBlockByNumber" => pin(&mut params[0]),
            LOGS if params[0]["blockHash"].is_string() && is_beyond(&number_of(&params[0]["blockHash"])) => {
                return error(-32000, "unknown block");
            }
            _ => {}
        }
        let mut response = self.forward(method, params);
        match response.get_mut("result") {
            Some(Value::Array(logs)) => logs.retain(|log| !is_beyond(&log["blockNumber"])),
            Some(found) if is_beyond(&found["blockNumber"]) || is_beyond(&found["number"]) => {
                *found = Value::Null
            }
            _ => {}
        }
        response
    }

    fn head(&self) -> u64 {
        number(&self.result("eth_blockNumber", json!([]))).unwrap()
    }

    fn result(&self, method: &str, params: Value) -> Value {
        let mut response = self.forward(method, params);
        assert!(response["error"].is_null(), "{method}: {}", response["error"]);
        response["result"].take()
    }

    fn forward(&self, method: &str, params: Value) -> Value {
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
        match &self.upstream {
            Upstream::Embedded(chain) => {
                serde_json::from_slice(&chain.answer(body.as_bytes(), Access::Full)).unwrap()
            }
            Upstream::Http(address) => {
                let mut stream = TcpStream::connect(address).unwrap();
                let head = format!("POST / HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json");
                stream
                    .write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
                    .unwrap();
                read_body(&mut BufReader::new(stream)).unwrap()
            }
        }
    }
}
