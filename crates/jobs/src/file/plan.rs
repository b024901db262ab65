//! What the node should send for a job next, and when to look at it again.
//!
//! The answer depends on the file and the clock alone. So any process can take the next step, a step that was lost is
//! found again, and one that is sent twice is refused by the contract.

use holdback_chain::{Call, Motion};
use holdback_protocol::escrow::State;
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use super::{Cause, Deed, Ended, JobFile, Move, Refusal, Request, Sending, Standing};
use crate::clock::{DAY_SECONDS, backoff_seconds};

/// The relayer wakes a job whose call fails. This covers a wake-up that was lost.
const SENDING_CHECK_SECONDS: u64 = 5;
/// About eight minutes of tries. A smart account could make its own calls revert for ever, at the node's cost.
const REQUEST_SETBACKS_MAX: u32 = 8;
/// The escrow lets no court keep a job for longer.
const CASE_SECONDS_MAX: u64 = 30 * DAY_SECONDS;

/// Why a call moved nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setback {
    pub reason: String,
    /// Otherwise the chain may only be ahead of what we have confirmed, or its clock behind ours.
    pub is_final: bool,
}

impl JobFile {
    /// Returns a call that is newly wanted, for the outbox.
    pub fn plan(&mut self, now: u64) -> Option<&Sending> {
        let standing = self.standing();
        self.forget_overtaken_requests(&standing);
        let wanted = self.wanted(&standing, now);
        if wanted.as_ref() == self.sending.as_ref().map(|sending| &sending.deed) {
            return None;
        }
        // A verdict never queues behind a party's call, which that party may be able to stall.
        let id = || format!("{}/{}", self.id, alloy::hex::encode(&crate::random_bytes()[..8]));
        self.sending = wanted.filter(|_| now >= self.retry_at).map(|deed| Sending { id: id(), deed });
        self.sending.as_ref()
    }

    pub fn due_at(&self, standing: &Standing, now: u64) -> Option<u64> {
        if self.sending.is_some() {
            Some(now + SENDING_CHECK_SECONDS)
        } else if self.wanted(standing, now).is_some() {
            Some(self.retry_at)
        } else {
            self.exit(standing).map(|(after, _)| after.saturating_add(1))
        }
    }

    pub fn wanted(&self, standing: &Standing, now: u64) -> Option<Deed> {
        let motion = self.to_refile(standing, now).cloned().map(Deed::Motion);
        // A verdict would leave no room for an undone bond, which so gets one try before it.
        if matches!(motion, Some(Deed::Motion(Motion::Bond { .. }))) && self.setbacks == 0 {
            return motion;
        }
        let next = self.entries.iter().find(|entry| entry.is_next(standing));
        let verdict = next.and_then(|entry| entry.verdict.clone()).map(Call::Settle).map(Deed::from);
        let exit = || self.exit(standing).filter(|(after, _)| now > *after).map(|(_, deed)| deed);
        let request = || self.requests.iter().find(|request| request.is_ready(standing));
        let unasked = verdict.or_else(exit).or(motion).or_else(|| self.wanted_for_claim(standing, now));
        unasked.or_else(|| request().map(|request| request.call.clone().into()))
    }

    /// The call that time alone allows, and the second after which it does.
    pub fn exit(&self, standing: &Standing) -> Option<(u64, Deed)> {
        let terms = &self.terms;
        if let Some(case) = self.case().filter(|case| case.is_open()) {
            return Some((case.until, Deed::Motion(Motion::Expire)));
        }
        match (standing.state, standing.until) {
            (State::Accepted, Some(due)) if due < terms.deadline => {
                Some((due.saturating_add(terms.gradingTime.into()), Call::Lapse.into()))
            }
            (State::Funded | State::Accepted, _) => Some((terms.grading_end(), Call::Refund.into())),
            (State::Passed | State::Failed, Some(window_end)) => Some((window_end, Call::Finalize.into())),
            // By a court other than the one that this node follows.
            (State::Challenged, _) => {
                Some((self.moves.last()?.included.time + CASE_SECONDS_MAX, Call::Finalize.into()))
            }
            (State::Paid | State::Refunded, _) if self.bond() != Amount::ZERO => {
                Some((standing.window_end.unwrap_or(0), Deed::Motion(Motion::Unbond)))
            }
            _ => None,
        }
    }

