//! Takes a buyer's signed tickets, and sets their money aside.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use alloy::primitives::{Address, B256};
use holdback_api::tickets::{NewTicket, NewTickets, TEST_SECONDS_MAX, Ticket, TicketState};
use holdback_chain::{allowance, balance_of};
use holdback_protocol::money::Amount;
use holdback_protocol::ticket::{Counter, Source};

use super::file::TicketFile;
use super::ledger::stage;
use super::marking::enqueue;
use super::{check_count, invalid};
use crate::clock::DAY_SECONDS;
use crate::denial::{DenialKind, Result, only};
use crate::desk::{Desk, Fit, TaskFile, Writing};

const DEADLINE_SECONDS_MAX: u64 = 7 * DAY_SECONDS;

impl Desk {
    pub async fn order_tickets(&self, caller: Address, order: NewTickets) -> Result<Vec<Ticket>> {
        self.require_companions()?;
        let counter = self.counter();
        let ids: Vec<B256> = order.tickets.iter().map(|it| counter.hash(&it.terms)).collect();
        check_count(ids.iter().copied())?;
        let payer = |it: &NewTicket| (it.terms.buyer, it.terms.channel, it.payment.source, it.payment.signer);
        if order.tickets.iter().any(|it| it.payment.signer != caller) {
            return Err(only("the signer of its payment", "order a ticket"));
        } else if order.tickets.iter().any(|it| payer(it) != payer(&order.tickets[0])) {
            return Err(invalid(
                "The tickets of one request have one buyer and one source",
                "Send them apart",
            ));
        }
        loop {
            let (mut files, mut tasks, mut writing) = (Vec::new(), BTreeMap::new(), Writing::default());
            for ((id, new), known) in ids.iter().zip(&order.tickets).zip(self.ticket_files_among(&ids).await?)
            {
                files.push(match known {
                    Some(file) if file.is_buyer(caller) => file,
                    Some(_) => return Err(only("its buyer", "order a ticket that the node has already")),
                    None => {
                        let (.., fit) = match tasks.entry(new.task) {
                            Entry::Occupied(known) => known.into_mut(),
                            Entry::Vacant(place) => place.insert(self.fit_task(caller, new.task).await?),
                        };
                        self.admit_ticket(&counter, *id, new, fit).await?
                    }
                });
            }
            let mut fresh: Vec<_> = files.iter_mut().filter(|file| file.revision == 0).collect();
            let total = fresh.iter().map(|file| file.terms.total()).sum();
            match fresh.first() {
                None => return Ok(files.iter().map(|file| file.view(caller)).collect()),
                Some(first) if first.payment.source != Source::Channel => {
                    self.reserve(&mut writing, first, total).await?
                }
                Some(_) => {
                    self.reserve_in_channel(&mut writing, &fresh, total, order.voucher.as_ref()).await?
                }
            }
            let shared: Vec<_> =
                fresh.iter().filter(|file| file.work.is_some()).map(|file| file.id).collect();
            if !shared.is_empty() {
                self.require_room_to_grade(caller).await?;
                enqueue(&mut writing, crate::random_bytes().into(), caller, shared);
            }
            fresh.iter_mut().for_each(|file| stage(&mut writing, None, file));
            for (version, task, _) in tasks.into_values().filter(|(_, task, _)| !task.is_used) {
                writing.batch.put(TaskFile { is_used: true, ..task }.row(version));
            }
            if self.commit("tickets", writing).await? {
                self.signals.delivered.notify_one();
                return Ok(files.iter().map(|file| file.view(caller)).collect());
            }
        }
    }

