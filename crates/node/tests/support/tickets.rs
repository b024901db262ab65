//! Tickets from their order to their end.

use alloy::primitives::B256;
use holdback_api::Task;
use holdback_api::tickets::{Channel, Ticket};
use holdback_client::{Bought, Client, Offer, TicketOffer};
use holdback_protocol::money::Amount;

pub const CENT: Amount = Amount::from_units(10_000);

pub async fn open(buyer: &Client, provider: &Client, deposit: u128) -> Channel {
    let terms = buyer.channel_terms(provider.address(), Amount::from_units(deposit), Offer::FEE_MAX).unwrap();
    buyer.open_channel(&terms).await.unwrap()
}

pub async fn order(buyer: &Client, task: &Task, offer: &TicketOffer, count: usize) -> Vec<Ticket> {
    let mut signed = Vec::new();
    for _ in 0..count {
        signed.push(buyer.ticket(task, offer).await.unwrap());
    }
    buyer.order(&signed).await.unwrap()
}

pub async fn answer(provider: &Client, tickets: &[Ticket], work: &str) {
    let works: Vec<_> = tickets.iter().map(|ticket| (ticket, Some(work.as_bytes()))).collect();
    provider.answer(&works).await.unwrap();
}

pub async fn collect(party: &Client, tickets: &[Ticket]) -> Vec<Bought> {
    let ids: Vec<B256> = tickets.iter().map(|ticket| ticket.id).collect();
    tokio::time::timeout(std::time::Duration::from_secs(120), party.collect(&ids)).await.unwrap().unwrap()
}
