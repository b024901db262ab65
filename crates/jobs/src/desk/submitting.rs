//! Takes a provider's sealed work, and acknowledges it.

use std::io::Cursor;

use alloy::primitives::{Address, B256, Bytes};
use holdback_api::Submitted;
use holdback_chain::{Call, inspect};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::State;
use holdback_protocol::receipt::Signature;
use holdback_protocol::sealed::{Envelope, SealError, SealingKey, WorkKey, seal};

use super::Desk;
use super::claims::require_run;
use crate::clock::system_time;
use crate::denial::{DenialKind, DeskError, Result, only, wrong_state};
use crate::file::{Entry, JobFile, Origin, Standing};
use crate::random_bytes;
use crate::stored::blob;

/// Superseded pushes spend no attempt, so the attempts alone would not bound a job's file.
const SUBMISSIONS_MAX: usize = 500;

impl Desk {
    /// `signature` is the provider's on the `Submission` of the work that `envelope` holds.
    pub async fn submit(
        &self,
        caller: Address,
        id: B256,
        attempt: u8,
        signature: Bytes,
        envelope: Vec<u8>,
    ) -> Result<Submitted> {
        let (now, file) = (self.now(), self.providers_file(caller, id).await?);
        let work = self.unseal(id, &envelope).map_err(|error| {
            let hint = "Seal the work for this job, to the node's `sealing_key`";
            DenialKind::Invalid.because(
                "envelope_invalid",
                format!("The envelope does not open: {error}"),
                hint,
            )
        });
        let content = B256::from(Digest::of(&work?.1).0);
        let earlier = |file: &JobFile| {
            let standing = file.standing();
            let is_same = |entry: &Entry| {
                (entry.provider, entry.attempt, entry.content) == (caller, attempt, Some(content))
                    && (entry.round == standing.round || entry.attempt <= standing.attempts_used)
            };
            file.entries.iter().rposition(is_same)
        };
        if let Some(index) = earlier(&file) {
            return Ok(file.submitted(index, &file.standing()));
        }

        let mut entry = next_entry(&file, caller, attempt, now)?;
        (entry.content, entry.retry_at) = (Some(content), system_time());
        require_run(&file, file.claimed_for(&entry).as_ref())?;
        let (Some(submission), Some(acknowledged)) = (entry.submission(id), entry.acknowledged(id)) else {
            return Err(DeskError::Damaged("a submission without content".into()));
        };
        let hash = self.deployment().signing_hash(&submission);
        entry.origin = Origin::Signed(self.signed_by(caller, hash, signature, "submission").await?);
        entry.acknowledgement = Some(self.parts.keys.sign(self.deployment(), acknowledged).signature);
        self.parts.blobs.put(blob::envelope(&submission), Cursor::new(envelope)).await?;

        let add = |file: &mut JobFile| {
            if let Some(index) = earlier(file) {
                return Ok(index);
            } else if next_entry(file, caller, attempt, now)?.round != entry.round {
                return Err(wrong_state(State::Accepted, "it was reopened meanwhile"));
            }
            let run = file.claimed_for(&entry);
            require_run(file, run.as_ref())?;
            file.entries.push(Entry { run, ..entry.clone() });
            Ok(file.entries.len() - 1)
        };
        let (file, index) = self.change("submit", file, add).await?;
        Ok(file.submitted(index, &file.standing()))
    }

    /// Refuses a stranger's upload before it takes up the disk.
    pub async fn expects_work(&self, caller: Address, id: B256) -> Result<()> {
        self.providers_file(caller, id).await.map(drop)
    }

    pub(super) async fn providers_file(&self, caller: Address, id: B256) -> Result<JobFile> {
        let file = Some(self.file_for(caller, id).await?).filter(|file| file.providers().contains(&caller));
        file.ok_or_else(|| only("the provider who holds the job", "spend its attempts"))
    }

    pub(crate) fn unseal(&self, id: B256, envelope: &[u8]) -> Result<(WorkKey, Vec<u8>), SealError> {
        let envelope = Envelope::from_bytes(envelope)?;
        let key = self.parts.keys.key_of(&envelope, id)?;
        let work = envelope.open(id, &key)?;
        Ok((key, work))
    }

