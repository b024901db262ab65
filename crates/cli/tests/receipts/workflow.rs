//! Funding, submitting and settling: what moves money, and what must not.

use holdback_jobs::{Error, Party};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{State, Terms};
use holdback_protocol::evidence::Outcome;
use serde_json::json;

use crate::greeting::assert_says;
use crate::world::{PURSE, World, opened};

#[tokio::test]
async fn a_fail_then_a_pass_costs_two_fees_and_both_receipts_hold_on_the_chain() {
    let world = World::new().await;
    let mut job = world.fund(world.order(world.terms(3))).await.unwrap();
    let failed = world.attempt(&mut job, b"first try", Outcome::Failed).await;
    let passed = world.attempt(&mut job, &world.patch, Outcome::Passed).await;

    assert_eq!(world.balance(&world.buyer).await, PURSE - 1_020_000);
    assert_eq!(world.balance(&world.provider).await, 970_000);
    assert_says(&world.verify_on_chain(&failed), 0, "has moved on since this receipt, and is paid");
    assert_says(&world.verify_on_chain(&passed), 0, "PASS on attempt 2 of 3");
    assert!(matches!(world.deliver(&job, b"more").await, Err(Error::Closed(State::Paid))));
}

#[tokio::test]
async fn undecided_or_foreign_evidence_spends_no_attempt() {
    let world = World::new().await;
    let mut job = world.fund(world.order(world.terms(1))).await.unwrap();
    let (delivery, gas) = (world.deliver(&job, &world.patch).await.unwrap(), job.gas_used());
    let passing = world.evidence(&world.patch, Outcome::Passed);
    let (mut no_run, mut other_task) = (passing.clone(), passing.clone());
    no_run.runs.clear();
    other_task.spec = Digest::of(b"other");

    assert!(matches!(world.verifier.settle(&mut job, &delivery, no_run).await, Err(Error::Undecided(_))));
    for evidence in [other_task, world.evidence(b"other", Outcome::Passed)] {
        assert!(matches!(
            world.verifier.settle(&mut job, &delivery, evidence).await,
            Err(Error::WrongEvidence)
        ));
    }
    assert_eq!((job.gas_used(), world.balance(&world.provider).await), (gas, 0));

    world.verifier.settle(&mut job, &delivery, passing.clone()).await.unwrap();
    assert!(world.verifier.settle(&mut job, &delivery, passing).await.is_err());
    assert_eq!(world.balance(&world.provider).await, 970_000);
}

#[tokio::test]
async fn only_the_providers_own_signature_on_these_bytes_spends_an_attempt() {
    let world = World::new().await;
    let (job, deployment) =
        (world.fund(world.order(world.terms(1))).await.unwrap(), world.verifier.deployment());
    for submission in
        [Party::random().submit(deployment, &job, b"work"), world.provider.submit(deployment, &job, b"other")]
    {
        assert!(matches!(
            world.verifier.receive(&job, submission, b"work").await,
            Err(Error::WrongSubmission)
        ));
    }
}

#[tokio::test]
async fn terms_for_another_task_or_verifier_are_not_funded() {
    let world = World::new().await;
    let other_task = Terms { work: [7; 32].into(), ..world.terms(1) };
    for terms in [other_task, Terms { verifier: world.provider.address(), ..world.terms(1) }] {
        assert!(matches!(world.fund(world.order(terms)).await, Err(Error::WrongTerms(_))));
    }
    assert_eq!(world.balance(&world.buyer).await, PURSE);
}

#[tokio::test]
async fn work_in_time_is_paid_after_the_deadline_and_late_work_is_refunded() {
    let world = World::new().await;
    let mut timely = world.fund(world.order(world.terms(1))).await.unwrap();
    let mut late = world.fund(world.order(world.terms(1))).await.unwrap();
    let delivery = world.deliver(&timely, &world.patch).await.unwrap();
    world.rpc("evm_mine", json!([timely.terms().deadline + 1])).await;

    assert!(matches!(world.deliver(&late, &world.patch).await, Err(Error::Late(1))));
    assert!(world.verifier.expire(&mut late).await.is_err());
    let evidence = world.evidence(&world.patch, Outcome::Passed);
    let paid = world.verifier.settle(&mut timely, &delivery, evidence).await.unwrap().receipt;
    assert_says(&world.verify_on_chain(&opened(&paid)), 0, "paid on the verdict");

    world.rpc("evm_mine", json!([late.terms().grading_end() + 1])).await;
    let refunded = world.verifier.expire(&mut late).await.unwrap();
    assert_says(&world.verify_on_chain(&opened(&refunded)), 0, "refunded when its time ran out");
    assert_eq!(world.balance(&world.buyer).await, PURSE - 1_010_000);
}

#[tokio::test]
async fn a_payout_that_the_token_refused_is_noted() {
    let world = World::new().await;
    world.token.set_blocked(world.provider.address(), true).await.unwrap();
    assert_says(&world.verify_on_chain(&world.paid().await), 0, "The token refused to send 0.97 USDC");
}
