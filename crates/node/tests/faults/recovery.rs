//! The chain is the authority: the node follows what parties do without it, and rebuilds the rows that it loses.

use std::fs;

use holdback_api::{Job, SubmittedState};
use holdback_chain::{Call, send};
use holdback_client::Wallet;
use holdback_jobs::Roster;
use holdback_node::Storage;
use holdback_protocol::escrow::{Cancellation, State};
use holdback_protocol::receipt::SigningKey;
use holdback_queue::WorkerKey;
use serde_json::json;

use crate::support::{self, attempt};
use crate::world::World;

fn without_the_passing(job: Job) -> serde_json::Value {
    json!(Job { transaction: None, ..job })
}

#[tokio::test]
async fn a_lost_database_is_rebuilt_from_the_chain_and_the_blobs() {
    let mut world = World::new(1).await;
    let paid = attempt(&world.provider, &world.hire(support::offer()).await, "fail").await.0;
    let paid = attempt(&world.provider, &paid, "pass").await.0;
    let running = attempt(&world.provider, &world.hire(support::offer()).await, "fail").await.0;
    let open = world.buyer.post(&world.open_posting().await).await.unwrap();
    let cancelled =
        world.buyer.cancel(&world.buyer.post(&world.open_posting().await).await.unwrap()).await.unwrap();
    let mut before = Vec::new();
    for job in [&paid, &running, &open, &cancelled] {
        let receipt = world.buyer.receipt_file(job.id, None).await.ok();
        before.push((world.buyer.job(job.id).await.unwrap(), receipt));
    }

    world.lose_the_database();
    for (job, receipt) in before {
        let (id, state) = (job.id, job.state);
        assert_eq!(without_the_passing(world.reaches(id, state).await), without_the_passing(job));
        assert_eq!(world.buyer.receipt_file(id, None).await.ok(), receipt);
    }
    assert_eq!(world.buyer.work(paid.id).await.unwrap().patch.to_vec(), b"pass");
    attempt(&world.provider, &running, "pass").await;
    world.audit(running.id, State::Paid).await;
}

#[tokio::test]
async fn an_old_backup_catches_up_and_sends_nothing_twice() {
    let mut world = World::new(1).await;
    let job = world.hire(support::offer()).await;
    world.stage.grader.is_down.store(true, std::sync::atomic::Ordering::SeqCst);
    world.provider.submit(&job, b"pass").await.unwrap();
    world.stage.stop();
    let database = world.path("holdback.db");
    let backup = fs::read(&database).unwrap();
    world.stage.grader.is_down.store(false, std::sync::atomic::Ordering::SeqCst);
    world.stage.start(false);
    world.reaches(job.id, State::Paid).await;
    let receipt = world.buyer.receipt_file(job.id, None).await.unwrap();

    world.stage.stop();
    fs::write(&database, backup).unwrap();
    world.stage.start(false);
    let job = world.reaches(job.id, State::Paid).await;
    assert_eq!(job.submissions.iter().map(|it| it.state).collect::<Vec<_>>(), [SubmittedState::Settled]);
    assert_eq!(world.buyer.receipt_file(job.id, None).await.unwrap(), receipt);
    assert_eq!(world.debited().await, support::PRICE.units() + support::FEE);
}

#[tokio::test]
async fn a_restore_does_not_admit_a_grader_that_was_dismissed_after_the_backup() {
    let (world, folder) = (World::new(1).await, tempfile::tempdir().unwrap());
    let (store, grader) =
        (world.storage().rows().await.unwrap(), WorkerKey::of(&SigningKey::from_bytes(&[7; 32])));
    Roster::change(&store, |roster| roster.admit(grader)).await.unwrap();
    world.storage().back_up(&folder.path().join("backup")).await.unwrap();
    assert!(Roster::change(&store, |roster| roster.dismiss(grader)).await.unwrap());

    let restored = Storage { data: folder.path().join("data"), ..Storage::default() };
    restored.restore(&folder.path().join("backup")).await.unwrap();
    assert!(Roster::read(&restored.rows().await.unwrap()).await.unwrap().workers.is_empty());
}

