//! Evidence from a software TPM and from the verifiers' own samples. No test opens a device of the machine.

mod hardware;
mod list;
pub mod samples;
mod swtpm;
mod tpm;
mod tsm;

use alloy_primitives::B256;
use ed25519_dalek::SigningKey;
use holdback_protocol::digest::Digest;
use holdback_protocol::receipt::IssuerKey;
use holdback_protocol::trajectory::{Attestation, Level, Seal, Stop, Summary, TRAJECTORY_VERSION};

use crate::{Allowed, Attested, Attester, Problem, verify};

fn recorder() -> SigningKey {
    SigningKey::from_bytes(&[1; 32])
}

fn summary() -> Summary {
    Summary {
        version: TRAJECTORY_VERSION,
        task: Digest::of(b"task"),
        job: None,
        steps: 3,
        root: B256::repeat_byte(1),
        totals: Default::default(),
        prices: Digest::of(b"prices"),
        stop: Stop::OverBudget,
        submission: Digest::of(b"patch"),
        evidence: None,
        verdict: None,
        runtime: crate::runtime().unwrap(),
        recorder: IssuerKey(recorder().verifying_key().to_bytes()),
        key: Digest::of(b"key"),
    }
}

fn sealed(attestation: Attestation) -> Seal {
    summary().seal(&recorder(), attestation)
}

fn list(entries: &str) -> Allowed {
    Allowed::parse(format!("version = 1\n{entries}").as_bytes()).unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Problem>, words: &str) {
    let Problem { problem, hint } = outcome.unwrap_err();
    assert!(problem.contains(words) && !hint.is_empty(), "{problem}");
}

/// Copies of `bytes` with one bit changed, at `count` seeded places, each with its place.
fn altered(bytes: &[u8], count: u32) -> impl Iterator<Item = (usize, Vec<u8>)> {
    (0..count).map(move |seed| {
        let dice = u32::from_le_bytes(*Digest::of(&seed.to_le_bytes()).0.first_chunk().unwrap()) as usize;
        let (place, mut copy) = (dice / 8 % bytes.len(), bytes.to_vec());
        copy[place] ^= 1 << (dice % 8);
        (place, copy)
    })
}

#[test]
fn software_is_a_signature_and_no_more() {
    let attester: Attester = "software".parse().unwrap();
    assert_eq!(attester.entry(), Ok((Level::Software, None)));
    let mut seal = sealed(attester.attest(&summary()).unwrap());
    assert_eq!(
        verify(&seal, &Allowed::default(), 0),
        Ok(Attested { level: Level::Software, measurement: None })
    );
    seal.summary.root = B256::ZERO;
    assert!(verify(&seal, &Allowed::default(), 0).is_err());
}

#[test]
fn an_attester_is_read_as_it_is_typed() {
    let tpm = |tcti: &str| Ok(Attester::Tpm { tcti: tcti.into() });
    assert_eq!("TPM".parse(), tpm("device:/dev/tpmrm0"));
    assert_eq!("tpm:/dev/tpmrm1".parse(), tpm("device:/dev/tpmrm1"));
    assert_eq!("tpm:swtpm:path=a:b".parse(), tpm("swtpm:path=a:b"));
    assert!(
        matches!("tsm:a.der".parse(), Ok(Attester::Tsm { endorsement: Some(file), .. }) if file == *"a.der")
    );
    for wrong in ["", "tdx", "tpm:", "tpm::x", "tsm:", "software:x"] {
        assert_refused(wrong.parse::<Attester>(), "none of software, tpm");
    }
}
