//! Receipts: one step of a job's settlement with everything that justifies it, signed.
//!
//! [`seal`] writes one, and [`verify`] believes none of its conclusions: it derives the verdict from the
//! evidence and the payout from the terms. `docs/receipts.md` describes the format.

mod attempt;
mod audit;
mod case;
pub mod certificate;
pub mod composite;
mod envelope;
mod format;
mod json;
mod recorded;
mod settlement;
mod signature;
mod standalone;
mod statement;
mod summary;
pub mod ticket;

use serde::Serialize;
use serde_json::Value;

pub use ed25519_dalek::SigningKey;
pub use format::{
    Accepted, Algorithm, Attempt, Cause, Conclusion, Consent, Inclusion, Issuer, Receipt, Settlement, Signed,
};
pub use json::parse as strict_json;
pub(crate) use signature::is_by_key;
pub use signature::{AccountSignature, IssuerKey, ReceiptKey, Role, SentMessage, Signature};
pub use summary::Assumption;

use crate::digest::canonical_json;
use crate::paths::PATH_PATTERNS_MAX;
use crate::spec::{OPTIONAL_PREFIXES_MAX, Spec};
use crate::text::to_utf8_bytes;
use crate::verdict::Verdict;
use statement::Statement;

/// Room for about 150,000 tests.
pub const RECEIPT_BYTES_MAX: usize = 64 << 20;
const RECEIPT_VERSION: u32 = 1;

/// Writes a receipt as a signed envelope. It signs whatever it is given; only [`verify`] judges.
pub fn seal(receipt: Receipt, key: &SigningKey) -> String {
    envelope::seal(&canonical_json(&Statement::about(receipt)), key)
}

/// Checks all that can be checked with no chain and no sandbox.
pub fn verify(file: &[u8]) -> Result<Verified, Refusal> {
    let (payload, signer) = envelope::open(file)?;
    audit::audit(Statement::read(&payload)?, signer)
}

/// A receipt that holds no contradiction. That says nothing of whether its signers deserve trust.
#[derive(Clone, Debug)]
pub struct Verified {
    pub receipt: Receipt,
    /// Derived from the evidence, if the receipt holds an attempt and does not withhold its evidence.
    pub verdict: Option<Verdict>,
    /// Signatures that only a chain can check. Until it has, the receipt is not verified in full.
    pub account_signatures: Vec<AccountSignature>,
    /// These too can be checked only on a chain.
    pub sent_messages: Vec<SentMessage>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The receipt is damaged, forged or contradicts itself.
    #[error("{}", .0.iter().map(|fault| fault.message.as_str()).collect::<Vec<_>>().join("; "))]
    Failed(Vec<Fault>),
    /// The receipt may be sound, but this program cannot tell.
    #[error("{0}")]
    Unsupported(String),
}

/// One thing that is wrong with a receipt. The message may quote the receipt's own text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    pub code: FaultCode,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultCode {
    Malformed,
    Signature,
    Terms,
    /// A digest, id or party differs between two places that must agree.
    Binding,
    Verdict,
    /// The trajectory is not this attempt's, or the draw does not allow what was done with it.
    Trajectory,
    /// A machine's evidence is not genuine, not for this run, or not on the reader's list.
    Attestation,
    Timing,
    Settlement,
    /// The chain does not hold what the receipt says.
    Chain,
    /// Grading again gave another result.
    Replay,
    /// The receipt was true, and a ruling has since sent the price the other way.
    Overturned,
    /// A proof does not show the receipt in its log, or that log has forked.
    Log,
    Untrusted,
}

impl Fault {
    pub fn new(code: FaultCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Failed(vec![fault])
    }
}

/// The JSON of an envelope or a composite, however it is spaced or encoded.
fn read_json(file: &[u8]) -> Result<Value, Refusal> {
    if file.len() > RECEIPT_BYTES_MAX {
        return Err(Refusal::Unsupported(format!("The file is over {} MiB", RECEIPT_BYTES_MAX >> 20)));
    }
    json::parse(&to_utf8_bytes(file))
        .map_err(|error| malformed(format!("The file is not a receipt's JSON: {error}")))
}

/// It comes before any verdict is derived, which compiles the patterns.
fn require_few_patterns(Spec { paths, pins, .. }: &Spec) -> Result<(), Refusal> {
    if paths.writable.len() + paths.protected.len() > PATH_PATTERNS_MAX {
        return Err(Refusal::Unsupported(format!("The terms have over {PATH_PATTERNS_MAX} path patterns")));
    } else if pins.optional_prefixes.len() > OPTIONAL_PREFIXES_MAX {
        return Err(Refusal::Unsupported(format!(
            "The terms have over {OPTIONAL_PREFIXES_MAX} patterns of optional tests"
        )));
    }
    Ok(())
}

fn malformed(message: impl Into<String>) -> Refusal {
    Fault::new(FaultCode::Malformed, message).into()
}
