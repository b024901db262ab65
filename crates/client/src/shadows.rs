//! Shadow execution: a sample of tickets also goes to a second provider, to see whether the first has declined.

use alloy::primitives::{Address, B256};
use futures_util::{StreamExt, TryStreamExt};
use holdback_api::tickets::{Channel, NewTicket};
use holdback_protocol::money::Amount;
use holdback_protocol::ticket::Source;

use crate::request::sha256;
use crate::{Client, Error, TicketOffer, random_bytes};

/// Of the buyer's newest.
const CHANNELS_SEARCHED_MAX: usize = 1000;

/// Draws the sample. One ticket always gets the same answer, and nobody can foresee it without the secret.
#[derive(Clone)]
pub struct Sampler {
    pub secret: B256,
}

impl Sampler {
    /// With a new secret. Keep that, so that a ticket gets the same answer next time.
    pub fn random() -> Self {
        Self { secret: random_bytes().into() }
    }

    /// `rate` is from 0 to 1. The secret leads a message of one fixed length, so the hash cannot be extended.
    pub fn draws(&self, ticket: B256, rate: f64) -> bool {
        let hash = sha256(&[self.secret.0, ticket.0].concat());
        f64::from(u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]])) < rate * 2_f64.powi(32)
    }
}

impl Client {
    /// Signs a graded ticket for the task, price and deadline of `first`, to another provider. It sends nothing: keep
    /// it, and then [`Client::order`] it, which buys it once however often that is done.
    ///
    /// It is paid through a channel to that provider if one has room, else from the prepaid balance if that covers
    /// it, and else from the wallet.
    pub async fn shadow(
        &self,
        first: &NewTicket,
        provider: Address,
        fee_max: Amount,
    ) -> Result<NewTicket, Error> {
        let price = Amount::from_units(first.terms.price);
        let total =
            |source| price.units().saturating_add(self.node().tariff.ticket_fee(source, true).units());
        let channels: Vec<Channel> = self.channels().take(CHANNELS_SEARCHED_MAX).try_collect().await?;
        let channel = channels.iter().find(|it| {
            (it.terms.signer, it.terms.provider) == (self.address(), provider)
                && it.room().units() >= total(Source::Channel)
        });
        let mut offer = match channel {
            Some(channel) => TicketOffer::in_channel(channel, price),
            None if self.owner.is_some()
                || self.account(self.address()).await?.prepaid.units() >= total(Source::Prepaid) =>
            {
                TicketOffer::in_batch(provider, price)
            }
            None => TicketOffer::direct(provider, price).graded(),
        };
        offer.fee_max = fee_max;
        offer.deadline = first.terms.deadline.saturating_sub(self.now()).try_into().unwrap_or(u32::MAX);
        self.ticket(&self.task(first.task).await?, &offer).await
    }
}