#[tokio::test]
async fn reconciling_rebuilds_one_lost_row_and_leaves_the_others() {
    use sqlx::Connection;
    let mut world = World::new(1).await;
    let lost = attempt(&world.provider, &world.hire(support::offer()).await, "pass").await.0;
    let kept = attempt(&world.provider, &world.hire(support::offer()).await, "pass").await.0;
    let heard = support::audit::events(&world.buyer, kept.id).await;
    let url = format!("sqlite://{}", world.path("holdback.db").display());
    let mut database = sqlx::AnyConnection::connect(&url).await.unwrap();
    sqlx::query("DELETE FROM records WHERE id = $1")
        .bind(lost.id.to_string())
        .execute(&mut database)
        .await
        .unwrap();
    assert_eq!(world.buyer.job(lost.id).await.unwrap_err().code(), "not_found");

    world.stage.stop();
    world.stage.start(true);
    world.reaches(lost.id, State::Paid).await;
    world.audit(lost.id, State::Paid).await;
    assert_eq!(support::audit::events(&world.buyer, kept.id).await, heard);
    let listed = world.buyer.jobs(holdback_client::JobView::Mine, None);
    assert_eq!(futures_util::StreamExt::count(listed).await, 2);
}

#[tokio::test]
async fn a_damaged_row_holds_up_no_other_job() {
    use sqlx::Connection;
    let world = World::new(1).await;
    let damaged = world.buyer.post(&world.open_posting().await).await.unwrap();
    let url = format!("sqlite://{}", world.path("holdback.db").display());
    let mut database = sqlx::AnyConnection::connect(&url).await.unwrap();
    let damage = sqlx::query("UPDATE records SET body = '{' WHERE id = $1").bind(damaged.id.to_string());
    damage.execute(&mut database).await.unwrap();
    let signature = world.buyer.sign(&Cancellation { jobId: damaged.id, round: 0 }).await.unwrap();
    let cancel = Call::Cancel(signature.bytes().clone()).message(world.buyer.deployment(), &damaged.terms);
    send(&world.direct, &cancel).await.unwrap();

    let life = async { attempt(&world.provider, &world.hire(support::offer()).await, "pass").await.0 };
    let paid = tokio::time::timeout(std::time::Duration::from_secs(120), life).await.unwrap();
    world.audit(paid.id, State::Paid).await;
    let listed = world.buyer.jobs(holdback_client::JobView::Mine, None);
    let listed: Vec<Job> = futures_util::TryStreamExt::try_collect(listed).await.unwrap();
    assert_eq!(listed.iter().map(|job| job.id).collect::<Vec<_>>(), [paid.id]);
}

#[tokio::test]
async fn what_parties_send_to_the_chain_themselves_is_followed_and_gets_receipts() {
    let world = World::new(1).await;
    let deployment = world.buyer.deployment();
    let (taken, cancelled) = (world.open_posting().await, world.open_posting().await);
    let (taken, cancelled) =
        (world.buyer.post(&taken).await.unwrap(), world.buyer.post(&cancelled).await.unwrap());

    let payee = Wallet::random().address();
    let acceptance =
        world.provider.acceptance(&taken.terms, 0, Some(payee), taken.terms.deadline).await.unwrap();
    send(&world.direct, &Call::Accept(acceptance).message(deployment, &taken.terms)).await.unwrap();
    attempt(&world.provider, &world.reaches(taken.id, State::Accepted).await, "pass").await;
    assert_eq!(world.balance(payee).await, world.audit(taken.id, State::Paid).await.provider.units());

    let signature = world.buyer.sign(&Cancellation { jobId: cancelled.id, round: 0 }).await.unwrap();
    send(&world.direct, &Call::Cancel(signature.bytes().clone()).message(deployment, &cancelled.terms))
        .await
        .unwrap();
    world.reaches(cancelled.id, State::Refunded).await;
    world.audit(cancelled.id, State::Refunded).await;

    // With gas of its own, a party needs no signature.
    let given_up = world.hire(support::offer()).await;
    world.chain.fund_gas(world.provider.address());
    let own = alloy::providers::ProviderBuilder::new().wallet(world.provider_wallet.signer());
    let call = Call::Abandon(Default::default()).message(deployment, &given_up.terms);
    send(&own.connect_client(world.chain.client()), &call).await.unwrap();
    world.reaches(given_up.id, State::Refunded).await;
    world.audit(given_up.id, State::Refunded).await;
}

#[tokio::test]
async fn a_node_whose_blobs_are_gone_says_that_it_is_unwell() {
    let world = World::new(1).await;
    assert_eq!(world.get("/healthz").await.status(), 200);
    std::fs::rename(world.path("blobs"), world.path("unmounted")).unwrap();
    let refused = async || Some(world.get("/healthz").await).filter(|answer| answer.status() == 503);
    let said = crate::support::until("the health check fails", refused).await.text().await.unwrap();
    assert!(said.contains("blobs cannot be read"), "{said}");
}
