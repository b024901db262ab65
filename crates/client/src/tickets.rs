//! Tickets: small jobs with no escrow of their own, ordered, answered and collected many at a time.

use std::path::Path;

use alloy::primitives::{Address, B256};
use futures_util::{Stream, StreamExt, TryStreamExt};
use holdback_api::tickets::{
    Answer, Answers, NewTicket, NewTickets, Results, ResultsWanted, SharedResult, SharedResults, SignedWork,
    TICKETS_MAX, Ticket, TicketResult, TicketState, Tickets, WORKS_BYTES_MAX,
};
use holdback_api::{Feedback, Page, Task};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::RECEIPT_BYTES_MAX;
use holdback_protocol::receipt::ticket::{TicketReceipt, VerifiedTicket};
use holdback_protocol::sealed::{self, Envelope, SealingSecret};
use holdback_protocol::spec::Spec;
use holdback_protocol::ticket::{self as signed, Counter, Payment, Source};

use crate::error::trust;
use crate::following::{LONG_POLL_SECONDS, PAUSE};
use crate::request::{Request, sha256};
use crate::{Client, Error, Offer, random_bytes};

/// What a buyer decides about a ticket.
#[derive(Clone, Copy, Debug)]
pub struct TicketOffer {
    pub provider: Address,
    pub price: Amount,
    /// The most that the verifier may charge.
    pub fee_max: Amount,
    /// Seconds from now.
    pub deadline: u32,
    source: Source,
    /// With the buyer whose money it holds.
    channel: Option<(B256, Address)>,
    /// With whether it is an exact match.
    origin: Option<(B256, bool)>,
    is_trusted: bool,
}

impl TicketOffer {
    /// Graded, and paid from the prepaid balance with other tickets.
    pub fn in_batch(provider: Address, price: Amount) -> Self {
        let (fee_max, deadline, source) = (Offer::FEE_MAX, 3600, Source::Prepaid);
        Self { provider, price, fee_max, deadline, source, channel: None, origin: None, is_trusted: false }
    }

    /// Ungraded, and paid from the wallet on delivery.
    pub fn direct(provider: Address, price: Amount) -> Self {
        Self { source: Source::Wallet, is_trusted: true, ..Self::in_batch(provider, price) }
    }

    pub(crate) fn graded(self) -> Self {
        Self { is_trusted: false, ..self }
    }

    /// Graded, and paid through this channel to its provider.
    pub fn in_channel(channel: &holdback_api::tickets::Channel, price: Amount) -> Self {
        let paying = Some((channel.id, channel.terms.buyer));
        Self { source: Source::Channel, channel: paying, ..Self::in_batch(channel.terms.provider, price) }
    }

    /// `source` is the wallet or the prepaid balance.
    pub fn for_shared(result: &SharedResult, source: Source) -> Self {
        Self {
            source,
            origin: Some((result.origin, result.is_exact)),
            ..Self::in_batch(result.provider, result.royalty)
        }
    }
}

/// A ticket that has ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bought {
    pub ticket: Ticket,
    /// As it was submitted, for a buyer who has paid. The receipt shows that it is what passed.
    pub work: Option<Vec<u8>>,
    pub feedback: Option<Feedback>,
}

impl Client {
    /// Signs a new ticket. It sends nothing, and ordering it twice buys it once.
    pub async fn ticket(&self, task: &Task, offer: &TicketOffer) -> Result<NewTicket, Error> {
        let (counter, spec) = (self.counter()?, task.spec.as_ref().ok_or(Error::Unfit)?);
        let (origin, is_exact) = offer.origin.unwrap_or_default();
        let fee = self.node().tariff.ticket_fee(offer.source, !offer.is_trusted && !is_exact);
        if fee > offer.fee_max {
            return Err(Error::FeeTooHigh { asked: fee, allowed: offer.fee_max });
        }
        let owner = self.owner.filter(|_| offer.source == Source::Prepaid).unwrap_or(self.address());
        let (channel, buyer) = offer.channel.unwrap_or((B256::ZERO, owner));
        let terms = signed::Ticket {
            work: spec.digest().0.into(),
            salt: random_bytes().into(),
            buyer,
            provider: offer.provider,
            verifier: self.node().verifier,
            price: offer.price.units(),
            fee: fee.units(),
            deadline: self.now().saturating_add(offer.deadline.into()),
            channel,
            origin,
            trusted: offer.is_trusted,
        };
        let hash = counter.payment_hash(counter.hash(&terms), &terms, offer.source);
        let signature = self.signer.signature(hash).await?;
        Ok(NewTicket {
            task: task.id,
            terms,
            payment: Payment { source: offer.source, signer: self.address(), signature },
        })
    }

