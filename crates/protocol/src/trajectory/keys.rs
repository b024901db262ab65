//! How a body's key travels: to the panel at once, to the buyer only with the work, and never to the node.

use alloy_primitives::{B256, Bytes};
use serde::{Deserialize, Serialize};

use super::{Summary, TrajectoryKey};
use crate::sealed::{Envelope, SealError, SealingKey, SealingSecret, WorkKey, seal};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyBox {
    /// Sealed to the buyer, and that again under the work's key. The node has only the one, and before a pass the
    /// buyer only the other.
    pub buyer: Bytes,
    /// Sealed to the panel's members. Empty if there is no panel.
    pub panel: Bytes,
}

impl KeyBox {
    pub fn new(
        key: &TrajectoryKey,
        job_id: B256,
        work: &WorkKey,
        buyer: SealingKey,
        panel: &[SealingKey],
        random: [u8; 32],
    ) -> Result<Self, SealError> {
        let sealed =
            |secret: &[u8], to: &[SealingKey]| seal(secret, job_id, to, random).map(|it| it.to_bytes());
        let for_buyer = sealed(&key.to_bytes(), &[buyer])?;
        let panel = if panel.is_empty() { Vec::new() } else { sealed(&key.to_bytes(), panel)? };
        Ok(Self { buyer: sealed(&for_buyer, &[work.companion().public()])?.into(), panel: panel.into() })
    }

    pub fn open_as_buyer(
        &self,
        summary: &Summary,
        job_id: B256,
        work: &WorkKey,
        secret: &SealingSecret,
    ) -> Result<TrajectoryKey, SealError> {
        key_of(summary, &open(&open(&self.buyer, job_id, &work.companion())?, job_id, secret)?)
    }

    pub fn open_as_member(
        &self,
        summary: &Summary,
        job_id: B256,
        secret: &SealingSecret,
    ) -> Result<TrajectoryKey, SealError> {
        key_of(summary, &open(&self.panel, job_id, secret)?)
    }
}

fn open(sealed: &[u8], job_id: B256, secret: &SealingSecret) -> Result<Vec<u8>, SealError> {
    let envelope = Envelope::from_bytes(sealed)?;
    envelope.open(job_id, &envelope.key_for(job_id, secret)?)
}

fn key_of(summary: &Summary, bytes: &[u8]) -> Result<TrajectoryKey, SealError> {
    let key = bytes.try_into().ok().map(TrajectoryKey::from_bytes);
    key.filter(|key| key.commitment() == summary.key).ok_or(SealError::WrongKey)
}
