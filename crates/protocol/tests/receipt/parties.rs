//! A buyer, a provider and a verifier with fixed keys, and the receipt of a job between them.
//!
//! The benchmark and the fuzz targets include this file too.

use alloy_primitives::{Address, B256};
use alloy_sol_types::SolStruct;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::Signer;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{self, Acceptance, Deployment, Outcome, State, Submission, Terms};
use holdback_protocol::evidence::Evidence;
use holdback_protocol::receipt::certificate::Certificate;
use holdback_protocol::receipt::{
    Accepted, Algorithm, Attempt, Cause, Consent, Inclusion, Issuer, IssuerKey, Receipt, Settlement,
    Signature, Signed, SigningKey,
};
use holdback_protocol::spec::Spec;
use holdback_protocol::verdict::{Decision, decide};
use secp256k1::ecdsa::RecoverableSignature;
use secp256k1::{Message, SecretKey};
use serde_json::{Value, from_value, json};

pub const ACCEPTED_AT: u64 = 1_800_000_000;
pub const DEADLINE: u64 = ACCEPTED_AT + 86_400;
pub const GRADING_TIME: u32 = 3600;

#[derive(Clone, Copy)]
pub struct Party(pub u8);

pub const BUYER: Party = Party(1);
pub const PROVIDER: Party = Party(2);
pub const VERIFIER: Party = Party(3);

impl Party {
    fn secret(self) -> SecretKey {
        SecretKey::from_secret_bytes([self.0; 32]).unwrap()
    }

    pub fn address(self) -> Address {
        Address::from_raw_public_key(&self.secret().public_key().serialize_uncompressed()[1..])
    }

    pub fn sign_hash(self, hash: B256) -> Signature {
        let signature =
            RecoverableSignature::sign_ecdsa_recoverable(Message::from_digest(hash.0), &self.secret());
        let (id, compact) = signature.serialize_compact();
        Signature::Key([&compact[..], &[27 + id.to_u8()]].concat().into())
    }

    pub fn sign<M: SolStruct>(self, message: M) -> Signed<M> {
        Signed { signature: self.sign_hash(deployment().signing_hash(&message)), message }
    }
}

pub fn issuer_key() -> SigningKey {
    SigningKey::from_bytes(&[4; 32])
}

pub fn deployment() -> Deployment {
    let [escrow, token, treasury, judges, reserve] = [0xe5, 0x70, 0x71, 0x72, 0x73].map(Address::repeat_byte);
    let (token_name, token_version) = ("Test USDC".into(), "2".into());
    Deployment { chain_id: 31337, escrow, token, token_name, token_version, treasury, judges, reserve }
}

fn test_ids(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("tests/test_bill.py::test_split_loses_no_cent[{number:04}]"))
}

pub fn spec(tests: usize) -> Spec {
    let spec = json!({
        "version": 1, "title": "Lose no cent: \"€\" \u{1f4b8}\t\u{7f}", "bundle": Digest::of(b"bundle"),
        "base": { "commit": "c".repeat(40), "tree": "d".repeat(40) },
        "paths": { "writable": ["src/**"], "protected": [".github/**"] },
        "tests": {
            // UTF-16, by which RFC 8785 sorts keys, orders these two otherwise than UTF-8 does.
            "command": ["python3", "-m", "pytest"], "env": { "\u{fb33}": "a", "\u{1f602}": "b" },
            "timeout_seconds": 120, "runner": "pytest", "report": [], "files": [], "allow": [],
            "hidden": false, "split": null,
        },
        "limits": holdback_protocol::spec::Limits::default(),
        "environment": {
            "digest": Digest::of(b"host"), "is_image": false, "tools": { "python": "3.11.7" }, "setup": null,
        },
        "pins": {
            "from_reference": false, "required": test_ids(tests).collect::<Vec<_>>(), "optional": [],
            "uncollected": [], "unsplit": [], "excused": [],
        },
    });
    from_value(spec).unwrap()
}

/// Evidence in which every pinned test passes.
pub fn evidence(spec: &Spec) -> Evidence {
    let tests = spec.pins.required.iter();
    let tests = tests.map(|id| json!({ "id": id, "file": "tests/test_bill.py", "outcome": "passed" }));
    let evidence = json!({
        "version": 1, "spec": spec.digest(), "submission": Digest::of(b"patch"), "patch_problem": null,
        "changes": [{
            "path": "src/bill.py", "now": { "kind": "file", "content": Digest::of(b"fix") }, "left_out": false,
        }],
        "runs": [{
            "isolation": "shared", "ending": { "exited": 0 }, "complete": true,
            "tests": tests.collect::<Vec<_>>(), "broken_files": [], "findings": [],
            "confinement": {
                "runtime": "namespaces", "namespaces": ["mnt", "net", "pid", "user"], "interfaces": ["lo"],
                "seccomp": true, "unprivileged": true, "memory": { "limit": 4u64 << 30, "by": "cgroup" },
                "processes": { "limit": 1024, "by": "cgroup" }, "disk": { "limit": 4u64 << 30, "by": "tmpfs" },
            },
        }],
    });
    from_value(evidence).unwrap()
}

pub fn terms(spec: &Spec) -> Terms {
    Terms {
        work: spec.digest().0.into(),
        buyer: BUYER.address(),
        provider: PROVIDER.address(),
        verifier: VERIFIER.address(),
        price: 5_000_000,
        verifierFee: 10_000,
        attempts: 1,
        deadline: DEADLINE,
        gradingTime: GRADING_TIME,
        ..Terms::default()
    }
}

