//! The three hardware verifiers. A sample's report data is fixed, so it stands where a summary's binding would.

use alloy_primitives::hex;
use holdback_protocol::digest::Digest;
use holdback_protocol::trajectory::Attestation;
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::samples::{
    NITRO_TIME, SNP_TIME, TDX_TIME, intel, intel_quote, nitro_document, snp, snp_report, vcek,
};
use super::{altered, assert_refused, list, sealed};
use crate::check::{bound, snp::check_issuer};
use crate::measurement::Measurement;
use crate::{Allowed, Problem, examine, verify};

const DAY: u64 = 24 * 3600;
/// The header and the report of a TDX quote of version 4.
const TDX_SIGNED_BYTES: usize = 48 + 584;

#[derive(Clone)]
struct Sample {
    attestation: Attestation,
    now: u64,
    carried: Vec<u8>,
    /// Read from the sample at the offsets of its maker's specification, and not by the verifier.
    entry: String,
}

impl Sample {
    fn tdx() -> Self {
        let (quote, _) = intel_quote("tdx_quote");
        let registers = [("mrtd", 184), ("rtmr0", 376), ("rtmr1", 424), ("rtmr2", 472), ("rtmr3", 520)];
        let entry = format!("[[tdx]]\n{}", registers.map(|(key, at)| pair(key, &quote[at..])).concat());
        Self { attestation: intel("tdx_quote"), now: TDX_TIME, carried: quote[568..632].to_vec(), entry }
    }

    fn snp() -> Self {
        let report = snp_report();
        let tcb = "tcb = { bootloader = 3, tee = 0, snp = 8, microcode = 115 }";
        let entry = format!("[[sev_snp]]\n{}{tcb}\n", pair("measurement", &report[0x90..]));
        Self {
            carried: report[0x50..0x90].to_vec(),
            attestation: snp(report, vcek("milan")),
            now: SNP_TIME,
            entry,
        }
    }

    /// It has no user data, so no summary can be bound to it.
    fn nitro() -> Self {
        let document = nitro_document();
        // Behind the key and the map's head, each register is its number, two bytes of length and 48 of value.
        let first = document.windows(4).position(|word| word == b"pcrs").unwrap() + 5;
        let registers =
            [0, 1, 2].map(|index| pair(&format!("pcr{index}"), &document[first + 51 * index + 3..]));
        let entry = format!("[[nitro]]\n{}", registers.concat());
        Self {
            attestation: Attestation::Nitro { document: document.into() },
            now: NITRO_TIME,
            carried: Vec::new(),
            entry,
        }
    }

    fn all() -> [Self; 3] {
        [Self::tdx(), Self::snp(), Self::nitro()]
    }

    fn with(&self, attestation: Attestation) -> Self {
        Self { attestation, ..self.clone() }
    }

    fn at(&self, now: u64) -> Self {
        Self { now, ..self.clone() }
    }

    fn check(&self) -> Result<Measurement, Problem> {
        bound(&self.attestation, Digest([0; 32]), &self.carried, self.now).map(Option::unwrap)
    }

    fn check_against(&self, allowed: &Allowed) -> Result<(), Problem> {
        allowed.admit(self.attestation.level(), &self.check()?)
    }
}

fn pair(key: &str, from: &[u8]) -> String {
    format!("{key} = \"{}\"\n", hex::encode(&from[..48]))
}

#[test]
fn each_sample_is_accepted_by_its_entry_and_by_no_other() {
    for sample in Sample::all() {
        let (level, found) = (sample.attestation.level(), sample.check().unwrap());
        list(&sample.entry).admit(level, &found).unwrap();
        list(&format!("[[{level}]]\n{}", found.pairs().join("\n"))).admit(level, &found).unwrap();
        assert_refused(sample.check_against(&Allowed::default()), &format!("no `[[{level}]]` entry"));
        for (key, value) in sample.entry.lines().filter_map(|line| line.split_once(" = \"")) {
            let other = sample.entry.replace(&format!("{key} = \"{value}\n"), &pair(key, &[0xee; 48]));
            assert_refused(list(&other).admit(level, &found), &format!("entry's `{key}`"));
            list(&format!("{other}{}", sample.entry)).admit(level, &found).unwrap();
        }
    }
}

