//! Several nodes and workers on real servers.

mod rig;
mod storm;

use std::fs;
use std::time::Duration;

use holdback_protocol::escrow::State;
use serde_json::Value;
use tokio::runtime::Runtime;

use self::rig::Cluster;
use crate::support::{eventually, wait_until};
use crate::world::CHAIN;

#[test]
#[ignore = "needs PostgreSQL, NATS and an S3 server"]
fn a_job_that_keeps_killing_workers_is_parked_and_the_books_survive_their_database_with_all_servers() {
    let (mut cluster, runtime) = (Cluster::on_one_machine(), Runtime::new().unwrap());
    cluster.world.stop_node();
    let early = cluster.run(&format!("serve {CHAIN} --data data --listen 127.0.0.1:0"));
    assert!(early.stderr.contains("node migrate"), "{early:?}");
    cluster.spread(1, 2);
    let mut alone = cluster.command(&format!("serve {CHAIN} --data alone --listen 127.0.0.1:0"));
    let alone = crate::support::Done::from(alone.env_remove("HOLDBACK_DATABASE").output().unwrap());
    assert!(alone.stderr.contains("in use with another database"), "{alone:?}");
    let forgetful = cluster.world.run("operator", &format!("serve {CHAIN} --data data --listen 127.0.0.1:0"));
    assert!(forgetful.stderr.contains("on a server"), "{forgetful:?}");
    let own_chain = cluster.run("serve --wallet operator --data other --listen 127.0.0.1:0");
    assert!(own_chain.stderr.contains("another chain"), "{own_chain:?}");
    let own_blobs =
        cluster.run(&format!("serve {CHAIN} --data other --listen 127.0.0.1:0 --blobs s3://holdback/other"));
    assert!(own_blobs.stderr.contains("does not hold this database's blobs"), "{own_blobs:?}");

    let alerts = include_str!("../../../../../deploy/alerts.yml");
    for name in alerts.split("holdback_").skip(1) {
        cluster.metric(0, name.split([' ', '[']).next().unwrap());
    }

    cluster.nats.kill();
    cluster.start_node(0);
    assert_eq!(cluster.metric(0, "queue_connected"), 0);
    cluster.nats.start();
    wait_until(|| cluster.metric(0, "workers") == 2);

    let pair = runtime.block_on(cluster.pair(&cluster.url(0), &cluster.url(0)));
    let (deadly, mut deaths) = (runtime.block_on(pair.hire(1)), 0);
    runtime.block_on(pair.submit(&deadly, "sleep 4; echo yes"));
    let has_it = |cluster: &Cluster, worker: usize| {
        let orders = fs::read_dir(cluster.world.stage.path(&format!("worker{worker}/scratch"))).unwrap();
        orders.flatten().any(|order| order.path().join("work").exists())
    };
    eventually(|| {
        if let Some(worker) = (0..2).find(|worker| has_it(&cluster, *worker)) {
            cluster.start_worker(worker);
            deaths += 1;
        }
        (cluster.metric(0, "parked_jobs") == 1).then_some(())
    });
    assert_eq!((deaths, cluster.metric(0, "worker_deaths_total")), (4, 4));
    let seen = runtime.block_on(pair.provider.job(deadly.id)).unwrap();
    assert!(
        seen.attempts_used == 0 && seen.submissions[0].note.as_ref().unwrap().contains("undecided"),
        "{seen:#?}"
    );
    let other = runtime.block_on(async { pair.attempt(&pair.hire(1).await, "echo yes").await });
    assert_eq!(other.state, State::Paid);

    assert_eq!(cluster.ok("node graders")["parked"][0], deadly.id.to_string());
    assert_eq!(cluster.run(&format!("node retry {}", other.id)).code, Some(2));
    cluster.ok("node retry");
    // One that is asked to stop gives its order back, which is no death.
    let worker = eventually(|| (0..2).find(|worker| has_it(&cluster, *worker)));
    let stopped = &mut cluster.workers[worker].as_mut().unwrap().0;
    crate::support::run(std::process::Command::new("sh").args(["-c", &format!("kill {}", stopped.id())]));
    assert!(stopped.wait().unwrap().success());
    assert_eq!(runtime.block_on(pair.provider.verdict(deadly.id, 1)).unwrap().0.state, State::Paid);
    assert_eq!((cluster.metric(0, "parked_jobs"), cluster.metric(0, "worker_deaths_total")), (0, 4));
    survives_the_loss_of_its_database(&mut cluster);
}

fn survives_the_loss_of_its_database(cluster: &mut Cluster) {
    let books = &cluster.ok(&format!("node audit {CHAIN}"));
    assert_eq!(books["ended"], 2);
    let same = |other: Value| {
        // An anchor of the log may have made a block since.
        let without_block = |books: &Value| {
            Value::from_iter(books.as_object().unwrap().clone().into_iter().filter(|it| it.0 != "block"))
        };
        assert_eq!(without_block(&other), without_block(books));
    };
    cluster.ok("node backup backup");
    cluster.nodes.fill_with(|| None);
    cluster.world.ok("operator", "node restore backup --data restored");
    same(cluster.world.ok("operator", &format!("node audit --data restored {CHAIN}")));

    cluster.database = cluster.postgres.add_database("rebuilt");
    cluster.options = "--reconcile";
    cluster.start_node(0);
    let is_done = || {
        std::thread::sleep(Duration::from_millis(500));
        cluster.metric(0, "indexed_block") >= books["block"].as_u64().unwrap()
            && cluster.metric(0, "log_backlog") == 0
    };
    wait_until(is_done);
    same(cluster.ok(&format!("node audit {CHAIN}")));
}
