//! What a holder of the verifier's real keys cannot make pass.

use alloy_primitives::{Address, B256, U256};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{Outcome as Ending, State};
use holdback_protocol::evidence::Outcome;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{self, Cause, Consent, IssuerKey, Receipt, Role, Signature, SigningKey};
use holdback_protocol::verdict::Decision;

use crate::parties::*;
use crate::{assert_fails, check, evidence_of, with_attempt};

const STRANGER: Address = Address::repeat_byte(0x66);

fn changed(change: impl FnOnce(&mut Receipt)) -> Receipt {
    let mut receipt = paid(3);
    change(&mut receipt);
    receipt
}

fn refunded(mut receipt: Receipt, attempts_used: u8) -> Receipt {
    receipt.settlement.state = State::Refunded;
    receipt.settlement.attempts_used = attempts_used;
    receipt.settlement.payouts = receipt.terms.payouts(Ending::Refunded { attempts_used });
    receipt
}

/// Mends every id, payout and signature that the verifier controls, so that only the others' are stale.
fn rebound(mut receipt: Receipt) -> Receipt {
    let deployment = receipt.deployment.clone();
    receipt.job_id = deployment.job_id(&receipt.terms);
    receipt.issuer.endorsement =
        Some(VERIFIER.sign_hash(deployment.signing_hash(&receipt.issuer.key.endorsement())));
    receipt.settlement.payouts = receipt.terms.payouts(Ending::Paid { attempts_used: 1 });
    receipt.acceptance.as_mut().unwrap().message.jobId = receipt.job_id;
    let attempt = receipt.attempt.as_mut().unwrap();
    attempt.submission.message.jobId = receipt.job_id;
    attempt.verdict.message.jobId = receipt.job_id;
    attempt.verdict.signature = VERIFIER.sign_hash(deployment.signing_hash(&attempt.verdict.message));
    receipt
}

#[test]
fn an_honest_receipt_verifies_with_its_derived_verdict() {
    let verified = check(paid(3)).unwrap();
    assert_eq!(verified.receipt, paid(3));
    assert_eq!(verified.verdict.as_ref().unwrap().reason.message, "3 tests passed");
    assert_eq!(verified.payments()[0], ("provider", Amount::from_units(4_850_000)));
    assert!(verified.account_signatures.is_empty());
}

#[test]
fn a_pass_beside_a_failed_test_fails() {
    let forged =
        with_attempt(paid(3), |attempt| evidence_of(attempt).runs[0].tests[1].outcome = Outcome::Failed);
    assert_fails(check(forged), "says PASS, but its evidence gives FAIL: 1 test failed: tests/test_bill.py");
}

#[test]
fn a_pass_with_a_pinned_test_left_out_fails() {
    let forged = with_attempt(paid(3), |attempt| drop(evidence_of(attempt).runs[0].tests.pop()));
    assert_fails(check(forged), "1 pinned test never reported");
}

#[test]
fn a_pass_beside_a_broken_path_term_fails() {
    for (path, term) in
        [(".github/ci.yml", "protected by `.github/**`"), ("setup.py", "outside the writable")]
    {
        let forged = with_attempt(paid(3), |attempt| evidence_of(attempt).changes[0].path = path.into());
        assert_fails(check(forged), term);
    }
}

#[test]
fn a_fail_beside_passing_evidence_fails() {
    let forged = with_attempt(refunded(paid(3), 1), |attempt| {
        attempt.verdict.message.passed = false;
        attempt.conclusion.verdict = Decision::Fail;
    });
    assert_fails(check(forged), "says FAIL, but its evidence gives PASS");
}

#[test]
fn an_undecided_run_that_moved_money_fails() {
    let spec = spec(3);
    let mut evidence = evidence(&spec);
    evidence.runs.clear();
    assert_fails(check(receipt(spec.clone(), terms(&spec), evidence, 1)), "evidence gives UNDECIDED");
}

#[test]
fn inflated_counts_fail() {
    assert_fails(check(with_attempt(paid(3), |attempt| attempt.conclusion.tests.passed = 300)), "counts");
}

