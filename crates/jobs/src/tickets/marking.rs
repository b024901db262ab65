//! Grades the tickets of a delivery, and stores their verdicts several at a time.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use alloy::primitives::{Address, B256};
use holdback_api::Outcome;
use holdback_api::tickets::TicketState;
use holdback_protocol::digest::Digest;
use holdback_protocol::spec::Spec;
use holdback_protocol::verdict::{Decision, decide, pinned_counts};
use holdback_store::Row;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::time::Instant;

use super::file::{Mark, Marking, TicketFile};
use super::results::LastRead;
use crate::clock::{backoff_seconds, system_time};
use crate::denial::Result;
use crate::desk::{Desk, Queue, Writing};
use crate::examiner::{Answer, KILLS_WORKERS, Question, files};
use crate::stored::{DELIVERY, blob, row};

const QUEUE: Queue = Queue { kind: DELIVERY, what: "deliveries of tickets", each_max: 250, shared_max: 1000 };
/// Then the verdicts so far are stored, and other deliveries have their turn.
const TURN_TIME: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
struct Delivery {
    lane: Address,
    /// Those that have no verdict yet. One that could not be graded goes to the end.
    tickets: Vec<B256>,
    /// Turns in a row that decided nothing.
    setbacks: u32,
}

/// What is remembered from one ticket of a delivery to the next.
#[derive(Default)]
struct Turn {
    /// They keep killing workers, and are left to lapse.
    parked: Vec<B256>,
    last_read: LastRead,
    /// By task and work, since a task that is pinned again may get another spec.
    tasks: BTreeMap<(B256, B256), (Spec, TempDir)>,
}

pub(super) fn enqueue(writing: &mut Writing, id: B256, lane: Address, tickets: Vec<B256>) {
    writing.batch.put(Row {
        work_at: Some(system_time()),
        lane: lane.to_string(),
        ..row(DELIVERY, id, 0, &Delivery { lane, tickets, setbacks: 0 })
    });
}

impl Desk {
    pub(super) async fn require_room_to_grade(&self, caller: Address) -> Result<()> {
        self.require_room(QUEUE, caller).await.map(drop)
    }

    pub(crate) async fn mark_delivery(&self, id: B256) -> Result<()> {
        let Some((version, delivery)) = self.document::<Delivery>(DELIVERY, id).await? else { return Ok(()) };
        let mut waiting = self.ticket_files(&delivery.tickets).await?;
        waiting.retain(|file| file.state == TicketState::Grading);
        let (end, name, mut turn) =
            (Instant::now() + TURN_TIME, B256::from(crate::random_bytes()), Turn::default());
        let (mut decided, mut marks, mut markings, mut stuck) =
            (Vec::new(), BTreeMap::new(), Vec::new(), Vec::new());
        let mut waiting = waiting.into_iter();
        for file in waiting.by_ref() {
            match self.unless_damaged(file.id, self.mark(&file, &mut turn).await)?.flatten() {
                None if turn.parked.contains(&file.id) => {}
                None => stuck.push(file.id),
                Some((outcome, marking)) => {
                    marks.insert(file.id, Mark { outcome, blob: name, index: markings.len() });
                    markings.push(marking);
                    decided.push(file);
                }
            }
            if Instant::now() >= end {
                break;
            }
        }
        if !decided.is_empty() {
            self.keep(blob::marks(name), &markings).await?;
            let give = |file: &mut TicketFile| {
                if file.state == TicketState::Grading {
                    (file.mark, file.state, file.since) =
                        (marks.get(&file.id).cloned(), TicketState::Settling, self.now());
                }
            };
            self.revise("marks", decided, give, |_, _| ()).await?;
        }
        let setbacks = if markings.is_empty() { delivery.setbacks + 1 } else { 0 };
        let tickets: Vec<_> = waiting.map(|file| file.id).chain(stuck).collect();
        let pause = if setbacks == 0 { 0 } else { backoff_seconds(setbacks) };
        let work_at = (!tickets.is_empty()).then(|| system_time() + pause);
        self.save(
            "delivery",
            Row {
                work_at,
                lane: delivery.lane.to_string(),
                ..row(DELIVERY, id, version, &Delivery { tickets, setbacks, ..delivery })
            },
        )
        .await
        .map(drop)
    }

