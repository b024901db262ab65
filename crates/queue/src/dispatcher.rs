//! A node's end of the queue.

use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use alloy::primitives::B256;
use alloy::signers::local::PrivateKeySigner;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use crate::board::{Board, End, Order};
use crate::link::ANSWER_WAIT_MAX;
use crate::parcel::{Parcel, Way};
use crate::wire::{Request, Ticket, VERSION, frame};
use crate::{Handling, Link, LinkError, Outcome, PULSE, WorkerKey, random};

pub struct Dispatcher {
    link: Link,
    wallet: PrivateKeySigner,
    life: B256,
    board: Mutex<Board>,
}

/// Takes an order off the board, so that its worker stops.
struct Posted<'a>(&'a Dispatcher, B256);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        self.0.board().orders.remove(&self.1);
    }
}

impl Dispatcher {
    /// Makes the stream if it is missing. `wallet` is the link's verifier.
    pub async fn open(link: Link, wallet: PrivateKeySigner) -> Result<Self, LinkError> {
        if link.is_connected() {
            link.make_queue().await?;
        }
        Ok(Self { link, wallet, life: random().into(), board: Mutex::default() })
    }

    /// Only these are heard from now on.
    pub fn admit(&self, workers: Vec<WorkerKey>) {
        self.board().admitted = workers;
    }

    /// Those heard in the last few seconds.
    pub fn present(&self) -> Vec<WorkerKey> {
        self.board().present().collect()
    }

    pub fn is_connected(&self) -> bool {
        self.link.is_connected()
    }

    /// Answers workers. It returns only if the connection cannot be made again.
    pub async fn serve(&self) -> Result<(), LinkError> {
        let (client, own) = (&self.link.client, self.link.node(self.life));
        let subscribe = async |subject| client.subscribe(subject).await.map_err(LinkError::of);
        let mut messages =
            stream::select(subscribe(own.clone()).await?, subscribe(self.link.all_nodes()).await?);
        let pulsing = async {
            while client.publish(own.clone(), Bytes::new()).await.is_ok() {
                sleep(PULSE).await;
            }
        };
        let answering = async {
            let mut pulsed_at = Instant::now();
            while let Some(message) = messages.next().await {
                let Some(to) = message.reply else {
                    // Those that waited out an outage come back all at once.
                    if pulsed_at.elapsed() > PULSE * 3 / 4 {
                        pulsed_at = Instant::now();
                        self.board().pulse();
                    }
                    continue;
                };
                let Some((request, payload)) = Request::read(&message.payload, self.link.verifier) else {
                    continue;
                };
                let (reply, payload) = self.board().answer(&self.wallet, request, payload);
                let _ = client.publish(to, frame(&reply, &payload).into()).await;
            }
        };
        tokio::select! {
            () = pulsing => {}
            () = answering => {}
        }
        Err(LinkError::of("the connection to NATS has closed for good"))
    }

    /// Has one worker answer the files `out` of `folder` with files among `back`. Dropping the future stops it.
    pub async fn send(
        &self,
        folder: &Path,
        out: &'static [&'static str],
        back: &'static [&'static str],
        handling: Handling,
    ) -> io::Result<Outcome> {
        let (id, secret, (end, ended)) = (B256::from(random()), random(), oneshot::channel());
        let ((out, contents), answer) =
            (Parcel::pack(folder, out, secret, Way::Out).await?, Parcel::empty(folder)?);
        let order = Order { secret, out, contents, back: answer.clone(), handling, holder: None, end };
        self.board().orders.insert(id, order);
        let _posted = Posted(self, id);
        let end = tokio::select! {
            end = ended => end.unwrap_or(End::Nobody),
            never = self.keep_posted(id) => match never {},
        };
        Ok(match end {
            End::Answered(worker, contents) => {
                match answer.unpack(contents, folder, back, secret, Way::Back).await {
                    Err(error) if error.kind() == io::ErrorKind::InvalidData => Outcome::Dropped(worker),
                    unpacked => unpacked.map(|()| Outcome::Answered(worker))?,
                }
            }
            End::Died(worker) => Outcome::Died(worker),
            End::Dropped(worker) => Outcome::Dropped(worker),
            End::Nobody => Outcome::Nobody,
        })
    }

    /// NATS may lose the ticket, or the whole stream.
    async fn keep_posted(&self, order: B256) -> std::convert::Infallible {
        let (ticket, mut is_repeat) = (Ticket { version: VERSION, order, node: self.life }, false);
        while self.board().orders.get(&order).is_some_and(|order| order.holder.is_none()) {
            // Only for a ticket that nobody has come for.
            if std::mem::replace(&mut is_repeat, true) {
                let _ = self.link.make_queue().await;
            }
            let posted = self.link.post(&ticket).await;
            if let Err(error) = &posted {
                tracing::warn!(duty = "queueing", %error, "will try again");
            }
            sleep(if posted.is_ok() { ANSWER_WAIT_MAX } else { PULSE }).await;
        }
        std::future::pending().await
    }

    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
