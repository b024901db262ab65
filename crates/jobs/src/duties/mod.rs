//! What a desk does unasked: send, follow the chain, keep time, grade, audit, pin and score.
//!
//! Each duty reads what is due from the store and writes its result there, so it can stop at any point and be taken
//! up by any process.

mod drawing;
mod fetching;
mod grading;
mod hearing;
mod hosting;
mod indexing;
mod judging;
mod pinning;
mod pursuing;
mod reading;
mod relaying;
mod tending;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use alloy::primitives::B256;
use holdback_protocol::escrow::State;
use holdback_store::States;
use tokio::sync::Notify;

pub(crate) use hosting::Hosting;
pub(crate) use reading::Sighting;
pub(crate) use relaying::Fate;

use crate::clock::system_time;
use crate::denial::Result;
use crate::stored::{DELIVERY, JOB, SALE, TASK};
use crate::{Desk, causes};

/// How long others wait for a process that has gone silent.
const LEASE_SECONDS: u64 = 30;
const RENEWAL: Duration = Duration::from_secs(LEASE_SECONDS / 3);
const CLOSED_PLACE_POLL: Duration = Duration::from_secs(1);

impl Desk {
    /// Runs until it is dropped. Call [`Desk::hand_over`] then, or others wait for the leases to expire.
    pub async fn serve(self: Arc<Self>) {
        let mut duties = tokio::task::JoinSet::new();
        let desk = self.clone();
        duties.spawn(async move { desk.lead().await });
        let desk = self.clone();
        duties.spawn(async move { desk.keep_log().await });
        let desk = self.clone();
        duties.spawn(async move { desk.repeat("tending", &desk.signals.due, || desk.tend_all()).await });
        let desk = self.clone();
        duties.spawn(async move { desk.repeat("directory", &Notify::new(), || desk.tend_directory()).await });
        let desk = self.clone();
        duties.spawn(async move { desk.repeat("the shop", &Notify::new(), || desk.tend_shop()).await });
        let desk = self.clone();
        duties.spawn(
            async move { desk.repeat("tickets", &desk.signals.clearing, || desk.tend_tickets()).await },
        );
        let desk = self.clone();
        // A false claim is replayed for hours, in which no verdict may wait for it.
        duties.spawn(async move {
            let awaits_verdict = State::Accepted.to_string();
            let pursue = || desk.take_turn(JOB, States::AllBut(&awaits_verdict), |job| desk.grade(job));
            desk.repeat("pursuing", &Notify::new(), pursue).await;
        });
        for place in 0..self.parts.policy.graders {
            let desk = self.clone();
            duties.spawn(async move { desk.examine_at(place).await });
        }
        // None ends but by a panic, and a node that lacks one duty must not look alive.
        duties.join_next().await;
    }

    /// One grader's share of each queue. Every second one also pins tasks.
    async fn examine_at(&self, place: usize) {
        let (signals, awaits_verdict) = (&self.signals, State::Accepted.to_string());
        let grade = || self.take_turn(JOB, States::Only(&awaits_verdict), |job| self.grade(job));
        let check = || self.take_turn(SALE, States::Any, |sale| self.grade_sale(sale));
        let mark = || self.take_turn(DELIVERY, States::Any, |delivery| self.mark_delivery(delivery));
        let pin = || self.take_turn(TASK, States::Any, |task| self.pin(task));
        tokio::join!(
            self.repeat_at(place, "grading", &signals.grading, grade),
            self.repeat_at(place, "selling", &signals.selling, check),
            self.repeat_at(place, "grading tickets", &signals.delivered, mark),
            async {
                if place.is_multiple_of(2) {
                    self.repeat_at(place, "pinning", &signals.pinning, pin).await;
                }
            },
        );
    }

    /// [`Desk::repeat`], while the examiner has this place.
    async fn repeat_at<F: Future<Output = Result<bool>>>(
        &self,
        place: usize,
        duty: &str,
        signal: &Notify,
        step: impl Fn() -> F,
    ) {
        let when_open = || async {
            while self.parts.examiner.places().is_some_and(|places| place >= places) {
                tokio::time::sleep(CLOSED_PLACE_POLL).await;
            }
            Box::pin(step()).await
        };
        self.repeat(duty, signal, when_open).await;
    }

    pub async fn hand_over(&self) -> Result<()> {
        Ok(self.parts.store.release_all(&self.parts.name).await?)
    }

    /// Runs `step` at once while it finds work, and otherwise at each signal or poll.
    async fn repeat<F: Future<Output = Result<bool>>>(
        &self,
        duty: &str,
        signal: &Notify,
        step: impl Fn() -> F,
    ) {
        loop {
            match step().await {
                Ok(true) => tokio::task::yield_now().await,
                Ok(false) => drop(tokio::time::timeout(self.parts.policy.poll, signal.notified()).await),
                Err(error) => {
                    // Trying again will not mend it, so the operator must hear of it.
                    self.counters.damaged.fetch_add(error.is_damage().into(), Relaxed);
                    tracing::warn!(duty, error = causes(&error), "will try again");
                    tokio::time::sleep(self.parts.policy.poll).await;
                }
            }
        }
    }

    /// Claims a record's slow work and does it, for as long as the claim holds. Returns whether there was any.
    async fn take_turn<F: Future<Output = Result<()>>>(
        &self,
        kind: &str,
        states: States<'_>,
        work: impl Fn(B256) -> F,
    ) -> Result<bool> {
        let (store, name) = (&self.parts.store, &self.parts.name);
        let Some(id) = store.claim(kind, states, name, system_time(), system_time() + LEASE_SECONDS).await?
        else {
            return Ok(false);
        };
        let keep_claim = async {
            loop {
                tokio::time::sleep(RENEWAL).await;
                if let Ok(false) = store.hold(kind, &id, name, system_time() + LEASE_SECONDS).await {
                    return;
                }
            }
        };
        // After an error the claim is left to expire, so that one bad record does not hold up the others.
        tokio::select! {
            done = work(relaying::subject(&id)) => done?,
            () = keep_claim => {}
        }
        store.hold(kind, &id, name, 0).await?;
        Ok(true)
    }
}
