//! A channel's file, and what follows from it with no I/O.

use alloy::primitives::{Address, B256};
use holdback_api::tickets::{Channel, ChannelState, TicketState};
use holdback_chain::tickets::Account;
use holdback_protocol::money::Amount;
use holdback_protocol::ticket::{self, SignedBill, SignedVoucher};
use holdback_store::Row;
use serde::{Deserialize, Serialize};

use crate::clock::DAY_SECONDS;
use crate::desk::Writing;
use crate::stored::{self, CHANNEL, row};
use crate::tickets::file::TicketFile;

const IDLE_SECONDS_MAX: u64 = 7 * DAY_SECONDS;
const LOOK_SECONDS_MAX: u64 = 600;
const RETRY_SECONDS: u64 = 30;
/// A bill is paid before the end only if it is this many times what that costs.
const SETTLING_FACTOR: u128 = 100;
const TRANSACTIONS_KEPT: usize = 100;

pub(super) fn shelf(account: Address) -> String {
    format!("channels/{account:x}")
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::tickets) struct ChannelFile {
    #[serde(skip)]
    pub revision: u64,
    pub id: B256,
    pub terms: ticket::Channel,
    /// In the newest block at `seen_at`.
    pub chain: Account,
    pub seen_at: u64,
    pub confirmed_deposit: Amount,
    /// Its closing is confirmed.
    pub is_over: bool,
    pub voucher: SignedVoucher,
    /// For open tickets.
    pub reserved: Amount,
    pub earned: Amount,
    pub fees: Amount,
    pub bill: Option<SignedBill>,
    /// A party has asked the node to close it.
    pub is_closing: bool,
    /// The closing bill has been signed, so no other may be.
    pub is_final: bool,
    pub used_at: u64,
    pub settled_at: u64,
    pub last_top_up: Option<B256>,
    /// Names its message in the outbox.
    pub sending: Option<B256>,
    pub refusal: Option<String>,
    pub retry_at: u64,
    pub transactions: Vec<B256>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Settle,
    Close,
}

impl ChannelFile {
    pub(super) fn new(id: B256, revision: u64, terms: ticket::Channel, now: u64) -> Self {
        Self { id, revision, terms, seen_at: now, used_at: now, settled_at: now, ..Self::default() }
    }

    pub fn state(&self) -> ChannelState {
        let was_refused = self.chain.deposit == Amount::ZERO && self.refusal.is_some();
        if self.is_over || was_refused {
            ChannelState::Closed
        } else if self.confirmed_deposit == Amount::ZERO {
            ChannelState::Opening
        } else if self.is_closing || self.is_final || self.chain.closes_at.is_some() || self.chain.closed {
            ChannelState::Closing
        } else {
            ChannelState::Open
        }
    }

    pub fn committed(&self) -> u128 {
        self.earned.units() + self.fees.units() + self.reserved.units()
    }

    /// Frees the money of a ticket that is void or decided, and charges for a decided one if it can still be paid.
    pub fn take_in(&mut self, file: &mut TicketFile, now: u64) {
        let add = |sum: Amount, units: u128| Amount::from_units(sum.units() + units);
        self.reserved = Amount::from_units(self.reserved.units().saturating_sub(file.terms.total()));
        if file.state == TicketState::Void {
            return;
        }
        if self.is_final || self.chain.closed || self.last_call().is_some_and(|end| now >= end) {
            file.void("Its channel closed first");
        } else {
            self.fees = add(self.fees, file.terms.fee);
            self.earned = add(self.earned, if file.has_passed() { file.terms.price } else { 0 });
            file.conclude();
        }
    }

    pub(super) fn next_step(&self, now: u64, gas_cost: Amount) -> Option<Step> {
        let state = self.state();
        let is_wanted = state == ChannelState::Closing || now >= self.used_at + IDLE_SECONDS_MAX;
        let is_urgent = self.is_final || self.last_call().is_some_and(|end| now >= end);
        let unpaid = (self.earned.units() + self.fees.units()).saturating_sub(self.settled());
        if matches!(state, ChannelState::Opening | ChannelState::Closed)
            || self.chain.closed
            || now < self.retry_at
        {
            None
        } else if is_urgent || (is_wanted && self.reserved == Amount::ZERO) {
            Some(Step::Close)
        } else {
            let is_worth_it = unpaid > 0 && unpaid >= gas_cost.units() * SETTLING_FACTOR;
            (is_worth_it && now >= self.settled_at + DAY_SECONDS).then_some(Step::Settle)
        }
    }

    pub(super) fn landed(&mut self, transaction: B256) {
        (self.sending, self.refusal) = (None, None);
        self.transactions.push(transaction);
        self.transactions.drain(..self.transactions.len().saturating_sub(TRANSACTIONS_KEPT));
    }

    pub(super) fn refused(&mut self, reason: String, now: u64) {
        (self.sending, self.refusal, self.retry_at) = (None, Some(reason), now + RETRY_SECONDS);
    }

    pub(super) fn look_seconds(&self) -> u64 {
        (u64::from(self.terms.notice) / 12).min(LOOK_SECONDS_MAX)
    }

    pub(super) fn next_look(&self) -> u64 {
        self.seen_at + self.look_seconds()
    }

    pub(super) fn parties(&self) -> [Address; 3] {
        [self.terms.buyer, self.terms.signer, self.terms.provider]
    }

    pub fn stage(&mut self, writing: &mut Writing, now: u64) {
        let due_at = match self.state() {
            _ if self.sending.is_some() => Some(now),
            ChannelState::Closed => None,
            _ if self.chain.deposit != self.confirmed_deposit || self.chain.closed => Some(now),
            ChannelState::Opening => Some(now),
            ChannelState::Closing if self.reserved == Amount::ZERO => Some(now.max(self.retry_at)),
            _ => Some(self.next_look()),
        };
        let state = stored::name_of(self.state());
        writing.batch.put(Row { state, due_at, ..row(CHANNEL, self.id, self.revision, self) });
        for party in self.parties().into_iter().filter(|_| self.revision == 0) {
            writing.batch.shelve(shelf(party), stored::place(self.id), CHANNEL, self.id.to_string());
        }
        writing.touch(self.id);
        self.revision += 1;
    }

    pub(super) fn view(&self) -> Channel {
        let state = self.state();
        let is_unconfirmed = self.chain.deposit != self.confirmed_deposit;
        Channel {
            id: self.id,
            state,
            terms: self.terms.clone(),
            deposit: self.confirmed_deposit,
            committed: Amount::from_units(self.committed()),
            settled: Amount::from_units(self.settled()),
            voucher: self.voucher.clone(),
            bill: self.bill.clone(),
            is_pending: self.sending.is_some()
                || is_unconfirmed
                || matches!(state, ChannelState::Opening | ChannelState::Closing),
            refusal: self.refusal.clone(),
            transactions: self.transactions.clone(),
        }
    }

    fn settled(&self) -> u128 {
        self.chain.earned.units() + self.chain.fees.units()
    }

    /// Halfway through a notice. The rest is left for the last bill to be mined.
    fn last_call(&self) -> Option<u64> {
        self.chain.closes_at.map(|end| end.saturating_sub(u64::from(self.terms.notice) / 2))
    }
}
