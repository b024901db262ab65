//! The time that the gateway adds to a model call, against the same call made straight to the upstream.
//!
//! The two take turns on warm loopback connections. The run has a budget, and each step is chained, encrypted and
//! written to a file, as a real run's is.

#[path = "../tests/support/answers.rs"]
mod answers;
#[path = "../tests/support/server.rs"]
mod server;

use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use holdback_gateway::{Access, Config, Gateway, Halt, Reach, Recorder, Upstream, price_table};
use holdback_protocol::digest::Digest;
use holdback_protocol::trajectory::{Chain, Deed, Opening, Parts, TrajectoryKey};
use serde_json::json;

use crate::answers::{Say, Tokens};
use crate::server::Server;

const TARGET: Duration = Duration::from_millis(2);
const WORDS: usize = 100;

struct Body {
    key: TrajectoryKey,
    writing: Mutex<(Chain, File)>,
}

impl Recorder for Body {
    fn record(&self, deed: Deed, parts: Parts) -> Result<(), Halt> {
        assert!(matches!(deed, Deed::Model { estimated: false, .. }), "{deed:?}");
        let (chain, file) = &mut *self.writing.lock().unwrap();
        let record = chain.add(0, deed, parts).unwrap();
        file.write_all(&record.encrypt(&self.key, chain.totals().model_calls)).unwrap();
        Ok(())
    }
}

fn gateway(upstream: &Server) -> Gateway {
    let (prices, budget) = (price_table(None).unwrap(), "1000".parse().ok());
    let key = TrajectoryKey::from_bytes([7; 32]);
    let opening = Opening { task: Digest::of(b""), job: None, prices: prices.clone(), budget, time: 0 };
    let writing = Mutex::new((Chain::start(key.clone(), opening, &[]).0, tempfile::tempfile().unwrap()));
    let url = format!("{}/v1", upstream.url()).parse().unwrap();
    let access = Access {
        openai: Some(Upstream { url, key: Some("sk-0123456789abcdef".into()) }),
        ..Access::default()
    };
    let reach = Reach { private_hosts: false, private_upstreams: true };
    Gateway::new(Config { access, prices, budget, hosts: [].into(), reach }, Arc::new(Body { key, writing }))
        .unwrap()
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // `cargo test` runs it small, to keep it working.
    let calls = if std::env::args().any(|argument| argument == "--bench") { 500 } else { 2 };
    let tokens = Tokens { input: 100, output: WORDS as u64, ..Tokens::default() };
    let say = Say { text: "word ".repeat(WORDS), tool: None, tokens };
    let upstream = Server::start(move |seen| say.to(seen));
    let (gateway, listener) = (gateway(&upstream), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let bases = [upstream.url(), format!("http://{}/openai", listener.local_addr().unwrap())];
    std::thread::spawn(move || tokio::runtime::Runtime::new().unwrap().block_on(gateway.serve(listener)));
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();

    println!("Medians of {calls} calls. A stream has {WORDS} events. The target is {TARGET:?} added.");
    println!("{:<8}{:<8}{:>10}{:>10}{:>10}{:>7}", "prompt", "reply", "direct", "gateway", "added", "ratio");
    for (size, messages, stream) in
        [("1 kB", 1, false), ("1 kB", 1, true), ("100 kB", 100, false), ("100 kB", 100, true)]
    {
        let message = json!({"role": "user", "content": "let x = \"a line of code\";\n".repeat(34)});
        let request =
            json!({"model": "gpt-5", "messages": vec![message; messages], "stream": stream}).to_string();
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..calls {
            for (base, times) in bases.iter().zip(&mut times) {
                let call = client.post(format!("{base}/v1/chat/completions")).body(request.clone());
                let began = Instant::now();
                call.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
                times.push(began.elapsed());
            }
        }
        let [direct, through] = times.map(|mut times| *times.select_nth_unstable(calls / 2).1);
        let (added, ratio) = (through.saturating_sub(direct), through.div_duration_f64(direct));
        let reply = if stream { "stream" } else { "whole" };
        println!("{size:<8}{reply:<8}{direct:>10.2?}{through:>10.2?}{added:>10.2?}{ratio:>7.2}");
    }
}
