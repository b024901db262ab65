//! Nodes and workers as processes of the real binary, on anvil, PostgreSQL, NATS and an S3 server.
#![allow(dead_code, reason = "the tests and the benchmark each use a part")]

use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;

use holdback_api::{Job, Posting, Task};
use holdback_client::{Client, Offer, Wallet};
use holdback_protocol::money::Amount;
use serde_json::Value;

use crate::services::{Postgres, Server, spare_port};
use crate::support::{Done, run, wait_until};
use crate::world::{CHAIN, Process, World};

/// Not a round number, so that every share is rounded.
pub const PRICE: Amount = Amount::from_units(123_457);
/// Work is a line of shell, which the test runs.
const TASK: &str = r#"title = "Say yes"
source = { repo = "repo", base = "base" }
paths = { writable = ["answer.sh"] }
tests = { command = ["sh", "test.sh"], runner = "exit-code", timeout = "1m" }
"#;

pub struct Cluster {
    pub nodes: Vec<Option<Process>>,
    pub workers: Vec<Option<Process>>,
    ports: Vec<u16>,
    /// It has one node of its own, on SQLite, until [`Cluster::spread`].
    pub world: World,
    pub postgres: Postgres,
    pub nats: Server,
    pub s3: Server,
    pub database: String,
    pub options: &'static str,
    verifier: String,
}

impl Cluster {
    pub fn on_one_machine() -> Self {
        let (world, postgres) = (World::on_anvil_with("--prune-history 200"), Postgres::start());
        fs::remove_dir_all(world.stage.path("repo")).unwrap();
        world.stage.write("repo/answer.sh", "echo no\n");
        world.stage.write("repo/test.sh", "test \"$(sh answer.sh)\" = yes\n");
        world.stage.write("holdback.toml", TASK);
        world.stage.commit_base();
        world.ok("operator", "pack holdback.toml --out task.package");
        let (verifier, database) = (world.address_of("operator"), postgres.url());
        let (nodes, workers, ports) = Default::default();
        Self {
            nodes,
            workers,
            ports,
            world,
            postgres,
            nats: Server::nats(),
            s3: Server::s3(),
            database,
            options: "",
            verifier,
        }
    }

    /// Moves that node's data to the servers, and goes on with these.
    pub fn spread(&mut self, nodes: usize, workers: usize) {
        self.world.stop_node();
        self.ok("node migrate --data data");
        for number in 0..nodes {
            self.ports.push(spare_port());
            self.nodes.push(None);
            self.start_node(number);
        }
        (0..workers).for_each(|_| self.add_worker());
    }

    /// An operator's command, with the keys to the database and the bucket.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.world.command("operator", line);
        command.envs([("HOLDBACK_DATABASE", &*self.database), ("HOLDBACK_BLOBS", "s3://holdback/blobs")]);
        command.envs(self.s3.s3_variables());
        command
    }

    pub fn run(&self, line: &str) -> Done {
        self.command(line).output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Value {
        let done = self.run(&format!("{line} --json"));
        assert_eq!(done.code, Some(0), "{line}: {done:?}");
        done.json()
    }

    fn serving(&self, mut command: Command, name: &str) -> Option<Process> {
        let log = self.world.stage.path(&format!("{name}.log"));
        command.env(
            "HOLDBACK_QUEUE",
            self.nats.nats_url(if name.starts_with("node") { "node" } else { "grader" }),
        );
        command.stderr(File::options().create(true).append(true).open(&log).unwrap());
        let (process, ready) = Process::serving(&mut command, |line| Some(line.into()));
        assert!(ready.is_some(), "{name} ended: {}", fs::read_to_string(log).unwrap());
        Some(process)
    }

    /// Kills the one that runs.
    pub fn start_node(&mut self, number: usize) {
        self.nodes[number] = None;
        let (port, options) = (self.ports[number], self.options);
        let line = format!(
            "serve {CHAIN} --data node{number} --listen 127.0.0.1:{port} --rate 99999 --costly-rate 999999 {options}"
        );
        self.nodes[number] = self.serving(self.command(&line), &format!("node{number}"));
    }

    pub fn add_worker(&mut self) {
        let number = self.workers.len();
        let key = self.world.run("worker", &format!("grader --data worker{number} --show-key")).stdout;
        self.ok(&format!("node admit {key}"));
        self.workers.push(None);
        self.start_worker(number);
        wait_until(|| (0..self.nodes.len()).all(|node| self.metric(node, "workers") > number as u64));
    }

    /// Kills the one that runs. A worker has no wallet, and no key to the database or the bucket.
    pub fn start_worker(&mut self, number: usize) {
        self.workers[number] = None;
        let command = self
            .world
            .command("worker", &format!("grader --data worker{number} --verifier {}", self.verifier));
        self.workers[number] = self.serving(command, &format!("worker{number}"));
    }

    pub fn url(&self, node: usize) -> String {
        format!("http://127.0.0.1:{}", self.ports[node])
    }

    pub fn metric(&self, node: usize, name: &str) -> u64 {
        let text =
            run(Command::new("curl").args(["-sS", "--noproxy", "*", &format!("{}/metrics", self.url(node))]));
        let value =
            text.lines().find_map(|line| line.strip_prefix(&format!("holdback_{name} "))?.parse().ok());
        value.unwrap_or_else(|| panic!("no {name} in {text}"))
    }

    pub async fn pair(&self, buyers_node: &str, providers_node: &str) -> Pair {
        let connect = async |url| {
            Client::connect(url, Wallet::random()).await.unwrap().with_patience(Duration::from_secs(300))
        };
        let (buyer, provider) = (connect(buyers_node).await, connect(providers_node).await);
        buyer.faucet().await.unwrap();
        Pair { task: buyer.pin(&self.world.stage.path("task.package")).await.unwrap(), buyer, provider }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let names = (0..self.nodes.len())
            .map(|it| format!("node{it}"))
            .chain((0..self.workers.len()).map(|it| format!("worker{it}")));
        for name in names.filter(|_| std::thread::panicking()) {
            let log = fs::read_to_string(self.world.stage.path(&format!("{name}.log"))).unwrap_or_default();
            let trouble: Vec<_> = log.lines().filter(|line| !line.contains("\"INFO\"")).collect();
            eprintln!("{name}:\n{}", trouble[trouble.len().saturating_sub(25)..].join("\n"));
        }
    }
}

pub struct Pair {
    pub buyer: Client,
    pub provider: Client,
    task: Task,
}

impl Pair {
    pub async fn hire(&self, attempts: u8) -> Job {
        let offer =
            Offer { provider: Some(self.provider.address()), attempts, deadline: 3600, ..Offer::new(PRICE) };
        let terms = self.buyer.terms(&self.task, &offer).unwrap();
        let acceptance = Some(self.provider.acceptance(&terms, 0, None, terms.deadline).await.unwrap());
        let posting = self.buyer.posting(self.task.id, terms).await.unwrap();
        self.buyer.post(&Posting { acceptance, ..posting }).await.unwrap()
    }

    pub async fn submit(&self, job: &Job, shell: &str) -> u32 {
        let patch = format!("--- a/answer.sh\n+++ b/answer.sh\n@@ -1 +1 @@\n-echo no\n+{shell}\n");
        self.provider.submit(job, patch.as_bytes()).await.unwrap().number
    }

    pub async fn attempt(&self, job: &Job, shell: &str) -> Job {
        self.provider.verdict(job.id, self.submit(job, shell).await).await.unwrap().0
    }
}
