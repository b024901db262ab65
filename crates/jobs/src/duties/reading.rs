//! Works out what an event means for a job's file, whoever sent the transaction.
//!
//! An event carries the hash of the message that caused it. That message is looked for in the file, and then in the
//! transaction's input. The input may hold decoys, so only what matches the hash is believed.

use alloy::primitives::{Address, B256, Bytes};
use alloy::providers::DynProvider;
use alloy::sol_types::SolStruct;
use holdback_chain::index::Indexer;
use holdback_chain::{Call, Escrow};
use holdback_protocol::escrow::{Abandonment, Approval, Cancellation, State, Terms};
use holdback_protocol::receipt::{Consent, Inclusion, Signature};
use serde::de::DeserializeOwned;

use crate::denial::Result;
use crate::desk::{Desk, PostingBlob};
use crate::file::{Cause, Entry, Grading, JobFile, Move, Standing, Traced};
use crate::stored::blob;

pub(crate) struct Sighting<'a> {
    pub desk: &'a Desk,
    pub indexer: &'a Indexer<DynProvider>,
    pub job_id: B256,
    pub state: State,
    pub message: Option<B256>,
    pub included: Inclusion,
    pub log_index: u64,
}

impl Sighting<'_> {
    /// A new file for a job that has none, if this node is its verifier.
    pub async fn rebuild(&self) -> Result<Option<JobFile>> {
        if let Some(PostingBlob { terms, consent, posted }) = self.desk.postings(self.job_id).await?.pop() {
            return Ok(Some(JobFile::new(self.job_id, terms, consent, Some(posted))));
        }
        let calls = self.calls(Address::ZERO).await?;
        let Some((terms, _)) = calls.first().filter(|(terms, _)| terms.verifier == self.desk.verifier())
        else {
            return Ok(None);
        };
        let consents = calls.iter().filter_map(|(_, call)| match call {
            Call::Fund { consent, .. } => Some(consent.clone()),
            _ => None,
        });
        let is_by_key = |consent: &Consent| {
            matches!(
                consent,
                Consent::Payment(Signature::Key(_)) | Consent::Delegate { signature: Signature::Key(_), .. }
            )
        };
        let consent = consents.max_by_key(is_by_key).unwrap_or(Consent::Payment(Signature::Sent));
        Ok(Some(JobFile::new(self.job_id, terms.clone(), consent, None)))
    }

    pub async fn record(&self, file: &mut JobFile) -> Result<()> {
        let Self { included, log_index, state, message, .. } = *self;
        if file.moves.iter().any(|known| (known.included, known.log_index) == (included, log_index)) {
            return Ok(());
        }
        let earlier = file.moves.partition_point(|known| known.position() < (included.block, log_index));
        let before = Standing::after(&file.terms, &file.moves[..earlier]);
        let cause = match message {
            None if state == State::Funded && before.state != State::Accepted => Cause::Funding,
            None => Cause::Time,
            Some(_) if state == State::Challenged || before.state == State::Challenged => Cause::Court,
            Some(hash) => self.signed_cause(file, &before, hash).await?,
        };
        if let Cause::Verdict(Some(verdict)) = &cause
            && !file.entries.iter().any(|entry| entry.verdict.as_ref() == Some(verdict))
            && let Some(Grading { entry, .. }) = self.recall(blob::grading(verdict.message.evidence)).await?
        {
            // The store has lost this verdict, and perhaps its submission too.
            let mut entry = Entry { verdict: Some(verdict.clone()), ..entry };
            if let Some(Traced { record, draw: Some(draw), .. }) = &mut entry.run {
                draw.found = self.recall(blob::finding(self.job_id, *record)).await?;
            }
            match file
                .entries
                .iter_mut()
                .find(|known| (&known.origin, known.round) == (&entry.origin, entry.round))
            {
                Some(known) => *known = entry,
                None => file.entries.push(entry),
            }
        }
        file.record(Move { included, log_index, state, message, cause });
        Ok(())
    }

    async fn signed_cause(&self, file: &JobFile, before: &Standing, hash: B256) -> Result<Cause> {
        let verdicts = file.entries.iter().filter_map(|entry| entry.verdict.clone().map(Call::Settle));
        let ours = file.requests.iter().map(|request| request.call.clone()).chain(verdicts);
        if let Some(cause) = ours.filter_map(|call| self.cause(&file.terms, before, hash, call, true)).next()
        {
            return Ok(cause);
        }
        let sent = self.calls(before.provider().unwrap_or_default()).await?.into_iter().map(|(_, call)| call);
        let unsigned = [Call::Cancel, Call::Abandon, Call::Approve].map(|call| call(Bytes::new()));
        let found = sent.chain(unsigned).find_map(|call| self.cause(&file.terms, before, hash, call, false));
        Ok(match found {
            Some(cause) => cause,
            None if self.state == State::Accepted && before.state != State::Accepted => {
                Cause::Acceptance { provider: self.holder(&file.terms, before.round).await?, signed: None }
            }
            None => Cause::Verdict(None),
        })
    }

    /// The cause that `call` gives, if its message has this hash.
    ///
    /// A signature that is not ours is kept only if a key made it. For any other, the event itself is the proof.
    fn cause(
        &self,
        terms: &Terms,
        before: &Standing,
        hash: B256,
        call: Call,
        is_ours: bool,
    ) -> Option<Cause> {
        let (job, round, provider) = (self.job_id, before.round, before.provider().unwrap_or_default());
        let sound = |signature| {
            if is_ours || matches!(signature, Signature::Key(_)) { signature } else { Signature::Sent }
        };
        let domain = self.desk.deployment().domain().separator();
        let signing_hash = alloy::primitives::keccak256([&[0x19, 0x01][..], &domain[..], &hash[..]].concat());
        let by = |signer, bytes| sound(Signature::by(signer, signing_hash, bytes));
        let (message, cause) = match call {
            Call::Accept(mut signed) | Call::Fund { acceptance: Some(mut signed), .. } => {
                signed.signature = sound(signed.signature);
                let (message, provider) = (signed.message.eip712_hash_struct(), signed.message.provider);
                (message, Cause::Acceptance { provider, signed: Some(signed) })
            }
            // Our signatures are deterministic, and the escrow has just shown that we signed this.
            Call::Settle(signed) if signed.message.eip712_hash_struct() == hash && !is_ours => (
                hash,
                Cause::Verdict(Some(self.desk.parts.keys.sign(self.desk.deployment(), signed.message))),
            ),
            Call::Settle(signed) => (signed.message.eip712_hash_struct(), Cause::Verdict(Some(signed))),
            Call::Cancel(bytes) => (
                Cancellation { jobId: job, round }.eip712_hash_struct(),
                Cause::Cancellation(by(terms.buyer, bytes)),
            ),
            Call::Abandon(bytes) => (
                Abandonment { jobId: job, round }.eip712_hash_struct(),
                Cause::Abandonment(by(provider, bytes)),
            ),
            Call::Approve(bytes) => (
                Approval { jobId: job, provider, round }.eip712_hash_struct(),
                Cause::Approval(by(terms.buyer, bytes)),
            ),
            Call::Fund { acceptance: None, .. }
            | Call::Commit(_)
            | Call::Lapse
            | Call::Finalize
            | Call::Refund => return None,
        };
        (message == hash).then_some(cause)
    }

    /// A damaged blob counts as lost.
    async fn recall<T: DeserializeOwned>(&self, name: String) -> Result<Option<T>> {
        Ok(self.desk.unless_damaged(self.job_id, self.desk.recall(name).await)?.flatten())
    }

    async fn calls(&self, provider: Address) -> Result<Vec<(Terms, Call)>> {
        let input = self.indexer.input(self.included.transaction).await?;
        Ok(Call::find(self.desk.deployment(), self.job_id, provider, &input))
    }

    /// Who accepted in `round`, by the escrow's record. Zero if the job has been reopened since.
    async fn holder(&self, terms: &Terms, round: u32) -> Result<Address> {
        if !terms.is_open() {
            return Ok(terms.provider);
        }
        let escrow = Escrow::connect(&self.desk.parts.chain, self.desk.deployment().escrow).await?;
        let record = escrow.job(self.job_id).await?;
        Ok(record.provider.filter(|_| record.round == round).unwrap_or_default())
    }
}