    /// The call that was being sent came to nothing.
    pub fn suffer(&mut self, setback: Setback, now: u64) {
        let Some(Sending { deed, .. }) = self.sending.take() else { return };
        self.setbacks += 1;
        self.retry_at = now + backoff_seconds(self.setbacks);
        let is_hopeless = setback.is_final || self.setbacks >= REQUEST_SETBACKS_MAX;
        self.suffer_for_claim(&deed, is_hopeless);
        let call = match deed {
            Deed::Call(call) => *call,
            Deed::Motion(motion) if is_hopeless && self.undone.contains(&motion) => {
                self.undone.retain(|other| *other != motion);
                return self.start_afresh();
            }
            Deed::Motion(_) => return,
        };
        let request = self.requests.iter().position(|request| request.call == call);
        match (call, request) {
            (_, Some(index)) if is_hopeless => {
                self.refusal = Some(Refusal { of: self.requests.remove(index).by, reason: setback.reason });
            }
            (Call::Settle(verdict), _) if setback.is_final => {
                for entry in self.entries.iter_mut().filter(|entry| entry.verdict.as_ref() == Some(&verdict))
                {
                    (entry.ended, entry.note) = (Some(Ended::Dropped), Some(setback.reason.clone()));
                }
            }
            _ => return,
        }
        self.start_afresh();
    }

    pub fn start_afresh(&mut self) {
        (self.setbacks, self.retry_at) = (0, 0);
    }

    /// Adds a confirmed event. Any later ones are dropped: they are about to be read again.
    pub fn record(&mut self, step: Move) {
        self.moves.retain(|earlier| earlier.position() < step.position());
        self.moves.push(step);
        self.sending = None;
        self.start_afresh();
    }

    /// Forgets the events above `block`, and asks again for what the parties had signed to cause them.
    pub fn rewind(&mut self, block: u64, now: u64) {
        let kept = self.moves.iter().take_while(|step| step.included.block <= block).count();
        let buyer = self.posted.as_ref().map_or(self.terms.buyer, |posted| posted.author);
        let mut again = Vec::new();
        if kept == 0 {
            let call = Call::Fund { consent: self.consent.clone(), acceptance: None };
            again.push(Request { call, by: buyer, round: 0, at: now });
        }
        for (index, step) in self.moves.iter().enumerate().skip(kept) {
            let before = Standing::after(&self.terms, &self.moves[..index]);
            let (call, by) = match &step.cause {
                Cause::Acceptance { provider, signed: Some(signed) } => {
                    (Call::Accept(signed.clone()), *provider)
                }
                Cause::Cancellation(signature) => (Call::Cancel(signature.bytes().clone()), buyer),
                Cause::Approval(signature) => (Call::Approve(signature.bytes().clone()), buyer),
                Cause::Abandonment(signature) => {
                    (Call::Abandon(signature.bytes().clone()), before.provider().unwrap_or_default())
                }
                _ => continue,
            };
            again.push(Request { call, by, round: before.round, at: now });
        }
        self.requests.splice(..0, again);
        self.moves.truncate(kept);
        self.rewind_docket(block);
        self.rewind_draws(block);
        self.sending = None;
        self.start_afresh();
    }

    fn forget_overtaken_requests(&mut self, standing: &Standing) {
        for request in &mut self.requests {
            // Somebody else sent the payment alone. The acceptance is still good.
            if let Call::Fund { acceptance: Some(acceptance), .. } = &request.call
                && standing.state == State::Funded
            {
                (request.by, request.call) = (acceptance.message.provider, Call::Accept(acceptance.clone()));
            }
        }
        let overtaken: Vec<Request> =
            self.requests.extract_if(.., |request| request.is_overtaken(standing)).collect();
        for Request { call, by, .. } in overtaken {
            let was_done = |step: &Move| match (&call, &step.cause) {
                (Call::Accept(_), Cause::Acceptance { provider, .. }) => *provider == by,
                (Call::Fund { .. }, _)
                | (Call::Cancel(_), Cause::Cancellation(_))
                | (Call::Abandon(_), Cause::Abandonment(_))
                | (Call::Approve(_), Cause::Approval(_)) => true,
                _ => false,
            };
            if !self.moves.iter().any(was_done) {
                let reason = format!("the job moved on first, and is {}", standing.state);
                self.refusal = Some(Refusal { of: by, reason });
            }
        }
    }
}

impl Request {
    fn needs(&self) -> State {
        match self.call {
            Call::Fund { .. } => State::Unfunded,
            Call::Accept(_) | Call::Cancel(_) => State::Funded,
            _ => State::Accepted,
        }
    }

    pub fn is_ready(&self, standing: &Standing) -> bool {
        (self.round, self.needs()) == (standing.round, standing.state)
    }

    /// Within a round, a job only moves down the list of states.
    fn is_overtaken(&self, standing: &Standing) -> bool {
        !standing.is_undecided() || (self.round, self.needs() as u8) < (standing.round, standing.state as u8)
    }
}
