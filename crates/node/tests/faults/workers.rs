//! Workers on a real NATS server that lie, break or were never admitted. A stand-in grades in each.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use alloy::primitives::Address;
use futures_util::future::BoxFuture;
use holdback_api::Finding;
use holdback_jobs::examiner::{Answer, Examiner, Question, grade_for_nodes};
use holdback_jobs::{Roster, parked_jobs};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::State;
use holdback_protocol::evidence::{Ending, Outcome};
use holdback_protocol::receipt::SigningKey;
use holdback_queue::{Link, WorkerKey};
use holdback_store::Store;
use holdback_trust::Chance;

use crate::claims::{URL, calling};
use crate::services::Server;
use crate::support::scripted::Scripted;
use crate::support::{self, attempt, until};
use crate::vouching::{Vouching, software};

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Honest,
    PassesAll,
    AddsWhatOnlyTheNodeMay,
    Broken,
    Killed,
    HasOtherTools,
}

struct Hand {
    manner: Manner,
    grader: Scripted,
    asked: AtomicUsize,
    key: WorkerKey,
}

impl Examiner for Hand {
    fn ask<'a>(&'a self, folder: &'a Path, question: Question) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            self.asked.fetch_add(1, SeqCst);
            let problem = |code: &str| {
                Answer::Problems(vec![Finding { code: code.into(), message: "".into(), mend: "".into() }])
            };
            let mut answer = self.grader.ask(folder, question).await;
            let Answer::Graded { evidence, feedback, .. } = &mut answer else { return answer };
            feedback.left_out = vec!["a word that nobody signed".into()];
            match self.manner {
                Manner::Honest => {}
                Manner::PassesAll => {
                    (evidence.runs[0].tests[0].outcome, evidence.runs[0].ending) =
                        (Outcome::Passed, Ending::Exited(0));
                }
                Manner::AddsWhatOnlyTheNodeMay => evidence.salt = Some(Digest::of(b"")),
                Manner::HasOtherTools => evidence.spec = Digest::of(b"another spec"),
                Manner::Broken => return problem("sandbox_failed"),
                Manner::Killed => return problem("grader_killed"),
            }
            answer
        })
    }
}

struct Yard {
    world: Vouching,
    store: Store,
    nats: Server,
}

impl Yard {
    async fn new(rate: Chance) -> Self {
        let (mut world, nats) = (Vouching::new().await, Server::nats());
        world.task = support::pin(&world.buyer).await;
        world.draw_every_claim();
        world.stage.queue = Some((nats.nats_url("node"), rate));
        world.stage.restart();
        let store = world.storage().rows().await.unwrap();
        until("the node", async || world.buyer.task(world.task.id).await.ok()).await;
        Self { world, store, nats }
    }

    async fn start(&self, manner: Manner, verifier: Address) -> Arc<Hand> {
        let key = SigningKey::from_bytes(&holdback_jobs::random_bytes());
        let (grader, asked) = Default::default();
        let hand = Arc::new(Hand { manner, grader, asked, key: WorkerKey::of(&key) });
        let (link, own) =
            (Link::connect(&self.nats.nats_url("grader"), verifier).await.unwrap(), hand.clone());
        std::thread::spawn(move || {
            let stop = until_stopped(&own);
            let (scratch, runtime) = (
                tempfile::tempdir().unwrap(),
                tokio::runtime::Builder::new_current_thread().enable_all().build(),
            );
            runtime.unwrap().block_on(grade_for_nodes(link, key, scratch.path().into(), &*own, stop));
        });
        hand
    }

    async fn hire(&self, manner: Manner) -> Arc<Hand> {
        let (before, hand) =
            (self.world.metric("workers").await, self.start(manner, self.world.verifier.address()).await);
        Roster::change(&self.store, |roster| roster.admit(hand.key)).await.unwrap();
        until("a worker", async || (self.world.metric("workers").await > before).then_some(())).await;
        hand
    }

    async fn contradicted(&self) -> Vec<u32> {
        Roster::read(&self.store).await.unwrap().workers.iter().map(|worker| worker.contradicted).collect()
    }

    async fn end_of(&self, work: &str) -> State {
        let job = self.world.hire(holdback_client::Offer { attempts: 1, ..support::offer() }).await;
        attempt(&self.world.provider, &job, work).await.0.state
    }
}

