//! Channels: what a thousand tickets cost, and what is left to each side when another fails.

use std::sync::atomic::Ordering::SeqCst;

use holdback_api::tickets::{Channel, ChannelState, TicketState};
use holdback_client::{Closed, Offer, TicketOffer, Wallet};
use holdback_jobs::{confirm_ticket, system_time};
use holdback_protocol::money::Amount;
use holdback_protocol::pricing::CHANNEL_GAS;
use holdback_protocol::receipt::ticket::{Clearing, TicketReceipt};
use holdback_protocol::receipt::{FaultCode, Refusal};

use crate::support::proxy::Fault;
use crate::support::tickets::{CENT, answer, collect, open, order};
use crate::support::{self, until};
use crate::world::World;

const FEE: u128 = 500;
const OPENING_FEE: u128 = 7500;
const EACH: u128 = CENT.units() + FEE;
const DAY: u64 = 24 * 3600;

impl World {
    async fn channel_for(&self, tickets: u128) -> (Channel, TicketOffer) {
        let channel = open(&self.buyer, &self.provider, tickets * EACH).await;
        (channel.clone(), TicketOffer::in_channel(&channel, CENT))
    }

    fn go_to(&self, time: u64) {
        self.travel_to(time);
        self.stage.frozen_at.store(time, SeqCst);
    }
}

#[tokio::test]
async fn a_thousand_tickets_take_at_most_250_gas_each() {
    let world = World::new(1).await;
    // Another channel is open and one has closed, so that no balance begins at zero.
    let mut gas = 0;
    for count in [1, 1000] {
        world.channel_for(1).await;
        let (channel, offer) = world.channel_for(count + 1).await;
        let tickets = order(&world.buyer, &world.task, &offer, count as usize).await;
        answer(&world.provider, &tickets, "pass").await;
        assert!(collect(&world.buyer, &tickets).await.iter().all(|it| it.work.as_deref() == Some(b"pass")));
        gas = 0;
        for transaction in world.buyer.close_channel(channel.id).await.unwrap().transactions {
            gas += world.gas_of(transaction).await;
        }
        println!("a channel of {count}: {gas} gas");
    }
    assert!((100_000..=CHANNEL_GAS).contains(&gas));
    assert_eq!(world.balance(world.provider.address()).await, 1001 * 9700);
    assert_eq!(world.debited().await, 1003 * EACH + 4 * OPENING_FEE);
}

#[tokio::test]
async fn a_fail_costs_its_fee_what_is_declined_or_late_costs_nothing_and_the_deposit_bounds_all() {
    let world = World::new(1).await;
    let (channel, offer) = world.channel_for(4).await;
    let tickets = order(&world.buyer, &world.task, &offer, 4).await;
    let fifth = [world.buyer.ticket(&world.task, &offer).await.unwrap()];
    assert_eq!(world.buyer.order(&fifth).await.unwrap_err().code(), "insufficient_funds");

    let works = [(&tickets[0], Some(&b"pass"[..])), (&tickets[1], Some(b"fail")), (&tickets[2], None)];
    world.provider.answer(&works).await.unwrap();
    answer(&world.provider, &tickets[..3], "pass, at a second try").await;
    collect(&world.buyer, &tickets[..3]).await;
    world.go_to(tickets[3].terms.deadline + 1);
    answer(&world.provider, &tickets[3..], "pass").await;
    let ended: Vec<_> =
        collect(&world.buyer, &tickets).await.into_iter().map(|it| (it.ticket.state, it.work)).collect();
    let void = (TicketState::Void, None);
    assert_eq!(
        ended,
        [(TicketState::Paid, Some(b"pass".to_vec())), (TicketState::Failed, None), void.clone(), void]
    );
    assert!(world.buyer.ticket_receipt(tickets[1].id).await.unwrap().1.receipt.evidence.is_none());
    assert!(world.provider.ticket_receipt(tickets[1].id).await.unwrap().1.receipt.evidence.is_some());

    let buyer =
        holdback_client::Client::connect(world.buyer.url(), world.buyer_wallet.clone()).await.unwrap();
    assert_eq!(buyer.top_up(&channel, CENT).await.unwrap().room().units(), 5 * EACH - FEE - EACH - FEE);
    assert_eq!(world.provider.close_channel(channel.id).await.unwrap().state, ChannelState::Closed);
    assert_eq!(world.debited().await, EACH + FEE + OPENING_FEE);
    assert_eq!(world.balance(world.deployed.tickets).await, 0);
}