#[test]
fn a_timely_pass_refunded_fails() {
    assert_fails(check(refunded(paid(3), 1)), "said to be refunded, but a timely PASS leaves it paid");

    let mut expired = refunded(paid(3), 0);
    expired.settlement.cause = Cause::Expiry;
    expired.settlement.included.time = DEADLINE + u64::from(GRADING_TIME) + 1;
    assert_fails(check(expired), "A timely PASS was refunded");
}

#[test]
fn a_late_pass_paid_fails_and_one_at_the_deadline_verifies() {
    let submitted_at = |time| {
        let receipt = changed(|receipt| receipt.settlement.included.time = DEADLINE + 60);
        check(with_attempt(receipt, |attempt| attempt.verdict.message.submittedAt = time))
    };
    submitted_at(DEADLINE).unwrap();
    assert_fails(submitted_at(DEADLINE + 1), "Late work was settled");
    assert_fails(submitted_at((1 << 53) - 1), "submitted at Unix time");
}

#[test]
fn work_is_due_at_the_end_of_the_work_time() {
    let spec = spec(3);
    let mut terms = terms(&spec);
    terms.workTime = 599;
    assert_fails(check(receipt(spec.clone(), terms, evidence(&spec), 1)), "Late work was settled");
}

#[test]
fn times_out_of_order_fail() {
    let settled_at = |time| check(changed(|receipt| receipt.settlement.included.time = time));
    settled_at(DEADLINE + u64::from(GRADING_TIME)).unwrap();
    assert_fails(settled_at(DEADLINE + u64::from(GRADING_TIME) + 1), "the grading time ended");
    assert_fails(settled_at(ACCEPTED_AT - 1), "settled before it was accepted");
    let early = with_attempt(paid(3), |attempt| attempt.verdict.message.submittedAt = DEADLINE);
    assert_fails(check(early), "settled before the work was submitted");
}

#[test]
fn another_token_chain_escrow_fee_recipient_or_price_fails() {
    let changes: [fn(&mut Receipt); 5] = [
        |receipt| receipt.deployment.token = STRANGER,
        |receipt| receipt.deployment.chain_id = 8453,
        |receipt| receipt.deployment.escrow = STRANGER,
        |receipt| receipt.deployment.treasury = STRANGER,
        |receipt| receipt.terms.price = 50_000_000,
    ];
    for change in changes {
        assert_fails(check(changed(change)), "These are not the terms of job");
        assert_fails(
            check(rebound(changed(change))),
            "did not sign the payment of this amount, in this token",
        );
    }
    assert_fails(
        check(changed(|receipt| receipt.deployment.token_name = "USD Coin".into())),
        "in this token",
    );
}

#[test]
fn another_payee_fails() {
    let forged = changed(|receipt| receipt.acceptance.as_mut().unwrap().message.payee = STRANGER);
    assert_fails(check(forged), "did not sign the acceptance with this payee");

    let spec = spec(3);
    let mut terms = terms(&spec);
    terms.payee = STRANGER;
    assert_fails(check(receipt(spec.clone(), terms, evidence(&spec), 1)), "The payee is");
}

#[test]
fn another_amount_fails_even_when_the_sum_is_right() {
    let forged = changed(|receipt| {
        let payouts = receipt.settlement.payouts.as_mut().unwrap();
        payouts.provider = Amount::from_units(payouts.provider.units() - 1);
        payouts.treasury = Amount::from_units(payouts.treasury.units() + 1);
    });
    assert_fails(check(forged), "The amount for the provider is 4.849999 USDC, but the terms give 4.85 USDC");
    assert_fails(check(changed(|receipt| receipt.settlement.payouts = None)), "ended without payouts");
}

#[test]
fn evidence_or_terms_from_another_job_fail() {
    let other = Digest::of(b"other");
    assert_fails(
        check(with_attempt(paid(3), |attempt| evidence_of(attempt).spec = other)),
        "The task that was graded",
    );
    let forged = with_attempt(paid(3), |attempt| evidence_of(attempt).submission = other);
    assert_fails(check(forged), "The submission that was graded");
    let forged = with_attempt(paid(3), |attempt| attempt.verdict.message.jobId = B256::ZERO);
    assert_fails(check(forged), "The verdict's job");
    let forged = with_attempt(paid(3), |attempt| attempt.verdict.message.provider = STRANGER);
    assert_fails(check(forged), "The verdict's provider");
    assert_fails(
        check(changed(|receipt| receipt.spec.paths.protected.clear())),
        "The digest of the pinned task",
    );
    let forged =
        changed(|receipt| evidence_of(receipt.attempt.as_mut().unwrap()).runs[0].confinement.seccomp = false);
    assert_fails(check(forged), "The evidence's digest");
}