    /// They share one source. For a channel, it signs the vouchers that they need.
    pub async fn order(&self, tickets: &[NewTicket]) -> Result<Vec<Ticket>, Error> {
        let mut ordered = Vec::new();
        for part in tickets.chunks(TICKETS_MAX) {
            let answer = loop {
                let voucher = self.voucher_for(part).await?;
                let request = Request::json(
                    "/v1/tickets",
                    &NewTickets { tickets: part.to_vec(), voucher: voucher.clone() },
                );
                match self.call::<Tickets>(request.unkeyed()).await {
                    // Another order in the same channel came first.
                    Err(error)
                        if error.code() == "voucher_short" && self.voucher_for(part).await? != voucher => {}
                    answer => break answer?,
                }
            };
            let is_same = answer.tickets.iter().map(|it| &it.terms).eq(part.iter().map(|it| &it.terms));
            trust(is_same, "it took other tickets than those ordered")?;
            ordered.extend(self.checked_tickets(answer.tickets)?);
        }
        Ok(ordered)
    }

    /// The caller's own, newest first.
    pub fn tickets(&self) -> impl Stream<Item = Result<Ticket, Error>> + Send {
        self.paged("/v1/tickets".into())
    }

    /// Up to 100 that wait for this provider, oldest first. It waits up to 30 `seconds` for there to be one.
    pub async fn waiting_tickets(&self, seconds: u8) -> Result<Vec<Ticket>, Error> {
        let target = format!("/v1/tickets?waiting=true&limit={TICKETS_MAX}&wait={seconds}");
        self.checked_tickets(self.call::<Page<Ticket>>(Request::get(target)).await?.items)
    }

    /// Up to 5,000, oldest first.
    pub async fn all_waiting_tickets(&self) -> Result<Vec<Ticket>, Error> {
        self.checked_tickets(self.paged("/v1/tickets?waiting=true".into()).take(5000).try_collect().await?)
    }

    /// Submits each ticket's work, or declines it for None. The first answer to a ticket stays.
    pub async fn answer(&self, works: &[(&Ticket, Option<&[u8]>)]) -> Result<Vec<Ticket>, Error> {
        let (counter, mut answered) = (self.counter()?, Vec::new());
        let (mut answers, mut bytes, mut works) = (Vec::new(), 0, works.iter().peekable());
        while let Some((ticket, work)) = works.next() {
            let mut answer = Answer { ticket: ticket.id, work: None };
            if let Some(work) = work {
                let hash = counter.hash(&ticket.terms.submission(ticket.id, sha256(work)));
                let signature = self.signer.signature(hash).await?;
                let envelope = sealed::seal(work, ticket.id, &[self.node().sealing_key], random_bytes())?;
                answer.work = Some(SignedWork { envelope: envelope.to_bytes().into(), signature });
                bytes += work.len();
            }
            answers.push(answer);
            let fits =
                |(_, next): &&(_, Option<&[u8]>)| bytes + next.map_or(0, <[u8]>::len) <= WORKS_BYTES_MAX;
            if answers.len() == TICKETS_MAX || !works.peek().is_some_and(fits) {
                let request =
                    Request::json("/v1/tickets/answers", &Answers { answers: std::mem::take(&mut answers) });
                answered
                    .extend(self.checked_tickets(self.call::<Tickets>(request.unkeyed()).await?.tickets)?);
                bytes = 0;
            }
        }
        Ok(answered)
    }

    /// As it stands.
    pub async fn ticket_now(&self, id: B256) -> Result<Ticket, Error> {
        Ok(self.results(&ResultsWanted { tickets: vec![id], delivery_key: None }, 0).await?.remove(0).ticket)
    }

