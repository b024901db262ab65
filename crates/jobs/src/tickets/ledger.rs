//! Stores tickets together with the money that is set aside for them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use alloy::primitives::{Address, B256};
use holdback_api::tickets::TicketState;
use holdback_protocol::money::Amount;
use holdback_protocol::ticket::Source;
use holdback_store::Row;

use super::channels::ChannelFile;
use super::file::{TicketFile, UNBATCHED, shelf};
use crate::denial::{Result, missing};
use crate::desk::{Desk, Writing};
use crate::stored::{self, TICKET, row};

const TAB: &str = "tab";

/// What the open tickets of one wallet or purse may cost, for each signer.
pub(super) struct Tab {
    holder: Address,
    version: u64,
    pub reserved: BTreeMap<Address, Amount>,
}

impl Tab {
    pub fn total(&self) -> u128 {
        self.reserved.values().map(|amount| amount.units()).sum()
    }

    pub fn of(&self, signer: Address) -> u128 {
        self.reserved.get(&signer).map_or(0, |amount| amount.units())
    }

    pub fn set(&mut self, signer: Address, units: u128) {
        self.reserved.insert(signer, Amount::from_units(units));
        self.reserved.retain(|_, amount| *amount != Amount::ZERO);
    }

    pub fn row(&self) -> Row {
        row(TAB, self.holder, self.version, &self.reserved)
    }
}

impl Desk {
    pub(super) async fn ticket_file(&self, id: B256) -> Result<Option<TicketFile>> {
        Ok(self.document(TICKET, id).await?.map(|(revision, file)| TicketFile { revision, ..file }))
    }

    pub(super) async fn ticket_files(&self, ids: &[B256]) -> Result<Vec<TicketFile>> {
        let found = self.ticket_files_among(ids).await?;
        found.into_iter().zip(ids).map(|(file, id)| file.ok_or_else(|| missing("ticket", id))).collect()
    }

    pub(super) async fn ticket_files_among(&self, ids: &[B256]) -> Result<Vec<Option<TicketFile>>> {
        let names: Vec<String> = ids.iter().map(B256::to_string).collect();
        let records = self.parts.store.records(TICKET, &names).await?;
        let read = |record: holdback_store::Record| -> Result<TicketFile> {
            Ok(TicketFile { revision: record.version, ..stored::decode(record.body)? })
        };
        records.into_iter().map(|record| record.map(read).transpose()).collect()
    }

    /// The account whose balance pays, for a ticket that has no channel.
    pub(super) fn holder(&self, file: &TicketFile) -> Address {
        match file.payment.source {
            Source::Prepaid => self.deployment().prepaid_buyer(file.terms.buyer),
            _ => file.terms.buyer,
        }
    }

    pub(super) async fn tab(&self, holder: Address) -> Result<Tab> {
        let (version, reserved) = self.document(TAB, holder).await?.unwrap_or_default();
        Ok(Tab { holder, version, reserved })
    }

    /// Stores `edit`'s changes, and what `also` adds once it has seen them. Tickets that end free their money, and a
    /// channel is charged for those that are decided. If another writer got there first, it runs again.
    pub(super) async fn revise(
        &self,
        what: &str,
        mut files: Vec<TicketFile>,
        edit: impl Fn(&mut TicketFile),
        also: impl Fn(&mut Writing, &[TicketFile]),
    ) -> Result<Vec<TicketFile>> {
        loop {
            let (mut revised, mut writing) = (files.clone(), Writing::default());
            revised.iter_mut().for_each(&edit);
            let ending = revised.iter_mut().zip(&files).filter(|(now, before)| now.state != before.state);
            self.account_for(&mut writing, ending.map(|(now, _)| now).collect()).await?;
            for (now, before) in revised.iter_mut().zip(&files).filter(|(now, before)| now != before) {
                stage(&mut writing, Some(before), now);
            }
            also(&mut writing, &revised);
            if self.commit(what, writing).await? {
                if revised.iter().any(TicketFile::is_unbatched) {
                    self.signals.clearing.notify_one();
                }
                return Ok(revised);
            }
            files = self.ticket_files(&files.iter().map(|file| file.id).collect::<Vec<_>>()).await?;
        }
    }

    async fn account_for(&self, writing: &mut Writing, mut moved: Vec<&mut TicketFile>) -> Result<()> {
        let (mut tabs, mut channels) = (BTreeMap::new(), BTreeMap::<B256, ChannelFile>::new());
        for file in &mut moved {
            let (id, signer, total) = (file.terms.channel, file.payment.signer, file.terms.total());
            if id.is_zero() && file.state.has_ended() {
                let tab = match tabs.entry(self.holder(file)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => place.insert(self.tab(self.holder(file)).await?),
                };
                tab.set(signer, tab.of(signer).saturating_sub(total));
            } else if !id.is_zero() && matches!(file.state, TicketState::Settling | TicketState::Void) {
                let channel = match channels.entry(id) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => place.insert(self.fresh_channel(id).await?),
                };
                channel.take_in(file, self.now());
            }
        }
        for (id, mut channel) in channels {
            let mut charged =
                moved.iter_mut().filter(|file| file.terms.channel == id && file.is_charged()).peekable();
            if charged.peek().is_some() {
                channel.bill = Some(self.sign_bill(&channel, false));
            }
            charged.for_each(|file| file.bill.clone_from(&channel.bill));
            channel.stage(writing, self.now());
        }
        tabs.values().for_each(|tab| writing.batch.put(tab.row()));
        Ok(())
    }
}

pub(super) fn stage(writing: &mut Writing, before: Option<&TicketFile>, file: &mut TicketFile) {
    let (id, provider) = (file.id.to_string(), file.terms.provider);
    let (state, due_at) = (stored::name_of(file.state), file.due_at());
    writing.batch.put(Row { state, due_at, ..row(TICKET, &id, file.revision, file) });
    file.revision += 1;

    let mut parties = vec![file.payment.signer, file.terms.buyer, provider];
    parties.dedup();
    for party in parties {
        if before.is_none() {
            writing.batch.shelve(shelf(false, party), stored::place(file.id), TICKET, id.clone());
        }
        writing.touch(party.into_word());
    }
    let is_waiting = |file: &TicketFile| file.state == TicketState::Ordered;
    let queues = [
        (shelf(true, provider), before.is_some_and(is_waiting), is_waiting(file)),
        (UNBATCHED.to_owned(), before.is_some_and(TicketFile::is_unbatched), file.is_unbatched()),
    ];
    for (queue, was_on, is_on) in queues {
        if is_on && !was_on {
            writing.batch.shelve(queue, stored::place_in_queue(file.id), TICKET, id.clone());
        } else if was_on && !is_on {
            writing.batch.unshelve(queue, id.clone());
        }
    }
}