    /// None while it is undecided.
    async fn mark(&self, file: &TicketFile, turn: &mut Turn) -> Result<Option<(Outcome, Marking)>> {
        let (spec, laid_out) = match turn.tasks.entry((file.task, file.terms.work)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place
                .insert((self.require(blob::spec(file.terms.work)).await?, self.lay_out(file.task).await?)),
        };
        let work = self.work_of(file, &mut turn.last_read).await?;
        let marking = match self.marking_of_origin(file).await? {
            Some(marking) => marking,
            None => {
                // A question unpacks the task, so each needs a folder of its own.
                let folder = TempDir::new_in(&self.parts.scratch)?;
                fs::hard_link(laid_out.path().join(files::PACKAGE), folder.path().join(files::PACKAGE))?;
                fs::write(folder.path().join(files::WORK), &work)?;
                let question = Question::Grade(self.permissions(file.payment.signer));
                match self.parts.examiner.ask(folder.path(), question).await {
                    Answer::Graded { evidence, feedback, .. } => Marking { evidence: *evidence, feedback },
                    other => {
                        let problem = other.into_problem();
                        turn.parked.extend((problem.code == KILLS_WORKERS).then_some(file.id));
                        return Ok(self.undecided(file, &problem.message));
                    }
                }
            }
        };
        let (evidence, verdict) = (&marking.evidence, decide(spec, &marking.evidence));
        if evidence.spec.0 != file.terms.work || evidence.submission != Digest::of(&work) {
            return Ok(
                self.undecided(file, "The task no longer pins as it did: this machine's tools have changed")
            );
        }
        let counter = match verdict.verdict {
            Decision::Pass => &self.counters.passes,
            Decision::Fail => &self.counters.fails,
            Decision::Undecided => return Ok(self.undecided(file, &verdict.reason.message)),
        };
        counter.fetch_add(1, Relaxed);
        let outcome = Outcome {
            verdict: verdict.verdict,
            reason: verdict.reason.code,
            tests: pinned_counts(spec, evidence),
        };
        Ok(Some((outcome, marking)))
    }

    fn undecided<T>(&self, file: &TicketFile, detail: &str) -> Option<T> {
        self.counters.undecided.fetch_add(1, Relaxed);
        tracing::error!(subject = %file.id, detail, "grading is undecided, and will be tried again");
        None
    }
}

#[cfg(test)]
mod tests {
    use holdback_protocol::spec::Pins;
    use holdback_protocol::ticket::{Payment, Source, Ticket};

    use super::*;
    use crate::testing::{Fixture, WORK, spec};
    use crate::tickets::file::Work;

    #[tokio::test]
    async fn each_ticket_of_a_delivery_is_held_to_its_own_pins() {
        let (fixture, id) = (Fixture::new().await, B256::repeat_byte(1));
        let (desk, mut turn) = (&fixture.desk, Turn::default());
        for name in [blob::package(id), blob::works(id)] {
            desk.parts.blobs.put(name, WORK).await.unwrap();
        }
        let earlier =
            Spec { pins: Pins { required: ["renamed since".into()].into(), ..Pins::default() }, ..spec() };
        for (spec, expected) in [(earlier, None), (spec(), Some(Decision::Pass))] {
            let (work, signature) = (B256::from(spec.digest().0), Default::default());
            desk.keep(blob::spec(work), &spec).await.unwrap();
            let file = TicketFile {
                revision: 0,
                id,
                terms: Ticket { work, ..Ticket::default() },
                payment: Payment {
                    source: Source::Wallet,
                    signer: Address::ZERO,
                    signature: Default::default(),
                },
                task: id,
                title: String::new(),
                is_hidden: false,
                state: TicketState::Grading,
                work: Some(Work::Delivered {
                    delivery: id,
                    bytes: 0..WORK.len(),
                    content: Digest::of(WORK),
                    signature,
                }),
                mark: None,
                since: 0,
                batch: None,
                setbacks: 0,
                transaction: None,
                bill: None,
                note: None,
            };
            let marked = desk.mark(&file, &mut turn).await.unwrap();
            assert_eq!(marked.map(|(outcome, _)| outcome.verdict), expected);
        }
    }
}
