//! Escrowed jobs a second through a node on its embedded chain, grading aside, and the node's peak memory.
//!
//! Each job is posted, funded and accepted, submitted sealed, and settled, over HTTP with signed requests. The baseline
//! sends the same two transactions straight to an embedded chain on the same disk. The same jobs then go through
//! channels, as tickets that are ordered, answered and collected, 100 and then one to a request.

#[path = "../../store/tests/services/mod.rs"]
mod services;
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use alloy::primitives::B256;
use alloy::providers::ProviderBuilder;
use alloy::signers::local::PrivateKeySigner;
use futures_util::future::join_all;
use holdback_api::Task;
use holdback_chain::{Call, FeeRecipients, TestToken, deploy_all, send};
use holdback_client::{Client, Offer, Signer, TicketOffer, Wallet};
use holdback_devchain::DevChain;
use holdback_protocol::escrow::{Acceptance, State, Terms, Verdict};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Consent, Signature, Signed};
use services::peak_megabytes;
use support::process::{Fate, Plan, Supervisor, listen, serve_if_node};
use support::tickets;

const BUYERS: usize = 32;
const CHANNELS: usize = 8;
const PRICE: Amount = Amount::from_units(10_000);

fn main() {
    serve_if_node();
    // `cargo test` runs it small, to keep it working.
    let each = if std::env::args().any(|argument| argument == "--bench") { 200 } else { 1 };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let bare = straight_to_the_chain(each * 5).await;
        let (rate, idle, peak) = through_a_node(each).await;
        println!("| Jobs | Through the node, a second | Straight to the chain | Ratio | Idle memory | Peak memory |");
        println!("|---|---|---|---|---|---|");
        println!("| {} | {rate:.0} | {bare:.0} | {:.2} | {idle} MB | {peak} MB |", BUYERS * each, rate / bare);
        println!("\n| Channel jobs | In a request | A second | To escrowed jobs | Peak memory |\n|---|---|---|---|---|");
        for (rounds, at_once) in [(each.div_ceil(4), each.min(100)), (each * 2, 1)] {
            let (tickets, peak) = through_channels(rounds, at_once).await;
            let jobs = CHANNELS * rounds * at_once;
            println!("| {jobs} | {at_once} | {tickets:.0} | {:.1} | {peak} MB |", tickets / rate);
        }
    });
}

async fn start_node() -> (impl Sized, Supervisor, Client) {
    let (data, (listener, url)) = (tempfile::tempdir().unwrap(), listen());
    let plan =
        Plan { data: data.path().into(), key: PrivateKeySigner::random().to_bytes(), ..Plan::default() };
    let node = Supervisor::start(plan, &listener, |_| Fate::Live);
    ((data, listener), node, Client::connect(&url, Wallet::random()).await.unwrap())
}

fn work() -> String {
    format!("pass{}", "+a line of a patch\n".repeat(200))
}

async fn through_channels(rounds: usize, at_once: usize) -> (f64, u64) {
    let (_kept, node, anyone) = start_node().await;
    let pairs = (0..CHANNELS).map(async |_| {
        let [buyer, provider] = [(); 2].map(|()| anyone.with_signer(Wallet::random()));
        buyer.faucet().await.unwrap();
        (support::pin(&buyer).await, buyer, provider)
    });
    let (pairs, work, start) = (join_all(pairs).await, work(), Instant::now());
    let runs = pairs.iter().map(async |(task, buyer, provider)| {
        let channel = tickets::open(buyer, provider, 90_000_000).await;
        for _ in 0..rounds {
            let ordered =
                tickets::order(buyer, task, &TicketOffer::in_channel(&channel, PRICE), at_once).await;
            tickets::answer(provider, &provider.waiting_tickets(0).await.unwrap(), &work).await;
            assert!(
                tickets::collect(buyer, &ordered)
                    .await
                    .iter()
                    .all(|it| it.work.as_deref() == Some(work.as_bytes()))
            );
        }
        buyer.close_channel(channel.id).await.unwrap();
        let earned = provider.account(provider.address()).await.unwrap().wallet.units();
        assert_eq!(earned, (rounds * at_once) as u128 * PRICE.units() * 97 / 100);
    });
    join_all(runs).await;
    ((CHANNELS * rounds * at_once) as f64 / start.elapsed().as_secs_f64(), peak_megabytes(node.switch.pid()))
}

