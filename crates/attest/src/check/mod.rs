//! Checks evidence offline: first that it is genuine, then what it is bound to, then whose it is.

mod nitro;
pub(crate) mod snp;
mod tdx;
pub(crate) mod tpm;

use std::panic::{AssertUnwindSafe, catch_unwind};

use holdback_protocol::digest::Digest;
use holdback_protocol::trajectory::{Attestation, Level, Seal};

use crate::measurement::Measurement;
use crate::{Allowed, Problem};

/// A TDX quote, the largest, has about 5 KiB.
pub(crate) const PART_BYTES_MAX: usize = 64 << 10;
/// Intel's collateral has about 25 KiB, and grows with its revocation lists.
pub(crate) const COLLATERAL_BYTES_MAX: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attested {
    pub level: Level,
    /// The pairs of the list's entry that would allow just this, on one line. None for `software`.
    pub measurement: Option<String>,
}

/// What genuine evidence says.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Finding {
    /// What the machine was asked to sign.
    pub carried: Vec<u8>,
    pub measurement: Measurement,
}

/// Why evidence is not believed, as a clause.
type Doubt = String;

/// Checks that the seal is signed, and its evidence genuine, valid at Unix time `now` and bound to its summary.
///
/// This does not say what was measured, that its firmware is recent, or that a TPM's key is in a TPM.
pub fn examine(seal: &Seal, now: u64) -> Result<Attested, Problem> {
    judge(seal, None, now)
}

/// As [`examine`], and the measurement must be on the list.
pub fn verify(seal: &Seal, allowed: &Allowed, now: u64) -> Result<Attested, Problem> {
    judge(seal, Some(allowed), now)
}

fn judge(seal: &Seal, allowed: Option<&Allowed>, now: u64) -> Result<Attested, Problem> {
    seal.check().map_err(|flaw| Problem::new(flaw.to_string(), "Ask for the summary as it was recorded"))?;
    let level = seal.attestation.level();
    let expected = report_data(level, seal.summary.binding());
    let measurement = bound(&seal.attestation, seal.summary.runtime, &expected, now)?;
    if let (Some(allowed), Some(found)) = (allowed, &measurement) {
        allowed.admit(level, found)?;
    }
    Ok(Attested { level, measurement: measurement.map(|found| found.pairs().join(", ")) })
}

/// The binding as a level's evidence carries it.
pub(crate) fn report_data(level: Level, binding: Digest) -> Vec<u8> {
    match level {
        Level::Tdx | Level::SevSnp => [binding.0, [0; 32]].concat(),
        Level::Software | Level::Tpm | Level::Nitro => binding.0.to_vec(),
    }
}

/// The measurement in evidence that is genuine and carries `expected`. None for `software`.
pub(crate) fn bound(
    attestation: &Attestation,
    runtime: Digest,
    expected: &[u8],
    now: u64,
) -> Result<Option<Measurement>, Problem> {
    let level = attestation.level();
    // The makers' parsers do not all promise to survive bad input.
    let finding = catch_unwind(AssertUnwindSafe(|| find(attestation, runtime, now)))
        .unwrap_or_else(|_| Err("it is malformed".into()))
        .map_err(|doubt| {
            Problem::new(
                format!("The {level} evidence does not hold: {doubt}"),
                "Check the machine that made it with `holdback attest`, and run again",
            )
        })?;
    match finding {
        Some(Finding { carried, .. }) if carried != expected => Err(Problem::new(
            format!("The {level} evidence is genuine, but is not bound to this summary"),
            "Evidence serves only the run that it was made for. Run again",
        )),
        finding => Ok(finding.map(|finding| finding.measurement)),
    }
}

fn find(attestation: &Attestation, runtime: Digest, now: u64) -> Result<Option<Finding>, Doubt> {
    fn bounded(part: &[u8]) -> Result<&[u8], Doubt> {
        if part.len() <= PART_BYTES_MAX { Ok(part) } else { Err("a part of it is larger than 64 KiB".into()) }
    }
    let finding = match attestation {
        Attestation::Software => return Ok(None),
        Attestation::Tpm { quote, signature, key, registers } => {
            tpm::find(bounded(quote)?, bounded(signature)?, bounded(key)?, registers, runtime)
        }
        Attestation::Tdx { quote, collateral } => tdx::find(bounded(quote)?, collateral, now),
        Attestation::SevSnp { report, certificate } => {
            snp::find(bounded(report)?, bounded(certificate)?, now)
        }
        Attestation::Nitro { document } => nitro::find(bounded(document)?, now),
    };
    finding.map(Some)
}

fn require(holds: bool, doubt: &str) -> Result<(), Doubt> {
    if holds { Ok(()) } else { Err(doubt.into()) }
}
