//! An anvil process on a loopback port of its own.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use alloy::rpc::client::RpcClient;
use alloy::transports::http::reqwest;

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../contracts/node_modules/.native/anvil");

pub struct Anvil {
    process: Child,
    pub address: String,
}

impl Anvil {
    pub fn start() -> Self {
        Self::with_chain_id(31337)
    }

    pub fn with_chain_id(id: u64) -> Self {
        let process = Command::new(PROGRAM)
            .args(["--host", "127.0.0.1", "--port", "0", "--accounts", "1", "--chain-id", &id.to_string()])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| {
                panic!("cannot start {PROGRAM}: {error}\n\nhint: `scripts/contracts bin-dir` installs it")
            });
        let mut anvil = Self { process, address: String::new() };
        let mut output = BufReader::new(anvil.process.stdout.take().unwrap());
        anvil.address = (&mut output)
            .lines()
            .find_map(|line| line.unwrap().strip_prefix("Listening on ").map(String::from))
            .expect("anvil ended before it listened");
        // It logs every request, and would stall on a full pipe.
        std::thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        anvil
    }

    pub fn client(&self) -> RpcClient {
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        RpcClient::new_http_with_client(http, format!("http://{}", self.address).parse().unwrap())
            .with_poll_interval(Duration::from_millis(10))
    }
}

impl Drop for Anvil {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