#[test]
fn a_sample_under_a_real_seal_fails_on_the_binding_alone() {
    for sample in Sample::all() {
        let seal = sealed(sample.attestation.clone());
        assert_refused(verify(&seal, &list(&sample.entry), sample.now), "is genuine, but is not bound");
        assert_refused(examine(&seal, sample.now), "is genuine, but is not bound");
    }
    for sample in [Sample::tdx(), Sample::snp()] {
        for place in [0, 31, 32, 63] {
            let mut other = sample.clone();
            other.carried[place] ^= 1;
            assert_refused(other.check(), "not bound");
        }
    }
}

#[test]
fn a_sample_holds_only_in_its_time() {
    let [tdx, snp, nitro] = Sample::all();
    for (sample, lifetime) in [(tdx, 31 * DAY), (snp, 7 * 366 * DAY), (nitro, DAY / 8 + 60)] {
        let late = sample.at(sample.now + lifetime).check().unwrap_err().problem;
        assert!(late.to_lowercase().contains("expired"), "{late}");
        for now in [sample.now - lifetime, 0, u64::MAX] {
            assert_refused(sample.at(now).check(), "does not hold");
        }
    }
}

#[test]
fn an_altered_tdx_quote_or_statement_is_refused() {
    let (sample, (quote, collateral)) = (Sample::tdx(), intel_quote("tdx_quote"));
    let check = |quote: Vec<u8>, collateral: &str| {
        sample.with(Attestation::Tdx { quote: quote.into(), collateral: collateral.into() }).check()
    };
    // Up to the end of the quoting enclave's signature, all is signed but two lengths and a type.
    for (place, head) in altered(&quote[..TDX_SIGNED_BYTES + 586], 60) {
        let is_framing = (0..4).chain(132..138).any(|at| place == TDX_SIGNED_BYTES + at);
        let outcome = check([&head, &quote[head.len()..]].concat(), &collateral);
        assert!(outcome.is_err() || is_framing, "byte {place}");
    }
    // Nobody signs a quote's padding, nor its copy of Intel's root.
    let genuine = sample.check().unwrap();
    for (place, quote) in altered(&quote, 30) {
        assert!(check(quote, &collateral).ok().is_none_or(|found| found == genuine), "byte {place}");
    }
    let statements: serde_json::Value = serde_json::from_str(&collateral).unwrap();
    for key in
        ["tcb_info", "tcb_info_signature", "qe_identity", "qe_identity_signature", "pck_crl", "root_ca_crl"]
    {
        let text = statements[key].as_str().unwrap();
        let mut other = statements.clone();
        let (head, tail) = text.split_at(text.len() / 2);
        other[key] = format!("{head}{}", tail.replacen('1', "2", 1)).into();
        assert_refused(check(quote.clone(), &other.to_string()), "does not hold");
    }
}

#[test]
fn an_altered_snp_report_or_vcek_is_refused() {
    let (sample, report, certificate) = (Sample::snp(), snp_report(), vcek("milan"));
    for (_, report) in altered(&report, 200) {
        assert_refused(sample.with(snp(report, certificate.clone())).check(), "does not hold");
    }
    for (_, certificate) in altered(&certificate, 40) {
        assert_refused(sample.with(snp(report.clone(), certificate)).check(), "does not hold");
    }
}

#[test]
fn an_altered_nitro_document_is_refused() {
    let sample = Sample::nitro();
    for (_, document) in altered(&nitro_document(), 40) {
        assert_refused(
            sample.with(Attestation::Nitro { document: document.into() }).check(),
            "does not hold",
        );
    }
}