#[tokio::test]
async fn orders_that_race_or_come_twice_are_each_set_aside_once() {
    let world = World::new(1).await;
    let (channel, offer) = world.channel_for(20).await;
    let mut signed = Vec::new();
    for _ in 0..5 {
        signed.push([world.buyer.ticket(&world.task, &offer).await.unwrap()]);
    }
    let orders = signed.iter().chain(&signed).map(|ticket| world.buyer.order(ticket));
    futures_util::future::try_join_all(orders).await.unwrap();
    assert_eq!(world.buyer.channel(channel.id).await.unwrap().committed.units(), 5 * EACH);
    assert_eq!(world.provider.waiting_tickets(0).await.unwrap().len(), 5);
}

#[tokio::test]
async fn only_its_signer_spends_a_channel_and_only_its_provider_answers() {
    let world = World::new(1).await;
    let [agent, stranger] = [(); 2].map(|()| world.buyer.with_signer(Wallet::random()));
    let terms = world
        .buyer
        .channel_terms(world.provider.address(), Amount::from_units(EACH), Offer::FEE_MAX)
        .unwrap();
    let terms = holdback_protocol::ticket::Channel { signer: agent.address(), ..terms };
    let offer = TicketOffer::in_channel(&world.buyer.open_channel(&terms).await.unwrap(), CENT);
    for (other, code) in [(&stranger, "not_found"), (&world.provider, "wrong_party")] {
        let ticket = other.ticket(&support::pin(other).await, &offer).await.unwrap();
        assert_eq!(other.order(&[ticket]).await.unwrap_err().code(), code);
    }
    let ticket = &order(&agent, &support::pin(&agent).await, &offer, 1).await[0];
    assert_eq!(stranger.answer(&[(ticket, None)]).await.unwrap_err().code(), "not_found");
    assert_eq!(agent.answer(&[(ticket, None)]).await.unwrap_err().code(), "wrong_party");
    assert_eq!(stranger.ticket_now(ticket.id).await.unwrap_err().code(), "not_found");
}

#[tokio::test]
async fn with_the_node_gone_the_provider_is_paid_and_either_side_closes_alone() {
    let mut world = World::new(1).await;
    let mut bills = Vec::new();
    for _ in 0..2 {
        let (channel, offer) = world.channel_for(3).await;
        let tickets = order(&world.buyer, &world.task, &offer, 2).await;
        answer(&world.provider, &tickets, "pass").await;
        bills.push((channel.terms, collect(&world.provider, &tickets).await.remove(1).ticket.bill.unwrap()));
    }
    world.stage.stop();
    let chain = world.past_the_node().await;
    for ((terms, bill), party) in bills.iter().zip([&world.buyer_wallet, &world.provider_wallet]) {
        let Closed::After(end) = chain.close_channel(terms, party).await.unwrap() else {
            panic!("no notice")
        };
        chain.settle_channel(terms, bill).await.unwrap();
        world.travel_to(end + 1);
        assert_eq!(chain.close_channel(terms, party).await.unwrap(), Closed::Now);
    }
    assert_eq!(world.balance(world.provider.address()).await, 4 * 9700);
    assert_eq!(world.debited().await, 4 * EACH + 2 * OPENING_FEE);
}