    /// Waits until all have ended. For their buyer, it brings the work.
    pub async fn collect(&self, ids: &[B256]) -> Result<Vec<Bought>, Error> {
        let (secret, mut ended) = (SealingSecret::from_seed(random_bytes()), Vec::new());
        while ended.len() < ids.len() {
            let tickets = ids[ended.len()..].iter().take(TICKETS_MAX).copied().collect();
            let wanted = ResultsWanted { tickets, delivery_key: Some(secret.public()) };
            let (results, before) = (self.results(&wanted, LONG_POLL_SECONDS).await?, ended.len());
            for TicketResult { ticket, envelope, feedback } in
                results.into_iter().take_while(|it| it.ticket.state.has_ended())
            {
                let open = |bytes: alloy::primitives::Bytes| {
                    let envelope = Envelope::from_bytes(&bytes)?;
                    envelope.open(ticket.id, &envelope.key_for(ticket.id, &secret)?)
                };
                let work = envelope.filter(|_| ticket.state == TicketState::Paid).map(open).transpose()?;
                ended.push(Bought { ticket, work, feedback });
            }
            if ended.len() == before {
                tokio::time::sleep(PAUSE).await;
            }
        }
        Ok(ended)
    }

    /// Streams the provider's package into `file`.
    pub async fn ticket_base(&self, id: B256, file: &Path) -> Result<(), Error> {
        self.download(format!("/v1/tickets/{id}/base"), file).await
    }

    /// The spec whose digest is the ticket's `work`.
    pub async fn ticket_spec(&self, ticket: &Ticket) -> Result<Spec, Error> {
        let spec: Spec = self.call(Request::get(format!("/v1/tickets/{}/spec", ticket.id))).await?;
        trust(spec.digest().0 == ticket.terms.work, "the spec is not that of the ticket").map(|()| spec)
    }

    /// The file for `holdback verify`, and what it was found to say.
    pub async fn ticket_receipt(&self, id: B256) -> Result<(Vec<u8>, VerifiedTicket), Error> {
        let request = Request::get(format!("/v1/tickets/{id}/receipt"));
        let file = self.fetch(request, RECEIPT_BYTES_MAX).await?;
        let verified = TicketReceipt::verify(&file)
            .ok_or_else(|| Error::Untrusted("that is no ticket's receipt".into()))?;
        let verified = verified
            .map_err(|refusal| Error::Untrusted(format!("its receipt does not verify: {refusal}")))?;
        trust(verified.id == id, "its receipt is for another ticket").map(|()| (file, verified))
    }

    /// Work on the task's base that can be bought again.
    pub async fn shared_results(&self, task: B256) -> Result<Vec<SharedResult>, Error> {
        Ok(self.call::<SharedResults>(Request::get(format!("/v1/tasks/{task}/shared"))).await?.results)
    }

    pub(crate) fn counter(&self) -> Result<Counter<'_>, Error> {
        let address = Some(self.node().tickets).filter(|address| !address.is_zero());
        Ok(Counter::new(self.deployment(), address.ok_or(Error::NoAuthorizations)?))
    }

    /// At least the first that was asked for.
    async fn results(&self, wanted: &ResultsWanted, seconds: u8) -> Result<Vec<TicketResult>, Error> {
        let request = Request::json(format!("/v1/tickets/results?wait={seconds}"), wanted).unkeyed();
        let (Results { results }, counter) = (self.call(request).await?, self.counter()?);
        let is_asked_for =
            |(it, id): (&TicketResult, &B256)| it.ticket.id == *id && counter.hash(&it.ticket.terms) == *id;
        let fits = (1..=wanted.tickets.len()).contains(&results.len())
            && results.iter().zip(&wanted.tickets).all(is_asked_for);
        trust(fits, "it is about other tickets").map(|()| results)
    }

    fn checked_tickets(&self, tickets: Vec<Ticket>) -> Result<Vec<Ticket>, Error> {
        let counter = self.counter()?;
        trust(tickets.iter().all(|it| counter.hash(&it.terms) == it.id), "a ticket does not hash to its id")
            .map(|()| tickets)
    }
}