#[test]
fn an_snp_guest_that_is_not_sealed_or_not_of_this_vcek_is_refused_for_that() {
    let sample = Sample::snp();
    for (place, bits, reason) in [
        (0x0a, 0x08, "debug mode"),
        (0x0a, 0x04, "migration agent"),
        (0x30, 0x04, "the host asked"),
        (0x48, 0x04, "not signed with a VCEK"),
        (0x1a0, 0x01, "another chip"),
        (0x180, 0x04, "other firmware"),
        (0x187, 0x80, "other firmware"),
    ] {
        let mut report = snp_report();
        report[place] ^= bits;
        assert_refused(sample.with(snp(report, vcek("milan"))).check(), reason);
    }
    assert_refused(sample.with(snp(snp_report(), vcek("turin"))).check(), "another chip");
    check_issuer(Certificate::from_der(&vcek("turin")).unwrap(), SNP_TIME).unwrap();
}

#[test]
fn the_list_sets_the_vmpl_and_the_least_firmware() {
    let sample = Sample::snp();
    let against = |from: &str, to: &str| sample.check_against(&list(&sample.entry.replace(from, to)));
    against("snp = 8", "snp = 7").unwrap();
    assert_refused(against("tcb =", "vmpl = 1\ntcb ="), "`vmpl`");
    assert_refused(against("bootloader = 3", "bootloader = 4"), "`tcb.bootloader`");
    assert_refused(against("tee = 0", "tee = 1"), "`tcb.tee`");
    assert_refused(against("snp = 8", "snp = 9"), "`tcb.snp`");
    assert_refused(against("microcode = 115", "microcode = 116"), "`tcb.microcode`");
    assert_refused(against("tee = 0", "tee = 0, fmc = 1"), "`tcb.fmc`");
}

#[test]
fn a_tdx_platform_that_is_behind_needs_the_lists_leave() {
    let sample = Sample::tdx();
    let Measurement::Tdx(mut found) = sample.check().unwrap() else { unreachable!() };
    // No sample that verifies has such a status.
    found.tcb_status = vec![dcap_qvl::TcbStatus::OutOfDate];
    let admit = |leave: &str| {
        list(&format!("{}{leave}", sample.entry))
            .admit(sample.attestation.level(), &Measurement::Tdx(found.clone()))
    };
    assert_refused(admit(""), "`tcb_status`");
    assert_refused(admit("tcb_status = ['SWHardeningNeeded']"), "`tcb_status`");
    admit("tcb_status = ['SWHardeningNeeded', 'OutOfDate']").unwrap();

    let march_2026 = 1_772_323_200;
    assert_refused(sample.with(intel("tdx_quote_outdated")).at(march_2026).check(), "No matching TCB level");
    assert_refused(sample.with(intel("sgx_quote")).check(), "SGX enclave");
}

#[test]
fn cut_endless_and_nested_evidence_is_refused() {
    let (sample, (quote, collateral), document) = (Sample::tdx(), intel_quote("tdx_quote"), nitro_document());
    let mut inputs = vec![vec![0xff; 1184], vec![0; 1184], vec![0x30; 65 << 10]];
    // CBOR's lists and tags, in place of a document's payload and in a map inside it.
    for nested in [vec![0x81; 0xe000], vec![0xc6; 0xe000]] {
        inputs.push([&document[..7], &nested].concat());
        inputs.push([&document[..7], &hex!("59e003 a16178"), &nested, &[0x40]].concat());
    }
    for whole in [&quote, &document, &snp_report()] {
        inputs.extend([0, 1, 47, 700, 1183].map(|length| whole[..length].to_vec()));
    }
    for bytes in inputs {
        for attestation in [
            Attestation::Tdx { quote: bytes.clone().into(), collateral: collateral.clone() },
            snp(bytes.clone(), vcek("milan")),
            snp(snp_report(), bytes.clone()),
            Attestation::Nitro { document: bytes.clone().into() },
        ] {
            assert_refused(sample.with(attestation).check(), "does not hold");
        }
    }
    for collateral in [String::new(), "[".repeat(100_000), format!("{collateral}{}", " ".repeat(1 << 20))] {
        assert_refused(
            sample.with(Attestation::Tdx { quote: quote.clone().into(), collateral }).check(),
            "collateral",
        );
    }
}
