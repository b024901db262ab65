//! Receipts with a trajectory. Each forgery is signed anew with every key but the one that it is about.

use alloy_primitives::{Address, B256};
use holdback_protocol::digest::Digest;
use holdback_protocol::draw::{Beacon, LOT_VERSION, LocalBeacon, Lot, MILLION};
use holdback_protocol::escrow::{Terms, Vouching};
use holdback_protocol::evidence::{Ending, Evidence, Outcome, Recorded, Vouched};
use holdback_protocol::judging::Findings;
use holdback_protocol::receipt::{Inclusion, IssuerKey, Receipt, Role, Signature, SigningKey};
use holdback_protocol::spec::Spec;
use holdback_protocol::trajectory::*;
use holdback_protocol::verdict::{Decision, ReasonCode};
use serde_json::{from_value, json};

use crate::parties::*;
use crate::{assert_fails, check, evidence_of, with_attempt};

const COMMITTED: Inclusion =
    Inclusion { transaction: B256::repeat_byte(8), block: 8, time: ACCEPTED_AT + 610 };
const URL: &str = "https://shop.example/orders";

fn beacon() -> LocalBeacon {
    LocalBeacon::from_seed([5; 32])
}

/// A run of a task that asks for one call, before its provider seals it.
struct Run {
    spec: Spec,
    terms: Terms,
    job: Option<JobBinding>,
    evidence: Evidence,
    recorder: SigningKey,
    closing: Closing,
}

impl Run {
    fn new(change: impl FnOnce(&mut Spec), change_terms: impl FnOnce(&mut Terms)) -> Self {
        let call = json!({
            "method": "POST", "url": URL, "request_contains": [], "request_json": {}, "status": null,
            "response_contains": [], "response_json": {},
        });
        let mut spec = spec(3);
        spec.run = from_value(json!({ "attested": "software", "hosts": ["shop.example"], "calls": [call] }))
            .unwrap();
        change(&mut spec);
        let (arbiter, disputes) = (Address::repeat_byte(0xa1), Address::repeat_byte(0xa2));
        let mut terms = Terms { arbiter, disputes, window: 3600, stake: 5_000_000, ..terms(&spec) };
        change_terms(&mut terms);
        let job = JobBinding {
            job_id: deployment().job_id(&terms),
            provider: PROVIDER.address(),
            round: 0,
            attempt: 1,
        };
        let (evidence, recorder) = (evidence(&spec), SigningKey::from_bytes(&[6; 32]));
        let closing = Closing {
            stop: Stop::Ended(Ending::Exited(0)),
            submission: evidence.submission,
            evidence: Some(evidence.digest()),
            verdict: Some((Decision::Pass, ReasonCode::TestsPassed)),
            runtime: Digest::of(b"runtime"),
            recorder: IssuerKey::of(&recorder),
        };
        Self { spec, terms, job: Some(job), evidence, recorder, closing }
    }

    fn honest() -> Self {
        Self::new(|_| (), |_| ())
    }

    fn extract(&self) -> Extract {
        let free = Usd::ZERO;
        let unknown = Rates {
            input: free,
            cached_input: free,
            cache_write: free,
            cache_write_long: free,
            output: free,
            reasoning: free,
            long_context: None,
        };
        let prices = PriceTable {
            version: PRICES_VERSION,
            models: [].into(),
            unknown,
            ether: free,
            limits: [].into(),
        };
        let opening =
            Opening { task: self.evidence.spec, job: self.job, prices, budget: None, time: ACCEPTED_AT };
        let (mut chain, _) = Chain::start(TrajectoryKey::from_bytes([7; 32]), opening, &self.spec.run.calls);
        let call =
            Deed::Call { method: "POST".into(), host: "shop.example".into(), status: 200, complete: true };
        chain.add(1, call, [(Part::Url, URL.into())].into()).unwrap();
        let (_, summary) = chain.end(2, Closing { ..self.closing }).unwrap();
        chain.extract(summary.seal(&self.recorder, Attestation::Software)).unwrap()
    }

    /// Drawn and audited at a million, and spared at nothing.
    fn vouched(self, rate_per_million: u32) -> Receipt {
        let extract = self.extract();
        let (summary, job_id) = (extract.seal.summary.binding(), deployment().job_id(&self.terms));
        let lot = Lot {
            version: LOT_VERSION,
            summary,
            rate_per_million,
            beacon: beacon().beacon(),
            delay_seconds: 5,
        };
        let vouched = Vouched {
            signature: PROVIDER.sign(Vouching { jobId: job_id, summary: summary.0.into() }).signature,
            lot,
            committed: Some(COMMITTED),
            round: beacon().round(lot.round(COMMITTED.time), u64::MAX),
            audited: rate_per_million == MILLION,
        };
        self.receipt(Recorded { extract, vouched: Some(vouched) })
    }

    fn by_the_verifier(mut self, recorder: SigningKey) -> Receipt {
        (self.closing.recorder, self.recorder) = (IssuerKey::of(&recorder), recorder);
        let extract = self.extract();
        self.receipt(Recorded { extract, vouched: None })
    }

