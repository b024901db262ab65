//! A ticket's file, and what follows from it with no I/O.

use std::ops::Range;

use alloy::primitives::{Address, B256, Bytes};
use holdback_api::tickets::{Ticket, TicketState};
use holdback_api::{Feedback, Outcome};
use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::Evidence;
use holdback_protocol::ticket::{self, Payment, SignedBill};
use holdback_protocol::verdict::Decision;
use serde::{Deserialize, Serialize};

/// After the deadline. It leaves most of a day for the batch.
const GRADING_SECONDS: u64 = 6 * 3600;

/// Tickets that wait for a batch, oldest first.
pub(super) const UNBATCHED: &str = "tickets/unbatched";

pub(super) fn shelf(is_waiting: bool, account: Address) -> String {
    format!("tickets/{}/{account:x}", if is_waiting { "waiting" } else { "mine" })
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct TicketFile {
    #[serde(skip)]
    pub revision: u64,
    pub id: B256,
    pub terms: ticket::Ticket,
    pub payment: Payment,
    pub task: B256,
    pub title: String,
    pub is_hidden: bool,
    pub state: TicketState,
    pub work: Option<Work>,
    pub mark: Option<Mark>,
    /// When it began to wait for a batch.
    pub since: u64,
    pub batch: Option<B256>,
    /// Batches with it that the chain refused.
    pub setbacks: u8,
    pub transaction: Option<B256>,
    pub bill: Option<SignedBill>,
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Work {
    Delivered {
        delivery: B256,
        bytes: Range<usize>,
        content: Digest,
        signature: Bytes,
    },
    /// The entry of the origin's file that passed.
    Shared {
        entry: usize,
        content: Digest,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub outcome: Outcome,
    /// Names the blob that has its [`Marking`], and its place there.
    pub blob: B256,
    pub index: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Marking {
    pub evidence: Evidence,
    pub feedback: Feedback,
}

impl TicketFile {
    pub fn has_passed(&self) -> bool {
        self.mark.as_ref().map_or(self.terms.trusted, |mark| mark.outcome.verdict == Decision::Pass)
    }

    pub fn void(&mut self, why: &str) {
        (self.state, self.note) = (TicketState::Void, Some(why.into()));
    }

    /// Its payment has been taken.
    pub fn conclude(&mut self) {
        self.state = if self.has_passed() { TicketState::Paid } else { TicketState::Failed };
    }

    pub fn is_charged(&self) -> bool {
        matches!(self.state, TicketState::Paid | TicketState::Failed)
    }

    pub fn is_unbatched(&self) -> bool {
        self.state == TicketState::Settling && self.batch.is_none()
    }

    pub fn is_buyer(&self, account: Address) -> bool {
        [self.terms.buyer, self.payment.signer].contains(&account)
    }

    /// The provider of a shared result never saw this buyer's task, and is not shown it.
    pub fn is_maker(&self, account: Address) -> bool {
        account == self.terms.provider && self.terms.origin.is_zero()
    }

    pub fn due_at(&self) -> Option<u64> {
        match self.state {
            TicketState::Ordered => Some(self.terms.deadline + 1),
            TicketState::Grading => Some(self.terms.deadline + GRADING_SECONDS),
            _ => None,
        }
    }

    /// A buyer who learnt of a fail before its batch could take the fee away, so the outcome waits for that.
    pub fn view(&self, caller: Address) -> Ticket {
        let sees_task = self.is_buyer(caller) || self.is_maker(caller);
        Ticket {
            id: self.id,
            state: self.state,
            mode: self.terms.mode(self.payment.source),
            terms: self.terms.clone(),
            title: if sees_task { self.title.clone() } else { String::new() },
            outcome: self.mark.as_ref().filter(|_| self.is_charged()).map(|mark| mark.outcome.clone()),
            transaction: self.transaction,
            bill: self.bill.clone(),
            note: self.note.clone(),
        }
    }
}
