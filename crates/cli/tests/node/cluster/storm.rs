//! A thousand jobs, really graded, while every process is killed in turn. `JOBS` and `SEED` change it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use alloy::primitives::{Address, B256, keccak256};
use alloy::providers::{Provider, ProviderBuilder};
use alloy::rpc::types::Filter;
use futures_util::future::join_all;
use holdback_protocol::escrow::State;
use serde_json::Value;

use super::rig::{Cluster, PRICE, Pair};
use crate::world::{CHAIN, FEE, PURSE};

const PAIRS: usize = 40;
const OUTAGE: Duration = Duration::from_secs(1);
/// For any job to end. A silent leader is waited for half a minute.
const STALL_MAX: Duration = Duration::from_secs(240);

#[derive(Clone, Copy, Debug)]
enum Fault {
    Node(usize),
    /// Both lose their data folders, so that neither is the leader that it was.
    FreshNodes,
    Worker(usize),
    Postgres,
    Nats,
    NatsWithItsDisk,
    S3,
}

impl Fault {
    fn all(seed: u64) -> Vec<Self> {
        use Fault::*;
        let round = [Node(0), Node(1), Worker(0), Worker(1), Worker(2), Postgres, Nats, S3];
        let mut faults: Vec<_> =
            round.repeat(3).into_iter().chain([FreshNodes, NatsWithItsDisk]).enumerate().collect();
        faults.sort_by_key(|(number, _)| keccak256(format!("{seed} {number}")));
        faults.into_iter().map(|(_, fault)| fault).collect()
    }

    fn strike(self, cluster: &mut Cluster) {
        let wipe = |folder: &std::path::Path| std::fs::remove_dir_all(folder).unwrap();
        match self {
            Self::Node(number) => cluster.start_node(number),
            Self::Worker(number) => cluster.start_worker(number),
            Self::FreshNodes => (0..2).for_each(|number| {
                cluster.nodes[number] = None;
                wipe(&cluster.world.stage.path(&format!("node{number}")));
                cluster.start_node(number);
            }),
            Self::Postgres => cluster.postgres.crash(OUTAGE),
            Self::Nats | Self::NatsWithItsDisk | Self::S3 => {
                let server = if let Self::S3 = self { &mut cluster.s3 } else { &mut cluster.nats };
                server.kill();
                matches!(self, Self::NatsWithItsDisk).then(|| wipe(&server.folder().join("jetstream")));
                std::thread::sleep(OUTAGE);
                server.start();
            }
        }
    }
}

/// A job, whether it was paid, and its attempts.
type Ended = (B256, bool, u64);

async fn one_job(pair: &Pair, number: usize) -> Ended {
    let works: &[&str] = match number % 10 {
        0 => &["echo maybe"],
        1 => &["echo maybe", "echo yes"],
        _ => &["echo yes"],
    };
    let mut job = pair.hire(works.len() as u8).await;
    for work in works {
        job = pair.attempt(&job, work).await;
    }
    let is_paid = works.contains(&"echo yes");
    let expected = (if is_paid { State::Paid } else { State::Refunded }, works.len());
    assert_eq!((job.state, job.attempts_used.into()), expected, "{job:#?}");
    (job.id, is_paid, works.len() as u64)
}

