//! The file protocol of configfs-tsm, against a folder in which a thread plays the kernel.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use holdback_protocol::digest::Digest;
use holdback_protocol::trajectory::Attestation;
use sev::firmware::host::{CertTableEntry, CertType};
use tempfile::TempDir;
use x509_cert::Certificate;
use x509_cert::der::pem::LineEnding;
use x509_cert::der::{Decode, EncodePem};

use super::assert_refused;
use super::samples::{intel, intel_quote, snp, snp_report, vcek};
use crate::make::tsm::exchange;
use crate::{Attester, Problem};

const BINDING: Digest = Digest([7; 32]);

struct Kernel {
    provider: &'static str,
    outblob: Vec<u8>,
    auxblob: Vec<u8>,
    /// How often somebody else writes to the request.
    intrusions: u32,
}

impl Kernel {
    fn tdx() -> Self {
        Self {
            provider: "tdx_guest",
            outblob: intel_quote("tdx_quote").0,
            auxblob: Vec::new(),
            intrusions: 0,
        }
    }

    fn snp(auxblob: Vec<u8>) -> Self {
        Self { provider: "sev_guest", outblob: snp_report(), auxblob, intrusions: 0 }
    }

    fn ask(self, endorsement: Option<&[u8]>) -> Result<Attestation, Problem> {
        let folder = TempDir::new().unwrap();
        let request = folder.path().to_owned();
        let provider = format!("{}\n", self.provider);
        for (name, content) in [
            ("provider", provider.as_bytes()),
            ("generation", b"1\n"),
            ("inblob", b""),
            ("privlevel", b""),
            ("privlevel_floor", b"2\n"),
            ("auxblob", &self.auxblob),
            ("endorsement", endorsement.unwrap_or_default()),
        ] {
            fs::write(request.join(name), content).unwrap();
        }
        assert!(Command::new("mkfifo").arg(request.join("outblob")).status().unwrap().success());
        let kernel = std::thread::spawn(move || self.answer(&request));
        let file = endorsement.map(|_| folder.path().join("endorsement"));
        let outcome = exchange(folder.path(), file.as_deref(), BINDING);
        if outcome.is_ok() {
            kernel.join().unwrap();
        }
        outcome
    }

    /// Opening the pipe waits for the reader, so the request is seen as it stands when the report is asked for.
    fn answer(&self, request: &Path) {
        let mut outblob = fs::OpenOptions::new().write(true).open(request.join("outblob")).unwrap();
        assert_eq!(fs::read(request.join("inblob")).unwrap(), [BINDING.0, [0; 32]].concat());
        assert_eq!(fs::read(request.join("privlevel")).unwrap() == b"2", self.provider == "sev_guest");
        fs::write(request.join("generation"), format!("{}\n", 2 + self.intrusions)).unwrap();
        outblob.write_all(&self.outblob).unwrap();
    }
}

#[test]
fn a_tdx_quote_takes_its_collateral_from_a_file() {
    let saved = format!("\u{feff}{}", intel_quote("tdx_quote").1);
    assert_eq!(Kernel::tdx().ask(Some(saved.as_bytes())), Ok(intel("tdx_quote")));
    assert_refused(Kernel::tdx().ask(None), "does not give Intel's collateral");
    assert_refused(Kernel::tdx().ask(Some(&vec![b' '; (1 << 20) + 1])), "larger than 1 MiB");
}

#[test]
fn an_snp_report_takes_its_vcek_from_the_host_or_from_a_file() {
    let (der, expected) = (vcek("milan"), Ok(snp(snp_report(), vcek("milan"))));
    let rows =
        [CertTableEntry::new(CertType::ARK, vec![1; 99]), CertTableEntry::new(CertType::VCEK, der.clone())];
    let table = CertTableEntry::cert_table_to_vec_bytes(&rows).unwrap();
    assert_eq!(Kernel::snp(table.clone()).ask(None), expected);
    let pem = Certificate::from_der(&der).unwrap().to_pem(LineEnding::CRLF).unwrap();
    for file in [&der[..], pem.as_bytes()] {
        assert_eq!(Kernel::snp(Vec::new()).ask(Some(file)), expected);
    }
    for length in [0, 30, 48, 500] {
        assert_refused(Kernel::snp(table[..length].to_vec()).ask(None), "does not give the chip's VCEK");
    }
}

#[test]
fn a_request_that_another_program_changed_is_refused() {
    assert_refused(Kernel { intrusions: 1, ..Kernel::tdx() }.ask(Some(b"{}")), "Another program wrote");
}

#[test]
fn a_machine_without_such_reports_says_so_and_keeps_no_request() {
    let folder = TempDir::new().unwrap();
    let probe = |folder: &Path| Attester::Tsm { folder: folder.into(), endorsement: None }.level();
    assert_refused(probe(&folder.path().join("absent")), "Could not ask for a report");
    assert_refused(probe(folder.path()), "failed at `provider`");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    fs::write(folder.path().join("provider"), "arm_cca_guest\n").unwrap();
    assert_refused(exchange(folder.path(), None, BINDING), "`arm_cca_guest`, which Holdback cannot check");
}
