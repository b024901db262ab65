//! Receipts for the other ways in which a job moves: retries, windows, expiry, approval and withdrawal.

use holdback_protocol::escrow::{Abandonment, Acceptance, Approval, Cancellation, Outcome, State, Terms};
use holdback_protocol::evidence;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Cause, Consent, Receipt, Role, Signature};

use crate::parties::*;
use crate::{assert_fails, check, with_attempt};

const AFTER_GRADING: u64 = DEADLINE + GRADING_TIME as u64 + 1;

pub fn graded(passes: bool, attempt: u8, change: impl FnOnce(&mut Terms)) -> Receipt {
    let spec = spec(3);
    let (mut terms, mut evidence) = (terms(&spec), evidence(&spec));
    change(&mut terms);
    if !passes {
        evidence.runs[0].tests[0].outcome = evidence::Outcome::Failed;
    }
    receipt(spec, terms, evidence, attempt)
}

fn ungraded() -> Receipt {
    Receipt { attempt: None, ..paid(3) }
}

/// An open job with three attempts and an hour's work time, held in `round` by a provider with no verdict yet.
fn open_in_round(round: u32) -> Receipt {
    let open =
        |terms: &mut Terms| (terms.provider, terms.attempts, terms.workTime) = (Default::default(), 3, 3600);
    let mut receipt = Receipt { attempt: None, ..graded(false, 1, open) };
    let accepted = receipt.acceptance.as_mut().unwrap();
    let signed = PROVIDER.sign(Acceptance { round, ..accepted.message });
    (accepted.message, accepted.signature) = (signed.message, Some(signed.signature));
    receipt
}

#[test]
fn a_lapse_reopens_an_open_job_and_refunds_a_named_providers() {
    let over = ACCEPTED_AT + 3600 + u64::from(GRADING_TIME) + 1;
    let lapsed = |mut receipt: Receipt, attempts_used, time| {
        let settlement = &mut receipt.settlement;
        (settlement.cause, settlement.state) = (Cause::Lapse, State::Funded);
        (settlement.attempts_used, settlement.included.time) = (attempts_used, time);
        check(receipt)
    };
    lapsed(open_in_round(0), 0, over).unwrap();
    assert_fails(lapsed(open_in_round(0), 0, over - 1), "it ran until");
    assert_fails(lapsed(Receipt { acceptance: None, ..open_in_round(0) }, 0, AFTER_GRADING), "do not fit");

    let refund = Outcome::Refunded { attempts_used: 0 };
    assert_fails(check(ended(open_in_round(0), Cause::Lapse, refund, over)), "a lapse leaves it funded");
    check(ended(ungraded(), Cause::Lapse, refund, AFTER_GRADING)).unwrap();
    assert_fails(check(ended(paid(3), Cause::Lapse, refund, AFTER_GRADING)), "A timely PASS was refunded");
}

#[test]
fn only_a_later_provider_can_inherit_fees_for_verdicts_on_others() {
    let expired = |round| {
        check(ended(
            open_in_round(round),
            Cause::Expiry,
            Outcome::Refunded { attempts_used: 2 },
            AFTER_GRADING,
        ))
    };
    expired(1).unwrap();
    assert_fails(expired(0), "holds no verdict");

    let earlier = graded(false, 1, |terms| *terms = open_in_round(0).terms).attempt;
    let mixed = Receipt { attempt: earlier, ..open_in_round(1) };
    let refund = Outcome::Refunded { attempts_used: 1 };
    assert_fails(check(ended(mixed, Cause::Expiry, refund, AFTER_GRADING)), "The verdict's round is 0");
}

#[test]
fn only_a_pass_may_carry_the_key_to_the_work() {
    let with_key = |receipt| with_attempt(receipt, |it| it.verdict.message.wrappedKey = [7; 80].into());
    let assumed = check(with_key(paid(3))).unwrap().assumptions();
    assert!(assumed.iter().any(|assumption| assumption.claim.contains("opens the work")));
    assert_fails(check(with_key(graded(false, 1, |_| ()))), "A FAIL gives the buyer the key");
}

#[test]
fn a_message_sent_unsigned_is_left_to_the_log_only_if_the_escrow_logs_it() {
    assert_eq!(Signature::by(BUYER.address(), Default::default(), Default::default()), Signature::Sent);
    let mut approved =
        ended(ungraded(), Cause::Approval(Signature::Sent), Outcome::Paid { attempts_used: 0 }, DEADLINE);
    approved.acceptance.as_mut().unwrap().signature = Some(Signature::Sent);
    let verified = check(approved).unwrap();
    let senders: Vec<_> = verified.sent_messages.iter().map(|sent| sent.role).collect();
    assert_eq!(senders, [Role::Provider, Role::Buyer]);
    assert!(!verified.checked().iter().any(|line| line.contains("signature is its own")));

    let first_fail = graded(false, 1, |terms| terms.attempts = 2);
    let mut unlogged =
        ended(first_fail, Cause::Expiry, Outcome::Refunded { attempts_used: 1 }, AFTER_GRADING);
    (unlogged.consent, unlogged.issuer.endorsement) =
        (Consent::Payment(Signature::Sent), Some(Signature::Sent));
    let attempt = unlogged.attempt.as_mut().unwrap();
    (attempt.submission.signature, attempt.verdict.signature) = (Signature::Sent, Signature::Sent);
    let verified = check(unlogged).unwrap();
    assert_eq!((verified.sent_messages.len(), verified.account_signatures.len()), (0, 4));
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
    let end = passed.settlement.included.time + 86_400;
    let mut finalized = ended(passed.clone(), Cause::WindowEnded, pay, end + 1);
    check(finalized.clone().without_repeats()).unwrap();
    assert_fails(check(ended(passed, Cause::WindowEnded, pay, end)), "window was still open");
    finalized.attempt.as_mut().unwrap().included = None;
    assert_fails(check(finalized), "when the window began");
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