    fn receipt(self, recorded: Recorded) -> Receipt {
        receipt(self.spec, self.terms, Evidence { trajectory: Some(recorded.into()), ..self.evidence }, 1)
    }
}

fn with_recorded(receipt: Receipt, change: impl FnOnce(&mut Recorded)) -> Receipt {
    with_attempt(receipt, |attempt| change(evidence_of(attempt).trajectory.as_mut().unwrap()))
}

fn with_vouched(receipt: Receipt, change: impl FnOnce(&mut Vouched)) -> Receipt {
    with_recorded(receipt, |recorded| change(recorded.vouched.as_mut().unwrap()))
}

/// Commits the lot at `committed`, and takes the round that then decides.
fn committed_at(committed: Inclusion) -> Receipt {
    with_vouched(Run::honest().vouched(0), |vouched| {
        vouched.committed = Some(committed);
        vouched.round = beacon().round(vouched.lot.round(committed.time), u64::MAX);
    })
}

#[test]
fn an_unaudited_pass_verifies_and_rests_on_the_provider() {
    let graded_by = |rate| {
        let verified = check(Run::honest().vouched(rate)).unwrap();
        assert!(verified.checked().iter().any(|check| check.starts_with("The draw follows")));
        verified.assumptions().into_iter().find(|it| it.checked_by == Some("--replay")).unwrap().signer
    };
    assert_eq!([0, MILLION].map(graded_by), [PROVIDER, VERIFIER].map(|party| party.address().to_string()));
}

#[test]
fn an_audit_may_fail_what_the_provider_passed_and_needs_no_draw() {
    let mut run = Run::honest();
    run.evidence.runs[0].tests[0].outcome = Outcome::Failed;
    let failed = run.vouched(MILLION);
    assert_eq!(check(failed.clone()).unwrap().verdict.unwrap().verdict, Decision::Fail);
    check(with_vouched(failed, |vouched| (vouched.committed, vouched.round) = (None, None))).unwrap();
}

#[test]
fn a_run_for_anything_else_fails() {
    type Change = fn(&mut Run);
    let changes: [(Change, _); 7] = [
        (|run| run.job = None, "for no job"),
        (|run| run.job.as_mut().unwrap().job_id = B256::ZERO, "another job"),
        (|run| run.job.as_mut().unwrap().provider = BUYER.address(), "another provider"),
        (|run| run.job.as_mut().unwrap().round = 1, "another round or attempt"),
        (|run| run.job.as_mut().unwrap().attempt = 2, "another round or attempt"),
        (|run| run.closing.submission = Digest::of(b"other"), "for other work"),
        (|run| run.evidence.spec = Digest::of(b"other"), "for another task"),
    ];
    for (change, naming) in changes {
        let changed = || {
            let mut run = Run::honest();
            change(&mut run);
            run
        };
        assert_fails(check(changed().vouched(MILLION)), naming);
        assert_fails(check(changed().by_the_verifier(issuer_key())), naming);
    }
}

#[test]
fn a_word_that_the_terms_do_not_allow_fails() {
    for (run, naming) in [
        (Run::new(|spec| spec.run.attested = None, |_| ()), "do not let a provider grade"),
        (Run::new(|spec| spec.run.attested = Some(Assurance::Tpm), |_| ()), "ask for at least `tpm`"),
        (Run::new(|_| (), |terms| terms.stake = 0), "no arbiter or no stake"),
    ] {
        assert_fails(check(run.vouched(0)), naming);
    }
}

#[test]
fn a_changed_extract_fails() {
    type Change = fn(&mut Recorded);
    let changes: [(Change, _); 4] = [
        (|it| it.extract.seal.summary.totals.model_calls = 9, "not signed by the key"),
        (|it| it.extract.shown[1].step.at_ms = 0, "not under the root"),
        (|it| drop(it.extract.shown.remove(1)), "does not show to have passed"),
        (|it| it.vouched = None, "the verifier did not record it"),
    ];
    for (change, naming) in changes {
        assert_fails(check(with_recorded(Run::honest().vouched(MILLION), change)), naming);
    }
}

#[test]
fn a_vouching_that_is_not_the_providers_fails_or_awaits_the_chain() {
    let receipt = Run::honest().vouched(0);
    let summary = receipt.recorded().unwrap().extract.seal.summary.binding().0.into();
    for (signer, summary) in [(VERIFIER, summary), (PROVIDER, B256::ZERO)] {
        let signature = signer.sign(Vouching { jobId: receipt.job_id, summary }).signature;
        let forged = with_vouched(receipt.clone(), |vouched| vouched.signature = signature);
        assert_fails(check(forged), "did not sign the vouching");
    }
    for signature in [Signature::SmartAccount([1].into()), Signature::Sent] {
        let verified = check(with_vouched(receipt.clone(), |vouched| vouched.signature = signature)).unwrap();
        assert_eq!(
            verified.account_signatures.iter().map(|it| it.role).collect::<Vec<_>>(),
            [Role::Provider]
        );
    }
}

