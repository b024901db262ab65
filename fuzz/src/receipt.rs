//! Receipts. An input is read as a file, as a payload that the receipt key signs, and as one that all parties sign.

use std::sync::LazyLock;

use alloy_primitives::{Address, B256};
use holdback_protocol::escrow::{
    Abandonment, Approval, Cancellation, Member, Panel, Ruling, State, Subject, Terms,
};
use holdback_protocol::evidence;
use holdback_protocol::log::Entry;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{self, Cause, Consent, Receipt, Signature, Verified, composite};
use holdback_protocol::sealed::SealingKey;
use holdback_protocol::verdict::decide;
use serde_json::Value;

use crate::parties::{
    self, ACCEPTED_AT, BUYER, DEADLINE, PROVIDER, Party, VERIFIER, envelope_around, issuer_key, payload_of,
};
use crate::{Target, samples};

pub const TARGET: Target = Target {
    name: "receipt",
    run,
    seeds,
    words: "verdict|window_ended|expiry|lapse|sent|paid|refunded|passed|failed|accepted|funded|skipped|waived|\
        not_run|pass|fail|tests_failed|tampering|timed_out|split|symlink|escaping_symlink|.github/a|**|{a,b}|[a-|\
        0|1|1000000000000000|340282366920938463463374607431768211455|0x|\u{1f602}|\
        0x0000000000000000000000000000000000000000",
};

const ARBITER: Party = Party(10);

/// All that the parties have signed, unless [`signed_anew`] is called.
static HONEST: LazyLock<Vec<Receipt>> = LazyLock::new(|| {
    let member = Member { address: ARBITER.address(), sealing_key: SealingKey([10; 32]) };
    let panel =
        Panel { members: vec![member], threshold: 1, ruling_time: 86_400, bond_min: Amount::from_units(1) };
    let graded = |outcome, arbiter: Address| {
        let mut spec = parties::spec(2);
        // `serde_json` would write its keys in another order than RFC 8785 does.
        spec.tests.env.clear();
        let window = if arbiter.is_zero() { 0 } else { 7200 };
        let terms = Terms { arbiter, disputes: arbiter, window, ..parties::terms(&spec) };
        let mut evidence = parties::evidence(&spec);
        evidence.runs[0].tests[0].outcome = outcome;
        parties::receipt(spec, terms, evidence, 1)
    };
    let [paid, failed] =
        [evidence::Outcome::Passed, evidence::Outcome::Failed].map(|it| graded(it, Address::ZERO));
    let (waiting, idle) =
        (graded(evidence::Outcome::Passed, panel.address()), Receipt { attempt: None, ..paid.clone() });
    let ruling =
        Ruling { jobId: B256::ZERO, pays: true, fault: 0, findings: B256::ZERO, wrappedKey: [].into() };
    let (soon, late) = (ACCEPTED_AT + 700, DEADLINE + 86_400);
    let cancellation = Cause::Cancellation { round: 0, signature: Signature::Sent };
    let mut all = vec![
        ended(&waiting, Cause::WindowEnded, true, late),
        ended(&waiting, Cause::CaseExpired { subject: Subject::Pass }, true, late),
        ended(&waiting, Cause::Ruling { ruling, panel, signatures: vec![Some(Signature::Sent)] }, true, soon),
        ended(&idle, Cause::Expiry, false, late),
        ended(&idle, Cause::Approval(Signature::Sent), true, soon),
        ended(&idle, Cause::Abandonment(Signature::Sent), false, soon),
        ended(&Receipt { acceptance: None, ..idle }, cancellation, false, soon),
    ];
    all.extend([paid, failed.clone(), failed.withholding_evidence(), waiting]);
    all.extend(samples::below("fuzz/seeds/receipt", ".json").iter().map(|it| receipt_in(it).unwrap()));
    all
});

fn ended(receipt: &Receipt, cause: Cause, pays: bool, time: u64) -> Receipt {
    signed_anew(parties::concluded(receipt.clone(), cause, pays, time))
}

fn seeds() -> Vec<Vec<u8>> {
    let mut files: Vec<String> = HONEST.iter().map(|it| receipt::seal(it.clone(), &issuer_key())).collect();
    files.push(parties::certificate(HONEST[0].clone(), ACCEPTED_AT));
    for file in &files {
        composite::Proven::verify(file.as_bytes()).unwrap();
    }
    files.iter().map(|file| payload_of(file)).chain([files[0].clone().into()]).collect()
}

fn run(input: &[u8]) {
    if let Ok(strict) = receipt::strict_json(input) {
        assert_eq!(serde_json::from_slice::<Value>(input).ok(), Some(strict));
    }
    if let Ok(verified) = receipt::verify(input) {
        assert!(HONEST.contains(&verified.receipt), "a changed file verifies");
    }
    match composite::Proven::verify(envelope_around(input).as_bytes()) {
        Ok(composite::Proven::Job(verified)) => {
            assert!(
                payload_of(&receipt::seal(verified.receipt.clone(), &issuer_key())) == input,
                "a second form"
            );
            claims_what_was_signed(&verified);
        }
        Ok(composite::Proven::Verdict(it)) => {
            assert!(payload_of(&it.seal(&issuer_key())) == input, "a second form")
        }
        _ => {}
    }
    if let Some(Ok(verified)) = receipt_in(input).map(|receipt| verify(signed_anew(receipt))) {
        obeys_the_terms(&verified);
    }
}

