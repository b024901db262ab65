//! What buyers and providers sign.

use alloy::primitives::{Address, B256};
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use alloy::sol_types::SolStruct;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{Acceptance, Deployment, Submission, Terms};
use holdback_protocol::receipt::{Consent, Signature, Signed};

use crate::Job;

/// Somebody with a key in this process. Parties only sign: whoever relays for them pays the gas.
#[derive(Clone, Debug)]
pub struct Party(PrivateKeySigner);

impl From<PrivateKeySigner> for Party {
    fn from(key: PrivateKeySigner) -> Self {
        Self(key)
    }
}

impl Party {
    pub fn random() -> Self {
        Self(PrivateKeySigner::random())
    }

    pub fn address(&self) -> Address {
        self.0.address()
    }

    /// As the buyer: one signature that pays the deposit and agrees to the terms.
    pub fn consent(&self, deployment: &Deployment, terms: &Terms) -> Consent {
        Consent::Payment(self.sign_hash(deployment.funding_hash(terms)))
    }

    /// As the provider: takes a job that nobody has held, to be paid where the terms say or else to itself.
    pub fn accept(&self, deployment: &Deployment, terms: &Terms) -> Signed<Acceptance> {
        let provider = self.address();
        let payee = if terms.payee.is_zero() { provider } else { terms.payee };
        let acceptance =
            Acceptance { jobId: deployment.job_id(terms), provider, payee, round: 0, expiry: terms.deadline };
        self.sign(deployment, acceptance)
    }

    /// As the provider: spends the job's next attempt on `work`.
    pub fn submit(&self, deployment: &Deployment, job: &Job, work: &[u8]) -> Signed<Submission> {
        self.sign(deployment, job.next_submission(Digest::of(work)))
    }

    pub fn sign<M: SolStruct>(&self, deployment: &Deployment, message: M) -> Signed<M> {
        Signed { signature: self.sign_hash(deployment.signing_hash(&message)), message }
    }

    pub fn sign_hash(&self, hash: B256) -> Signature {
        let signature = self.0.sign_hash_sync(&hash).expect("a valid key signs any hash");
        Signature::Key(signature.as_bytes().into())
    }
}
