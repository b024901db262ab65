//! The receipt log holds each receipt once and never forks, whatever is lost or undone.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use alloy::primitives::hex;
use alloy::providers::Provider;
use holdback_api::{Job, Log};
use holdback_chain::anchors;
use holdback_client::{Error, LogReader};
use holdback_jobs::Anchoring;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::State;
use holdback_protocol::log::{Entry, Head};
use serde_json::json;

use crate::support::audit::logged_once;
use crate::support::proxy::Fault;
use crate::support::{self, attempt, until};
use crate::world::World;

impl World {
    async fn anchoring_in_twos() -> Self {
        Self::adjusted(1, |settings| settings.policy.anchoring.entries = 2).await
    }

    async fn paid_job(&self) -> Job {
        attempt(&self.provider, &self.hire(support::offer()).await, "pass").await.0
    }

    /// A batch of its own, after which the log has this size.
    async fn logged_job(&self, size: u64) -> Job {
        let job = self.paid_job().await;
        self.log_has(|log| log.size == size).await;
        job
    }

    async fn log_has(&self, wanted: impl Fn(&Log) -> bool) -> Log {
        until("the log", async || self.buyer.log().await.ok().filter(&wanted)).await
    }

    async fn anchored(&self) -> Head {
        anchors::latest(&self.direct, self.deployed.anchors, self.verifier.address()).await.unwrap()
    }

    async fn sees_the_log_stopped(&self) {
        let is_stopped = |error: &Error| error.code() == "log_stopped";
        until("the log to stop", async || self.buyer.log().await.err().filter(is_stopped)).await;
    }

    fn batch(&self, number: u64) -> PathBuf {
        let hash =
            hex::encode(Digest::of(format!("log/{}/{number}", self.buyer.log_key().name()).as_bytes()).0);
        self.path("blobs").join(&hash[..2]).join(&hash[2..])
    }
}

async fn size(reader: &mut LogReader) -> u64 {
    reader.checkpoint().await.unwrap().head().size
}

fn set_aside(file: &Path) -> impl FnOnce() + use<> {
    let (file, bytes) = (file.to_owned(), fs::read(file).unwrap());
    fs::remove_file(&file).unwrap();
    move || fs::write(file, bytes).unwrap()
}

#[tokio::test]
async fn checkpoints_are_anchored_by_size_and_by_time_and_never_without_news() {
    let mut world = World::anchoring_in_twos().await;
    let failed = attempt(&world.provider, &world.hire(support::offer()).await, "fail").await.0;
    let log = world.log_has(|log| log.size == 1).await;
    assert!(log.anchored == 0 && log.anchor_due.unwrap() > holdback_jobs::system_time() + 3000);
    let copies =
        [&world.buyer, &world.provider].map(async |party| party.receipt(failed.id, None).await.unwrap());
    let [withheld, whole] = <[_; 2]>::try_from(futures_util::future::join_all(copies).await).unwrap();
    assert!(withheld.verified.receipt.evidence().is_none() && whole.verified.receipt.evidence().is_some());

    attempt(&world.provider, &failed, "pass").await;
    assert_eq!(world.log_has(|log| log.anchored == 2).await.anchor_due, None);
    let first = world.anchored().await;
    world.logged_job(3).await;
    world.stage.adjust =
        |settings| settings.policy.anchoring = Anchoring { entries: 1000, after: Duration::from_secs(1) };
    world.stage.restart();
    world.log_has(|log| log.anchored == 3).await;

    // An endpoint that searches few blocks at once still shows the first anchor, which both copies' proofs lead to.
    world.mine(200);
    world.logged_job(4).await;
    world.log_has(|log| log.anchored == 4).await;
    world.proxy.always("eth_getLogs", Fault::CapLogs { blocks: 20, results: 100 });
    let capped = alloy::providers::ProviderBuilder::new().connect_client(world.proxy.client());
    for copy in [withheld, whole] {
        let proof = world.buyer.log_reader(None).proof(&copy.verified.receipt).await.unwrap().unwrap();
        assert_eq!((proof.index, proof.checkpoint.head()), (0, first));
    }
    let found = anchors::first_reaching(&capped, world.deployed.anchors, world.verifier.address(), 1, 0);
    assert_eq!(found.await.unwrap().unwrap().head, first);

    let sent = async || world.direct.get_transaction_count(world.verifier.address()).await.unwrap();
    let before = sent().await;
    world.let_the_node_look().await;
    assert_eq!(sent().await, before);
}

#[tokio::test]
async fn anchoring_a_thousand_receipts_costs_at_most_100_gas_each() {
    let ground = support::ground::Ground::new(1).await;
    for size in [1000, 2000] {
        let head = Head { size, root: Digest::of(&size.to_be_bytes()).0.into() };
        let sent =
            holdback_chain::send(&ground.direct, &anchors::message(ground.deployed.anchors, head)).await;
        let gas =
            ground.direct.get_transaction_receipt(sent.unwrap().tx_hash).await.unwrap().unwrap().gas_used;
        println!("{gas} gas for the batch that ends at {size}");
        assert!(gas <= 100 * 1000);
    }
}

