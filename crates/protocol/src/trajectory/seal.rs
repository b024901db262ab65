//! The least that can be shown of a run: its totals and verdict, signed, with what the machine says of itself.

use std::fmt;

use alloy_primitives::{Address, B256, B512, Bytes};
use ed25519_dalek::{Signer, SigningKey};
use serde::{Deserialize, Serialize};

use super::{Flaw, Stop, TRAJECTORY_VERSION, Totals};
use crate::digest::{Digest, canonical_json};
use crate::receipt::IssuerKey;
use crate::verdict::{Decision, ReasonCode};

const FOR_BINDING: &[u8] = b"holdback trajectory summary 1\n";

/// The attempt that a run was made for, so that it serves no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobBinding {
    pub job_id: B256,
    pub provider: Address,
    pub round: u32,
    pub attempt: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Summary {
    pub version: u32,
    pub task: Digest,
    pub job: Option<JobBinding>,
    pub steps: u64,
    /// Of the RFC 6962 tree over the steps.
    pub root: B256,
    pub totals: Totals,
    pub prices: Digest,
    pub stop: Stop,
    pub submission: Digest,
    pub evidence: Option<Digest>,
    pub verdict: Option<(Decision, ReasonCode)>,
    /// The SHA-256 of the program that recorded the run, by its own word.
    pub runtime: Digest,
    pub recorder: IssuerKey,
    /// Tells the body's key from any other.
    pub key: Digest,
}

impl Summary {
    /// What the recorder signs, what a quote carries, and what a provider vouches for.
    pub fn binding(&self) -> Digest {
        Digest::of(&[FOR_BINDING, &canonical_json(self)].concat())
    }

    pub fn seal(self, recorder: &SigningKey, attestation: Attestation) -> Seal {
        let signature = recorder.sign(&self.binding().0).to_bytes().into();
        Seal { summary: self, signature, attestation }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seal {
    pub summary: Summary,
    pub signature: B512,
    pub attestation: Attestation,
}

impl Seal {
    /// Checks the recorder's signature. The attestation is for `holdback-attest` to check.
    pub fn check(&self) -> Result<(), Flaw> {
        let Summary { version, recorder, .. } = &self.summary;
        if *version != TRAJECTORY_VERSION {
            return Err(Flaw::Version(*version));
        }
        recorder.signed(&self.summary.binding().0, &self.signature.0).then_some(()).ok_or(Flaw::Unsigned)
    }
}

/// Evidence, in its maker's format, that binds [`Summary::binding`] to a measurement of the machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Attestation {
    /// None: there is only the recorder's key.
    Software,
    Tpm {
        /// A `TPMS_ATTEST`.
        quote: Bytes,
        /// A `TPMT_SIGNATURE`.
        signature: Bytes,
        /// The attestation key's `TPM2B_PUBLIC`.
        key: Bytes,
        /// The quoted registers, in their order.
        registers: Vec<B256>,
    },
    Tdx {
        quote: Bytes,
        /// Intel's certificates, revocation lists and TCB statements, as JSON.
        collateral: String,
    },
    SevSnp {
        report: Bytes,
        /// The chip's VCEK, in DER.
        certificate: Bytes,
    },
    Nitro {
        /// A COSE_Sign1.
        document: Bytes,
    },
}

impl Attestation {
    pub fn level(&self) -> Level {
        match self {
            Self::Software => Level::Software,
            Self::Tpm { .. } => Level::Tpm,
            Self::Tdx { .. } => Level::Tdx,
            Self::SevSnp { .. } => Level::SevSnp,
            Self::Nitro { .. } => Level::Nitro,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Software,
    Tpm,
    Tdx,
    SevSnp,
    Nitro,
}

impl Level {
    pub fn assurance(self) -> Assurance {
        match self {
            Self::Software => Assurance::Software,
            Self::Tpm => Assurance::Tpm,
            Self::Tdx | Self::SevSnp | Self::Nitro => Assurance::Hardware,
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Software => "software",
            Self::Tpm => "tpm",
            Self::Tdx => "tdx",
            Self::SevSnp => "sev_snp",
            Self::Nitro => "nitro",
        })
    }
}

/// What terms can ask for, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Assurance {
    Software,
    Tpm,
    Hardware,
}

impl fmt::Display for Assurance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Software => "software",
            Self::Tpm => "tpm",
            Self::Hardware => "hardware",
        })
    }
}