    async fn admit_ticket(
        &self,
        counter: &Counter<'_>,
        id: B256,
        new: &NewTicket,
        fit: &Fit,
    ) -> Result<TicketFile> {
        let (NewTicket { task, terms, payment }, now, deployment) =
            (new.clone(), self.now(), self.deployment());
        let (work, is_exact) = match terms.origin.is_zero() {
            true => (None, false),
            false => self.admit_shared(&terms, fit).await.map(|(work, is_exact)| (Some(work), is_exact))?,
        };
        let fee = self.parts.policy.tariff().ticket_fee(payment.source, !terms.trusted && !is_exact);
        let is_in_channel = payment.source == Source::Channel;
        let unpayable = [Address::ZERO, counter.address, deployment.token, deployment.escrow];
        let most = Amount::MAX_TYPED.units();
        let rules = [
            (terms.verifier == self.verifier(), "It names another verifier than this node"),
            (terms.work == fit.work, "Its work is not the task's"),
            (fit.summary.is_repeatable(), "A task with a [run] or a [judge] needs an escrow"),
            (
                fit.summary.test_seconds <= TEST_SECONDS_MAX,
                "Tests that may run for over 10 minutes need an escrow",
            ),
            (!unpayable.contains(&terms.provider), "Its provider could never spend the price"),
            ((1..=most).contains(&terms.price) && terms.fee <= most, "Its price or fee is out of range"),
            (
                (now + 1..=now + DEADLINE_SECONDS_MAX).contains(&terms.deadline),
                "Its deadline has passed, or is over a week away",
            ),
            (is_in_channel != terms.channel.is_zero(), "It names a channel exactly if one pays"),
            (
                payment.source != Source::Wallet || payment.signer == terms.buyer,
                "Only its owner spends a wallet",
            ),
            (!terms.trusted || work.is_none(), "A shared result is never bought ungraded"),
        ];
        if let Some((_, flaw)) = rules.into_iter().find(|(holds, _)| !holds) {
            return Err(invalid(format!("Ticket {id} cannot be ordered. {flaw}"), "Mend it and sign again"));
        } else if terms.fee < fee.units() {
            return Err(invalid(
                format!("This node's fee for such a ticket is {fee}"),
                "Read its tariff again",
            ));
        }
        let hash = counter.payment_hash(id, &terms, payment.source);
        self.signed_by(payment.signer, hash, payment.signature.clone(), "ticket's payment").await?;
        Ok(TicketFile {
            revision: 0,
            id,
            terms,
            payment,
            task,
            title: fit.summary.title.clone(),
            is_hidden: fit.summary.hidden,
            state: if work.is_some() { TicketState::Grading } else { TicketState::Ordered },
            work,
            mark: None,
            since: now,
            batch: None,
            setbacks: 0,
            transaction: None,
            bill: None,
            note: None,
        })
    }

    /// The buyer can still move this money. Its work is then not delivered.
    async fn reserve(&self, writing: &mut Writing, first: &TicketFile, total: u128) -> Result<()> {
        let (chain, deployment, holder) = (&self.parts.chain, self.deployment(), self.holder(first));
        let (owner, signer, mut tab) = (first.terms.buyer, first.payment.signer, self.tab(holder).await?);
        let short = |what: &str, has: Amount, reserved: u128, hint: &str| {
            let [needed, reserved] = [total, reserved].map(Amount::from_units);
            let detail =
                format!("The tickets need {needed}. {what} {has}, and open tickets may take {reserved}");
            Err(DenialKind::Conflict.because("insufficient_funds", detail, hint))
        };
        if signer != owner {
            let left = allowance(chain, deployment, owner, signer).await?.left();
            if left.units() < tab.of(signer) + total {
                return short(
                    "This delegate may still spend",
                    left,
                    tab.of(signer),
                    "Ask the owner for higher caps",
                );
            }
        }
        let held = balance_of(chain, deployment.token, holder).await?;
        if held.units() < tab.total() + total {
            let what = if holder == owner { "The wallet holds" } else { "The prepaid balance is" };
            return short(what, held, tab.total(), "Add to it, or wait for those to end");
        }
        tab.set(signer, tab.of(signer) + total);
        writing.batch.put(tab.row());
        Ok(())
    }
}