#[test]
fn a_submission_that_the_provider_never_made_fails() {
    let other = Digest::of(b"other");
    let forged = with_attempt(paid(3), |attempt| {
        evidence_of(attempt).submission = other;
        attempt.submission.message.content = other.0.into();
        attempt.verdict.message.submission = other.0.into();
    });
    assert_fails(check(forged), "did not sign the submission");
}

#[test]
fn a_verdict_by_anyone_but_the_verifier_fails() {
    let mut forged = paid(3);
    let attempt = forged.attempt.as_mut().unwrap();
    attempt.verdict = PROVIDER.sign(attempt.verdict.message.clone());
    assert_fails(check(forged), "did not sign the verdict");
}

#[test]
fn true_signatures_wrapped_by_a_fresh_key_fail() {
    let fresh = SigningKey::from_bytes(&[9; 32]);
    assert_fails(receipt::verify(receipt::seal(paid(3), &fresh).as_bytes()), "The envelope's key is");
    let renamed = changed(|receipt| receipt.issuer.key = IssuerKey::of(&fresh));
    assert_fails(receipt::verify(receipt::seal(renamed, &fresh).as_bytes()), "did not sign the endorsement");
}

#[test]
fn a_signature_that_the_escrow_would_refuse_fails() {
    let Consent::Payment(signature) = paid(3).consent else { panic!("the buyer pays by itself") };
    let good = signature.bytes().to_vec();
    let high_s = U256::from_be_bytes(secp256k1::constants::CURVE_ORDER) - U256::from_be_slice(&good[32..64]);
    let mirrored = [&good[..32], &high_s.to_be_bytes::<32>(), &[55 - good[64]]].concat();
    let zero_based = [&good[..64], &[good[64] - 27]].concat();
    for bytes in [mirrored, zero_based, good[..64].to_vec(), vec![0; 65], Vec::new()] {
        let forged = changed(|receipt| receipt.consent = Consent::Payment(Signature::Key(bytes.into())));
        assert_fails(check(forged), "The buyer");
    }
}

#[test]
fn calling_a_signature_a_smart_accounts_leaves_it_unchecked_and_says_so() {
    let claimed = changed(|receipt| receipt.consent = Consent::Payment(Signature::SmartAccount([1].into())));
    let verified = check(claimed).unwrap();
    let unchecked: Vec<_> =
        verified.account_signatures.iter().map(|each| (each.role, each.account)).collect();
    assert_eq!(unchecked, [(Role::Buyer, BUYER.address())]);
    assert!(!verified.checked().iter().any(|line| line.contains("signature is its own")));
}

#[test]
fn a_signature_may_be_left_out_only_where_the_attempts_own_say_the_same() {
    let short = || paid(3).without_repeats();
    assert!(short().issuer.endorsement.is_none() && short().acceptance.unwrap().signature.is_none());
    check(short()).unwrap();

    let mut redirected = short();
    redirected.acceptance.as_mut().unwrap().message.payee = STRANGER;
    assert_fails(check(redirected.clone()), "the provider's submission names");
    redirected.attempt.as_mut().unwrap().submission.message.payee = STRANGER;
    assert_fails(check(redirected), "did not sign the submission");

    let (fresh, mut rewrapped) = (SigningKey::from_bytes(&[9; 32]), short());
    let verify = |receipt: &Receipt| receipt::verify(receipt::seal(receipt.clone(), &fresh).as_bytes());
    rewrapped.issuer.key = IssuerKey::of(&fresh);
    assert_fails(verify(&rewrapped), "did not sign the endorsement");
    evidence_of(rewrapped.attempt.as_mut().unwrap()).issuer = Some(rewrapped.issuer.key);
    assert_fails(verify(&rewrapped), "The evidence's digest");

    for unsigned in ["did not sign the endorsement", "did not sign the acceptance"] {
        assert_fails(check(Receipt { attempt: None, ..short() }), unsigned);
    }
}
