//! The official Python clients.

use std::process::Command;

use holdback_gateway::{Config, Halt};

use crate::run::{Bill, KEY, Run, config, hello, usd};
use crate::server::Server;

const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.tools/clients/bin/python3");

#[tokio::test]
async fn metered_usage_is_what_the_official_clients_report() {
    let upstream = Server::start(hello);
    // As an allowed host, the upstream's name is sent to the proxy.
    let named = format!("localhost:{}", upstream.address.port());
    let mut config = Config { budget: Some(usd("5")), hosts: [named.clone()].into(), ..config(&upstream) };
    config.access.openai.as_mut().unwrap().url = format!("http://{named}/v1").parse().unwrap();
    let run = Run::start(config);
    let ca_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&ca_file, run.gateway.ca_pem()).unwrap();
    let environment = run.gateway.env(run.port, ca_file.path());
    assert!(environment.values().all(|value| !value.contains(KEY)));

    let mut python = Command::new(PYTHON);
    python
        .args(["-c", include_str!("clients.py"), &format!("https://{named}/v1")])
        .env_clear()
        .envs(environment);
    let output =
        tokio::task::spawn_blocking(move || python.output()).await.unwrap().expect("run scripts/tools");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let reported: Vec<[u64; 5]> = serde_json::from_slice(&output.stdout).unwrap();
    let counts = |Bill { usage, estimated, .. }| {
        assert!(!estimated);
        let written = usage.cache_write + usage.cache_write_long;
        [usage.prompt(), usage.cached_input, written, usage.completion(), usage.reasoning]
    };
    assert_eq!(run.bills().into_iter().map(counts).collect::<Vec<_>>(), reported);
    assert_eq!((reported.len(), upstream.seen().len()), (10, 10));
    assert_eq!(run.refusals(), ["way_out", "way_out", "way_out", "over_budget"]);
    assert_eq!(run.gateway.halt(), Some(Halt::OverBudget));
}
