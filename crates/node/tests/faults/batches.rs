//! Tickets that are paid for in batches, or straight from a wallet.

use std::sync::atomic::Ordering::SeqCst;

use holdback_api::tickets::{Ticket, TicketState};
use holdback_chain::Source;
use holdback_client::{Client, Instruction, TicketOffer, Wallet};
use holdback_jobs::confirm_ticket;
use holdback_protocol::money::Amount;
use holdback_protocol::pricing::{BATCH_GAS, DIRECT_GAS};

use crate::support::proxy::Fault;
use crate::support::tickets::{CENT, answer, collect, order};
use crate::support::{self, until};
use crate::world::World;

const FEE: u128 = 500 + 2250;
const DIRECT_FEE: u128 = 4800;
const EACH: u128 = CENT.units() + FEE;

async fn prepaid(adjust: fn(&mut holdback_node::Settings)) -> (World, TicketOffer) {
    let world = World::adjusted(1, adjust).await;
    world.enrich(world.buyer.deployment().prepaid_buyer(world.buyer.address())).await;
    let offer = TicketOffer::in_batch(world.provider.address(), CENT);
    (world, offer)
}

fn at_once(settings: &mut holdback_node::Settings) {
    settings.policy.batch_wait_seconds = 0;
}

async fn delegate_of(owner: &Client, cap: u128) -> Client {
    let (key, cap) = (Wallet::random(), Amount::from_units(cap));
    owner
        .instruct(Instruction::Delegate { delegate: key.address(), daily_cap: cap, monthly_cap: cap })
        .await
        .unwrap();
    owner.with_signer(key).spending_for(owner.address())
}

async fn gas_of_one(world: &World, tickets: &[Ticket]) -> u128 {
    let ended = collect(&world.provider, tickets).await;
    assert!(ended.iter().all(
        |it| (it.ticket.state, it.ticket.transaction) == (TicketState::Paid, ended[0].ticket.transaction)
    ));
    world.gas_of(ended[0].ticket.transaction.unwrap()).await / tickets.len() as u128
}

#[tokio::test]
async fn fifty_tickets_share_a_transaction_at_under_75_000_gas_each() {
    let (world, offer) = prepaid(|settings| settings.policy.batch_wait_seconds = 3600).await;
    let mut agents = Vec::new();
    for _ in 0..5 {
        let owner = world.buyer.with_signer(Wallet::random());
        world.enrich(owner.deployment().prepaid_buyer(owner.address())).await;
        let agent = delegate_of(&owner, 100 * EACH).await;
        agents.push((support::pin(&agent).await, agent));
    }
    for round in ["the first batch, of five owners", "a later one"] {
        let mut tickets = Vec::new();
        for (task, agent) in &agents {
            tickets.extend(order(agent, task, &offer, 10).await);
        }
        answer(&world.provider, &tickets, "pass").await;
        let gas = gas_of_one(&world, &tickets).await;
        println!("{round}: {gas} gas a ticket");
        assert!(gas <= BATCH_GAS || round != "a later one");
    }
    let direct =
        order(&world.buyer, &world.task, &TicketOffer::direct(world.provider.address(), CENT), 1).await;
    answer(&world.provider, &direct, "anything").await;
    let gas = gas_of_one(&world, &direct).await;
    println!("a direct charge: {gas} gas");
    assert!(gas <= DIRECT_GAS);
    assert_eq!(world.stage.grader.gradings.load(SeqCst), 100);
    assert_eq!(
        (world.balance(world.provider.address()).await, world.debited().await),
        (101 * 9700, CENT.units() + DIRECT_FEE)
    );
}

#[tokio::test]
async fn money_that_leaves_before_its_batch_buys_no_work_and_holds_up_no_other() {
    let (world, offer) = prepaid(at_once).await;
    let agent = delegate_of(&world.buyer, 2 * EACH).await;
    let task = support::pin(&agent).await;
    let mut tickets = order(&agent, &task, &offer, 2).await;
    let third = agent.ticket(&task, &offer).await.unwrap();
    assert_eq!(agent.order(&[third]).await.unwrap_err().code(), "insufficient_funds");
    tickets.extend(order(&world.buyer, &world.task, &offer, 2).await);
    world.buyer.instruct(Instruction::Revoke { delegate: agent.address() }).await.unwrap();

    answer(&world.provider, &tickets[..3], "pass").await;
    answer(&world.provider, &tickets[3..], "fail").await;
    let ended: Vec<_> = collect(&world.buyer, &tickets)
        .await
        .into_iter()
        .map(|it| (it.ticket.state, it.work.is_some()))
        .collect();
    let void = (TicketState::Void, false);
    assert_eq!(ended, [void, void, (TicketState::Paid, true), (TicketState::Failed, false)]);
    let prepaid = world.buyer.account(world.buyer.address()).await.unwrap().prepaid.units();
    assert_eq!(prepaid, support::ground::PURSE - EACH - FEE);
}

#[tokio::test]
async fn a_batch_whose_receipt_is_withheld_over_a_restart_is_paid_once_and_delivered_only_then() {
    let (mut world, offer) = prepaid(at_once).await;
    let tickets = order(&world.buyer, &world.task, &offer, 3).await;
    world.proxy.always("eth_getTransactionReceipt", Fault::Withhold);
    answer(&world.provider, &tickets, "pass").await;
    until("the payment", async || (world.balance(world.provider.address()).await == 3 * 9700).then_some(()))
        .await;
    world.stage.restart();
    world.let_the_node_look().await;
    let seen = world.buyer.ticket_now(tickets[0].id).await.unwrap();
    assert_eq!((seen.state, seen.outcome), (TicketState::Settling, None));

    world.proxy.heal();
    assert!(collect(&world.buyer, &tickets).await.iter().all(|it| it.work.is_some()));
    assert_eq!(world.balance(world.provider.address()).await, 3 * 9700);
    let mut verified = world.buyer.ticket_receipt(tickets[0].id).await.unwrap().1;
    assert!(confirm_ticket(&world.direct, &verified).await.unwrap().is_empty());
    verified.receipt.passed = false;
    assert_eq!(confirm_ticket(&world.direct, &verified).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_provider_that_the_token_blocks_can_withdraw_its_pay_later() {
    let (world, offer) = prepaid(at_once).await;
    let (tickets, account) = (order(&world.buyer, &world.task, &offer, 1).await, world.provider.address());
    world.token.set_blocked(account, true).await.unwrap();
    answer(&world.provider, &tickets, "pass").await;
    assert_eq!(collect(&world.buyer, &tickets).await[0].ticket.state, TicketState::Paid);
    assert_eq!(world.provider.account(account).await.unwrap().tickets_owed.units(), 9700);
    world.token.set_blocked(account, false).await.unwrap();
    world.provider.instruct(Instruction::WithdrawAward { account, from: Source::Tickets }).await.unwrap();
    assert_eq!(world.balance(account).await, 9700);
}
