//! The deadline applies to the moment of submission, however long grading takes.

use std::sync::atomic::Ordering::SeqCst;

use holdback_api::{Job, SubmittedState};
use holdback_chain::{Call, Error, Refusal, send};
use holdback_protocol::escrow::State;

use crate::support::{self, until};
use crate::world::World;

/// Submits a pass one second before the deadline, with the grader down.
async fn submit_at_the_last_moment(world: &World) -> Job {
    let (job, stage) = (world.hire(support::offer()).await, &world.stage);
    stage.grader.is_down.store(true, SeqCst);
    stage.frozen_at.store(job.terms.deadline - 1, SeqCst);
    let submitted = world.provider.submit(&job, b"pass").await.unwrap();
    assert_eq!(submitted.acknowledgement.unwrap().message.submittedAt, job.terms.deadline - 1);
    let note =
        until("a grading", async || world.provider.job(job.id).await.unwrap().submissions[0].note.clone())
            .await;
    assert!(note.contains("sandbox_failed") && !note.contains("secret"), "{note}");
    job
}

#[tokio::test]
async fn work_a_second_before_the_deadline_is_paid_though_the_grader_is_down_until_after_it() {
    let world = World::new(1).await;
    let job = submit_at_the_last_moment(&world).await;
    world.travel_to(job.terms.deadline + 1800);
    world.let_the_node_look().await;
    assert_eq!(world.buyer.refund(job.id).await.unwrap_err().code(), "too_early");
    let refund = send(&world.direct, &Call::Refund.message(world.buyer.deployment(), &job.terms)).await;
    assert!(matches!(refund, Err(Error::Refused(Refusal::TooEarly(_)))));
    assert_eq!(world.buyer.job(job.id).await.unwrap().attempts_used, 0);

    world.stage.grader.is_down.store(false, SeqCst);
    world.reaches(job.id, State::Paid).await;
    assert_eq!(
        world.balance(world.provider.address()).await,
        world.audit(job.id, State::Paid).await.provider.units()
    );
}

#[tokio::test]
async fn a_grader_that_never_comes_back_costs_the_buyer_nothing() {
    let world = World::new(1).await;
    let job = submit_at_the_last_moment(&world).await;
    world.travel_to(job.terms.grading_end() + 1);
    assert_eq!(world.reaches(job.id, State::Refunded).await.submissions[0].state, SubmittedState::Dropped);
    world.audit(job.id, State::Refunded).await;
    assert_eq!(world.debited().await, 0);
}

#[tokio::test]
async fn work_a_second_after_the_deadline_is_refused_and_work_on_it_is_taken() {
    let world = World::new(1).await;
    let job = world.hire(support::offer()).await;
    world.stage.frozen_at.store(job.terms.deadline + 1, SeqCst);
    assert_eq!(world.provider.submit(&job, b"pass").await.unwrap_err().code(), "late");
    world.stage.frozen_at.store(job.terms.deadline, SeqCst);
    world.travel_to(job.terms.deadline - 100);
    assert_eq!(support::attempt(&world.provider, &job, "pass").await.0.state, State::Paid);
}