    /// Seals and stores work that the node has fetched or made, as its provider would have, and acknowledges it in `entry`.
    pub(crate) async fn seal_for_provider(
        &self,
        id: B256,
        entry: &mut Entry,
        work: &[u8],
        panel: &[SealingKey],
    ) -> Result<Result<(), SealError>> {
        let readers = [&[self.parts.keys.sealing_key()][..], panel].concat();
        let envelope = match seal(work, id, &readers, random_bytes()) {
            Ok(envelope) => envelope.to_bytes(),
            Err(error) => return Ok(Err(error)),
        };
        entry.content = Some(Digest::of(work).0.into());
        entry.acknowledgement =
            entry.acknowledged(id).map(|it| self.parts.keys.sign(self.deployment(), it).signature);
        if let Some(submission) = entry.submission(id) {
            self.parts.blobs.put(blob::envelope(&submission), Cursor::new(envelope)).await?;
        }
        Ok(Ok(()))
    }

    /// A stored submission's key and work.
    pub(crate) async fn open_entry(&self, id: B256, entry: &Entry) -> Result<(WorkKey, Vec<u8>)> {
        let submission =
            entry.submission(id).ok_or_else(|| DeskError::Damaged("work that was never fetched".into()))?;
        let envelope = self.require_bytes(blob::envelope(&submission)).await?;
        self.unseal(id, &envelope)
            .map_err(|error| DeskError::Damaged(format!("an envelope of job {id}: {error}")))
    }

    /// Checks a signature that no contract will see, as the escrow would.
    pub async fn signed_by(
        &self,
        account: Address,
        hash: B256,
        bytes: Bytes,
        what: &str,
    ) -> Result<Signature> {
        let signature = Signature::by(account, hash, bytes);
        let is_valid = match &signature {
            Signature::Key(_) => true,
            Signature::SmartAccount(bytes) => {
                inspect::account_accepts(&self.parts.chain, account, hash, bytes, None).await?
            }
            Signature::Sent => false,
        };
        is_valid.then_some(signature).ok_or_else(|| {
            let hint = "Sign it by EIP-712 in the escrow's domain. A smart account must be deployed first";
            DenialKind::Invalid.because(
                "signature_invalid",
                format!("{account} did not sign this {what}"),
                hint,
            )
        })
    }
}

pub(crate) fn next_entry(file: &JobFile, caller: Address, attempt: u8, now: u64) -> Result<Entry> {
    let standing = file.standing();
    let entry = open_for_work(file, &standing, caller, Origin::Signed(Signature::Sent), now)?;
    if file.entries.iter().any(|entry| entry.is_live(&standing)) {
        let detail = "An earlier submission still waits for its verdict";
        return Err(DenialKind::Conflict.because("grading", detail, "Wait for it, then submit again"));
    } else if attempt != entry.attempt {
        let detail = format!("Attempt {} is next, not {attempt}", entry.attempt);
        return Err(DenialKind::Conflict.because("wrong_attempt", detail, "Read the job, and sign again"));
    }
    Ok(entry)
}

/// An entry for the next attempt, if `provider` may submit now.
pub(super) fn open_for_work(
    file: &JobFile,
    standing: &Standing,
    provider: Address,
    origin: Origin,
    now: u64,
) -> Result<Entry> {
    let due = standing.until.unwrap_or_default();
    let rule = if standing.state != State::Accepted {
        "only an accepted one takes work"
    } else if standing.provider() != Some(provider) {
        return Err(only("the provider who holds the job", "spend its attempts"));
    } else if now > due {
        let detail = format!("The work came {} s after it was due", now - due);
        return Err(DenialKind::Conflict.because("late", detail, "The buyer can still approve the job"));
    } else if file.posted.is_none() {
        "its buyer has not posted its task here"
    } else if file.requests.iter().any(|request| matches!(request.call, Call::Abandon(_))) {
        "it is being given up"
    } else if file.entries.len() >= SUBMISSIONS_MAX {
        "it has had the most submissions that a job can"
    } else if let Some(entry) = Entry::new(standing, standing.attempts_used.saturating_add(1), origin, now) {
        return Ok(entry);
    } else {
        "the node has not seen your acceptance; send it here too"
    };
    Err(wrong_state(standing.state, rule))
}
