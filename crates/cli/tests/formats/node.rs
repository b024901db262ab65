//! A node on a sample's data folder, at a time that does not depend on today's date.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use alloy::transports::http::reqwest::{self, Method, header, redirect};
use futures_util::future::BoxFuture;
use holdback_api::Credentials;
use holdback_client::{Client, Signer, Wallet};
use holdback_devchain::DevChain;
use holdback_jobs::examiner::{Answer, Examiner, Question};
use holdback_jobs::{Clock, Policy, random_bytes, system_time};
use holdback_node::Settings;
use holdback_protocol::digest::Digest;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::chain::call;
use crate::sample::Sample;

const YEAR_SECONDS: u64 = 366 * 24 * 3600;

/// What another program once posted, with the header that made it good.
#[derive(serde::Deserialize)]
pub struct SavedRequest {
    target: String,
    body: String,
    header: String,
    value: String,
}

pub struct Node {
    pub url: String,
    process: Option<Child>,
    runtime: Runtime,
    http: reqwest::Client,
    /// Opening a keystore is slow on purpose.
    wallets: BTreeMap<String, Wallet>,
}

impl Node {
    /// Both clocks go on from when the sample's node stopped. `holdback serve` cannot do that, so it runs in here.
    pub fn resume(sample: &Sample) -> Self {
        let (stopped_at, started) = (sample.about.stopped_at, Instant::now());
        call(&chain_of(sample), "evm_setNextBlockTimestamp", json!([stopped_at]));
        let (arbiter, reviewers) = (Some(sample.about.arbiter), vec![sample.about.reviewer]);
        let settings = Settings {
            policy: Policy { arbiter, reviewers, poll: Duration::from_millis(100), ..Policy::default() },
            clock: Clock::new(move || stopped_at + started.elapsed().as_secs()),
            examiner: Some(Arc::new(Binary { cache: sample.path("cache") })),
            ..Settings::new(sample.path("data"), sample.wallet("operator").signer())
        };
        let runtime = Runtime::new().unwrap();
        let node = runtime.block_on(holdback_node::Node::open(settings)).unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(node.run(listener, std::future::pending()));
        Self::at(url, None, runtime)
    }

    /// `holdback serve`, when every deadline is over.
    pub fn serve_later(sample: &Sample) -> Self {
        let later = system_time().max(sample.about.stopped_at) + YEAR_SECONDS;
        call(&chain_of(sample), "evm_mine", json!([later]));
        let mut serve =
            sample.command("operator", "serve --data data --listen 127.0.0.1:0 --log error", None);
        let mut process = serve.stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut node = Self::at(String::new(), Some(process), Runtime::new().unwrap());
        let ready: Value = serde_json::from_str(&output.lines().next().expect("it ended").unwrap()).unwrap();
        node.url = ready["url"].as_str().unwrap_or_else(|| panic!("{ready}")).trim_end_matches('/').into();
        node
    }

    fn at(url: String, process: Option<Child>, runtime: Runtime) -> Self {
        let http =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(redirect::Policy::none());
        Self { url, process, runtime, http: http.build().unwrap(), wallets: BTreeMap::new() }
    }

    /// Whether a signed request succeeded, and its answer as it came: the SDK would drop fields that it has lost.
    pub fn send(&mut self, sample: &Sample, user: &str, method: Method, line: &str) -> (bool, Vec<u8>) {
        let (target, body) = line.split_once(' ').unwrap_or((line, ""));
        let (client, wallet) = self.client(sample, user);
        let mut credentials = Credentials {
            account: wallet.address(),
            body: Digest::of(body.as_bytes()).0.into(),
            nonce: random_bytes().into(),
            expires: system_time() + 60,
            signature: Default::default(),
        };
        let message = credentials.request(client.node().verifier, method.as_str(), target, "");
        let signing = wallet.sign(client.deployment().signing_hash(&message));
        credentials.signature = self.runtime.block_on(signing).unwrap();
        let request = self.http.request(method, format!("{}{target}", self.url)).body(body.to_owned());
        let request = request.header(header::CONTENT_TYPE, "application/json");
        self.answer_to(request.header(header::AUTHORIZATION, credentials.to_string()))
    }

    pub fn send_again(&self, SavedRequest { target, body, header, value }: &SavedRequest) -> (bool, Vec<u8>) {
        let request = self.http.post(format!("{}{target}", self.url)).body(body.clone());
        self.answer_to(request.header(header::CONTENT_TYPE, "application/json").header(header, value))
    }

    /// A page of the dashboard, as that user sees it.
    pub fn page(&mut self, sample: &Sample, user: &str, path: &str) -> (bool, Vec<u8>) {
        let (client, _) = self.client(sample, user);
        let signed_in =
            self.runtime.block_on(async { self.http.get(client.sign_in("/").await.unwrap()).send().await });
        let cookie = signed_in.unwrap().headers()[header::SET_COOKIE].clone();
        self.answer_to(self.http.get(format!("{}{path}", self.url)).header(header::COOKIE, cookie))
    }

    fn client(&mut self, sample: &Sample, user: &str) -> (Client, Wallet) {
        let wallet = self.wallets.entry(user.into()).or_insert_with(|| sample.wallet(user)).clone();
        (self.runtime.block_on(Client::connect(&self.url, wallet.clone())).unwrap(), wallet)
    }

    fn answer_to(&self, request: reqwest::RequestBuilder) -> (bool, Vec<u8>) {
        self.runtime.block_on(async {
            let response = request.send().await.unwrap();
            (response.status().is_success(), response.bytes().await.unwrap().into())
        })
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}

/// A node asks its own program to unpack a task, and here that would be this test.
struct Binary {
    cache: PathBuf,
}

impl Examiner for Binary {
    fn ask<'a>(&'a self, folder: &'a Path, question: Question) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let mut command = Command::new(env!("CARGO_BIN_EXE_holdback"));
            command.arg("--examine-for-the-node").arg(folder).env("HOLDBACK_CACHE", &self.cache);
            // It ends its whole group once its input is closed.
            let mut process = command.process_group(0).stdin(Stdio::piped()).spawn().unwrap();
            let mut input = process.stdin.take().unwrap();
            writeln!(input, "{}", json!(question)).unwrap();
            tokio::task::block_in_place(|| process.wait()).unwrap();
            serde_json::from_slice(&std::fs::read(folder.join("answer.json")).unwrap()).unwrap()
        })
    }
}

fn chain_of(sample: &Sample) -> DevChain {
    DevChain::open(&sample.path("data/chain")).unwrap()
}
