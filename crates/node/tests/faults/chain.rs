//! The endpoint rejects, caps and lags, and the chain changes its mind.

use alloy::providers::Provider;
use holdback_api::{EventKind, SubmittedState};
use holdback_chain::{Call, send};
use holdback_protocol::escrow::State;
use serde_json::json;

use crate::support::proxy::{ANY, Fault, LOGS, SEND};
use crate::support::{self, attempt, audit, until};
use crate::world::World;

#[tokio::test]
async fn when_one_of_two_transactions_is_rejected_once_both_land_and_so_does_the_next() {
    let world = World::new(1).await;
    let postings = [world.open_posting().await, world.open_posting().await, world.open_posting().await];
    world.proxy.once(SEND, Fault::Reject);
    let (first, second) = tokio::join!(world.buyer.post(&postings[0]), world.buyer.post(&postings[1]));
    let third = world.buyer.post(&postings[2]).await;
    assert_eq!([first, second, third].map(|job| job.unwrap().state), [State::Funded; 3]);
    assert!(world.proxy.calls(SEND).len() > 3);
    assert_eq!(world.direct.get_transaction_count(world.verifier.address()).await.unwrap(), 3);
    assert_eq!(world.debited().await, 3 * postings[0].terms.deposit().units());
}

#[tokio::test]
async fn a_transaction_that_the_fees_have_left_behind_is_replaced() {
    let world = World::new(1).await;
    world.proxy.always(SEND, Fault::Swallow);
    let id = world.buyer.post_job(&world.open_posting().await).await.unwrap().id;
    let first = until("a transaction", async || world.buyer.job(id).await.unwrap().transaction).await;
    world.proxy.direct("anvil_setNextBlockBaseFeePerGas", json!([20_000_000_000_u64]));
    world.mine(1);
    world.proxy.heal();
    assert_ne!(world.reaches(id, State::Funded).await.steps[0].transaction, first);
    assert_eq!(world.direct.get_transaction_count(world.verifier.address()).await.unwrap(), 1);
}

#[tokio::test]
async fn events_on_the_edges_of_capped_ranges_count_once_and_an_error_leaves_the_cursor() {
    let mut world = World::new(1).await;
    let cursor = world.direct.get_block_number().await.unwrap();
    until("the node to catch up", async || (world.metric("indexed_block").await == cursor).then_some(()))
        .await;
    let mut postings = Vec::new();
    for edge in [1, 10_000, 10_001, 20_000, 20_001, 25_000] {
        postings.push((edge, world.open_posting().await));
    }
    world.stage.stop();
    for (edge, posting) in &postings {
        world.mine(cursor + edge - 1 - world.direct.get_block_number().await.unwrap());
        let call = Call::Fund { consent: posting.consent.clone(), acceptance: None };
        send(&world.direct, &call.message(world.buyer.deployment(), &posting.terms)).await.unwrap();
    }

    world.proxy.always(LOGS, Fault::Reject);
    world.stage.start(false);
    world.let_the_node_look().await;
    world.proxy.heal();
    world.proxy.always(LOGS, Fault::CapLogs { blocks: 10_000, results: 10_000 });
    for (edge, posting) in &postings {
        let job = world.reaches(world.buyer.deployment().job_id(&posting.terms), State::Funded).await;
        assert_eq!(job.steps.iter().map(|step| step.block).collect::<Vec<_>>(), [cursor + edge]);
        assert_eq!(audit::events(&world.buyer, job.id).await, [EventKind::Funded]);
    }
}

#[tokio::test]
async fn funding_that_is_reorganised_away_and_mined_again_counts_once_at_the_set_depth() {
    let world = World::new(3).await;
    let (posting, before) = (world.open_posting().await, world.snapshot());
    let is_debited = async || (world.debited().await == posting.terms.deposit().units()).then_some(());
    let id = world.buyer.post_job(&posting).await.unwrap().id;
    until("the funding", is_debited).await;
    world.mine(1);
    world.let_the_node_look().await;
    assert_eq!(world.buyer.job(id).await.unwrap().state, State::Unfunded);

    world.proxy.always(SEND, Fault::Swallow);
    world.revert(before);
    world.mine(5);
    world.let_the_node_look().await;
    assert_eq!((world.debited().await, world.buyer.job(id).await.unwrap().state), (0, State::Unfunded));
    world.proxy.heal();
    until("the funding again", is_debited).await;
    let mined_in = world.direct.get_block_number().await.unwrap();
    world.mine(1);
    world.let_the_node_look().await;
    assert_eq!(world.buyer.job(id).await.unwrap().state, State::Unfunded);
    world.mine(1);
    assert_eq!(world.reaches(id, State::Funded).await.steps[0].block, mined_in);
    assert_eq!(audit::events(&world.buyer, id).await, [EventKind::Posted, EventKind::Funded]);
    assert!(is_debited().await.is_some());
}

#[tokio::test]
async fn a_whole_life_that_is_undone_below_the_set_depth_is_sent_again() {
    let world = World::new(1).await;
    let before = world.snapshot();
    let job = world.buyer.post(&world.open_posting().await).await.unwrap();
    let job = attempt(&world.provider, &world.provider.accept(&job, None).await.unwrap(), "fail").await.0;
    let first_life = attempt(&world.provider, &job, "pass").await.0;

    world.reorganise(before);
    let is_new =
        |job: &holdback_api::Job| job.state == State::Paid && job.steps[0].block != first_life.steps[0].block;
    let job = until("the second life", async || world.buyer.job(job.id).await.ok().filter(is_new)).await;
    assert_eq!(job.submissions.iter().map(|it| it.state).collect::<Vec<_>>(), [SubmittedState::Settled; 2]);
    assert!(audit::events(&world.buyer, job.id).await.contains(&EventKind::Reorganised));
    assert_eq!(
        world.balance(world.provider.address()).await,
        world.audit(job.id, State::Paid).await.provider.units()
    );
    assert_eq!(world.debited().await, support::PRICE.units() + 2 * support::FEE);
    assert_eq!(world.metric("reorganisations_total").await, 1);
}

#[tokio::test]
async fn work_is_taken_and_graded_while_the_endpoint_is_down_and_paid_when_it_is_back() {
    let world = World::new(1).await;
    let job = world.hire(support::offer()).await;
    world.proxy.always(ANY, Fault::Down);
    world.provider.submit(&job, b"pass").await.unwrap();
    let is_settling = |job: &holdback_api::Job| job.submissions[0].state == SubmittedState::Settling;
    let waiting =
        until("the verdict", async || world.provider.job(job.id).await.ok().filter(is_settling)).await;
    assert_eq!(waiting.submissions[0].outcome, None);
    assert_eq!(world.buyer.work(job.id).await.unwrap_err().code(), "wrong_state");
    world.proxy.heal();
    world.reaches(job.id, State::Paid).await;
    world.audit(job.id, State::Paid).await;
}
