//! A node's latency and memory with 1,000,000 stored jobs, beside one with 100,000. `-- postgres` uses PostgreSQL.
//!
//! One real job is run, and its rows are copied under new ids: its file, score, lists and events. One copy in ten keeps
//! its buyer and provider, who then make the calls; the rest go to 1,000 buyers and 100 providers. Blobs, the receipt
//! log and the chain are not copied. The two nodes are called in turns.

#[path = "../../store/tests/services/mod.rs"]
mod services;
#[path = "../tests/support/mod.rs"]
mod support;

use std::pin::pin;
use std::time::Instant;

use alloy::primitives::{Address, B256, U256, keccak256};
use alloy::signers::local::PrivateKeySigner;
use futures_util::TryStreamExt;
use holdback_api::{Job, Search, Task};
use holdback_client::{Client, EventFilter, JobView, Wallet};
use holdback_protocol::escrow::{State, Terms};
use services::{Postgres, peak_megabytes};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};
use support::process::{Fate, Plan, Supervisor, listen, serve_if_node};

const ROUNDS: usize = 101;
const CALLS: [&str; 9] = [
    "One job",
    "The newest 200 of a buyer's jobs",
    "Its jobs in a rare state",
    "One job's events",
    "A receipt",
    "A provider's reputation",
    "A search",
    "`/metrics`",
    "A new job, from posting to payment",
];

struct Aged {
    node: Supervisor,
    buyer: Client,
    provider: Client,
    newcomer: (Client, Client, Task),
    job: Job,
    jobs: u64,
    start_seconds: f64,
    bytes: i64,
    _kept: (tempfile::TempDir, std::net::TcpListener),
}

fn main() {
    serve_if_node();
    let has = |word: &str| std::env::args().any(|argument| argument == word);
    // `cargo test` runs it small, to keep it working.
    let (few, postgres) = (if has("--bench") { 100_000 } else { 100 }, has("postgres").then(Postgres::start));
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let database = |name| postgres.as_ref().map(|server| server.add_database(name));
        let nodes = [Aged::new(few, database("few")).await, Aged::new(10 * few, database("many")).await];
        let row = |name: &str, [few, many]: [f64; 2]| {
            println!("| {name} | {few:.2} | {many:.2} | {:.2} |", many / few)
        };
        println!(
            "| Median, in ms | {} jobs | {} jobs | Ratio |\n|---|---|---|---|",
            nodes[0].jobs, nodes[1].jobs
        );
        for (call, name) in CALLS.iter().enumerate() {
            let mut times = [Vec::new(), Vec::new()];
            for (round, side) in (0..ROUNDS).flat_map(|round| [(round, 0), (round, 1)]) {
                let start = Instant::now();
                nodes[side].call(call, round as u64).await;
                times[side].push(start.elapsed().as_secs_f64() * 1000.0);
            }
            row(name, times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1));
        }
        row("Peak memory, in MB", nodes.each_ref().map(|aged| peak_megabytes(aged.node.switch.pid()) as f64));
        row("From the start to the first reputation, in s", nodes.each_ref().map(|aged| aged.start_seconds));
        row("The database, in GB", nodes.each_ref().map(|aged| aged.bytes as f64 / 1e9));
    });
}

impl Aged {
    async fn new(jobs: u64, database: Option<String>) -> Self {
        let (data, (listener, url)) = (tempfile::tempdir().unwrap(), listen());
        let file = format!("sqlite://{}/holdback.db", data.path().display());
        let plan = Plan {
            data: data.path().into(),
            key: PrivateKeySigner::random().to_bytes(),
            database,
            ..Plan::default()
        };
        let node = Supervisor::start(plan.clone(), &listener, |_| Fate::Live);
        let anyone = Client::connect(&url, Wallet::random()).await.unwrap();
        let ((buyer, provider, task), newcomer) = (parties(&anyone).await, parties(&anyone).await);
        let job = whole_job(&buyer, &provider, &task).await;
        let is_scored = async || buyer.reputation(provider.address()).await.unwrap().categories.pop();
        support::until("its score", is_scored).await;
        drop(node);

        sqlx::any::install_default_drivers();
        let mut connection = AnyConnection::connect(plan.database.as_ref().unwrap_or(&file)).await.unwrap();
        let bytes = multiply(&mut connection, &buyer, &job, jobs, plan.database.is_some()).await;
        connection.close().await.unwrap();
        let (start, node) = (Instant::now(), Supervisor::start(plan, &listener, |_| Fate::Live));
        let patient = buyer.with_patience(std::time::Duration::from_secs(600));
        assert_eq!(patient.reputation(provider.address()).await.unwrap().categories[0].passed, jobs / 10 + 1);
        let start_seconds = start.elapsed().as_secs_f64();
        Self { node, buyer, provider, newcomer, job, jobs, start_seconds, bytes, _kept: (data, listener) }
    }

