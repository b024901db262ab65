//! Gradings a second with one worker, and with more, on tests that wait for a second and compute nothing.
//!
//! It needs PostgreSQL, NATS and an S3 server. The jobs are funded beforehand, and timed from their submission to
//! their payment. Nothing is graded twice here; `--regrade-rate` adds its share.

#[path = "../tests/node/cluster/rig.rs"]
mod rig;
#[path = "../../store/tests/services/mod.rs"]
mod services;
#[path = "../tests/support/mod.rs"]
mod support;
#[path = "../tests/support/world.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod world;

use std::time::Instant;

use futures_util::future::join_all;
use holdback_protocol::escrow::State;

const JOBS: usize = 48;

fn main() {
    let (mut cluster, runtime) = (rig::Cluster::on_one_machine(), tokio::runtime::Runtime::new().unwrap());
    cluster.options = "--regrade-rate 0";
    cluster.spread(1, 1);
    let (pair, mut alone) = (runtime.block_on(cluster.pair(&cluster.url(0), &cluster.url(0))), None);
    println!(
        "| Workers | Gradings a second | Ratio | The node's peak memory | A worker's |\n|---|---|---|---|---|"
    );
    for workers in [1, 2, 4] {
        while cluster.workers.len() < workers {
            cluster.add_worker();
        }
        let jobs = runtime.block_on(join_all((0..JOBS).map(|_| pair.hire(1))));
        let start = Instant::now();
        let ended = runtime.block_on(join_all(jobs.iter().map(|job| pair.attempt(job, "sleep 1; echo yes"))));
        let rate = JOBS as f64 / start.elapsed().as_secs_f64();
        assert!(ended.iter().all(|job| job.state == State::Paid));
        let [node, worker] = [&cluster.nodes[0], &cluster.workers[0]]
            .map(|it| services::peak_megabytes(it.as_ref().unwrap().0.id()));
        println!(
            "| {workers} | {rate:.2} | {:.2} | {node} MB | {worker} MB |",
            rate / *alone.get_or_insert(rate)
        );
    }
}