/// The honest receipt for `evidence`, graded as attempt number `attempt`.
pub fn receipt(spec: Spec, terms: Terms, evidence: Evidence, attempt: u8) -> Receipt {
    let deployment = deployment();
    let (job_id, provider, key) =
        (deployment.job_id(&terms), PROVIDER.address(), IssuerKey::of(&issuer_key()));
    let evidence = Evidence { issuer: Some(key), salt: Some(Digest::of(b"salt")), ..evidence };
    let derived = decide(&spec, &evidence);
    let content = evidence.submission.0.into();
    let verdict = escrow::Verdict {
        jobId: job_id,
        provider,
        round: 0,
        attempt,
        passed: derived.verdict == Decision::Pass,
        submission: content,
        submittedAt: ACCEPTED_AT + 600,
        evidence: evidence.digest().0.into(),
        wrappedKey: Default::default(),
    };
    let state = terms.state_after(&verdict);
    let payouts = match state {
        State::Paid => terms.payouts(Outcome::Paid { attempts_used: attempt }),
        State::Refunded => terms.payouts(Outcome::Refunded { attempts_used: attempt }),
        _ => None,
    };
    let included = |block, time| Inclusion { transaction: B256::with_last_byte(block as u8), block, time };
    let acceptance = Acceptance { jobId: job_id, provider, payee: provider, round: 0, expiry: DEADLINE };
    let endorsement = Some(VERIFIER.sign(key.endorsement()).signature);
    let Signed { message, signature } = PROVIDER.sign(acceptance);
    Receipt {
        issuer: Issuer { algorithm: Algorithm::Ed25519, key, endorsement },
        consent: Consent::Payment(BUYER.sign_hash(deployment.funding_hash(&terms))),
        acceptance: Some(Accepted {
            message,
            signature: Some(signature),
            included: included(7, ACCEPTED_AT),
        }),
        attempt: Some(Attempt {
            source: None,
            submission: PROVIDER.sign(Submission {
                jobId: job_id,
                provider,
                payee: provider,
                round: 0,
                attempt,
                content,
            }),
            conclusion: (&derived).into(),
            verdict: VERIFIER.sign(verdict),
            evidence: Some(evidence),
            included: None,
        }),
        settlement: Settlement {
            cause: Cause::Verdict,
            state,
            attempts_used: attempt,
            payouts,
            included: included(9, ACCEPTED_AT + 660),
        },
        deployment,
        job_id,
        terms,
        spec,
    }
}

/// The receipt of a job that passed this many tests and was paid.
pub fn paid(tests: usize) -> Receipt {
    let spec = spec(tests);
    receipt(spec.clone(), terms(&spec), evidence(&spec), 1)
}

pub fn ended(mut receipt: Receipt, cause: Cause, outcome: Outcome, time: u64) -> Receipt {
    if let (Some(attempt), Cause::WindowEnded) = (&mut receipt.attempt, &cause) {
        attempt.included = Some(receipt.settlement.included);
    }
    let settlement = &mut receipt.settlement;
    (settlement.state, settlement.attempts_used) = match outcome {
        Outcome::Paid { attempts_used } => (State::Paid, attempts_used),
        Outcome::Refunded { attempts_used } => (State::Refunded, attempts_used),
    };
    (settlement.cause, settlement.payouts) = (cause, receipt.terms.payouts(outcome));
    settlement.included.time = time;
    receipt
}

/// [`ended`], with a fee for the attempt if there is one, whose verdict was settled first.
pub fn concluded(mut receipt: Receipt, cause: Cause, pays: bool, time: u64) -> Receipt {
    let attempts_used = u8::from(receipt.attempt.is_some());
    if let Some(attempt) = &mut receipt.attempt {
        attempt.included = Some(receipt.settlement.included);
    }
    let outcome = if pays { Outcome::Paid { attempts_used } } else { Outcome::Refunded { attempts_used } };
    ended(receipt, cause, outcome, time)
}

/// The signed verdict on a receipt's attempt, as if it had no job.
pub fn certificate(receipt: Receipt, graded_at: u64) -> String {
    let Receipt { issuer, deployment, spec, attempt, .. } = receipt;
    let (attempt, verifier, package) = (attempt.unwrap(), VERIFIER.address(), Digest::of(b"package"));
    let (evidence, conclusion) = (attempt.evidence.unwrap(), attempt.conclusion);
    Certificate {
        issuer,
        deployment,
        verifier,
        package,
        spec,
        evidence,
        conclusion,
        graded_at,
        decides: None,
    }
    .seal(&issuer_key())
}

/// Signs any bytes with the receipt key.
pub fn envelope_around(payload: &[u8]) -> String {
    const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
    let (key, start) =
        (issuer_key(), format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()));
    let signature = STANDARD.encode(key.sign(&[start.as_bytes(), payload].concat()).to_bytes());
    let signatures = [json!({ "keyid": IssuerKey::of(&key), "sig": signature })];
    json!({ "payload": STANDARD.encode(payload), "payloadType": PAYLOAD_TYPE, "signatures": signatures })
        .to_string()
}

pub fn payload_of(envelope: &str) -> Vec<u8> {
    STANDARD.decode(serde_json::from_str::<Value>(envelope).unwrap()["payload"].as_str().unwrap()).unwrap()
}
