//! A server on loopback that gives set answers in order, and keeps the requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, Sender, channel};

use alloy::primitives::{Address, B256};
use holdback_api::Credentials;
use holdback_client::{Client, Wallet};
use holdback_protocol::escrow::{Deployment, Terms};
use holdback_protocol::sealed::SealingSecret;
use serde_json::{Value, json};

pub const NOW: u64 = 1_700_000_000;

pub struct Heard {
    pub target: String,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Heard {
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
    }

    pub fn credentials(&self) -> Credentials {
        self.header("authorization").parse().unwrap()
    }
}

pub struct Scripted {
    pub client: Client,
    pub verifier: Wallet,
    answers: Sender<String>,
    heard: Receiver<Heard>,
}

impl Scripted {
    pub async fn start() -> Self {
        Self::telling_time(NOW).await
    }

    pub async fn telling_time(time: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let ((answers, script), (hear, heard)) = (channel::<String>(), channel());
        std::thread::spawn(move || {
            for answer in script {
                let mut connection = BufReader::new(listener.accept().unwrap().0);
                let _ = hear.send(read(&mut connection));
                let _ = connection.get_mut().write_all(answer.as_bytes());
            }
        });
        let verifier = Wallet::random();
        let node = json!({
            "windows": holdback_api::Windows::default(),
            "directory": holdback_api::Directory::default(), "levels": [],
            "beacon": holdback_protocol::draw::Beacon::QUICKNET,
            "version": "0", "deployment": deployment(), "first_block": 1, "confirmations": 1,
            "court": Address::ZERO, "arbiters": Address::ZERO, "anchors": Address::ZERO,
            "tickets": Address::ZERO, "tariff": {"verdict": "10000", "grading": "500", "million_gas": "30000"}, "judges": false,
            "verifier": verifier.address(), "sealing_key": SealingSecret::from_seed([1; 32]).public(),
            "receipt_key": "00".repeat(32), "fee": "10000", "embedded": false, "tier": "money", "time": time,
        });
        answers.send(answer("200 OK", node)).unwrap();
        let client = Client::connect(&address.to_string(), Wallet::random()).await.unwrap();
        heard.recv().unwrap();
        Self { client, verifier, answers, heard }
    }

    /// An empty answer drops the connection.
    pub fn will_answer(&self, answers: impl IntoIterator<Item = String>) {
        answers.into_iter().for_each(|answer| self.answers.send(answer).unwrap());
    }

    pub fn heard(&self) -> Vec<Heard> {
        self.heard.try_iter().collect()
    }

    /// A job that the client holds as its provider.
    pub fn job(&self, salt: u8) -> Value {
        let (verifier, provider) = (self.verifier.address(), self.client.address());
        let terms =
            Terms { salt: B256::repeat_byte(salt), verifier, price: 5, attempts: 2, ..Terms::default() };
        json!({
            "id": deployment().job_id(&terms), "state": "accepted", "roles": ["provider"], "terms": terms,
            "public": false, "provider": provider, "payee": provider, "round": 0, "attempts_used": 0,
            "submissions": [], "steps": [],
        })
    }
}

fn deployment() -> Deployment {
    let [escrow, token, treasury, judges, reserve] = [1, 2, 3, 4, 5].map(Address::repeat_byte);
    let (token_name, token_version) = ("USD Coin".into(), "2".into());
    Deployment { chain_id: 8453, escrow, token, token_name, token_version, treasury, judges, reserve }
}

/// `head` is the status, and any headers after it.
pub fn answer(head: &str, body: impl ToString) -> String {
    let body = body.to_string();
    format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

pub fn problem(head: &str, code: &str) -> String {
    answer(
        head,
        json!({ "type": "", "title": "", "status": 0, "code": code, "detail": "why", "hint": "what next" }),
    )
}

fn read(connection: &mut impl BufRead) -> Heard {
    let mut lines = connection.lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let target = lines.next().unwrap().split(' ').nth(1).unwrap().into();
    let headers =
        lines.map(|line| line.split_once(": ").map(|(key, value)| (key.into(), value.into())).unwrap());
    let mut heard = Heard { target, headers: headers.collect(), body: Vec::new() };
    let length = heard.header("content-length").parse().unwrap_or(0);
    connection.take(length).read_to_end(&mut heard.body).unwrap();
    heard
}
