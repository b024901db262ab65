//! Where a job stands, by the chain's confirmed events.

use alloy::primitives::{Address, B256};
use holdback_api::EventKind;
use holdback_protocol::escrow::{Acceptance, Outcome, Payouts, State, Terms, Verdict};
use holdback_protocol::receipt::{Inclusion, Signature, Signed};
use serde::{Deserialize, Serialize};

/// One event of the escrow, with what was signed to cause it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Move {
    pub included: Inclusion,
    pub log_index: u64,
    pub state: State,
    pub message: Option<B256>,
    pub cause: Cause,
}

/// A message is unknown where somebody else sent it in a transaction whose input does not show it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Funding,
    Acceptance {
        provider: Address,
        signed: Option<Signed<Acceptance>>,
    },
    Verdict(Option<Signed<Verdict>>),
    Cancellation(Signature),
    Abandonment(Signature),
    Approval(Signature),
    /// A challenge, a hold or a ruling. The docket has the rest.
    Court,
    Time,
}

#[derive(Clone, Debug)]
pub(crate) struct Standing {
    pub state: State,
    pub round: u32,
    pub attempts_used: u8,
    /// Who holds the job, or held it when it ended.
    pub holder: Option<Holder>,
    /// The newest verdict on the holder's work.
    pub verdict: Option<Signed<Verdict>>,
    /// Accepted: when the work is due. Passed, failed: when the window ends.
    pub until: Option<u64>,
    /// When the deciding verdict's window ends, while the price waits or if stake let it be paid at once.
    pub window_end: Option<u64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Holder {
    pub provider: Address,
    pub acceptance: Option<Signed<Acceptance>>,
    pub included: Inclusion,
}

impl Move {
    pub fn position(&self) -> (u64, u64) {
        (self.included.block, self.log_index)
    }

    pub fn verdict(&self) -> Option<&Verdict> {
        if let Cause::Verdict(Some(signed)) = &self.cause { Some(&signed.message) } else { None }
    }

    pub fn kind(&self) -> EventKind {
        match (&self.cause, self.state) {
            (Cause::Funding, _) => EventKind::Funded,
            (Cause::Acceptance { .. }, _) => EventKind::Accepted,
            (_, State::Unfunded | State::Funded) => EventKind::Reopened,
            (_, State::Accepted) => EventKind::AttemptFailed,
            (_, State::Passed) => EventKind::Passed,
            (_, State::Failed) => EventKind::Failed,
            (_, State::Challenged) => EventKind::Challenged,
            (_, State::Paid) => EventKind::Paid,
            (_, State::Refunded) => EventKind::Refunded,
        }
    }
}

impl Standing {
    pub fn after(terms: &Terms, moves: &[Move]) -> Self {
        let mut standing = Self {
            state: State::Unfunded,
            round: 0,
            attempts_used: 0,
            holder: None,
            verdict: None,
            until: None,
            window_end: None,
        };
        for step in moves {
            standing.take(terms, step);
        }
        standing
    }

    pub(super) fn take(&mut self, terms: &Terms, step: &Move) {
        self.state = step.state;
        match &step.cause {
            Cause::Acceptance { provider, signed } => {
                self.round = signed.as_ref().map_or(self.round, |signed| signed.message.round);
                self.holder =
                    Some(Holder { provider: *provider, acceptance: signed.clone(), included: step.included });
                self.until = Some(terms.due(step.included.time));
            }
            Cause::Verdict(signed) => {
                let next = self.attempts_used.saturating_add(1);
                self.attempts_used = signed.as_ref().map_or(next, |signed| signed.message.attempt);
                self.verdict.clone_from(signed);
            }
            _ => {}
        }
        let is_decided = matches!(step.cause, Cause::Verdict(_)) && !self.is_undecided();
        self.window_end =
            (is_decided && terms.window > 0).then(|| step.included.time.saturating_add(terms.window.into()));
        match step.state {
            State::Funded if step.cause != Cause::Funding => {
                (self.holder, self.verdict, self.until) = (None, None, None);
                self.round = self.round.saturating_add(1);
            }
            State::Passed | State::Failed => self.until = self.window_end,
            State::Challenged | State::Paid | State::Refunded => self.until = None,
            _ => {}
        }
    }

    pub fn provider(&self) -> Option<Address> {
        self.holder.as_ref().map(|holder| holder.provider)
    }

    pub fn acceptance(&self) -> Option<&Acceptance> {
        Some(&self.holder.as_ref()?.acceptance.as_ref()?.message)
    }

    /// Whether a verdict can still come, now or after an acceptance.
    pub fn is_undecided(&self) -> bool {
        matches!(self.state, State::Unfunded | State::Funded | State::Accepted)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, State::Paid | State::Refunded)
    }

    pub fn payouts(&self, terms: &Terms) -> Option<Payouts> {
        let attempts_used = self.attempts_used;
        match self.state {
            State::Paid => terms.payouts(Outcome::Paid { attempts_used }),
            State::Refunded => terms.payouts(Outcome::Refunded { attempts_used }),
            _ => None,
        }
    }
}
