//! What a change of a job's file means for others: the events to announce, and the lists to show it in.

use std::collections::BTreeSet;

use alloy::primitives::Address;
use holdback_api::{EventKind, SubmittedState};
use holdback_protocol::escrow::State;

use super::{JobFile, Standing};

pub(crate) mod shelf {
    use super::Address;

    pub const OPEN: &str = "jobs/open";

    /// `role` is `buyer`, `provider` or `mine` for both.
    pub fn of(role: &str, account: Address) -> String {
        format!("jobs/{role}/{account:x}")
    }
}

impl JobFile {
    /// Any provider may take it now.
    pub fn is_on_offer(&self, standing: &Standing) -> bool {
        self.terms.is_open() && standing.state == State::Funded && self.posted.is_some()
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
        own.chain(self.is_on_offer(&standing).then(|| shelf::OPEN.to_owned())).collect()
    }

    /// Each event since `before`, with those who may hear of it.
    pub fn news(&self, before: Option<&Self>) -> Vec<(EventKind, Vec<Address>)> {
        let (buyers, mut news) = (self.buyers(), Vec::new());
        let with_buyers = |others: &[Address]| [&buyers[..], others].concat();
        if self.posted.is_some() && before.is_none_or(|before| before.posted.is_none()) {
            news.push((EventKind::Posted, buyers.clone()));
        }

        let old_moves = before.map_or(&[][..], |before| &before.moves);
        let same =
            old_moves.iter().zip(&self.moves).take_while(|(old, new)| old.included == new.included).count();
        if let Some(before) = before.filter(|_| same < old_moves.len()) {
            news.push((EventKind::Reorganised, with_buyers(&before.providers())));
        }
        news.extend(self.moves[same..].iter().map(|step| (step.kind(), with_buyers(&self.providers()))));

        let (standing, earlier) = (self.standing(), before.map(|before| (before, before.standing())));
        for (index, entry) in self.entries.iter().enumerate() {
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