#[test]
fn a_result_that_no_draw_spared_must_be_audited() {
    type Change = fn(&mut Vouched);
    let changes: [(Change, _); 9] = [
        (|it| it.lot.rate_per_million = MILLION, "drawn for audit, and was not audited"),
        (|it| it.round = None, "no draw spared it"),
        (|it| it.committed = None, "never committed"),
        (|it| it.lot.summary = Digest::of(b"other"), "lot is for another run"),
        (|it| it.lot.rate_per_million = MILLION + 1, "that none can have"),
        (|it| it.lot.beacon.period = 0, "that none can have"),
        (|it| it.lot.beacon.public_key = Beacon::QUICKNET.public_key, "not the beacon's own"),
        (|it| it.round = beacon().round(it.round.unwrap().number + 1, u64::MAX), "not the beacon's own"),
        (|it| it.committed.as_mut().unwrap().time -= 1, "not the beacon's own"),
    ];
    for (change, naming) in changes {
        assert_fails(check(with_vouched(Run::honest().vouched(0), change)), naming);
    }
}

#[test]
fn a_commitment_out_of_order_fails() {
    let settled = Run::honest().vouched(0).settlement.included;
    check(committed_at(Inclusion { time: settled.time - 1, ..COMMITTED })).unwrap();
    for (committed, naming) in [
        (Inclusion { time: ACCEPTED_AT - 1, ..COMMITTED }, "before the work was submitted"),
        (Inclusion { block: 6, ..COMMITTED }, "before the work was submitted"),
        (Inclusion { block: settled.block + 1, ..COMMITTED }, "after the verdict"),
        (Inclusion { time: settled.time, ..COMMITTED }, "its round had not come"),
    ] {
        assert_fails(check(committed_at(committed)), naming);
    }
    let later = |attempt: &mut holdback_protocol::receipt::Attempt| {
        attempt.verdict.message.submittedAt = COMMITTED.time + 3601;
    };
    assert_fails(check(with_attempt(committed_at(COMMITTED), later)), "before the work was submitted");
}

#[test]
fn an_unaudited_result_is_exactly_the_pass_that_the_provider_signed() {
    let mut run = Run::honest();
    run.evidence.changes[0].left_out = true;
    assert_fails(check(run.vouched(0)), "not the one that the trajectory names");
    let mut run = Run::honest();
    run.evidence.runs[0].tests[0].outcome = Outcome::Failed;
    run.closing.evidence = Some(run.evidence.digest());
    assert_fails(check(run.vouched(0)), "names another verdict");
    let mut run = Run::honest();
    run.closing.verdict = Some((Decision::Fail, ReasonCode::TestsFailed));
    assert_fails(check(run.vouched(MILLION)), "does not show to have passed");
}

#[test]
fn a_run_that_nobody_vouches_for_is_the_receipt_keys_own() {
    let mut ungraded = Run::honest();
    (ungraded.closing.evidence, ungraded.closing.verdict) = (None, None);
    assert_eq!(
        check(ungraded.by_the_verifier(issuer_key())).unwrap().verdict.unwrap().verdict,
        Decision::Pass
    );
    let stranger = SigningKey::from_bytes(&[9; 32]);
    let theirs = Run::honest().by_the_verifier(stranger.clone());
    assert_fails(check(theirs.clone()), "the verifier did not record it");
    let renamed =
        with_attempt(theirs, |attempt| evidence_of(attempt).issuer = Some(IssuerKey::of(&stranger)));
    assert_fails(check(renamed), "The run's recorder is");
}

#[test]
fn a_claim_is_checked_as_it_left_the_grader() {
    let run = Run::honest();
    let claim = |evidence: &Evidence, extract: &Extract| {
        check_claim(&run.spec, run.job.unwrap(), run.evidence.submission, evidence, extract)
    };
    let extract = run.extract();
    assert_eq!(claim(&run.evidence, &extract).unwrap().verdict, Decision::Pass);
    let mut huge = run.evidence.clone();
    huge.runs[0].confinement.disk.as_mut().unwrap().limit = u64::MAX;
    let long = Extract { shown: vec![extract.shown[0].clone(); 19], ..extract.clone() };
    let (spec, submission) = (run.evidence.spec, run.evidence.submission);
    let findings =
        Findings { spec, submission, salt: spec, screened_by: vec![], flags: vec![], source: None };
    let judged = Evidence { judgement: Some(findings.signed(&run.recorder).into()), ..run.evidence.clone() };
    for (refused, naming) in [
        (claim(&judged, &extract), "left the grader"),
        (
            claim(&Evidence { salt: Some(Digest::of(b"")), ..run.evidence.clone() }, &extract),
            "left the grader",
        ),
        (claim(&Evidence { changes: Vec::new(), ..run.evidence.clone() }, &extract), "trajectory names"),
        (claim(&huge, &extract), "beyond 2^53"),
        (claim(&run.evidence, &long), "more than 18 steps"),
    ] {
        assert!(refused.as_ref().unwrap_err().contains(naming), "{refused:?}");
    }
}
