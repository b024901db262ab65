//! A worker's end of the queue: one order at a time.

use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::pin;

use alloy::primitives::B256;
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::{AckKind, Message};
use ed25519_dalek::SigningKey;
use futures_util::StreamExt;
use holdback_protocol::sealed::SealingSecret;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::link::TICKET_LIFE;
use crate::parcel::{Contents, Parcel, Way};
use crate::wire::{Ask, Life, Reply, Request, Ticket, VERSION, unframe};
use crate::{Link, LinkError, PULSE, WorkerKey, random};

/// A node that has no subscriber for so many pulses has gone. One that was only reconnecting sends the order again.
const NODE_MISSED_MAX: u32 = 3;

pub struct Worker {
    link: Link,
    key: SigningKey,
    life: Life,
    scratch: PathBuf,
    out: &'static [&'static str],
    back: &'static [&'static str],
}

struct Taken {
    ticket: Ticket,
    secret: [u8; 32],
    contents: Contents,
}

enum Unanswered {
    NobodyThere,
    TimedOut,
}

impl Worker {
    /// It is sent files among `out`, and answers with files among `back`. They lie in `scratch` in the clear.
    pub fn new(
        link: Link,
        key: SigningKey,
        scratch: PathBuf,
        out: &'static [&'static str],
        back: &'static [&'static str],
    ) -> Self {
        Self { life: Life { key: WorkerKey::of(&key), id: random().into() }, link, key, scratch, out, back }
    }

    /// Calls `work` with each order's folder, until `stop` is ready. An order in hand then goes back to its node.
    pub async fn serve(&self, work: impl AsyncFn(&Path) -> io::Result<()>, stop: impl Future<Output = ()>) {
        let (admission, mut is_admitted) = watch::channel(false);
        let working = async {
            let (mut stop, mut consumer) = (pin!(stop), None);
            loop {
                let next = async {
                    let _ = is_admitted.wait_for(|is_admitted| *is_admitted).await;
                    self.next(&mut consumer).await
                };
                let taken = tokio::select! {
                    taken = next => taken,
                    () = &mut stop => return,
                };
                let Some(taken) = taken else { continue };
                let (is_stopping, done) = tokio::select! {
                    done = self.carry_out(&taken, &work) => (false, done),
                    () = self.until_unwanted(&taken.ticket) => (false, Ok(())),
                    () = &mut stop => (true, Err(io::ErrorKind::Interrupted.into())),
                };
                if let Err(error) = done {
                    tracing::warn!(%error, "an order goes back to its node");
                    let _ = self.ask(&taken.ticket, Ask::GiveUp, &[]).await;
                    if is_stopping {
                        return;
                    }
                    // Healthy workers get to it first.
                    sleep(PULSE).await;
                }
            }
        };
        tokio::select! {
            () = working => {}
            never = self.show_presence(admission) => match never {},
        }
    }

    async fn show_presence(&self, admission: watch::Sender<bool>) -> Infallible {
        let mut told = "";
        loop {
            let (next, request) =
                (Instant::now() + PULSE, self.request(self.link.all_nodes(), B256::ZERO, Ask::Present, &[]));
            let (is_admitted, news) = match timeout(PULSE, request).await {
                Ok(Ok((Reply::Fine, _))) => (true, "admitted, and taking work"),
                Ok(Ok(_)) => (false, "not admitted: run `holdback node admit` with this key"),
                Ok(Err(Unanswered::NobodyThere)) => (false, "no node of this verifier is on the queue"),
                _ => (*admission.borrow(), told),
            };
            admission.send_replace(is_admitted);
            if std::mem::replace(&mut told, news) != news {
                tracing::info!(key = %self.life.key, "{news}");
            }
            tokio::time::sleep_until(next).await;
        }
    }

    async fn next(&self, consumer: &mut Option<PullConsumer>) -> Option<Taken> {
        match self.draw(consumer).await {
            Ok(message) => self.take(&message?).await,
            Err(error) => {
                tracing::warn!(duty = "drawing", %error, "will try again");
                *consumer = None;
                sleep(PULSE).await;
                None
            }
        }
    }

    async fn draw(&self, consumer: &mut Option<PullConsumer>) -> Result<Option<Message>, LinkError> {
        let consumer = match consumer {
            Some(known) => known,
            None => consumer.insert(self.link.tickets().await?),
        };
        let batch = consumer.batch().max_messages(1).expires(2 * PULSE).messages().await;
        batch.map_err(LinkError::of)?.next().await.transpose().map_err(LinkError::of)
    }

    async fn take(&self, message: &Message) -> Option<Taken> {
        let (later, ticket) =
            (AckKind::Nak(Some(PULSE / 4)), serde_json::from_slice::<Ticket>(&message.payload));
        let Some(ticket) = ticket.ok().filter(|ticket| ticket.version == VERSION) else {
            // A newer worker may know what it is.
            return message.ack_with(AckKind::Nak(Some(PULSE))).await.ok().and(None);
        };
        let sealing = SealingSecret::from_seed(random());
        let is_stale = message.info().is_ok_and(|info| info.delivered > 4 * i64::from(NODE_MISSED_MAX));
        let (ack, grant) = match self.ask(&ticket, Ask::Take { sealing: sealing.public() }, &[]).await {
            Ok((Reply::Granted(grant), _)) => (AckKind::Ack, Some(grant)),
            Ok((Reply::Gone, _)) => (AckKind::Ack, None),
            Err(Unanswered::NobodyThere) if is_stale => (AckKind::Ack, None),
            _ => (later, None),
        };
        let _ = message.ack_with(ack).await;
        let grant = grant?;
        let Some(secret) = grant.open(self.link.verifier, ticket.order, &sealing) else {
            tracing::warn!("an order was refused, since the verifier has not granted it");
            return self.ask(&ticket, Ask::GiveUp, &[]).await.ok().and(None);
        };
        Some(Taken { ticket, secret, contents: grant.contents })
    }

    async fn carry_out(&self, taken: &Taken, work: &impl AsyncFn(&Path) -> io::Result<()>) -> io::Result<()> {
        let Taken { ticket, secret, contents } = taken;
        let (folder, parcel, mut offset) =
            (tempfile::tempdir_in(&self.scratch)?, Parcel::empty(&self.scratch)?, 0);
        while offset < contents.bytes() {
            let chunk =
                Some(self.insist(ticket, Ask::Fetch { offset }, &[]).await).filter(|it| !it.is_empty());
            let chunk = chunk.ok_or(io::ErrorKind::UnexpectedEof)?;
            parcel.put(offset, &chunk)?;
            offset += chunk.len() as u64;
        }
        parcel.unpack(contents.clone(), folder.path(), self.out, *secret, Way::Out).await?;
        work(folder.path()).await?;
        let ((parcel, contents), mut offset) =
            (Parcel::pack(folder.path(), self.back, *secret, Way::Back).await?, 0);
        while offset < contents.bytes() {
            let chunk = parcel.chunk(offset)?;
            self.insist(ticket, Ask::Put { offset }, &chunk).await;
            offset += chunk.len() as u64;
        }
        self.insist(ticket, Ask::Done(contents), &[]).await;
        Ok(())
    }

    /// Asks until the node agrees. Only [`Self::until_unwanted`] ends it otherwise.
    async fn insist(&self, ticket: &Ticket, ask: Ask, payload: &[u8]) -> Vec<u8> {
        loop {
            match self.ask(ticket, ask.clone(), payload).await {
                Ok((Reply::Fine, payload)) => return payload,
                _ => sleep(PULSE / 2).await,
            }
        }
    }

    /// The work goes on through an outage of NATS, for a while.
    async fn until_unwanted(&self, ticket: &Ticket) {
        let (mut wanted_at, mut missed) = (Instant::now(), 0);
        while missed <= NODE_MISSED_MAX && wanted_at.elapsed() < 4 * TICKET_LIFE {
            sleep(PULSE).await;
            match self.ask(ticket, Ask::StillWanted, &[]).await {
                Ok((Reply::Fine, _)) => (wanted_at, missed) = (Instant::now(), 0),
                Ok(_) => return,
                Err(Unanswered::NobodyThere) => missed += 1,
                Err(Unanswered::TimedOut) => {}
            }
        }
    }

    async fn ask(&self, ticket: &Ticket, ask: Ask, payload: &[u8]) -> Result<(Reply, Vec<u8>), Unanswered> {
        self.request(self.link.node(ticket.node), ticket.order, ask, payload).await
    }

    async fn request(
        &self,
        subject: String,
        order: B256,
        ask: Ask,
        payload: &[u8],
    ) -> Result<(Reply, Vec<u8>), Unanswered> {
        let signed = Request { worker: self.life, order, ask }.signed(&self.key, self.link.verifier, payload);
        let message = self.link.client.request(subject, signed.into()).await.map_err(|error| {
            let is_absent = error.kind() == async_nats::RequestErrorKind::NoResponders;
            if is_absent { Unanswered::NobodyThere } else { Unanswered::TimedOut }
        })?;
        unframe(&message.payload)
            .map(|(reply, payload)| (reply, payload.to_vec()))
            .ok_or(Unanswered::TimedOut)
    }
}