#[tokio::test]
async fn a_buyer_who_closes_behind_the_nodes_back_pays_for_what_it_got_and_gets_nothing_more() {
    let world = World::new(1).await;
    let (channel, offer) = world.channel_for(3).await;
    let tickets = order(&world.buyer, &world.task, &offer, 1).await;
    let mut slow = offer;
    slow.deadline = 3 * DAY as u32;
    let late = order(&world.buyer, &world.task, &slow, 1).await;
    answer(&world.provider, &tickets, "pass").await;
    collect(&world.buyer, &tickets).await;

    world.past_the_node().await.close_channel(&channel.terms, &world.buyer_wallet).await.unwrap();
    world.proxy.once("eth_sendRawTransaction", Fault::DropAnswer);
    world.go_to(system_time() + DAY * 3 / 4);
    answer(&world.provider, &late, "pass").await;
    assert_eq!(collect(&world.buyer, &late).await[0].work, None);
    until("the channel to close", async || {
        (world.buyer.channel(channel.id).await.unwrap().state == ChannelState::Closed).then_some(())
    })
    .await;
    assert_eq!(
        (world.balance(world.provider.address()).await, world.debited().await),
        (9700, EACH + OPENING_FEE)
    );
}

#[tokio::test]
async fn work_outlasts_a_grader_that_is_down_and_a_restart() {
    let mut world = World::new(1).await;
    let (channel, offer) = world.channel_for(3).await;
    let tickets = order(&world.buyer, &world.task, &offer, 3).await;
    world.stage.grader.is_down.store(true, SeqCst);
    answer(&world.provider, &tickets, "pass").await;
    until("a try", async || (world.stage.grader.gradings_refused.load(SeqCst) >= 3).then_some(())).await;
    assert_eq!(world.buyer.ticket_now(tickets[0].id).await.unwrap().state, TicketState::Grading);
    world.stage.grader.is_down.store(false, SeqCst);
    world.stage.restart();
    collect(&world.buyer, &tickets).await;
    assert_eq!(world.buyer.channel(channel.id).await.unwrap().bill.unwrap().total(), 3 * EACH);
}

#[tokio::test]
async fn a_receipt_holds_on_the_chain_and_no_change_to_it_does() {
    let world = World::new(1).await;
    let tickets = order(&world.buyer, &world.task, &world.channel_for(1).await.1, 1).await;
    answer(&world.provider, &tickets, "pass").await;
    collect(&world.buyer, &tickets).await;
    let verified = world.buyer.ticket_receipt(tickets[0].id).await.unwrap().1;
    assert!(
        verified.unchecked.is_empty() && confirm_ticket(&world.direct, &verified).await.unwrap().is_empty()
    );

    let key = holdback_jobs::Keys::new(world.verifier.clone()).receipts(0);
    let resealed = |change: fn(&mut TicketReceipt)| {
        let mut receipt = verified.receipt.clone();
        change(&mut receipt);
        match TicketReceipt::verify(receipt.seal(&key).as_bytes()).unwrap() {
            Ok(verified) => (!verified.unchecked.is_empty()).then_some(FaultCode::Signature),
            Err(Refusal::Failed(faults)) => Some(faults[0].code),
            Err(other) => panic!("{other}"),
        }
    };
    assert_eq!(resealed(|_| ()), None);
    assert_eq!(resealed(|it| it.passed = false), Some(FaultCode::Verdict));
    assert_eq!(resealed(|it| it.evidence = None), Some(FaultCode::Verdict));
    assert_eq!(resealed(|it| it.ticket.price -= 1), Some(FaultCode::Signature));
    assert_eq!(resealed(|it| it.ticket.price += 1), Some(FaultCode::Settlement));
    assert_eq!(resealed(|it| it.content.0[0] ^= 1), Some(FaultCode::Binding));
    assert_eq!(resealed(|it| it.spec.title.push('!')), Some(FaultCode::Binding));
    assert_eq!(
        resealed(|it| it.clearing = Clearing::Batch { transaction: Default::default() }),
        Some(FaultCode::Settlement)
    );
}