async fn through_a_node(each: usize) -> (f64, u64, u64) {
    let (_kept, node, provider) = start_node().await;
    let idle = peak_megabytes(node.switch.pid());
    let buyers = (0..BUYERS).map(async |_| {
        let buyer = provider.with_signer(Wallet::random());
        buyer.faucet().await.unwrap();
        (support::pin(&buyer).await, buyer)
    });
    let buyers: Vec<(Task, Client)> = join_all(buyers).await;

    let (work, start) = (work(), Instant::now());
    let runs = buyers.iter().map(async |(task, buyer)| {
        for _ in 0..each {
            let posting =
                support::hiring(buyer, &provider, task, Offer { price: PRICE, ..support::offer() }).await;
            let job = buyer.post(&posting).await.unwrap();
            assert_eq!(support::attempt(&provider, &job, &work).await.0.state, State::Paid);
        }
    });
    join_all(runs).await;
    let (jobs, seconds) = (BUYERS * each, start.elapsed().as_secs_f64());
    let earned = provider.account(provider.address()).await.unwrap().wallet.units();
    assert_eq!(earned, jobs as u128 * PRICE.units() * 97 / 100);
    (jobs as f64 / seconds, idle, peak_megabytes(node.switch.pid()))
}

async fn straight_to_the_chain(jobs: usize) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let devchain = DevChain::open(folder.path()).unwrap();
    let chain = ProviderBuilder::new().wallet(devchain.funded_account()).connect_client(devchain.client());
    let [buyer, provider, verifier] = [(); 3].map(|()| Wallet::random());
    let (token, operator) = (TestToken::deploy(&chain).await.unwrap(), verifier.address());
    let fees = FeeRecipients { treasury: operator, judges: operator };
    let deployment = deploy_all(&chain, token.address(), fees, operator).await.unwrap().deployment;
    token.mint(buyer.address(), Amount::from_units(1 << 40)).await.unwrap();
    let sign = async |wallet: &Wallet, hash| Signature::Key(Signer::sign(wallet, hash).await.unwrap());

    let (now, start) = (holdback_jobs::system_time(), Instant::now());
    for _ in 0..jobs {
        let terms = Terms {
            salt: holdback_jobs::random_bytes().into(),
            buyer: buyer.address(),
            provider: provider.address(),
            verifier: operator,
            price: PRICE.units(),
            verifierFee: support::FEE,
            attempts: 2,
            deadline: now + 3600,
            gradingTime: 3600,
            ..Terms::default()
        };
        let (id, holder) = (deployment.job_id(&terms), terms.provider);
        let consent = Consent::Payment(sign(&buyer, deployment.funding_hash(&terms)).await);
        let message =
            Acceptance { jobId: id, provider: holder, payee: holder, round: 0, expiry: terms.deadline };
        let acceptance =
            Some(Signed { signature: sign(&provider, deployment.signing_hash(&message)).await, message });
        send(&chain, &Call::Fund { consent, acceptance }.message(&deployment, &terms)).await.unwrap();
        let message = Verdict {
            jobId: id,
            provider: holder,
            round: 0,
            attempt: 1,
            passed: true,
            submission: B256::repeat_byte(1),
            submittedAt: now,
            evidence: B256::repeat_byte(2),
            wrappedKey: vec![3; 80].into(),
        };
        let verdict = Signed { signature: sign(&verifier, deployment.signing_hash(&message)).await, message };
        send(&chain, &Call::Settle(verdict).message(&deployment, &terms)).await.unwrap();
    }
    jobs as f64 / start.elapsed().as_secs_f64()
}
