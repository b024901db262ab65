//! What the tests of faults and the benchmark share: a chain behind a faulty proxy, a stand-in for the grader, a node in
//! a process of its own, and an audit of the books.

#![allow(dead_code, reason = "each test binary uses its own part")]

pub mod audit;
pub mod ground;
pub mod process;
#[path = "../../../chain/tests/support/proxy.rs"]
pub mod proxy;
pub mod scripted;
pub mod tickets;

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use alloy::signers::local::PrivateKeySigner;
use holdback_api::{Job, Outcome, Posting, Task};
use holdback_client::{Client, Offer};
use holdback_node::{Rates, Settings};
use holdback_protocol::money::Amount;
use holdback_protocol::trajectory::RunTerms;

/// Not a round number, so that every share is rounded.
pub const PRICE: Amount = Amount::from_units(1_234_567);
pub const FEE: u128 = 10_000;

pub fn settings(data: &Path, wallet: PrivateKeySigner, grader: Arc<scripted::Scripted>) -> Settings {
    let mut settings = Settings::new(data.to_owned(), wallet);
    settings.examiner = Some(grader);
    settings.policy.poll = Duration::from_millis(50);
    settings.policy.faucet.price_max = Amount::from_units(u128::MAX);
    let unlimited = NonZeroU32::new(10_000_000).unwrap();
    settings.rates =
        Rates { requests_per_second: unlimited, costly_per_minute: unlimited, behind_proxy: false };
    settings
}

/// It keeps no connection, since nodes restart.
pub fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).tls_certs_only([]).build().unwrap()
}

pub async fn pin(buyer: &Client) -> Task {
    pin_package(buyer, b"a task").await
}

pub async fn pin_run(buyer: &Client, run: &RunTerms) -> Task {
    pin_package(buyer, &serde_json::to_vec(run).unwrap()).await
}

async fn pin_package(buyer: &Client, bytes: &[u8]) -> Task {
    let package = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(package.path(), bytes).unwrap();
    buyer.pin(package.path()).await.unwrap()
}

pub fn offer() -> Offer {
    Offer { attempts: 2, deadline: 3600, ..Offer::new(PRICE) }
}

/// A job that its provider has accepted beforehand, so that one transaction funds and accepts it.
pub async fn hiring(buyer: &Client, provider: &Client, task: &Task, offer: Offer) -> Posting {
    let terms = buyer.terms(task, &Offer { provider: Some(provider.address()), ..offer }).unwrap();
    let acceptance = provider.acceptance(&terms, 0, None, terms.deadline).await.unwrap();
    Posting { acceptance: Some(acceptance), ..buyer.posting(task.id, terms).await.unwrap() }
}

pub async fn attempt(provider: &Client, job: &Job, work: &str) -> (Job, Outcome) {
    let number = provider.submit(job, work.as_bytes()).await.unwrap().number;
    let (job, submitted) = provider.verdict(job.id, number).await.unwrap();
    let outcome = submitted.outcome.clone().unwrap_or_else(|| panic!("no verdict: {submitted:?}"));
    (job, outcome)
}

/// Polls until `found` gives something.
pub async fn until<T>(what: &str, mut found: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = found().await {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "still waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
