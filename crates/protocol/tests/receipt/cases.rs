//! Receipts of jobs with an arbiter: a pass that is paid at once, rulings, and cases that expire.

use alloy_primitives::{Address, B256, Bytes};
use holdback_protocol::escrow::{self, Member, Panel, Ruling, State, Subject, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Cause, Receipt, Role, Signature};
use holdback_protocol::sealed::SealingKey;

use crate::endings::graded;
use crate::parties::*;
use crate::{assert_fails, check};

const WINDOW: u32 = 7200;
const RULING_TIME: u32 = 86_400;
const GRADED_AT: u64 = ACCEPTED_AT + 660;
const JUDGES: [Party; 2] = [Party(10), Party(11)];

/// Two of three, of whom the job's verifier is one.
fn panel() -> Panel {
    let member = |party: Party| Member { address: party.address(), sealing_key: SealingKey([party.0; 32]) };
    let mut members = [JUDGES[0], JUDGES[1], VERIFIER].map(member).to_vec();
    members.sort_by_key(|member| member.address);
    Panel { members, threshold: 2, ruling_time: RULING_TIME, bond_min: Amount::from_units(1) }
}

fn disputable(terms: &mut Terms) {
    (terms.arbiter, terms.disputes, terms.window) = (panel().address(), Address::repeat_byte(0xc0), WINDOW);
}

fn staked(terms: &mut Terms) {
    disputable(terms);
    terms.stake = terms.price;
}

/// A job that a case on `subject` could stop.
fn stopped(subject: Subject) -> Receipt {
    let receipt = graded(subject == Subject::Pass, 1, disputable);
    if subject == Subject::Hold { Receipt { attempt: None, ..receipt } } else { receipt }
}

fn ruling(receipt: &Receipt, pays: bool) -> Ruling {
    Ruling { jobId: receipt.job_id, pays, fault: 0, findings: B256::repeat_byte(1), wrappedKey: Bytes::new() }
}

fn ruled_by(receipt: Receipt, ruling: Ruling, signers: &[Party]) -> Receipt {
    let (panel, pays) = (panel(), ruling.pays);
    let by = |member: &Member| signers.iter().find(|signer| signer.address() == member.address);
    let signatures = panel.members.iter().map(|it| Some(by(it)?.sign(ruling.clone()).signature)).collect();
    concluded(receipt, Cause::Ruling { ruling, panel, signatures }, pays, GRADED_AT + 60)
}

fn ruled(receipt: Receipt, pays: bool) -> Receipt {
    let ruling = ruling(&receipt, pays);
    ruled_by(receipt, ruling, &JUDGES)
}

/// A pass that a ruling refunded, whose cause is then changed.
fn altered(change: impl FnOnce(&mut Ruling, &mut Panel, &mut Vec<Option<Signature>>)) -> Receipt {
    let mut receipt = ruled(stopped(Subject::Pass), false);
    let Cause::Ruling { ruling, panel, signatures } = &mut receipt.settlement.cause else { unreachable!() };
    change(ruling, panel, signatures);
    receipt
}

#[test]
fn a_pass_is_paid_at_once_only_if_the_stake_covers_the_price() {
    let paid = check(graded(true, 1, staked)).unwrap();
    assert_eq!(paid.receipt.settlement.state, State::Paid);
    assert_eq!(paid.receipt.challengeable_until(), Some(GRADED_AT + u64::from(WINDOW)));
    assert_eq!(graded(true, 1, |terms| terms.window = WINDOW).challengeable_until(), None);

    let short = graded(true, 1, |terms| {
        staked(terms);
        terms.stake -= 1;
    });
    assert_fails(check(concluded(short, Cause::Verdict, true, GRADED_AT)), "leaves it passed");
    assert_fails(check(concluded(paid.receipt.clone(), Cause::WindowEnded, true, DEADLINE)), "do not fit");
    assert_fails(check(ruled(paid.receipt, false)), "do not fit");
    assert_fails(check(graded(true, 1, |terms| terms.stake = 1)), "needs an arbiter");
}