    async fn call(&self, call: usize, round: u64) {
        let Self { buyer, provider, job, .. } = self;
        let own = || buyer.deployment().job_id(&copy_of(&job.terms, (round * 7919 % (self.jobs / 10)) * 10));
        let first = async |state| pin!(buyer.jobs(JobView::Buyer, state)).try_next().await.unwrap();
        match call {
            0 => assert_eq!(buyer.job(own()).await.unwrap().state, State::Paid),
            1 => assert!(first(None).await.is_some()),
            2 => assert!(first(Some(State::Funded)).await.is_none()),
            3 => {
                let mut events =
                    buyer.events(EventFilter { after: None, subject: Some(own()), follow: false });
                assert!(events.next().await.unwrap().is_some());
            }
            4 => drop(buyer.receipt_file(job.id, None).await.unwrap()),
            5 => drop(buyer.reputation(provider.address()).await.unwrap()),
            6 => drop(buyer.search(&Search::default()).await.unwrap()),
            7 => {
                let asked = support::http().get(format!("{}/metrics", buyer.url())).send().await;
                asked.unwrap().error_for_status().unwrap();
            }
            _ => drop(whole_job(&self.newcomer.0, &self.newcomer.1, &self.newcomer.2).await),
        }
    }
}

async fn parties(anyone: &Client) -> (Client, Client, Task) {
    let [buyer, provider] = [(); 2].map(|()| anyone.with_signer(Wallet::random()));
    for _ in 0..2 {
        buyer.faucet().await.unwrap();
    }
    let task = support::pin(&buyer).await;
    (buyer, provider, task)
}

async fn whole_job(buyer: &Client, provider: &Client, task: &Task) -> Job {
    let job = buyer.post(&support::hiring(buyer, provider, task, support::offer()).await).await.unwrap();
    support::attempt(provider, &job, "pass").await.0
}

fn copy_of(terms: &Terms, number: u64) -> Terms {
    let other =
        |role: &str, among: u64| Address::from_word(keccak256(format!("{role} {}", number / 10 % among)));
    let terms = Terms { salt: B256::from(U256::from(number)), ..terms.clone() };
    if number.is_multiple_of(10) {
        terms
    } else {
        Terms { buyer: other("buyer", 1000), provider: other("provider", 100), ..terms }
    }
}

/// Returns the database's size.
async fn multiply(
    connection: &mut AnyConnection,
    client: &Client,
    job: &Job,
    count: u64,
    is_postgres: bool,
) -> i64 {
    let mut run = async |sql: String| connection.execute(AssertSqlSafe(sql)).await.map(drop).unwrap();
    run(match is_postgres {
        true => "SET work_mem = '1GB'".into(),
        false => "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -4000000".into(),
    })
    .await;
    run("CREATE TEMP TABLE copies (n BIGINT, new_id TEXT, salt TEXT, buyer TEXT, provider TEXT, up TEXT, down TEXT)".into()).await;
    for numbers in (0..count).collect::<Vec<_>>().chunks(5000) {
        let row = |n: &u64| {
            let terms = copy_of(&job.terms, *n);
            let (id, Terms { salt, buyer, provider, .. }) = (client.deployment().job_id(&terms), terms);
            let (up, down) = (format!("{n:014x}{:.16}", format!("{id:x}")), u64::MAX - 1000 - n);
            format!(
                "({n}, '{id}', '{salt}', '{buyer:x}', '{provider:x}', '{up}', '{down:016x}{}')",
                &up[14..]
            )
        };
        run(format!("INSERT INTO copies VALUES {}", numbers.iter().map(row).collect::<Vec<_>>().join(",")))
            .await;
    }
    let (id, Terms { salt, buyer, provider, .. }) = (job.id, &job.terms);
    let parties =
        |column: &str| format!("replace(replace({column}, '{buyer:x}', buyer), '{provider:x}', provider)");
    let body = format!("replace(replace({}, '{id}', new_id), '{salt}', salt)", parties("body"));
    let block = format!("\"block\":{},", job.steps.last().unwrap().block);
    for statement in [
        format!("CREATE TEMP TABLE one_record AS SELECT * FROM records WHERE id = '{id}'"),
        format!("CREATE TEMP TABLE one_shelf AS SELECT * FROM shelves WHERE id = '{id}'"),
        format!("CREATE TEMP TABLE one_event AS SELECT * FROM events WHERE subject = '{id}' AND account <> 'testified'"),
        format!(
            "INSERT INTO records SELECT kind, new_id, version, state, block, due_at, work_at, lane, holder, 0,
             CASE kind WHEN 'score' THEN replace({body}, '{block}', '\"block\":' || (1000 + n) || ',') ELSE {body} END
             FROM copies CROSS JOIN one_record"
        ),
        format!(
            "INSERT INTO shelves SELECT {}, CASE WHEN shelf LIKE 'merited/%' THEN down ELSE up END, kind, new_id
             FROM copies CROSS JOIN one_shelf ORDER BY 1, 2",
            parties("shelf")
        ),
        format!(
            "INSERT INTO events SELECT {}, sequence + 100 * (n + 1), new_id, kind, time FROM copies CROSS JOIN one_event ORDER BY 1, 2",
            parties("account")
        ),
        format!("UPDATE event_counter SET value = value + 100 * {count} + 100"),
        format!("UPDATE tallies SET total = total + {count} WHERE state = 'paid'"),
    ] {
        run(statement).await;
    }
    // PostgreSQL does this by itself within minutes.
    if is_postgres {
        run("VACUUM ANALYZE".into()).await;
    }
    let size = match is_postgres {
        true => "SELECT pg_database_size(current_database())",
        false => "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()",
    };
    sqlx::query_scalar(size).fetch_one(connection).await.unwrap()
}
