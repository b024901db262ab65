//! Tickets: small jobs with one attempt and no escrow. The node sets their money aside in its own books, and has the
//! chain pay for many at once. A buyer gets no work until its payment is beyond its reach.

mod answering;
mod batching;
mod channels;
mod composing;
mod confirming;
mod file;
mod ledger;
mod marking;
mod ordering;
mod results;
mod sharing;

use alloy::primitives::B256;
use holdback_api::tickets::{TICKETS_MAX, TicketState};
use holdback_protocol::ticket::Counter;

pub use self::confirming::confirm_ticket;
use self::file::TicketFile;
use crate::denial::{DenialKind, DeskError, Result};
use crate::desk::Desk;
use crate::stored::{BATCH, CHANNEL, TICKET};

const AT_ONCE: u32 = 200;

impl Desk {
    /// Returns whether more may be due.
    pub(crate) async fn tend_tickets(&self) -> Result<bool> {
        let due = async |kind| -> Result<Vec<B256>> {
            Ok(self
                .parts
                .store
                .due(kind, self.now(), AT_ONCE)
                .await?
                .iter()
                .flat_map(|id| id.parse())
                .collect())
        };
        let (overdue, mut failure) = (due(TICKET).await?, None);
        for id in &overdue {
            failure = self.expire_ticket(*id).await.err().or(failure);
        }
        for id in due(BATCH).await? {
            failure = self.follow_batch(id).await.err().or(failure);
        }
        for id in due(CHANNEL).await? {
            failure = self.tend_channel(id).await.err().or(failure);
        }
        let has_sent = self.send_batch().await?;
        failure.map_or(Ok(has_sent || overdue.len() == AT_ONCE as usize), Err)
    }

    async fn expire_ticket(&self, id: B256) -> Result<()> {
        let expire = |file: &mut TicketFile| match file.state {
            _ if file.due_at().is_none_or(|due| due > self.now()) => {}
            TicketState::Ordered => file.void("No work came by its deadline"),
            _ => file.void("The node could not grade it in time"),
        };
        self.revise("expire", self.ticket_files(&[id]).await?, expire, |_, _| ()).await.map(drop)
    }

    fn counter(&self) -> Counter<'_> {
        Counter::new(self.deployment(), self.parts.deployed.tickets)
    }
}

fn invalid(detail: impl Into<String>, hint: impl Into<String>) -> DeskError {
    DenialKind::Invalid.because("terms_invalid", detail, hint)
}

/// `ids` are those of one request.
fn check_count(ids: impl ExactSizeIterator<Item = B256>) -> Result<()> {
    let count = ids.len();
    if (1..=TICKETS_MAX).contains(&count) && ids.collect::<std::collections::BTreeSet<_>>().len() == count {
        return Ok(());
    }
    let detail = format!("A request names 1 to {TICKETS_MAX} tickets, each once");
    Err(DenialKind::Invalid.because("malformed", detail, "Send them in several requests"))
}
