//! Channels: opening one, its vouchers, and closing it with the node or without.

use alloy::primitives::{Address, B256};
use futures_util::{Stream, TryStreamExt};
use holdback_api::tickets::{Channel, ChannelState, NewChannel, NewTicket};
use holdback_chain::{send, tickets};
use holdback_protocol::money::Amount;
use holdback_protocol::ticket::{self as signed, Closing, Counter, SignedBill, SignedVoucher, TopUp};
use reqwest::Method;

use crate::error::trust;
use crate::following::{LONG_POLL_SECONDS, PAUSE};
use crate::funds::VALID_SECONDS;
use crate::request::Request;
use crate::{Chain, Client, Error, Signer, random_bytes};

const NOTICE_SECONDS: u32 = 24 * 3600;

impl Client {
    /// A new channel from this wallet, which also signs its tickets. It sends nothing.
    pub fn channel_terms(
        &self,
        provider: Address,
        deposit: Amount,
        fee_max: Amount,
    ) -> Result<signed::Channel, Error> {
        let fee = self.node().tariff.channel_fee();
        if fee > fee_max {
            return Err(Error::FeeTooHigh { asked: fee, allowed: fee_max });
        }
        Ok(signed::Channel {
            buyer: self.address(),
            signer: self.address(),
            provider,
            verifier: self.node().verifier,
            deposit: deposit.units(),
            fee: fee.units(),
            notice: NOTICE_SECONDS,
            expiry: self.now().saturating_add(VALID_SECONDS),
            salt: random_bytes().into(),
        })
    }

    /// Waits until it is open. Keep the terms first: with them, the money comes back without the node.
    pub async fn open_channel(&self, terms: &signed::Channel) -> Result<Channel, Error> {
        let counter = self.counter()?;
        let authorization = self.signer.signature(counter.opening_hash(terms)).await?;
        let request = Request::json("/v1/channels", &NewChannel { terms: terms.clone(), authorization });
        let channel = self.follow_channel(counter.hash(terms), request).await?;
        match channel.refusal.clone().filter(|_| channel.deposit == Amount::ZERO) {
            Some(refusal) => Err(Error::Refused(refusal)),
            None => Ok(channel),
        }
    }

    /// Adds to a channel's deposit from this wallet, and waits for the chain.
    pub async fn top_up(&self, channel: &Channel, amount: Amount) -> Result<Channel, Error> {
        let (expiry, salt) = (self.now().saturating_add(VALID_SECONDS), random_bytes().into());
        let top_up = TopUp { amount, expiry, salt, signature: Default::default() };
        let signature = self.signer.signature(self.counter()?.top_up_hash(&channel.terms, &top_up)).await?;
        let request =
            Request::json(format!("/v1/channels/{}/top-ups", channel.id), &TopUp { signature, ..top_up });
        let after = self.follow_channel(channel.id, request).await?;
        match after.refusal.clone().filter(|_| after.deposit == channel.deposit) {
            Some(refusal) => Err(Error::Refused(refusal)),
            None => Ok(after),
        }
    }

    /// Waits until its open tickets have ended, and it has closed.
    pub async fn close_channel(&self, id: B256) -> Result<Channel, Error> {
        let channel =
            self.follow_channel(id, Request::new(Method::POST, format!("/v1/channels/{id}/closing"))).await?;
        trust(channel.state == ChannelState::Closed, "it has not closed the channel").map(|()| channel)
    }

    /// Its terms hash to its id, and the chain would pay its bill.
    pub async fn channel(&self, id: B256) -> Result<Channel, Error> {
        self.call_for_channel(id, Request::get(format!("/v1/channels/{id}"))).await
    }

    /// Waits until the node has nothing under way for it.
    pub async fn channel_at_rest(&self, id: B256) -> Result<Channel, Error> {
        self.follow_channel(id, Request::get(format!("/v1/channels/{id}"))).await
    }