#[test]
#[ignore = "needs PostgreSQL, NATS and an S3 server"]
fn a_thousand_jobs_end_once_and_the_books_balance_with_all_servers() {
    let number = |name, usual| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let (jobs, seed) = (number("JOBS", 1000) as usize, number("SEED", 1));
    let (mut cluster, runtime) = (Cluster::on_one_machine(), tokio::runtime::Runtime::new().unwrap());
    let early = runtime.block_on(cluster.pair(&cluster.world.node_url, &cluster.world.node_url));
    let before_the_move = runtime.block_on(one_job(&early, 1));
    cluster.spread(2, 3);
    let urls = [cluster.url(0), cluster.url(1)];
    let pairs =
        runtime.block_on(join_all((0..PAIRS).map(|it| cluster.pair(&urls[it % 2], &urls[it / 2 % 2]))));

    let (taken, ended, start) =
        (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)), Instant::now());
    let runs = pairs.into_iter().map(|pair| {
        let (taken, ended, mut own) = (taken.clone(), ended.clone(), Vec::new());
        runtime.spawn(async move {
            while let Some(number) = Some(taken.fetch_add(1, SeqCst)).filter(|number| *number < jobs) {
                own.push(one_job(&pair, number).await);
                ended.fetch_add(1, SeqCst);
            }
            (pair, own)
        })
    });
    let (runs, faults): (Vec<_>, _) = (runs.collect(), Fault::all(seed));
    let wait_for = |count: usize| {
        let since = Instant::now();
        while ended.load(SeqCst) < count && !runs.iter().all(|run| run.is_finished()) {
            assert!(since.elapsed() < STALL_MAX, "seed {seed}: only {} jobs have ended", ended.load(SeqCst));
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    for (number, fault) in (1..).zip(&faults) {
        wait_for(jobs * number / (faults.len() + 3));
        fault.strike(&mut cluster);
    }
    wait_for(jobs);
    let mut runs: Vec<(Pair, Vec<Ended>)> =
        runtime.block_on(join_all(runs)).into_iter().map(Result::unwrap).collect();
    println!("seed {seed}: {jobs} jobs and {} faults in {:.0?}", faults.len(), start.elapsed());
    runs.push((early, vec![before_the_move]));
    for process in cluster.nodes.iter_mut().chain(&mut cluster.workers).flatten() {
        assert!(process.0.try_wait().unwrap().is_none(), "a process has ended by itself");
    }

    runtime.block_on(each_ended_once(&cluster, &runs));
    let (fees, shares) = each_party_has_its_due(&cluster, &runs);
    let books = cluster.ok(&format!("node audit {CHAIN}"));
    let expected = serde_json::json!([jobs + 1, jobs + 1, "0", fees.to_string(), shares.to_string(), []]);
    assert_eq!(
        Value::from(
            ["jobs", "ended", "held", "to_verifier", "to_shares", "notes"].map(|it| books[it].clone())
        ),
        expected
    );
    assert_eq!(books["graded_by"].as_object().unwrap().len(), 3);
}

/// By the chain's own logs.
async fn each_ended_once(cluster: &Cluster, runs: &[(Pair, Vec<Ended>)]) {
    let chain = ProviderBuilder::new().connect_http(cluster.world.rpc_url.parse().unwrap());
    let ends = ["Refunded(bytes32,bytes32)", "Paid(bytes32,bytes32)"].map(keccak256);
    let escrow: Address = cluster.world.deployed("escrow").parse().unwrap();
    let mut logged = BTreeMap::<B256, Vec<bool>>::new();
    for log in chain
        .get_logs(&Filter::new().address(escrow).event_signature(ends.to_vec()).from_block(0))
        .await
        .unwrap()
    {
        logged.entry(log.topics()[1]).or_default().push(log.topics()[0] == ends[1]);
    }
    let expected = runs.iter().flat_map(|(_, jobs)| jobs).map(|(id, is_paid, _)| (*id, vec![*is_paid]));
    assert_eq!(logged, expected.collect());
}

/// By the token's own balances. Returns the fees and the shares, which are all that the escrow may still hold.
fn each_party_has_its_due(cluster: &Cluster, runs: &[(Pair, Vec<Ended>)]) -> (u64, u64) {
    let (price, (mut fees, mut shares)) = (PRICE.units() as u64, (0, 0));
    let share: u64 = [25, 3, 2].map(|per_mille| price * per_mille / 1000).iter().sum();
    for (Pair { buyer, provider, .. }, jobs) in runs {
        let paid = jobs.iter().filter(|job| job.1).count() as u64;
        let own_fees = FEE * jobs.iter().map(|job| job.2).sum::<u64>();
        let balances = [buyer, provider].map(|party| cluster.world.units_of(&party.address().to_string()));
        assert_eq!(balances, [PURSE - paid * price - own_fees, paid * (price - share)]);
        (fees, shares) = (fees + own_fees, shares + paid * share);
    }
    assert_eq!(cluster.world.units_of(&cluster.world.deployed("escrow")), fees + shares);
    (fees, shares)
}
