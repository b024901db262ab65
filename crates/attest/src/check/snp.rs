//! An AMD SEV-SNP report, under AMD's roots for Milan, Genoa and Turin.

use aws_lc_rs::signature::{ECDSA_P384_SHA384_FIXED, UnparsedPublicKey};
use sev::certs::snp::builtin::{genoa, milan, turin};
use sev::certs::snp::{self, Verifiable};
use sev::firmware::guest::AttestationReport;
use sev::firmware::host::TcbVersion;
use sev::parser::ByteParser;
use x509_cert::Certificate;
use x509_cert::der::{Decode, DecodePem};

use super::{Doubt, Finding, require};
use crate::measurement::{Measurement, Register, SevSnp, Tcb};

const REPORT_BYTES: usize = 0x4a0;
const SIGNED_BYTES: usize = 0x2a0;
/// Each half of the signature is a little-endian number in a field of this width.
const FIELD_BYTES: usize = 72;
const SCALAR_BYTES: usize = 48;
/// The extensions of a VCEK lie under this identifier.
const AMD: &str = "1.3.6.1.4.1.3704.1";

pub(super) fn find(bytes: &[u8], certificate: &[u8], now: u64) -> Result<Finding, Doubt> {
    require(bytes.len() == REPORT_BYTES, "the report does not have 1,184 bytes")?;
    let report =
        AttestationReport::from_bytes(bytes).map_err(|error| format!("the report is malformed: {error}"))?;
    let vcek =
        Certificate::from_der(certificate).map_err(|error| format!("the VCEK is malformed: {error}"))?;
    check_guest(&report)?;
    check_chip(&report, &vcek)?;
    check_signature(bytes, &vcek)?;
    check_issuer(vcek, now)?;

    let TcbVersion { fmc, bootloader, tee, snp, microcode } = report.reported_tcb;
    let tcb = Tcb { bootloader, tee, snp, microcode, fmc };
    let measurement = SevSnp { measurement: Register(report.measurement), vmpl: report.vmpl, tcb };
    Ok(Finding { carried: report.report_data.to_vec(), measurement: Measurement::SevSnp(measurement) })
}

fn check_guest(report: &AttestationReport) -> Result<(), Doubt> {
    require(
        !report.policy.debug_allowed(),
        "the guest is in debug mode, in which its host can read and change it",
    )?;
    require(
        !report.policy.migrate_ma_allowed(),
        "the guest allows a migration agent, which can read and change it",
    )?;
    require(report.vmpl <= 3, "its VMPL shows that the host asked for the report, and not the guest")?;
    require(
        report.key_info.signing_key() == 0,
        "the report is not signed with a VCEK, and no other key is supported",
    )
}

/// A VCEK is derived from one chip and one TCB. Unchecked, the key of an old, broken firmware could claim a new one.
fn check_chip(report: &AttestationReport, vcek: &Certificate) -> Result<(), Doubt> {
    let extension = |suffix: &str| {
        let wanted = format!("{AMD}.{suffix}");
        let found =
            vcek.tbs_certificate.extensions.iter().flatten().find(|it| it.extn_id.to_string() == wanted);
        found.map(|found| found.extn_value.as_bytes())
    };
    // Turin's id has 8 bytes, which the report pads.
    let padding = extension("4").filter(|id| id.len() >= 8).and_then(|id| report.chip_id.strip_prefix(id));
    require(padding.is_some_and(is_zero), "the VCEK is of another chip")?;
    let TcbVersion { fmc, bootloader, tee, snp, microcode } = report.reported_tcb;
    let certified = ["3.1", "3.2", "3.3", "3.8", "3.9"].map(|suffix| u8::from_der(extension(suffix)?).ok());
    require(
        certified == [Some(bootloader), Some(tee), Some(snp), Some(microcode), fmc],
        "the VCEK is for other firmware versions than the report names",
    )
}

/// Over the bytes as they came: the `sev` crate would check its own encoding, which drops reserved fields.
fn check_signature(report: &[u8], vcek: &Certificate) -> Result<(), Doubt> {
    let (signed, rest) = report.split_at(SIGNED_BYTES);
    let mut signature = Vec::new();
    for field in rest.chunks(FIELD_BYTES).take(2) {
        let (scalar, padding) = field.split_at(SCALAR_BYTES);
        require(is_zero(padding), "the report's signature is malformed")?;
        signature.extend(scalar.iter().rev());
    }
    require(is_zero(&rest[2 * FIELD_BYTES..]), "the report's signature is malformed")?;
    let key = vcek.tbs_certificate.subject_public_key_info.subject_public_key.raw_bytes();
    let outcome = UnparsedPublicKey::new(&ECDSA_P384_SHA384_FIXED, key).verify(signed, &signature);
    require(outcome.is_ok(), "the VCEK did not sign the report")
}

/// AMD's signing keys are built in, so they are the anchors.
pub(crate) fn check_issuer(vcek: Certificate, now: u64) -> Result<(), Doubt> {
    let content = &vcek.tbs_certificate;
    let ask = [milan::ASK, genoa::ASK, turin::ASK]
        .into_iter()
        .filter_map(|pem| Certificate::from_pem(pem).ok())
        .find(|ask| ask.tbs_certificate.subject == content.issuer)
        .ok_or("the VCEK is not from AMD's key for Milan, Genoa or Turin")?;
    for (name, validity) in
        [("the VCEK", content.validity), ("AMD's signing key", ask.tbs_certificate.validity)]
    {
        let (from, until) = (validity.not_before, validity.not_after);
        require(now >= from.to_unix_duration().as_secs(), &format!("{name} is not valid before {from}"))?;
        require(now <= until.to_unix_duration().as_secs(), &format!("{name} expired at {until}"))?;
    }
    let is_plain = vcek.signature_algorithm == content.signature && vcek.signature.unused_bits() == 0;
    let [ask, vcek] = [ask, vcek].map(snp::Certificate::from);
    require(is_plain && (&ask, &vcek).verify().is_ok(), "AMD did not sign the VCEK")
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}
