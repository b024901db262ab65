//! TPM quotes from end to end.

use alloy_primitives::B256;
use holdback_protocol::digest::Digest;
use holdback_protocol::trajectory::{Attestation, Level, Summary};
use tempfile::TempDir;

use super::swtpm::Swtpm;
use super::{altered, assert_refused, list, recorder, sealed, summary};
use crate::check::bound;
use crate::check::tpm::BOOT_REGISTERS;
use crate::make::tpm::{KEY_ATTRIBUTES, KEY_KIND, Tools};
use crate::{Allowed, Attester, Problem, examine, verify};

fn boot() -> (TempDir, Swtpm) {
    let folder = TempDir::new().unwrap();
    let tpm = Swtpm::start(folder.path());
    (folder, tpm)
}

fn attester(tpm: &Swtpm) -> Attester {
    format!("tpm:{}", tpm.tcti).parse().unwrap()
}

fn entry(tpm: &Swtpm) -> String {
    attester(tpm).entry().unwrap().1.unwrap()
}

fn run_on(tpm: &Swtpm, summary: Summary, allowed: &Allowed) -> Result<Level, Problem> {
    let attestation = attester(tpm).attest(&summary)?;
    Ok(verify(&summary.seal(&recorder(), attestation), allowed, 0)?.level)
}

fn extend(tpm: &Swtpm, register: usize) {
    let measured = format!("{register}:sha256={}", Digest::of(b"code").hex());
    Tools::new(&tpm.tcti).unwrap().run("tpm2_pcrextend", &[&measured], &[]).unwrap();
}

#[test]
fn a_listed_machine_is_accepted_until_its_boot_program_or_tpm_changes() {
    let (folder, tpm) = boot();
    assert_eq!(attester(&tpm).level(), Ok(Level::Tpm));
    assert!(entry(&tpm).contains("# Nothing measured"));
    extend(&tpm, 4);
    assert!(!entry(&tpm).contains('#'));
    let allowed = list(&entry(&tpm));
    assert_eq!(allowed.levels(), [Level::Software, Level::Tpm]);
    assert_eq!(run_on(&tpm, summary(), &allowed), Ok(Level::Tpm));
    assert_refused(run_on(&tpm, summary(), &Allowed::default()), "no `[[tpm]]` entry");
    assert_refused(
        run_on(&tpm, Summary { runtime: Digest([1; 32]), ..summary() }, &allowed),
        "entry's `runtime`",
    );

    drop(tpm);
    let tpm = Swtpm::start(folder.path());
    assert_refused(run_on(&tpm, summary(), &allowed), "entry's `boot`");
    [4, 10, 23].into_iter().for_each(|register| extend(&tpm, register));
    assert_eq!(run_on(&tpm, summary(), &allowed), Ok(Level::Tpm));

    let (_folder, stranger) = boot();
    extend(&stranger, 4);
    assert_refused(run_on(&stranger, summary(), &allowed), "entry's `key`");
}

#[test]
fn a_quote_serves_no_other_root_and_cannot_be_altered() {
    let (_folder, tpm) = boot();
    let (allowed, genuine) = (list(&entry(&tpm)), attester(&tpm).attest(&summary()).unwrap());
    let other = Summary { root: B256::ZERO, ..summary() }.seal(&recorder(), genuine.clone());
    assert_refused(verify(&other, &allowed, 0), "is genuine, but is not bound");

    let Attestation::Tpm { quote, signature, key, registers } = genuine else { unreachable!() };
    let parts =
        [quote.to_vec(), signature.to_vec(), key.to_vec(), registers.iter().flat_map(|it| it.0).collect()];
    let summary = summary();
    let check = |[quote, signature, key, registers]: [Vec<u8>; 4]| {
        let registers = registers.chunks(32).map(B256::right_padding_from).collect();
        let quoted =
            Attestation::Tpm { quote: quote.into(), signature: signature.into(), key: key.into(), registers };
        allowed.admit(Level::Tpm, &bound(&quoted, summary.runtime, &summary.binding().0, 0)?.unwrap())
    };
    check(parts.clone()).unwrap();
    for (index, part) in parts.iter().enumerate() {
        let resized = [Vec::new(), part[..part.len() - 32].to_vec(), [&part[..], &[0]].concat()];
        for changed in altered(part, 200).map(|(_, changed)| changed).chain(resized) {
            let mut parts = parts.clone();
            parts[index] = changed;
            assert!(check(parts.clone()).is_err(), "{parts:?}");
        }
    }
}

#[test]
fn only_a_quote_of_the_boot_registers_by_a_restricted_key_counts() {
    let (_folder, tpm) = boot();
    let tools = Tools::new(&tpm.tcti).unwrap();
    let quoted = |kind, attributes: &str, registers: &[usize]| {
        tools.make_key(kind, attributes).unwrap();
        tools.quote(registers, summary().binding()).unwrap()
    };
    let check = |attestation| examine(&sealed(attestation), 0);
    check(quoted("rsa2048:rsassa-sha256:null", KEY_ATTRIBUTES, &BOOT_REGISTERS)).unwrap();
    assert_refused(
        check(quoted("ecc384:ecdsa-sha256:null", KEY_ATTRIBUTES, &BOOT_REGISTERS)),
        "neither ECDSA",
    );
    for dropped in ["restricted|", "fixedtpm|fixedparent|"] {
        let attributes = KEY_ATTRIBUTES.replace(dropped, "");
        assert_refused(check(quoted(KEY_KIND, &attributes, &BOOT_REGISTERS)), "not a restricted signing key");
    }
    // Anybody can reset register 23 and extend it to any value that a boot gives.
    let resettable = quoted(KEY_KIND, KEY_ATTRIBUTES, &[0, 2, 4, 7, 8, 9, 11, 23]);
    assert_refused(check(resettable.clone()), "not of the SHA-256 registers");

    let files = [("-c", "context"), ("--attestation", "time"), ("-o", "signature")];
    tools.run("tpm2_gettime", &["-q", &summary().binding().hex()], &files).unwrap();
    let Attestation::Tpm { key, registers, .. } = resettable else { unreachable!() };
    let [quote, signature] = ["time", "signature"].map(|name| tools.read(name).unwrap().into());
    assert_refused(check(Attestation::Tpm { quote, signature, key, registers }), "is no quote");
}

#[test]
fn runs_that_end_together_are_all_quoted() {
    let (_folder, tpm) = boot();
    let allowed = list(&entry(&tpm));
    std::thread::scope(|scope| {
        for steps in 0..4 {
            let (tpm, allowed) = (&tpm, &allowed);
            scope.spawn(move || run_on(tpm, Summary { steps, ..summary() }, allowed).unwrap());
        }
    });
}

#[test]
fn a_tpm_that_is_gone_fails_the_probe() {
    let (_folder, tpm) = boot();
    let attester = attester(&tpm);
    drop(tpm);
    assert_refused(attester.level(), "failed on the TPM at swtpm:path=");
}
