//! Does the tickets that name this provider. Their verdicts are awaited together, since a batch takes a while.

use std::collections::BTreeSet;

use alloy::primitives::B256;
use holdback_api::tickets::{Ticket, TicketState};
use holdback_grader::Fault;
use holdback_protocol::escrow::provider_share;
use holdback_protocol::ticket::WORK_BYTES_MAX;
use holdback_protocol::trajectory::Usd;

use super::delivering::VERDICT_WAIT_MAX;
use super::memory::{Engagement, Stage};
use super::report::{Outcome, Report};
use super::running::Task;
use super::trying::Goal;
use super::worker::{REST, Turn, Worker, is_about_the_job};
use crate::remote::channels::SavedChannel;
use crate::remote::{if_found, problem_of};

impl Worker<'_> {
    pub(super) async fn tickets_on_offer(&self) -> anyhow::Result<Vec<Ticket>> {
        if self.client.node().tickets.is_zero() {
            return Ok(Vec::new());
        }
        let mut tickets = self.client.all_waiting_tickets().await?;
        tickets.retain(|ticket| self.arguments.choosing.names(ticket.id));
        tickets.sort_by_key(|ticket| std::cmp::Reverse(ticket.terms.price));
        Ok(tickets)
    }

    /// Returns the fault if the agent or the machine does not work.
    pub(super) async fn do_tickets(
        &mut self,
        tickets: &[Ticket],
        tell: &mut impl FnMut(Report),
    ) -> anyhow::Result<Option<Fault>> {
        for ticket in tickets {
            if self.is_resting(ticket.id) || self.workshop.is_stopping() {
                continue;
            }
            match self.do_ticket(ticket, tell).await {
                Ok(Turn::Stalled(fault)) => return Ok(Some(fault)),
                Ok(_) => {}
                Err(error) if !is_about_the_job(&error) => return Err(error),
                Err(error) => self.leave_alone(ticket, Outcome::LeftAlone, problem_of(error), tell),
            }
        }
        if !self.arguments.dry_run && !self.workshop.is_stopping() {
            // What has not ended by then is heard of at a later look.
            tokio::time::timeout(VERDICT_WAIT_MAX, self.hear_of_tickets(tell)).await.unwrap_or(Ok(()))?;
        }
        Ok(None)
    }

    async fn do_ticket(&mut self, ticket: &Ticket, tell: &mut impl FnMut(Report)) -> anyhow::Result<Turn> {
        let (id, terms) = (ticket.id, &ticket.terms);
        let stage = self.memory.kept.jobs.get(&id).map(|known| known.stage.clone());
        if stage.is_none() && self.total_left() == Some(Usd::ZERO) {
            return Ok(Turn::Waiting);
        } else if matches!(stage, None | Some(Stage::Fresh | Stage::Partial | Stage::Unchecked)) {
            let against =
                self.arguments.choosing.against_offer(&self.client, terms.buyer, terms.price, terms.deadline);
            if let Some(why) = against.filter(|_| stage.is_none()) {
                self.leave_alone(ticket, Outcome::LeftAlone, why, tell);
                return Ok(Turn::Waiting);
            }
            let task = Task::of_ticket(&self.client, ticket, &self.memory.folder).await?;
            if let Err(why) = self.survey(&task).await? {
                self.leave_alone(ticket, Outcome::LeftAlone, why, tell);
                return Ok(Turn::Waiting);
            } else if self.arguments.dry_run {
                self.leave_alone(
                    ticket,
                    Outcome::WouldTake,
                    format!("It would pay {}", provider_share(terms.price)),
                    tell,
                );
                return Ok(Turn::Waiting);
            }
            SavedChannel::refresh(&self.client, terms.channel).await?;
            self.memory.kept.jobs.entry(id).or_insert_with(|| Engagement::of_ticket(ticket));
            let goal = Goal { id, share: provider_share(terms.price), due: terms.deadline, binding: None };
            if let stalled @ Turn::Stalled(_) = self.try_task(&task, goal).await? {
                return Ok(stalled);
            }
        }
        let work = match &self.memory.of(id).stage {
            _ if self.arguments.dry_run => return Ok(Turn::Waiting),
            Stage::Ready { .. } => Some(self.memory.patch(id)?),
            Stage::Leaving(_) => None,
            _ => return Ok(Turn::Waiting),
        };
        let work = work.as_deref().filter(|work| work.len() <= WORK_BYTES_MAX);
        self.client.answer(&[(ticket, work)]).await?;
        Ok(Turn::Onward)
    }

    async fn hear_of_tickets(&mut self, tell: &mut impl FnMut(Report)) -> anyhow::Result<()> {
        let begun: Vec<B256> = self.unfinished().filter(|id| self.memory.of(*id).is_ticket).collect();
        let mut kept_channels = BTreeSet::new();
        for id in begun {
            let ended = match if_found(self.client.ticket_now(id).await)? {
                Some(ticket) if ticket.state == TicketState::Ordered => continue,
                Some(_) => Some(self.client.collect(&[id]).await?.remove(0).ticket),
                None => None,
            };
            // Each newer bill covers the older ones.
            if let Some(ticket) = ended.as_ref().filter(|it| {
                kept_channels.insert((it.terms.channel, it.bill.as_ref().map(|bill| bill.total())))
            }) {
                SavedChannel::refresh(&self.client, ticket.terms.channel).await?;
            }
            tell(report(id, self.memory.of(id), ended));
            self.memory.note(id, |ticket| ticket.stage = Stage::Over)?;
        }
        Ok(())
    }

    fn leave_alone(&mut self, ticket: &Ticket, outcome: Outcome, why: String, tell: &mut impl FnMut(Report)) {
        self.say(Report::of(ticket.id, &Engagement::of_ticket(ticket), outcome, why), REST, tell);
    }
}

fn report(id: B256, engagement: &Engagement, ended: Option<Ticket>) -> Report {
    let told = |outcome, why: &str| Report::of(id, engagement, outcome, why.into());
    match (ended, &engagement.stage) {
        (Some(Ticket { state: TicketState::Paid, terms, outcome, .. }), _) => Report {
            verdict: outcome,
            earned: provider_share(terms.price),
            ..told(Outcome::Passed, "The ticket is paid for")
        },
        (Some(Ticket { state: TicketState::Failed, outcome, .. }), _) => {
            Report { verdict: outcome, ..told(Outcome::Failed, "The verifier failed the ticket's work") }
        }
        (_, Stage::Leaving(why)) => told(Outcome::GaveUp, why),
        (ended, _) => told(
            Outcome::Lost,
            &ended.and_then(|it| it.note).unwrap_or("The node no longer has the ticket".into()),
        ),
    }
}
