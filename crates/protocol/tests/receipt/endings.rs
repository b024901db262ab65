//! Receipts for the other ways in which a job moves: retries, windows, expiry, approval and withdrawal.

use holdback_protocol::escrow::{Abandonment, Approval, Cancellation, Outcome, State, Terms};
use holdback_protocol::evidence;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Cause, Receipt};

use crate::parties::*;
use crate::{assert_fails, check, with_attempt};

const AFTER_GRADING: u64 = DEADLINE + GRADING_TIME as u64 + 1;

fn graded(passes: bool, attempt: u8, change: impl FnOnce(&mut Terms)) -> Receipt {
    let spec = spec(3);
    let (mut terms, mut evidence) = (terms(&spec), evidence(&spec));
    change(&mut terms);
    if !passes {
        evidence.runs[0].tests[0].outcome = evidence::Outcome::Failed;
    }
    receipt(spec, terms, evidence, attempt)
}

fn ended(mut receipt: Receipt, cause: Cause, outcome: Outcome, time: u64) -> Receipt {
    let settlement = &mut receipt.settlement;
    (settlement.state, settlement.attempts_used) = match outcome {
        Outcome::Paid { attempts_used } => (State::Paid, attempts_used),
        Outcome::Refunded { attempts_used } => (State::Refunded, attempts_used),
    };
    (settlement.cause, settlement.payouts) = (cause, receipt.terms.payouts(outcome));
    settlement.included.time = time;
    receipt
}

fn ungraded() -> Receipt {
    Receipt { attempt: None, ..paid(3) }
}

#[test]
fn a_pass_on_the_second_of_three_attempts_costs_two_fees() {
    let receipt = graded(true, 2, |terms| terms.attempts = 3);
    let payouts = check(receipt.clone()).unwrap().receipt.settlement.payouts.unwrap();
    assert_eq!((payouts.verifier, payouts.buyer), (Amount::from_units(20_000), Amount::from_units(10_000)));

    let greedy = ended(receipt, Cause::Verdict, Outcome::Paid { attempts_used: 3 }, ACCEPTED_AT + 660);
    assert_fails(check(greedy), "Fees for 3 attempts");
    assert_fails(check(graded(true, 0, |_| ())), "no attempt 0");
    assert_fails(check(graded(true, 2, |_| ())), "no attempt 2");
}

#[test]
fn a_fail_refunds_only_on_the_last_attempt() {
    assert_eq!(check(graded(false, 1, |_| ())).unwrap().receipt.settlement.state, State::Refunded);
    let first = graded(false, 1, |terms| terms.attempts = 2);
    assert_eq!(check(first.clone()).unwrap().receipt.settlement.state, State::Accepted);

    let refund = Outcome::Refunded { attempts_used: 1 };
    assert_fails(check(ended(first.clone(), Cause::Verdict, refund, DEADLINE)), "leaves it accepted");
    check(ended(first, Cause::Expiry, refund, AFTER_GRADING)).unwrap();
}

#[test]
fn the_price_waits_out_a_window() {
    let passed = graded(true, 1, |terms| terms.window = 86_400);
    assert_eq!(check(passed.clone()).unwrap().receipt.settlement.state, State::Passed);

    let pay = Outcome::Paid { attempts_used: 1 };
    check(ended(passed.clone(), Cause::WindowEnded, pay, ACCEPTED_AT + 87_100)).unwrap();
    assert_fails(check(ended(passed, Cause::WindowEnded, pay, ACCEPTED_AT + 700)), "window was still open");
    assert_fails(check(ended(paid(3), Cause::WindowEnded, pay, DEADLINE)), "do not fit the cause");
}

#[test]
fn expiry_refunds_after_the_grading_time_and_not_before() {
    let refund = Outcome::Refunded { attempts_used: 0 };
    check(ended(ungraded(), Cause::Expiry, refund, AFTER_GRADING)).unwrap();
    assert_fails(check(ended(ungraded(), Cause::Expiry, refund, AFTER_GRADING - 1)), "it ran until");

    let late = with_attempt(paid(3), |attempt| attempt.verdict.message.submittedAt = DEADLINE + 1);
    check(ended(late, Cause::Expiry, refund, AFTER_GRADING)).unwrap();
    let with_fee = ended(ungraded(), Cause::Expiry, Outcome::Refunded { attempts_used: 1 }, AFTER_GRADING);
    assert_fails(check(with_fee), "holds no verdict");
}

#[test]
fn an_open_job_that_expired_cannot_have_used_every_attempt() {
    let open = graded(false, 1, |terms| (terms.provider, terms.attempts) = (Default::default(), 2));
    let expired = |attempts_used| {
        let vacant = Receipt { acceptance: None, attempt: None, ..open.clone() };
        check(ended(vacant, Cause::Expiry, Outcome::Refunded { attempts_used }, AFTER_GRADING))
    };
    expired(1).unwrap();
    assert_fails(expired(2), "holds no verdict");
}

#[test]
fn work_dated_before_its_job_fails() {
    let backdated = with_attempt(paid(3), |attempt| attempt.verdict.message.submittedAt = 0);
    assert_fails(check(backdated), "before the job was accepted");
}

#[test]
fn approval_abandonment_and_cancellation_need_the_right_partys_signature() {
    let (job_id, provider) = (paid(3).job_id, PROVIDER.address());
    let (pay, refund) = (Outcome::Paid { attempts_used: 0 }, Outcome::Refunded { attempts_used: 0 });
    let approved = |by: Party| {
        let signature = by.sign(Approval { jobId: job_id, provider, round: 0 }).signature;
        check(ended(ungraded(), Cause::Approval(signature), pay, DEADLINE))
    };
    let abandoned = |by: Party| {
        let signature = by.sign(Abandonment { jobId: job_id, round: 0 }).signature;
        check(ended(ungraded(), Cause::Abandonment(signature), refund, DEADLINE))
    };
    let cancelled = |by: Party, receipt| {
        let signature = by.sign(Cancellation { jobId: job_id, round: 0 }).signature;
        check(ended(receipt, Cause::Cancellation { round: 0, signature }, refund, DEADLINE))
    };
    let unaccepted = || Receipt { acceptance: None, ..ungraded() };

    approved(BUYER).unwrap();
    abandoned(PROVIDER).unwrap();
    cancelled(BUYER, unaccepted()).unwrap();
    assert_fails(approved(VERIFIER), "did not sign the approval");
    assert_fails(abandoned(VERIFIER), "did not sign the abandonment");
    assert_fails(cancelled(VERIFIER, unaccepted()), "did not sign the cancellation");
    assert_fails(cancelled(BUYER, ungraded()), "do not fit the cause");
}

#[test]
fn a_payment_with_no_verdict_or_no_provider_fails() {
    assert_fails(check(ungraded()), "do not fit the cause");
    assert_fails(check(Receipt { acceptance: None, ..paid(3) }), "no provider accepted");
}