async fn until_stopped(hand: &Arc<Hand>) {
    while Arc::strong_count(hand) > 1 {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_lying_worker_is_outvoted_and_then_never_believed_alone_with_nats() {
    let mut yard = Yard::new(Chance::CERTAIN).await;
    let hands = [
        yard.hire(Manner::PassesAll).await,
        yard.hire(Manner::Honest).await,
        yard.hire(Manner::Honest).await,
    ];
    while yard.contradicted().await == [0, 0, 0] {
        assert_eq!(yard.end_of("wrong").await, State::Refunded);
    }
    assert_eq!(yard.contradicted().await, [1, 0, 0]);

    yard.world.stage.queue = Some((yard.nats.nats_url("node"), Chance::NEVER));
    yard.world.stage.restart();
    until("the workers", async || (yard.world.metric("workers").await == 3).then_some(())).await;
    while yard.contradicted().await == [1, 0, 0] {
        assert_eq!(yard.end_of("wrong").await, State::Refunded);
    }
    assert_eq!(yard.end_of("pass").await, State::Paid);

    Roster::change(&yard.store, |roster| hands[1..].iter().all(|hand| roster.dismiss(hand.key)))
        .await
        .unwrap();
    until("the liar to be alone", async || (yard.world.metric("workers").await == 1).then_some(())).await;
    let job = yard.world.hire(support::offer()).await;
    yard.world.provider.submit(&job, b"wrong").await.unwrap();
    until("no verdict", async || (yard.world.metric("undecided_gradings_total").await > 0).then_some(()))
        .await;
    assert_eq!(yard.world.buyer.job(job.id).await.unwrap().attempts_used, 0);
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn two_workers_that_disagree_decide_nothing_until_a_third_comes_with_nats() {
    let yard = Yard::new(Chance::CERTAIN).await;
    let _hands = [yard.hire(Manner::PassesAll).await, yard.hire(Manner::Honest).await];
    let job = yard.world.hire(support::offer()).await;
    yard.world.provider.submit(&job, b"wrong").await.unwrap();
    until("no verdict", async || (yard.world.metric("undecided_gradings_total").await > 0).then_some(()))
        .await;
    assert!(yard.contradicted().await.iter().all(|count| *count > 0));
    assert_eq!(yard.world.buyer.job(job.id).await.unwrap().attempts_used, 0);

    let _third = yard.hire(Manner::Honest).await;
    let job = yard.world.provider.verdict(job.id, 1).await.unwrap().0;
    assert_eq!((job.state, job.attempts_used), (State::Accepted, 1));
    assert!(yard.world.provider.feedback(job.id, 1).await.unwrap().left_out.is_empty());
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn only_an_admitted_and_sound_workers_answer_counts_and_nats_keeps_no_work_with_nats() {
    let yard = Yard::new(Chance::NEVER).await;
    let stranger = yard.start(Manner::PassesAll, yard.world.verifier.address()).await;
    let (honest, work) = (yard.hire(Manner::Honest).await, "pass, with a secret. ".repeat(60_000));
    let mut jobs = 0;
    for manner in [Manner::Broken, Manner::AddsWhatOnlyTheNodeMay] {
        let faulty = yard.hire(manner).await;
        while faulty.asked.load(SeqCst) == 0 {
            assert_eq!(yard.end_of(if jobs == 0 { &work } else { "pass" }).await, State::Paid);
            jobs += 1;
        }
        Roster::change(&yard.store, |roster| roster.dismiss(faulty.key)).await.unwrap();
        until("a dismissal", async || (yard.world.metric("workers").await == 1).then_some(())).await;
    }
    assert_eq!((stranger.asked.load(SeqCst), yard.world.metric("undecided_gradings_total").await), (0, 0));
    let books = yard.world.books().await;
    assert_eq!((books.faults, books.graded_by), (vec![], [(honest.key.to_string(), jobs)].into()));
    let mut search = std::process::Command::new("grep");
    assert_eq!(
        search.args(["-rq", "with a secret"]).arg(yard.nats.folder()).status().unwrap().code(),
        Some(1)
    );
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_parked_job_is_refunded_whole_when_its_time_is_over_with_nats() {
    let yard = Yard::new(Chance::NEVER).await;
    let (hand, job) = (yard.hire(Manner::Killed).await, yard.world.hire(support::offer()).await);
    yard.world.provider.submit(&job, b"pass").await.unwrap();
    until("parking", async || (yard.world.metric("parked_jobs").await == 1).then_some(())).await;
    assert_eq!((hand.asked.load(SeqCst), yard.world.metric("grading_backlog").await), (4, 0));
    assert_eq!(parked_jobs(&yard.store).await.unwrap(), [job.id]);

    yard.world.travel_to(job.terms.grading_end() + 1);
    yard.world.reaches(job.id, State::Refunded).await;
    assert_eq!((yard.world.debited().await, yard.world.metric("parked_jobs").await), (0, 0));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_check_that_cannot_be_made_gives_no_verdict_and_parks_nothing_with_nats() {
    for manner in [Manner::Killed, Manner::Broken, Manner::HasOtherTools] {
        let yard = Yard::new(Chance::CERTAIN).await;
        let _hands = [yard.hire(Manner::PassesAll).await, yard.hire(manner).await];
        let job = yard.world.hire(support::offer()).await;
        yard.world.provider.submit(&job, b"wrong").await.unwrap();
        until("no verdict", async || (yard.world.metric("undecided_gradings_total").await > 0).then_some(()))
            .await;
        assert_eq!((yard.world.metric("passes_total").await, yard.world.metric("parked_jobs").await), (0, 0));
    }
}

/// Until the node has added the run, such a task's verdict is a fail whatever the tests did.
#[tokio::test]
#[ignore = "needs NATS"]
async fn a_lie_about_the_tests_is_seen_where_the_task_also_asks_for_calls_with_nats() {
    let mut yard = Yard::new(Chance::CERTAIN).await;
    let _hands = [yard.hire(Manner::PassesAll).await, yard.hire(Manner::Honest).await];
    yard.world.task = support::pin_run(&yard.world.buyer, &calling(software())).await;
    let claim = yard.world.tell(&yard.world.job().await, "wrong", |story| story.calls.push(URL)).await;
    yard.world.send(&claim).await.unwrap();
    until("a dispute", async || (yard.world.metric("worker_disagreements_total").await > 0).then_some(()))
        .await;
    assert_eq!(yard.world.metric("passes_total").await, 0);
}