#[tokio::test]
async fn the_log_goes_on_unforked_after_an_old_backup_and_a_lost_database() {
    let mut world = World::new(1).await;
    let mut jobs = vec![world.logged_job(1).await];
    let backup = world.copy_database();
    // They end in another order than they began, which a log made anew from the jobs would not know.
    let slow = world.hire(support::offer()).await;
    jobs.push(world.logged_job(2).await);
    jobs.push(attempt(&world.provider, &slow, "pass").await.0);
    world.log_has(|log| log.size == 3).await;

    let mut reader = world.buyer.log_reader(None);
    for (known, backup) in [(3, Some(&backup[..])), (4, None)] {
        assert_eq!(size(&mut reader).await, known);
        world.replace_database(backup);
        world.stage.start(false);
        assert_eq!(size(&mut reader).await, known);
        world.reaches(jobs.last().unwrap().id, State::Paid).await;
        world.task = support::pin(&world.buyer).await;
        jobs.push(world.logged_job(known + 1).await);
    }
    assert_eq!(size(&mut reader).await, 5);
    logged_once(&world.buyer, jobs.iter().map(|job| (&world.buyer, job.id))).await;
}

#[tokio::test]
async fn a_log_that_has_lost_a_batch_stops_until_it_is_back_and_jobs_go_on() {
    let mut world = World::anchoring_in_twos().await;
    let mut jobs = vec![world.logged_job(1).await, world.logged_job(2).await];
    world.log_has(|log| log.anchored == 2).await;
    jobs.extend([world.logged_job(3).await]);
    let mut reader = world.buyer.log_reader(None);
    assert_eq!(size(&mut reader).await, 3);

    // The database, a later batch and the chain each show a loss that the others do not.
    for (lost, loses_database) in [(&[2][..], false), (&[2], true), (&[1, 2, 3, 4], true)] {
        world.stage.stop();
        if loses_database {
            world.replace_database(None);
        }
        let put_back: Vec<_> = lost.iter().map(|number| set_aside(&world.batch(*number))).collect();
        world.stage.adjust = |_| ();
        world.stage.start(false);
        world.sees_the_log_stopped().await;
        world.task = support::pin(&world.buyer).await;
        jobs.push(world.paid_job().await);
        world.sees_the_log_stopped().await;
        assert!(lost.iter().all(|number| !world.batch(*number).exists()));

        // The last first, as a node that saw the others alone would go on from them.
        put_back.into_iter().rev().for_each(|put_back| put_back());
        world.log_has(|log| log.size == jobs.len() as u64).await;
        assert_eq!(size(&mut reader).await, jobs.len() as u64);
    }
    logged_once(&world.buyer, jobs.iter().map(|job| (&world.buyer, job.id))).await;
}

#[tokio::test]
async fn a_reorganisation_adds_to_the_log_and_its_anchor_is_sent_again() {
    let world = World::anchoring_in_twos().await;
    world.logged_job(1).await;
    let (job, mut reader) = (world.hire(support::offer()).await, world.buyer.log_reader(None));
    let snapshot = world.snapshot();
    attempt(&world.provider, &job, "pass").await;
    world.log_has(|log| log.anchored == 2).await;
    let undone = world.buyer.receipt(job.id, None).await.unwrap().verified.receipt;
    assert_eq!(size(&mut reader).await, 2);

    world.proxy.always(support::proxy::ANY, Fault::Down);
    world.revert(snapshot);
    world.proxy.direct("anvil_mine", json!([5]));
    assert_eq!(world.anchored().await.size, 0);
    world.proxy.heal();
    world.log_has(|log| log.size == 3).await;
    let anchored =
        until("an anchor", async || Some(world.anchored().await).filter(|head| head.size > 0)).await;
    let hashes = world.buyer.consistency(anchored.size, 3).await.unwrap().unwrap();
    anchored.agrees_with(reader.checkpoint().await.unwrap().head(), &hashes).unwrap();

    let receipt = world.buyer.receipt(job.id, None).await.unwrap().verified.receipt;
    let entries = world.buyer.log_entries(1).await.unwrap().entries;
    assert_eq!(entries, [&undone, &receipt].map(|receipt| Entry::of(receipt).to_string()));
}

/// What no node can know of itself: blobs and database from one old backup, with nothing anchored since.
#[tokio::test]
async fn a_client_refuses_a_log_that_has_shrunk_or_forked() {
    let mut world = World::new(1).await;
    world.logged_job(1).await;
    let (backup, snapshot) = (world.copy_database(), world.snapshot());
    world.logged_job(2).await;
    let mut reader = world.buyer.log_reader(None);
    let seen = reader.checkpoint().await.unwrap();

    world.replace_database(Some(&backup));
    fs::remove_file(world.batch(1)).unwrap();
    world.revert(snapshot);
    world.stage.start(false);
    for size in 1..=3 {
        if size > 1 {
            world.logged_job(size).await;
        }
        let Err(Error::Forked { shown, .. }) = reader.checkpoint().await else {
            panic!("size {size} was believed")
        };
        assert_eq!((shown.head().size, reader.newest()), (size, Some(&seen)));
    }
}
