//! Has this machine attest a run.

pub(crate) mod tpm;
pub(crate) mod tsm;

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::OnceLock;
use std::time::UNIX_EPOCH;

use aws_lc_rs::digest::{Context, SHA256};
use holdback_protocol::digest::Digest;
use holdback_protocol::trajectory::{Attestation, Level, Summary};
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::check::tpm::BOOT_REGISTERS;
use crate::check::{bound, report_data};
use crate::measurement::Measurement;

/// What makes the evidence for a run. It is typed as `software`, `tpm`, `tpm:TCTI`, `tsm` or `tsm:FILE`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Attester {
    /// Nothing: there is only the recorder's key.
    #[default]
    Software,
    Tpm {
        /// How tpm2-tools reach the TPM.
        tcti: String,
    },
    /// Intel TDX or AMD SEV-SNP, through Linux's configfs-tsm.
    Tsm {
        folder: PathBuf,
        /// A file with Intel's collateral or the chip's VCEK.
        endorsement: Option<PathBuf>,
    },
}

impl FromStr for Attester {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let (kind, detail) = text.split_once(':').map_or((text, None), |(kind, detail)| (kind, Some(detail)));
        match (kind.trim().to_ascii_lowercase().as_str(), detail) {
            ("software", None) => Ok(Self::Software),
            ("tpm", None) => Ok(Self::Tpm { tcti: "device:/dev/tpmrm0".into() }),
            ("tpm", Some(device)) if device.starts_with("/dev/") => {
                Ok(Self::Tpm { tcti: format!("device:{device}") })
            }
            // Given no name, the tools would try every TPM and simulator that they know of.
            ("tpm", Some(tcti))
                if tcti.starts_with(|first: char| first.is_alphanumeric() || first == '/') =>
            {
                Ok(Self::Tpm { tcti: tcti.into() })
            }
            ("tsm", file) if file != Some("") => Ok(Self::Tsm {
                folder: "/sys/kernel/config/tsm/report".into(),
                endorsement: file.map(Into::into),
            }),
            _ => Err(Problem::new(
                format!("`{text}` is none of software, tpm, tpm:TCTI, tsm and tsm:FILE"),
                "Intel TDX and AMD SEV-SNP are both `tsm`. `holdback attest` shows what this machine has",
            )),
        }
    }
}

impl Attester {
    /// Makes evidence and checks it, so that a run that could not be attested fails before it spends.
    pub fn level(&self) -> Result<Level, Problem> {
        Ok(self.probe(Digest([0; 32]))?.0)
    }

    /// The level, and the entry of an operator's list that allows this machine. `software` needs none.
    pub fn entry(&self) -> Result<(Level, Option<String>), Problem> {
        let (level, Some(found)) = self.probe(runtime()?)? else { return Ok((Level::Software, None)) };
        let warning = match &found {
            Measurement::Tpm(tpm) if tpm.boot.0 == Digest::of(&[0; 32 * BOOT_REGISTERS.len()]).0 => {
                "# Nothing measured this machine's boot: its registers are all zero.\n"
            }
            Measurement::Tdx(tdx) if !tdx.tcb_status.is_empty() => {
                "# Intel does not rate this machine as up to date. `tcb_status` accepts that.\n"
            }
            _ => "",
        };
        Ok((level, Some(format!("[[{level}]]\n{warning}{}\n", found.pairs().join("\n")))))
    }

    pub fn attest(&self, summary: &Summary) -> Result<Attestation, Problem> {
        self.bind(summary.binding())
    }

    fn bind(&self, binding: Digest) -> Result<Attestation, Problem> {
        match self {
            Self::Software => Ok(Attestation::Software),
            Self::Tpm { tcti } => tpm::quote(tcti, binding),
            Self::Tsm { folder, endorsement } => tsm::report(folder, endorsement.as_deref(), binding),
        }
    }

    fn probe(&self, runtime: Digest) -> Result<(Level, Option<Measurement>), Problem> {
        let binding = Digest::of(b"holdback probe");
        let attestation = self.bind(binding)?;
        let (level, now) = (attestation.level(), UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        let hint = match level {
            Level::Tdx | Level::SevSnp => "Name this machine's current collateral or VCEK, as in `tsm:FILE`",
            _ => "Check that the TPM has a bank of SHA-256 registers",
        };
        let found = bound(&attestation, runtime, &report_data(level, binding), now);
        Ok((level, found.map_err(|problem| Problem { hint: hint.into(), ..problem })?))
    }
}

/// The SHA-256 of the running program, which a summary names as its `runtime`.
pub fn runtime() -> Result<Digest, Problem> {
    static KNOWN: OnceLock<Digest> = OnceLock::new();
    let hash = || -> std::io::Result<Digest> {
        // Unlike its path, this is still the running program after an upgrade.
        let mut program = File::open("/proc/self/exe")?;
        let (mut context, mut buffer, mut digest) = (Context::new(&SHA256), vec![0; 1 << 16], [0; 32]);
        while let count @ 1.. = program.read(&mut buffer)? {
            context.update(&buffer[..count]);
        }
        digest.copy_from_slice(context.finish().as_ref());
        Ok(Digest(digest))
    };
    let unread =
        |error| Problem::new(format!("Could not read Holdback's own program: {error}"), "Mount /proc");
    let digest = KNOWN.get().copied().map_or_else(hash, Ok).map_err(unread)?;
    Ok(*KNOWN.get_or_init(|| digest))
}
