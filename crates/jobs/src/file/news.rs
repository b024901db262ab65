//! What a change of a job's file means for others: the events to announce, and the lists to show it in.

use std::collections::BTreeSet;

use alloy::primitives::Address;
use holdback_api::{EventKind, SubmittedState};
use holdback_protocol::escrow::State;
use holdback_protocol::receipt::Inclusion;

use super::{Entry, Found, JobFile, Standing, Validated};

pub(crate) mod shelf {
    use super::Address;

    pub const HELD: &str = "jobs/held";
    pub const OPEN: &str = "jobs/open";
    pub const PARKED: &str = "jobs/parked";
    pub const PUBLIC: &str = "jobs/public";
    pub const UNCOMMITTED: &str = "jobs/uncommitted";

    /// `role` is `buyer`, `provider`, `arbiter`, or `mine` for a party or a challenger. An owner also has `judged`,
    /// `slashed` and `unaudited`.
    pub fn of(role: &str, account: Address) -> String {
        format!("jobs/{role}/{account:x}")
    }

    /// Shared work for a base's commit, or for a task's digest.
    pub fn of_shared(key: impl std::fmt::Display) -> String {
        format!("jobs/shared/{key}")
    }

    /// The vault knows a job by the first 19 bytes of its id.
    pub fn of_lock(job: &[u8]) -> String {
        format!("jobs/lock/{}", alloy::hex::encode(&job[..19]))
    }

    /// As [`of_lock`], for a job in any state.
    pub fn of_stake(job: &[u8]) -> String {
        format!("{}/any", of_lock(job))
    }
}

impl JobFile {
    /// Any provider may take it now.
    pub fn is_on_offer(&self, standing: &Standing) -> bool {
        self.terms.is_open() && standing.state == State::Funded && self.posted.is_some()
    }

    /// The work that others may buy now: it passed and is paid for, and no case is open or has undone that.
    pub fn shared_entry(&self, standing: &Standing) -> Option<&Entry> {
        let is_sound = || self.case().is_none_or(|case| !case.is_open() && case.pays);
        let pass = standing.verdict.as_ref().filter(|verdict| verdict.message.passed)?;
        let entry = self.entries.iter().find(|entry| entry.verdict.as_ref() == Some(pass));
        entry.filter(|_| self.is_shareable() && standing.state == State::Paid && is_sound())
    }

    pub fn shelves(&self) -> BTreeSet<String> {
        let standing = self.standing();
        let providers = if standing.state == State::Unfunded { Vec::new() } else { self.providers() };
        let parties = [("buyer", self.buyers()), ("provider", providers)];
        let own = parties.into_iter().flat_map(|(role, accounts)| {
            accounts
                .into_iter()
                .flat_map(move |account| [shelf::of(role, account), shelf::of("mine", account)])
        });
        let challengers = self.challengers().into_iter().map(|account| shelf::of("mine", account));
        let arbiters = self.arbiters().into_iter().map(|account| shelf::of("arbiter", account));
        let shared = self.posted.as_ref().filter(|_| self.shared_entry(&standing).is_some());
        let common = [
            self.parked(&standing).map(|_| shelf::PARKED.to_owned()),
            self.under_review(&standing).map(|_| shelf::HELD.to_owned()),
            shared.map(|_| shelf::of_shared(self.terms.work)),
            shared.map(|posted| shelf::of_shared(&posted.summary.commit)),
            self.is_on_offer(&standing).then(|| shelf::OPEN.to_owned()),
            (self.is_public() && standing.state != State::Unfunded).then(|| shelf::PUBLIC.to_owned()),
            (standing.state == State::Paid && standing.window_end.is_some())
                .then(|| shelf::of_lock(&self.id[..])),
            (self.terms.stake > 0).then(|| shelf::of_stake(&self.id[..])),
            self.uncommitted(&standing).map(|_| shelf::UNCOMMITTED.to_owned()),
        ];
        let marks = self.marks().into_iter().map(|mark| {
            shelf::of(if mark.outcome == Validated::Slash { "slashed" } else { "judged" }, mark.owner)
        });
        let unaudited = self.entries.iter().filter(|entry| entry.is_unaudited());
        let owners = marks.chain(unaudited.map(|entry| shelf::of("unaudited", entry.payee)));
        own.chain(challengers).chain(arbiters).chain(owners).chain(common.into_iter().flatten()).collect()
    }

    /// The escrow's and the court's events together, in the chain's order.
    fn timeline(&self) -> Vec<(Inclusion, u64, EventKind)> {
        let mut all: Vec<_> = self.moves.iter().map(|it| (it.included, it.log_index, it.kind())).collect();
        all.extend(self.docket.iter().filter_map(|it| Some((it.included, it.log_index, it.kind()?))));
        all.sort_by_key(|(included, log_index, _)| (included.block, *log_index));
        // Both contracts tell of a case that stops a price which waits.
        all.dedup_by(|(.., later), (.., first)| {
            (*first, *later) == (EventKind::Challenged, EventKind::Challenged)
        });
        all
    }

    /// Those who come to a job with its case.
    fn outsiders(&self) -> Vec<Address> {
        [self.arbiters(), self.challengers()].concat()
    }

    /// Each event since `before`, with those who may hear of it.
    pub fn news(&self, before: Option<&Self>) -> Vec<(EventKind, Vec<Address>)> {
        let (buyers, mut news) = (self.buyers(), Vec::new());
        let with_buyers = |others: &[Address]| [&buyers[..], others].concat();
        if self.posted.is_some() && before.is_none_or(|before| before.posted.is_none()) {
            news.push((EventKind::Posted, buyers.clone()));
        }

        let (old, new) = (before.map(Self::timeline).unwrap_or_default(), self.timeline());
        let same = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        if let Some(before) = before.filter(|_| same < old.len()) {
            news.push((
                EventKind::Reorganised,
                with_buyers(&[before.providers(), before.outsiders()].concat()),
            ));
        }
        let opening = new.iter().position(|(.., kind)| *kind == EventKind::Challenged).unwrap_or(new.len());
        for (index, (.., kind)) in new.into_iter().enumerate().skip(same) {
            let outsiders = if index < opening { Vec::new() } else { self.outsiders() };
            news.push((kind, with_buyers(&[self.providers(), outsiders].concat())));
        }

        let (standing, earlier) = (self.standing(), before.map(|before| (before, before.standing())));
        let told = |entry: Option<&Entry>| match entry.and_then(Entry::draw) {
            Some(draw) => [draw.committed.is_some(), draw.found == Some(Found::False)],
            None => [false; 2],
        };
        for (index, entry) in self.entries.iter().enumerate() {
            let (is, was) = (told(Some(entry)), told(before.and_then(|file| file.entries.get(index))));
            for (at, kind) in [EventKind::Committed, EventKind::Forged].into_iter().enumerate() {
                news.extend((is[at] && !was[at]).then(|| (kind, with_buyers(&[entry.provider]))));
            }
            let was = earlier
                .as_ref()
                .and_then(|(file, standing)| Some(file.state_of(file.entries.get(index)?, standing)));
            let kind = match self.state_of(entry, &standing) {
                state if was == Some(state) => continue,
                SubmittedState::Grading if was.is_none() => EventKind::Submitted,
                SubmittedState::Superseded => EventKind::Superseded,
                SubmittedState::Dropped => EventKind::Dropped,
                _ => continue,
            };
            news.push((kind, with_buyers(&[entry.provider])));
        }

        if let Some(refusal) = &self.refusal
            && before.is_none_or(|before| before.refusal != self.refusal)
        {
            news.push((EventKind::Refused, vec![refusal.of]));
        }
        news
    }
}
