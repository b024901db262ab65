//! Jobs funded and settled each second through the relayer, the indexer and the embedded chain on disk, beside
//! the same jobs sent one transaction at a time. Then what a transaction leaves behind, and the time to restart.
//!
//! `cargo bench -p holdback-chain --bench relay`

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use alloy::primitives::{Address, B256, keccak256};
use alloy::providers::{Provider, ProviderBuilder};
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use holdback_chain::index::{Cursor, Indexer, Reading};
use holdback_chain::relay::{Outbox, Outgoing, Progress, RelayPolicy, Relayer};
use holdback_chain::{Call, Escrow, Event, FeeRecipients, Message, TestToken};
use holdback_devchain::{CHAIN_ID, DevChain};
use holdback_protocol::escrow::{Acceptance, Deployment, State, Terms, Verdict};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Consent, Signature, Signed};

const ROUNDS: usize = 10;
const RELAYED_JOBS: usize = 400;
const DIRECT_JOBS: usize = 50;

#[derive(Default)]
struct Queue(Mutex<BTreeMap<String, Outgoing>>);

impl Outbox for Queue {
    type Error = Infallible;

    async fn unfinished(&self, limit: usize) -> Result<Vec<Outgoing>, Infallible> {
        let queue = self.0.lock().unwrap();
        let waiting = queue.values().filter(|outgoing| outgoing.flight.is_none()).take(limit);
        Ok(queue.values().filter(|outgoing| outgoing.flight.is_some()).chain(waiting).cloned().collect())
    }

    async fn record(&self, changes: Vec<(String, Progress)>) -> Result<(), Infallible> {
        let mut queue = self.0.lock().unwrap();
        for (id, progress) in changes {
            match progress {
                Progress::Signed(flight) => queue.get_mut(&id).unwrap().flight = Some(flight),
                Progress::Mined { .. } => drop(queue.remove(&id)),
                other => panic!("{other:?}"),
            }
        }
        Ok(())
    }
}

struct Parties {
    deployment: Deployment,
    deadline: u64,
    keys: [PrivateKeySigner; 3],
    jobs_made: u64,
}

impl Parties {
    /// The fundings of `count` new jobs, and their verdicts.
    fn jobs(&mut self, count: usize) -> [Vec<Message>; 2] {
        let (fundings, verdicts) = (0..count).map(|_| self.job()).unzip();
        [fundings, verdicts]
    }

    fn job(&mut self) -> (Message, Message) {
        self.jobs_made += 1;
        let (deployment, [buyer, provider, verifier]) = (&self.deployment, &self.keys);
        let sign = |key: &PrivateKeySigner, hash: B256| {
            Signature::Key(key.sign_hash_sync(&hash).unwrap().as_bytes().into())
        };
        let terms = Terms {
            work: keccak256("work"),
            salt: keccak256(self.jobs_made.to_be_bytes()),
            buyer: buyer.address(),
            provider: provider.address(),
            verifier: verifier.address(),
            price: 1_000_000,
            verifierFee: 10_000,
            attempts: 1,
            deadline: self.deadline,
            gradingTime: 3_600,
            ..Terms::default()
        };
        let (id, payee) = (deployment.job_id(&terms), terms.provider);
        let acceptance = Acceptance { jobId: id, provider: payee, payee, round: 0, expiry: terms.deadline };
        let verdict = Verdict {
            jobId: id,
            provider: payee,
            round: 0,
            attempt: 1,
            passed: true,
            submission: keccak256("patch"),
            submittedAt: terms.deadline,
            evidence: keccak256("evidence"),
            wrappedKey: [7; 81].into(),
        };
        let acceptance =
            Signed { signature: sign(provider, deployment.signing_hash(&acceptance)), message: acceptance };
        let verdict =
            Signed { signature: sign(verifier, deployment.signing_hash(&verdict)), message: verdict };
        let consent = Consent::Payment(sign(buyer, deployment.funding_hash(&terms)));
        let fund = Call::Fund { consent, acceptance: Some(acceptance) };
        (fund.message(deployment, &terms), Call::Settle(verdict).message(deployment, &terms))
    }
}