fn verify(receipt: Receipt) -> Result<Verified, receipt::Refusal> {
    receipt::verify(receipt::seal(receipt, &issuer_key()).as_bytes())
}

fn receipt_in(payload: &[u8]) -> Option<Receipt> {
    serde_json::from_value(serde_json::from_slice::<Value>(payload).ok()?.get_mut("predicate")?.take()).ok()
}

/// The receipt key alone cannot change the terms, the task, the evidence or the verdict.
fn claims_what_was_signed(Verified { receipt, account_signatures, sent_messages, .. }: &Verified) {
    let is_same = |honest: &Receipt| {
        let [verdict, signed] = [receipt, honest].map(|it| it.attempt.as_ref().map(|it| &it.verdict.message));
        (&receipt.terms, &receipt.spec) == (&honest.terms, &honest.spec)
            && (verdict.is_none() || verdict == signed)
            && (receipt.evidence().is_none() || receipt.evidence() == honest.evidence())
    };
    let awaits_the_chain = !account_signatures.is_empty() || !sent_messages.is_empty();
    assert!(awaits_the_chain || HONEST.iter().any(is_same), "it claims what nobody signed");
}

/// Nor can all keys together make money, or a pass without its tests.
fn obeys_the_terms(verified: &Verified) {
    let Verified { receipt, .. } = verified;
    assert!(!verified.checked().is_empty() && !verified.assumptions().is_empty());
    if receipt.settlement.payouts.is_some() {
        let paid: u128 = verified.payments().iter().map(|(_, amount)| amount.units()).sum();
        assert_eq!(paid, receipt.terms.deposit().units());
    }
    let passed = receipt.attempt.as_ref().is_some_and(|attempt| attempt.verdict.message.passed);
    let is_by_verdict = matches!(receipt.settlement.cause, Cause::Verdict | Cause::WindowEnded);
    assert!(passed || !is_by_verdict || receipt.settlement.state != State::Paid);
    for id in receipt.spec.pins.required.iter().filter(|_| passed) {
        let mut tests = receipt.evidence().unwrap().runs.iter().flat_map(|run| &run.tests);
        assert!(tests.any(|it| it.id == *id && it.outcome == evidence::Outcome::Passed), "{id} did not pass");
    }
    let copy = verify(receipt.clone().without_repeats().withholding_evidence()).expect("a copy verifies too");
    assert_eq!(Entry::of(&copy.receipt), Entry::of(receipt));
}

/// Mends the digests, the job's id, the conclusion and the signatures, and nothing else.
fn signed_anew(mut receipt: Receipt) -> Receipt {
    let Receipt { issuer, deployment, job_id, terms, spec, consent, acceptance, attempt, settlement } =
        &mut receipt;
    terms.work = spec.digest().0.into();
    *job_id = deployment.job_id(terms);
    let job_id = *job_id;
    issuer.endorsement = Some(VERIFIER.sign_hash(deployment.signing_hash(&issuer.key.endorsement())));
    if let Consent::Payment(signature) = consent {
        *signature = BUYER.sign_hash(deployment.funding_hash(terms));
    }
    let (mut provider, mut round) = (Address::ZERO, 0);
    if let Some(accepted) = acceptance {
        (accepted.message.jobId, provider, round) =
            (job_id, accepted.message.provider, accepted.message.round);
        accepted.signature = Some(PROVIDER.sign_hash(deployment.signing_hash(&accepted.message)));
    }
    if let Some(attempt) = attempt {
        (attempt.submission.message.jobId, attempt.verdict.message.jobId) = (job_id, job_id);
        if let Some(evidence) = &mut attempt.evidence {
            evidence.spec = spec.digest();
            attempt.conclusion = (&decide(spec, evidence)).into();
            attempt.verdict.message.evidence = evidence.digest().0.into();
        }
        attempt.submission.signature =
            PROVIDER.sign_hash(deployment.signing_hash(&attempt.submission.message));
        attempt.verdict.signature = VERIFIER.sign_hash(deployment.signing_hash(&attempt.verdict.message));
    }
    match &mut settlement.cause {
        Cause::Approval(signature) => {
            *signature =
                BUYER.sign_hash(deployment.signing_hash(&Approval { jobId: job_id, provider, round }));
        }
        Cause::Abandonment(signature) => {
            *signature = PROVIDER.sign_hash(deployment.signing_hash(&Abandonment { jobId: job_id, round }));
        }
        Cause::Cancellation { round, signature } => {
            *signature =
                BUYER.sign_hash(deployment.signing_hash(&Cancellation { jobId: job_id, round: *round }));
        }
        Cause::Ruling { ruling, signatures, .. } => {
            ruling.jobId = job_id;
            let signature = ARBITER.sign_hash(deployment.signing_hash(&*ruling));
            signatures.iter_mut().flatten().for_each(|seat| *seat = signature.clone());
        }
        _ => {}
    }
    receipt
}
