//! A log's signed size and root, and whose log it is.

use std::fmt;

use alloy_primitives::{Address, B256};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::SigningKey;

use super::note::{self, Note};
use super::tree::SIZE_MAX;
use super::{Head, LogError, as_written, decimal, hash};
use crate::escrow::Deployment;
use crate::receipt::{IssuerKey, Receipt};

/// Anybody can write one: believe it only after [`LogKey::check`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    origin: String,
    head: Head,
    note: String,
}

impl Checkpoint {
    /// The same arguments give the same bytes.
    pub fn sign(origin: String, head: Head, key: &SigningKey) -> Self {
        let note = format!("{origin}\n{}\n{}\n\n", head.size, STANDARD.encode(head.root));
        Self { note, origin, head }.cosigned(key)
    }

    /// With one more signature in the log's own name.
    pub fn cosigned(mut self, key: &SigningKey) -> Self {
        let text = &self.note[..=self.note.rfind("\n\n").unwrap_or_default()];
        self.note += &note::signature_line(text, &self.origin, key);
        self
    }

    pub fn read(file: &[u8]) -> Result<Self, LogError> {
        let note = as_written(file)?;
        let lines: Vec<&str> = Note::read(&note)?.text.lines().collect();
        let (&[origin, size, root, ..], false) = (&lines[..], lines.contains(&"")) else {
            return Err(LogError::Malformed("a checkpoint starts with an origin, a size and a root"));
        };
        let size = decimal(size).filter(|size| *size <= SIZE_MAX);
        let size = size.ok_or(LogError::Malformed("the checkpoint's size is not a number up to 2^62"))?;
        let root =
            hash(root).ok_or(LogError::Malformed("the checkpoint's root is not 32 bytes in base64"))?;
        Ok(Self { origin: origin.to_owned(), head: Head { size, root }, note })
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn head(&self) -> Head {
        self.head
    }

    /// Checks that both are of one log, by the consistency proof from the smaller to the larger.
    pub fn agrees_with(&self, other: &Self, proof: &[B256]) -> Result<(), LogError> {
        if self.origin != other.origin {
            return Err(LogError::OtherLog);
        }
        self.head.agrees_with(other.head, proof)
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.note)
    }
}

/// One verifier's log for one escrow, and the key that signs for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogKey {
    name: String,
    key: IssuerKey,
}

impl LogKey {
    pub fn new(deployment: &Deployment, verifier: Address, key: IssuerKey) -> Self {
        Self { name: format!("holdback/{}/{:#x}/{verifier:#x}", deployment.chain_id, deployment.escrow), key }
    }

    /// The log that must hold this receipt.
    pub fn of(receipt: &Receipt) -> Self {
        Self::new(&receipt.deployment, receipt.terms.verifier, receipt.issuer.key)
    }

    /// No two logs may have the same.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// It names the contract that dates the log, which a receipt does not.
    pub fn origin(&self, anchors: Address) -> String {
        format!("{}/{anchors:#x}", self.name)
    }

    /// For other programs that read signed notes.
    pub fn verifier_key(&self, anchors: Address) -> String {
        note::verifier_key(&self.origin(anchors), self.key)
    }

    /// Checks that the checkpoint is this log's, and returns the contract in which it says that the log is anchored.
    pub fn check(&self, Checkpoint { origin, note, .. }: &Checkpoint) -> Result<Address, LogError> {
        let anchors = origin.rsplit('/').next().and_then(|last| last.parse().ok());
        let anchors = anchors.filter(|anchors| self.origin(*anchors) == *origin).ok_or(LogError::OtherLog)?;
        Note::read(note)?.is_signed_by(origin, self.key).then_some(anchors).ok_or(LogError::Unsigned)
    }
}
