//! The copy of a FAIL's receipt that holds no evidence.

use holdback_protocol::escrow::Outcome as Ending;
use holdback_protocol::evidence::{Outcome, TestResult};
use holdback_protocol::receipt::{Cause, Conclusion, Receipt};
use holdback_protocol::verdict::{Counts, Decision, ReasonCode};

use crate::endings::graded;
use crate::parties::*;
use crate::{assert_fails, check, with_attempt};

/// A FAIL in which pinned test number `failing` failed, and the code added tests of its own with these names.
fn failed(failing: usize, invented: &[&str]) -> Receipt {
    let spec = spec(3);
    let mut evidence = evidence(&spec);
    let tests = &mut evidence.runs[0].tests;
    tests[failing].outcome = Outcome::Failed;
    let like = tests[(failing + 1) % 3].clone();
    tests.extend(invented.iter().map(|id| TestResult { id: (*id).into(), ..like.clone() }));
    receipt(spec.clone(), terms(&spec), evidence, 1)
}

#[test]
fn the_copy_verifies_and_says_what_rests_on_the_verifier() {
    let verified = check(failed(0, &[]).withholding_evidence()).unwrap();
    let expected = Conclusion {
        verdict: Decision::Fail,
        reason: ReasonCode::TestsFailed,
        tests: Counts { passed: 2, failed: 1, skipped: 0 },
        result_digest: None,
    };
    assert_eq!(verified.receipt.attempt.as_ref().unwrap().conclusion, expected);
    assert_eq!(verified.payments(), check(failed(0, &[])).unwrap().payments());
    assert!(verified.verdict.is_none() && !verified.checked().concat().contains("from the evidence"));
    let assumed = verified.assumptions().into_iter().find(|it| it.claim.contains("no evidence")).unwrap();
    assert_eq!(assumed.signer, VERIFIER.address().to_string());

    let mut greedy = verified.receipt;
    greedy.settlement.payouts = greedy.terms.payouts(Ending::Paid { attempts_used: 1 });
    assert_fails(check(greedy), "but the terms give");
}

#[test]
fn neither_invented_tests_nor_the_pattern_of_outcomes_show_in_the_copy() {
    let shown = |receipt: Receipt| {
        // The verdict differs in the digest of the salted evidence, and so in its signature.
        let mut copy = receipt.withholding_evidence();
        copy.attempt.as_mut().unwrap().verdict = paid(3).attempt.unwrap().verdict;
        copy
    };
    assert_eq!(shown(failed(0, &[])), shown(failed(2, &["z::def split(bill)", "z::return bill // 2"])));
}

#[test]
fn the_endorsement_stays_in_either_order() {
    let one_way = failed(0, &[]).without_repeats().withholding_evidence();
    assert_eq!(one_way, failed(0, &[]).withholding_evidence().without_repeats());
    assert_eq!(one_way, one_way.clone().withholding_evidence());
    let mut unendorsed = check(one_way).unwrap().receipt;
    unendorsed.issuer.endorsement = None;
    assert_fails(check(unendorsed), "did not sign the endorsement");
}

#[test]
fn a_pass_is_never_withheld() {
    assert_eq!(paid(3).withholding_evidence(), paid(3));
    for conclusion in
        [paid(3), failed(0, &[]).withholding_evidence()].map(|it| it.attempt.unwrap().conclusion)
    {
        let mut hidden = paid(3);
        let attempt = hidden.attempt.as_mut().unwrap();
        (attempt.evidence, attempt.conclusion) = (None, conclusion);
        assert_fails(check(hidden), "only a FAIL allows");
    }
}

#[test]
fn a_conclusion_that_no_fail_could_have_fails() {
    let changed = |change: fn(&mut Conclusion)| {
        let mut copy = failed(0, &[]).withholding_evidence();
        change(&mut copy.attempt.as_mut().unwrap().conclusion);
        check(copy)
    };
    assert_fails(changed(|it| it.verdict = Decision::Pass), "only a FAIL allows");
    assert_fails(changed(|it| it.reason = ReasonCode::NotGraded), "not one for a FAIL");
    assert_fails(changed(|it| it.tests.passed = 300), "not those of the pinned tests");
    assert_fails(changed(|it| it.result_digest = Some(spec(1).digest())), "result digest");
}

#[test]
fn copies_verify_for_a_broken_term_and_for_later_endings() {
    let broken = with_attempt(failed(0, &[]), |attempt| {
        crate::evidence_of(attempt).runs.clear();
        attempt.conclusion.reason = ReasonCode::ProtectedPath;
    });
    let copy = check(broken.withholding_evidence()).unwrap().receipt;
    assert_eq!(copy.attempt.unwrap().conclusion.tests, Counts::default());

    let (refund, later) = (Ending::Refunded { attempts_used: 1 }, DEADLINE + 86_400);
    let expired = ended(graded(false, 1, |terms| terms.attempts = 2), Cause::Expiry, refund, later);
    let waited = ended(graded(false, 1, |terms| terms.window = 60), Cause::WindowEnded, refund, later);
    for receipt in [expired, waited] {
        assert!(check(receipt.withholding_evidence()).unwrap().receipt.evidence().is_none());
    }
}