    /// Newest first.
    pub fn channels(&self) -> impl Stream<Item = Result<Channel, Error>> + Send {
        self.paged("/v1/channels".into())
            .and_then(|channel| std::future::ready(self.checked_channel(channel)))
    }

    /// It never rises above the last one that this key signed by more than the tickets cost, whatever the node says.
    pub(crate) async fn voucher_for(&self, tickets: &[NewTicket]) -> Result<Option<SignedVoucher>, Error> {
        let Some(id) = tickets.first().map(|it| it.terms.channel).filter(|id| !id.is_zero()) else {
            return Ok(None);
        };
        let (channel, counter) = (self.channel(id).await?, self.counter()?);
        let last = channel.voucher.cumulative_amount;
        trust(
            last == Amount::ZERO || counter.is_signers(&channel.terms, &channel.voucher),
            "its voucher is forged",
        )?;
        let units = tickets
            .iter()
            .fold(last.min(channel.committed).units(), |sum, it| sum.saturating_add(it.terms.total()));
        let cumulative_amount = Amount::from_units(units);
        let signature = self.signer.signature(counter.voucher_hash(id, cumulative_amount)).await?;
        Ok(Some(SignedVoucher { cumulative_amount, signature }))
    }

    async fn follow_channel(&self, id: B256, request: Request) -> Result<Channel, Error> {
        let mut channel = self.call_for_channel(id, request).await?;
        while channel.is_pending {
            tokio::time::sleep(PAUSE).await;
            channel = self
                .call_for_channel(id, Request::get(format!("/v1/channels/{id}?wait={LONG_POLL_SECONDS}")))
                .await?;
        }
        Ok(channel)
    }

    async fn call_for_channel(&self, id: B256, request: Request) -> Result<Channel, Error> {
        let channel = self.checked_channel(self.call(request).await?)?;
        trust(channel.id == id, "it is about another channel").map(|()| channel)
    }

    fn checked_channel(&self, channel: Channel) -> Result<Channel, Error> {
        let counter = self.counter()?;
        trust(counter.hash(&channel.terms) == channel.id, "the channel's terms do not hash to its id")?;
        let is_good = channel.bill.iter().all(|bill| counter.honours(&channel.terms, bill));
        trust(is_good, "the chain would not pay the channel's bill").map(|()| channel)
    }
}

/// How far closing a channel alone has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closed {
    /// Do it again after this second.
    After(u64),
    Now,
}

impl Chain {
    /// The contract's record of a channel.
    pub async fn channel(&self, terms: &signed::Channel) -> Result<tickets::Account, Error> {
        let contract = self.deployed().tickets;
        Ok(tickets::account(self.provider(), contract, self.deployment().signing_hash(terms), 1).await?)
    }

    /// As anyone: has a bill paid, unless it or a newer one has been.
    pub async fn settle_channel(&self, terms: &signed::Channel, bill: &SignedBill) -> Result<(), Error> {
        let paid = self.channel(terms).await?;
        if bill.total() > paid.earned.units() + paid.fees.units() {
            send(self.provider(), &tickets::settle(self.deployed().tickets, terms, bill)).await?;
        }
        Ok(())
    }

    /// As its buyer or its provider: starts the notice, and once that is over sends the rest back to the buyer.
    pub async fn close_channel(&self, terms: &signed::Channel, party: &dyn Signer) -> Result<Closed, Error> {
        let (account, contract) = (self.channel(terms).await?, self.deployed().tickets);
        let message = match account.closes_at {
            _ if account.closed => return Ok(Closed::Now),
            Some(end) if self.now().await? <= end => return Ok(Closed::After(end)),
            Some(_) => tickets::withdraw(contract, terms),
            None => {
                let counter = Counter::new(self.deployment(), contract);
                let hash = counter.hash(&Closing { channelId: counter.hash(terms) });
                tickets::request_close(contract, terms, party.address(), party.signature(hash).await?)
            }
        };
        send(self.provider(), &message).await?;
        let account = self.channel(terms).await?;
        Ok(account.closes_at.filter(|_| !account.closed).map_or(Closed::Now, Closed::After))
    }
}
