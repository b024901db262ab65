//! The evidence that the verifiers' crates ship, read from their folders, with a time at which each was valid.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use alloy_primitives::hex;
use holdback_protocol::trajectory::Attestation;
use serde_json::Value;

/// 1 July 2025.
pub const TDX_TIME: u64 = 1_751_328_000;
pub const SNP_TIME: u64 = TDX_TIME;
pub const NITRO_TIME: u64 = 1_736_179_625;

pub fn path(package: &str, file: &str) -> PathBuf {
    static FOLDERS: LazyLock<BTreeMap<String, PathBuf>> = LazyLock::new(|| {
        // Other platforms' packages may never have been downloaded.
        let output = Command::new(env!("CARGO"))
            .args(["metadata", "--offline", "--locked", "--format-version=1", "--filter-platform=host-tuple"])
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
        let folder = |package: &Value| {
            let manifest = Path::new(package["manifest_path"].as_str().unwrap());
            (package["name"].as_str().unwrap().to_owned(), manifest.parent().unwrap().to_owned())
        };
        metadata["packages"].as_array().unwrap().iter().map(folder).collect()
    });
    FOLDERS[package].join(file)
}

fn read(package: &str, file: &str) -> Vec<u8> {
    std::fs::read(path(package, file)).unwrap()
}

pub fn intel_quote(name: &str) -> (Vec<u8>, String) {
    let collateral = String::from_utf8(read("dcap-qvl", &format!("sample/{name}_collateral.json"))).unwrap();
    (read("dcap-qvl", &format!("sample/{name}")), collateral)
}

pub fn intel(name: &str) -> Attestation {
    let (quote, collateral) = intel_quote(name);
    Attestation::Tdx { quote: quote.into(), collateral }
}

pub fn snp_report() -> Vec<u8> {
    hex::decode(read("sev", "tests/certs_data/report_milan.hex").trim_ascii()).unwrap()
}

pub fn vcek(generation: &str) -> Vec<u8> {
    read("sev", &format!("tests/certs_data/vcek_{generation}.der"))
}

pub fn snp(report: Vec<u8>, certificate: Vec<u8>) -> Attestation {
    Attestation::SevSnp { report: report.into(), certificate: certificate.into() }
}

pub fn nitro_document() -> Vec<u8> {
    read("nitro_attest", "tests/fixtures/attestation.cose")
}
