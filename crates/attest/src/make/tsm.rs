//! Reports through Linux's configfs-tsm, in which a new folder is one request and its files are the fields.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::Path;

use alloy_primitives::hex;
use holdback_protocol::digest::Digest;
use holdback_protocol::text;
use holdback_protocol::trajectory::{Attestation, Level};
use x509_cert::Certificate;
use x509_cert::der::{DecodePem, Encode};

use crate::Problem;
use crate::check::{COLLATERAL_BYTES_MAX, report_data};

/// What the GHCB specification's table of certificates calls the VCEK.
const VCEK_GUID: [u8; 16] = hex!("63da758de6644564adc5f4b93be8accd");

pub(super) fn report(
    folder: &Path,
    endorsement: Option<&Path>,
    binding: Digest,
) -> Result<Attestation, Problem> {
    let request = tempfile::Builder::new().prefix("holdback-").tempdir_in(folder).map_err(|error| {
        Problem::new(
            format!("Could not ask for a report in {}: {}", folder.display(), error.kind()),
            "This needs a TDX or SEV-SNP guest, Linux 6.7 or later with configfs mounted, and leave to write there",
        )
    })?;
    // The kernel's files cannot be unlinked; they go with their folder.
    let request = request.keep();
    let attestation = exchange(&request, endorsement, binding);
    let _ = fs::remove_dir(&request);
    attestation
}

pub(crate) fn exchange(
    request: &Path,
    endorsement: Option<&Path>,
    binding: Digest,
) -> Result<Attestation, Problem> {
    let failed = |name: &str, error: io::Error| {
        Problem::new(
            format!("The kernel's report failed at `{name}`: {error}"),
            "Check that the guest's driver is loaded and, for TDX, that the host runs a quoting service",
        )
    };
    let read = |name: &str| read_bounded(&request.join(name)).map_err(|error| failed(name, error));
    let word = |name: &str| read(name).map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned());
    let write = |name: &str, bytes: &[u8]| {
        let file = OpenOptions::new().write(true).open(request.join(name));
        file.and_then(|mut file| file.write_all(bytes)).map_err(|error| failed(name, error))
    };

    let level = match word("provider")?.as_str() {
        "tdx_guest" => Level::Tdx,
        "sev_guest" => Level::SevSnp,
        other => {
            let problem = format!("The kernel's reports come from `{other}`, which Holdback cannot check");
            return Err(Problem::new(problem, "Attest with `tpm` or `software`"));
        }
    };
    if level == Level::SevSnp {
        // A guest under a service module may not ask at VMPL 0, which is the default.
        write("privlevel", word("privlevel_floor")?.as_bytes())?;
    }
    let generation = || word("generation").map(|count| count.parse::<u64>().ok());
    let before = generation()?;
    write("inblob", &report_data(level, binding))?;
    let report = read("outblob")?.into();
    let attestation = match (level, endorsement) {
        (Level::Tdx, Some(file)) => Attestation::Tdx { quote: report, collateral: collateral(file)? },
        (Level::Tdx, None) => return Err(lacking("Intel's collateral")),
        (_, Some(file)) => Attestation::SevSnp { report, certificate: certificate(file)?.into() },
        (_, None) => {
            let vcek = vcek_in(&read("auxblob")?).ok_or_else(|| lacking("the chip's VCEK"))?.to_vec();
            Attestation::SevSnp { report, certificate: vcek.into() }
        }
    };
    match (before, generation()?) {
        (Some(before), Some(after)) if after.wrapping_sub(before) == 1 => Ok(attestation),
        _ => Err(Problem::new("Another program wrote to the request for a report", "Try again")),
    }
}

/// The table begins with rows of a GUID, an offset and a length, and a row of zeros ends them.
fn vcek_in(table: &[u8]) -> Option<&[u8]> {
    let mut rows = table.as_chunks::<24>().0.iter().take_while(|row| **row != [0; 24]);
    let row = rows.find(|row| row.starts_with(&VCEK_GUID))?;
    let number = |at: usize| Some(u32::from_le_bytes(*row[at..].first_chunk()?) as usize);
    table.get(number(16)?..)?.get(..number(20)?)
}

fn collateral(file: &Path) -> Result<String, Problem> {
    text::decode(&endorsement(file)?).map_err(|line| {
        Problem::new(
            format!("Line {line} of {} is not text", file.display()),
            "Name Intel's collateral, as JSON",
        )
    })
}

/// In DER, from DER or PEM.
fn certificate(file: &Path) -> Result<Vec<u8>, Problem> {
    let bytes = endorsement(file)?;
    let from_pem =
        text::decode(&bytes).ok().and_then(|pem| Certificate::from_pem(pem.trim()).ok()?.to_der().ok());
    Ok(from_pem.unwrap_or(bytes))
}

fn endorsement(file: &Path) -> Result<Vec<u8>, Problem> {
    read_bounded(file).map_err(|error| {
        Problem::new(format!("Could not read {}: {error}", file.display()), "Check the file in `tsm:FILE`")
    })
}

fn lacking(what: &str) -> Problem {
    Problem::new(format!("The kernel does not give {what}"), "Save it in a file, and name that: `tsm:FILE`")
}

fn read_bounded(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(COLLATERAL_BYTES_MAX as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > COLLATERAL_BYTES_MAX {
        Err(io::Error::other("it is larger than 1 MiB"))
    } else {
        Ok(bytes)
    }
}
