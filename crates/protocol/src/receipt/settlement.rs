//! Derives where a job had to stand and who had to get what, and holds the receipt's settlement against that.

use super::audit::Audit;
use super::{Cause, FaultCode, Inclusion, Receipt, Role};
use crate::escrow::{Abandonment, Approval, Cancellation, Outcome, Payouts, State, Verdict};
use crate::money::Amount;
use crate::times::rfc3339;

/// A submission is timed by the verifier's clock, and a block by the chain's.
pub(super) const CLOCK_SKEW_SECONDS_MAX: u64 = 3600;

impl Audit<'_> {
    pub(super) fn settlement(&mut self) {
        let Receipt { settlement, acceptance, .. } = self.receipt;
        if acceptance.as_ref().is_some_and(|accepted| {
            accepted.included.time > settlement.included.time
                || accepted.included.block > settlement.included.block
        }) {
            self.fault(FaultCode::Timing, "The job was settled before it was accepted");
        }
        if let Some(verdict) = self.receipt.attempt.as_ref().map(|attempt| &attempt.verdict.message) {
            self.attempts_used(verdict);
            if let Some(included) = self.receipt.verdict_included() {
                self.timely(verdict, included);
            }
        }
        let Some((expected, event)) = self.expected_state() else {
            let message =
                "The receipt's acceptance and attempt do not fit the cause that its settlement gives";
            return self.fault(FaultCode::Settlement, message);
        };
        if settlement.state != expected {
            let message =
                format!("The job is said to be {}, but {event} leaves it {expected}", settlement.state);
            return self.fault(FaultCode::Settlement, message);
        }
        self.payouts();
    }

    /// The state that the cause leads to and its name for people, or nothing if it cannot have happened.
    fn expected_state(&mut self) -> Option<(State, &'static str)> {
        let Receipt { terms, settlement, job_id, .. } = self.receipt;
        let acceptance = self.receipt.acceptance.as_ref().map(|accepted| &accepted.message);
        let verdict = self.receipt.attempt.as_ref().map(|attempt| &attempt.verdict.message);
        let time = settlement.included.time;
        let released = if terms.is_open() { State::Funded } else { State::Refunded };
        let name = |verdict: &Verdict| if verdict.passed { "a timely PASS" } else { "this FAIL" };

        Some(match &settlement.cause {
            Cause::Verdict => (terms.state_after(verdict?), name(verdict?)),
            Cause::WindowEnded => {
                let state = match terms.state_after(verdict?) {
                    State::Passed => State::Paid,
                    State::Failed => State::Refunded,
                    _ => return None,
                };
                match self.receipt.verdict_included() {
                    None => self.fault(FaultCode::Timing, "The receipt does not say when the window began"),
                    Some(began) if time <= began.time.saturating_add(terms.window.into()) => {
                        self.fault(
                            FaultCode::Timing,
                            format!("The window was still open at {}", rfc3339(time)),
                        );
                    }
                    Some(_) => {}
                }
                (state, name(verdict?))
            }
            Cause::Expiry => {
                // An open job that its provider lets lapse reopens; only the deadline refunds it.
                self.ran_out(if terms.is_open() { terms.grading_end() } else { self.grading_end() });
                (State::Refunded, "expiry")
            }
            Cause::Lapse => {
                acceptance?;
                self.ran_out(self.grading_end());
                (released, "a lapse")
            }
            Cause::Approval(signature) => {
                let approval =
                    Approval { jobId: *job_id, provider: acceptance?.provider, round: acceptance?.round };
                self.logged(Role::Buyer, "the approval", &approval, signature, settlement.included);
                (State::Paid, "the buyer's approval")
            }
            Cause::Abandonment(signature) => {
                let abandonment = Abandonment { jobId: *job_id, round: acceptance?.round };
                self.logged(Role::Provider, "the abandonment", &abandonment, signature, settlement.included);
                (released, "giving up")
            }
            Cause::Cancellation { .. } if acceptance.is_some() => return None,
            Cause::Cancellation { round, signature } => {
                let cancellation = Cancellation { jobId: *job_id, round: *round };
                self.logged(Role::Buyer, "the cancellation", &cancellation, signature, settlement.included);
                (State::Refunded, "cancelling")
            }
            Cause::Ruling { ruling, panel, signatures } => {
                (self.ruling(ruling, panel, signatures)?, "the ruling")
            }
            Cause::CaseExpired { subject } => (self.case_expired(*subject)?, "the end of its case"),
        })
    }

    /// The last second at which a verdict on this provider's work could settle.
    fn grading_end(&self) -> u64 {
        self.receipt.due().saturating_add(self.receipt.terms.gradingTime.into())
    }

    fn ran_out(&mut self, end: u64) {
        let time = self.receipt.settlement.included.time;
        if time <= end {
            let (time, end) = (rfc3339(time), rfc3339(end));
            self.fault(FaultCode::Timing, format!("The job expired at {time}, but it ran until {end}"));
        }
        let verdict = self.receipt.attempt.as_ref().map(|attempt| &attempt.verdict.message);
        if verdict.is_some_and(|verdict| verdict.passed && verdict.submittedAt <= self.receipt.due()) {
            self.fault(FaultCode::Settlement, "A timely PASS was refunded: its verdict was never settled");
        }
    }

    /// For a verdict that the escrow counted in `included`.
    fn timely(&mut self, verdict: &Verdict, included: Inclusion) {
        let settlement = &self.receipt.settlement;
        if included.time > self.grading_end() {
            let (time, end) = (rfc3339(included.time), rfc3339(self.grading_end()));
            let message = format!("The verdict was settled at {time}, but the grading time ended at {end}");
            self.fault(FaultCode::Timing, message);
        }
        let is_in_order = match settlement.cause {
            Cause::Verdict => included == settlement.included,
            _ => included.time <= settlement.included.time && included.block <= settlement.included.block,
        };
        if !is_in_order {
            self.fault(FaultCode::Timing, "The verdict's transaction does not fit the settlement's");
        }
        let (submitted, due) = (verdict.submittedAt, self.receipt.due());
        let accepted = self.receipt.acceptance.as_ref().map_or(0, |accepted| accepted.included.time);
        if submitted.saturating_add(CLOCK_SKEW_SECONDS_MAX) < accepted {
            self.fault(FaultCode::Timing, "The work is dated before the job was accepted");
        } else if submitted > due {
            let (submitted, due) = (rfc3339(submitted), rfc3339(due));
            let message = format!("Late work was settled: it was submitted at {submitted}, and due at {due}");
            self.fault(FaultCode::Timing, message);
        } else if submitted > included.time.saturating_add(CLOCK_SKEW_SECONDS_MAX) {
            self.fault(FaultCode::Timing, "The job was settled before the work was submitted");
        }
    }

    fn attempts_used(&mut self, verdict: &Verdict) {
        let settlement = &self.receipt.settlement;
        let used = settlement.attempts_used;
        let fits = match settlement.cause {
            Cause::Verdict | Cause::WindowEnded => used == verdict.attempt,
            Cause::Ruling { .. } | Cause::CaseExpired { .. } if used == verdict.attempt => true,
            // The job was still running, so this verdict counted only if it left another attempt.
            _ if used == verdict.attempt => self.receipt.terms.state_after(verdict) == State::Accepted,
            _ => used.checked_add(1) == Some(verdict.attempt) && self.receipt.verdict_included().is_none(),
        };
        if !fits {
            let message =
                format!("Fees for {used} attempts do not fit a verdict on attempt {}", verdict.attempt);
            self.fault(FaultCode::Settlement, message);
        }
    }

    fn payouts(&mut self) {
        let Receipt { terms, settlement, acceptance, attempt, .. } = self.receipt;
        let attempts_used = settlement.attempts_used;
        // Only on a reopened job can verdicts have gone to another provider, and never the last, which ends it.
        let round = match (acceptance, &settlement.cause) {
            (Some(accepted), _) => Some(accepted.message.round),
            (None, Cause::Cancellation { round, .. }) => Some(*round),
            (None, _) => None,
        };
        let others_max =
            if terms.is_open() && round != Some(0) { terms.attempts.saturating_sub(1) } else { 0 };
        if attempt.is_none() && attempts_used > others_max {
            self.fault(FaultCode::Settlement, "The verifier took a fee, but the receipt holds no verdict");
        }
        let derived = match settlement.state {
            State::Paid => terms.payouts(Outcome::Paid { attempts_used }),
            State::Refunded => terms.payouts(Outcome::Refunded { attempts_used }),
            _ if settlement.payouts.is_none() => return,
            state => {
                return self
                    .fault(FaultCode::Settlement, format!("A job that is {state} has no payouts yet"));
            }
        };
        let Some((stated, derived)) = settlement.payouts.zip(derived) else {
            return self.fault(FaultCode::Settlement, "The job ended without payouts that its terms allow");
        };
        for ((party, stated), (_, derived)) in shares(stated).into_iter().zip(shares(derived)) {
            if stated != derived {
                let message = format!("The amount for the {party} is {stated}, but the terms give {derived}");
                self.fault(FaultCode::Settlement, message);
            }
        }
    }
}

pub(super) fn shares(payouts: Payouts) -> [(&'static str, Amount); 6] {
    let Payouts { provider, treasury, judges, reserve, verifier, buyer } = payouts;
    [
        ("provider", provider),
        ("buyer", buyer),
        ("verifier", verifier),
        ("treasury", treasury),
        ("judges", judges),
        ("reserve", reserve),
    ]
}
