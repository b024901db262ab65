//! The token refuses a payout, or the administrator refuses funding. Neither changes a verdict or blocks an exit.

use holdback_chain::{AdminCall, send};
use holdback_client::Instruction;
use holdback_protocol::escrow::State;
use holdback_protocol::money::Amount;

use crate::support::audit::Books;
use crate::support::{self, FEE, PRICE, attempt};
use crate::world::World;

#[tokio::test]
async fn a_provider_blocklisted_after_funding_keeps_its_share_while_the_others_are_paid() {
    let world = World::new(1).await;
    let (job, provider) = (world.hire(support::offer()).await, world.provider.address());
    world.token.set_blocked(provider, true).await.unwrap();
    attempt(&world.provider, &job, "pass").await;
    let payouts = world.audit(job.id, State::Paid).await;
    assert_eq!(world.debited().await, PRICE.units() + FEE);
    let account = world.provider.account(provider).await.unwrap();
    assert_eq!((account.wallet, account.owed), (Amount::ZERO, payouts.provider));
    let withdraw = async || world.provider.instruct(Instruction::Withdraw { account: provider }).await;
    assert_eq!(withdraw().await.unwrap_err().code(), "chain_refused");

    world.token.set_blocked(provider, false).await.unwrap();
    withdraw().await.unwrap();
    assert_eq!(world.balance(provider).await, payouts.provider.units());
    let mut books = Books::default();
    books.add(payouts);
    books.close(&world.direct, world.buyer.deployment(), world.verifier.address()).await;
}

#[tokio::test]
async fn under_a_paused_token_the_verdict_stands_and_every_share_stays_claimable() {
    let world = World::new(1).await;
    let job = world.hire(support::offer()).await;
    world.token.set_paused(true).await.unwrap();
    attempt(&world.provider, &job, "pass").await;
    let payouts = world.audit(job.id, State::Paid).await;
    assert_eq!(world.buyer.work(job.id).await.unwrap().patch.to_vec(), b"pass");
    assert!(world.buyer.post(&world.open_posting().await).await.unwrap_err().to_string().contains("paused"));

    world.token.set_paused(false).await.unwrap();
    for party in [&world.buyer, &world.provider] {
        party.instruct(Instruction::Withdraw { account: party.address() }).await.unwrap();
    }
    assert_eq!(world.balance(world.provider.address()).await, payouts.provider.units());
    assert_eq!(world.debited().await, PRICE.units() + FEE);
}

#[tokio::test]
async fn a_paused_escrow_takes_no_new_job_and_ends_the_old_ones() {
    let world = World::new(1).await;
    let (hired, open) =
        (world.hire(support::offer()).await, world.buyer.post(&world.open_posting().await).await.unwrap());
    send(&world.direct, &AdminCall::Pause.message(world.buyer.deployment())).await.unwrap();
    assert_eq!(world.buyer.post(&world.open_posting().await).await.unwrap_err().code(), "chain_refused");
    assert_eq!(attempt(&world.provider, &hired, "pass").await.0.state, State::Paid);
    assert_eq!(world.buyer.cancel(&open).await.unwrap().state, State::Refunded);
    assert_eq!(world.debited().await, PRICE.units() + FEE);
}
