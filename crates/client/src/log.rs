//! Reads a node's receipt log, and holds the node to one history.

use alloy::primitives::B256;
use holdback_api::{Consistency, Log, LogEntries};
use holdback_protocol::log::{Checkpoint, Entry, LogError, LogKey, PROOF_BYTES_MAX, Proof};
use holdback_protocol::receipt::Receipt;

use crate::request::Request;
use crate::{Client, Error};

/// Remembers the largest checkpoint that it has seen, and refuses any other that is not of the same log.
#[derive(Clone)]
pub struct LogReader {
    client: Client,
    key: LogKey,
    newest: Option<Checkpoint>,
}

impl Client {
    /// `seen` is the [`LogReader::newest`] that was kept from last time.
    pub fn log_reader(&self, seen: Option<Checkpoint>) -> LogReader {
        LogReader { client: self.clone(), key: self.log_key(), newest: seen }
    }

    /// What checks the signatures on this node's checkpoints.
    pub fn log_key(&self) -> LogKey {
        LogKey::new(self.deployment(), self.node().verifier, self.node().receipt_key)
    }

    /// The receipt log's size, on the node's word. A [`LogReader`] checks it.
    pub async fn log(&self) -> Result<Log, Error> {
        self.call(Request::get("/v1/log")).await
    }

    /// Up to 1,000, from this index on.
    pub async fn log_entries(&self, from: u64) -> Result<LogEntries, Error> {
        self.call(Request::get(format!("/v1/log/entries?from={from}"))).await
    }

    /// The proof between two sizes, in either order. None if the node's log is smaller than one of them.
    pub async fn consistency(&self, one: u64, other: u64) -> Result<Option<Vec<B256>>, Error> {
        let (from, to) = (one.min(other), one.max(other));
        match self.call(Request::get(format!("/v1/log/consistency?from={from}&to={to}"))).await {
            Err(error) if error.code() == "beyond_log" => Ok(None),
            answer => answer.map(|Consistency { hashes, .. }| Some(hashes)),
        }
    }
}

impl LogReader {
    /// The largest checkpoint that it has believed. Keep it for [`Client::log_reader`].
    pub fn newest(&self) -> Option<&Checkpoint> {
        self.newest.as_ref()
    }

    /// The node's newest checkpoint.
    pub async fn checkpoint(&mut self) -> Result<Checkpoint, Error> {
        let file = self.client.fetch(Request::get("/v1/log/checkpoint"), PROOF_BYTES_MAX).await?;
        let checkpoint = Checkpoint::read(&file).map_err(untrusted)?;
        self.admit(&checkpoint).await?;
        Ok(checkpoint)
    }

    /// The checked proof of a verified receipt. None until it is in the log, which takes a few seconds.
    pub async fn proof(&mut self, receipt: &Receipt) -> Result<Option<Proof>, Error> {
        let request = Request::get(format!("/v1/log/proofs/{}", Entry::of(receipt).leaf_hash()));
        let file = match self.client.fetch(request, PROOF_BYTES_MAX).await {
            Err(error) if error.code() == "not_logged" => return Ok(None),
            file => file?,
        };
        let proof = Proof::read(&file).map_err(untrusted)?;
        proof.check(receipt).map_err(untrusted)?;
        self.admit(&proof.checkpoint).await?;
        Ok(Some(proof))
    }

    async fn admit(&mut self, shown: &Checkpoint) -> Result<(), Error> {
        self.key.check(shown).map_err(untrusted)?;
        if let Some(seen) = &self.newest {
            let (known, size) = (seen.head().size, shown.head().size);
            let proof =
                if known == size { Some(Vec::new()) } else { self.client.consistency(known, size).await? };
            if proof.is_none_or(|proof| seen.agrees_with(shown, &proof).is_err()) {
                return Err(Error::Forked { seen: seen.clone().into(), shown: shown.clone().into() });
            } else if size <= known {
                return Ok(());
            }
        }
        self.newest = Some(shown.clone());
        Ok(())
    }
}

fn untrusted(error: LogError) -> Error {
    Error::Untrusted(format!("what it gives of its receipt log is wrong: {error}"))
}