#[test]
fn a_ruling_sends_the_price_either_way() {
    for subject in [Subject::Pass, Subject::Fail, Subject::Hold] {
        for pays in [true, false] {
            let receipt = ruled(stopped(subject), pays);
            let verified = check(receipt.clone()).unwrap();
            assert_eq!((verified.receipt.challengeable_until(), verified.account_signatures), (None, vec![]));
            let (cause, time) = (receipt.settlement.cause, receipt.settlement.included.time);
            assert_fails(check(concluded(stopped(subject), cause, !pays, time)), "the ruling leaves it");
        }
    }
    let with_attempts_left = |terms: &mut Terms| {
        disputable(terms);
        terms.attempts = 2;
    };
    check(ruled(graded(false, 1, with_attempts_left), true).withholding_evidence()).unwrap();
}

#[test]
fn a_ruling_needs_its_quorum_from_the_terms_arbiter() {
    let job = || stopped(Subject::Pass);
    let refund = ruling(&job(), false);
    for too_few in [&[][..], &[JUDGES[0]], &[JUDGES[1], VERIFIER]] {
        assert_fails(check(ruled_by(job(), refund.clone(), too_few)), "needs 2 of the panel's signatures");
    }
    assert_fails(check(altered(|_, panel, _| panel.threshold = 1)), "the terms' arbiter is");
    assert_fails(check(altered(|ruling, _, _| ruling.fault = 1)), "did not sign the ruling");
    assert_fails(check(altered(|_, _, signatures| signatures.rotate_left(1))), "did not sign the ruling");
    assert_fails(check(altered(|_, _, signatures| signatures.push(None))), "one entry for each member");
    assert_fails(check(altered(|_, _, signatures| signatures.fill(Some(Signature::Sent)))), "needs 2");
    assert_fails(check(ruled(graded(true, 1, |terms| terms.window = WINDOW), false)), "do not fit");

    let by_accounts = altered(|_, _, signatures| signatures.fill(Some(Signature::SmartAccount([1].into()))));
    let unchecked = check(by_accounts).unwrap().account_signatures;
    assert_eq!(unchecked.iter().map(|it| it.role).collect::<Vec<_>>(), [Role::Arbiter; 2]);
}

#[test]
fn a_ruling_that_no_court_would_take_fails() {
    let job = || stopped(Subject::Fail);
    let pay = ruling(&job(), true);
    let fault = escrow::Party::Provider.code();
    for (ruling, words) in [
        (Ruling { jobId: B256::ZERO, ..pay.clone() }, "The ruling's job"),
        (Ruling { fault, ..pay.clone() }, "whom it finds at fault"),
        (Ruling { fault: 4, ..pay }, ""),
    ] {
        assert_fails(check(ruled_by(job(), ruling, &JUDGES)), words);
    }
    for (subject, opened_by) in [(Subject::Fail, GRADED_AT + u64::from(WINDOW)), (Subject::Hold, DEADLINE)] {
        let mut receipt = ruled(stopped(subject), true);
        receipt.settlement.included.time = opened_by + u64::from(RULING_TIME);
        check(receipt.clone()).unwrap();
        receipt.settlement.included.time += 1;
        assert_fails(check(receipt), "no case ran past");
    }
    let mut undated = ruled(job(), true);
    undated.attempt.as_mut().unwrap().included = None;
    assert_fails(check(undated), "when the window began");
    let mut generous = ruled(job(), true);
    generous.settlement.payouts.as_mut().unwrap().provider = Amount::from_units(5_000_000);
    assert_fails(check(generous), "The amount for the provider");
    assert_fails(check(Receipt { acceptance: None, ..ruled(stopped(Subject::Hold), true) }), "do not fit");
}

#[test]
fn an_expired_case_leaves_the_verdict_and_refunds_a_hold() {
    let subjects = [Subject::Pass, Subject::Fail, Subject::Hold];
    for subject in subjects {
        let (pays, cause) = (subject == Subject::Pass, Cause::CaseExpired { subject });
        check(concluded(stopped(subject), cause.clone(), pays, DEADLINE)).unwrap();
        assert_fails(check(concluded(stopped(subject), cause.clone(), !pays, DEADLINE)), "leaves it");
        assert_fails(
            check(concluded(stopped(subject), cause.clone(), pays, GRADED_AT + 60)),
            "still had time",
        );
        for other in subjects.into_iter().filter(|other| *other != subject) {
            assert_fails(check(concluded(stopped(other), cause.clone(), pays, DEADLINE)), "do not fit");
        }
    }
}