#[tokio::main]
async fn main() {
    let folder = tempfile::tempdir().unwrap();
    run_jobs(folder.path()).await;
    let with_checkpoint = seconds_to_open(folder.path());
    fs::remove_file(folder.path().join("checkpoint")).unwrap();
    let without = seconds_to_open(folder.path());
    println!(
        "restart: {with_checkpoint:.3} s; with no checkpoint {without:.3} s; ratio {:.2}",
        with_checkpoint / without
    );
}

async fn run_jobs(folder: &Path) {
    let chain = DevChain::open(folder).unwrap();
    let wallet =
        ProviderBuilder::new().wallet(chain.funded_account()).connect_client(chain.client()).erased();
    let token = TestToken::deploy(wallet.clone()).await.unwrap();
    let [treasury, judges] = [1, 2].map(Address::repeat_byte);
    let escrow = Escrow::deploy(wallet.clone(), token.address(), FeeRecipients { treasury, judges });
    let escrow = escrow.await.unwrap();
    let keys = [(); 3].map(|()| PrivateKeySigner::random());
    token.mint(keys[0].address(), Amount::from_units(1 << 60)).await.unwrap();
    let deadline = escrow.block_time().await.unwrap() + 86_400;
    let mut parties = Parties { deployment: escrow.deployment().clone(), deadline, keys, jobs_made: 0 };
    let relayer = Relayer::new(chain.provider(), chain.funded_account(), CHAIN_ID, RelayPolicy::default());
    let indexer = Indexer::new(chain.provider(), vec![parties.deployment.escrow], 1);

    let (mut relayed, mut direct, mut memory) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let cursor = Cursor::before(wallet.get_block_number().await.unwrap() + 1);
        let (jobs, start) = (parties.jobs(RELAYED_JOBS), Instant::now());
        assert_eq!(relay(&relayer, &indexer, cursor, jobs).await, RELAYED_JOBS);
        relayed.push(RELAYED_JOBS as f64 / start.elapsed().as_secs_f64());

        let (jobs, start) = (parties.jobs(DIRECT_JOBS), Instant::now());
        for message in jobs.concat() {
            holdback_chain::send(&wallet, &message).await.unwrap();
        }
        direct.push(DIRECT_JOBS as f64 / start.elapsed().as_secs_f64());
        memory.push(resident_bytes());
    }
    let (relayed, direct) = (median(relayed), median(direct));
    println!(
        "jobs/s: {relayed:.0} relayed and indexed; {direct:.0} sent one by one; ratio {:.2}",
        relayed / direct
    );
    let per_round = 2 * (RELAYED_JOBS + DIRECT_JOBS) as u64;
    println!(
        "{} transactions, each adding {} bytes of memory and {} of journal; {} MB resident",
        per_round * ROUNDS as u64,
        memory[ROUNDS - 1].saturating_sub(memory[1]) / (per_round * (ROUNDS as u64 - 2)),
        fs::metadata(folder.join("journal")).unwrap().len() / (per_round * ROUNDS as u64),
        memory[ROUNDS - 1] / 1_000_000,
    );
}

/// Returns how many jobs the indexer saw paid.
async fn relay(
    relayer: &Relayer<impl Provider>,
    indexer: &Indexer<impl Provider>,
    mut cursor: Cursor,
    jobs: [Vec<Message>; 2],
) -> usize {
    let mut paid = 0;
    for messages in jobs {
        let outgoing = messages.into_iter().zip(0..).map(|(message, number)| {
            (number.to_string(), Outgoing { id: number.to_string(), message, flight: None })
        });
        let queue = Queue(Mutex::new(outgoing.collect()));
        while relayer.tick(&queue, 0).await.unwrap() {
            if let Reading::Advanced { cursor: next, events } = indexer.read(&cursor).await.unwrap().1 {
                paid += events
                    .iter()
                    .filter(|logged| matches!(logged.event, Event::Moved { state: State::Paid, .. }))
                    .count();
                cursor = next;
            }
        }
    }
    paid
}

fn seconds_to_open(folder: &Path) -> f64 {
    let start = Instant::now();
    let _chain = DevChain::open(folder).unwrap();
    start.elapsed().as_secs_f64()
}

fn resident_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
    kilobytes.unwrap().parse::<u64>().unwrap() * 1024
}

fn median(mut rates: Vec<f64>) -> f64 {
    rates.sort_by(f64::total_cmp);
    rates[rates.len() / 2]
}
