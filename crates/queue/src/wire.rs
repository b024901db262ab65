//! What workers and nodes say to each other.
//!
//! A frame is a line of JSON and then raw bytes. A worker's begins with its Ed25519 signature on the rest.

use alloy::primitives::{Address, B256, Bytes, Signature as WalletSignature, eip191_hash_message};
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use ed25519_dalek::{SIGNATURE_LENGTH, Signer, SigningKey};
use holdback_protocol::digest::Digest;
use holdback_protocol::sealed::{Envelope, SealingKey, SealingSecret, seal};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::parcel::Contents;
use crate::{WorkerKey, random};

pub(crate) const VERSION: u32 = 1;
/// A quarter of what NATS takes in a message by default.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub version: u32,
    pub order: B256,
    /// The process that has the order.
    pub node: B256,
}

/// One run of a worker's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Life {
    pub key: WorkerKey,
    pub id: B256,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub worker: Life,
    /// Zero for [`Ask::Present`].
    pub order: B256,
    pub ask: Ask,
}

/// Each may be repeated.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ask {
    Present,
    Take { sealing: SealingKey },
    Fetch { offset: u64 },
    StillWanted,
    Put { offset: u64 },
    Done(Contents),
    GiveUp,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reply {
    Fine,
    Granted(Grant),
    NotAdmitted,
    /// The order is for another worker.
    NotYou,
    Gone,
}

/// An order's key, sealed to a key that the worker made for this one request, and signed by the verifier.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub contents: Contents,
    envelope: Bytes,
    signature: Bytes,
}

impl Grant {
    pub fn new(
        wallet: &PrivateKeySigner,
        order: B256,
        secret: [u8; 32],
        contents: Contents,
        to: SealingKey,
    ) -> Option<Self> {
        let envelope = seal(&secret, order, &[to], random()).ok()?.to_bytes().into();
        let mut grant = Self { contents, envelope, signature: Bytes::new() };
        grant.signature = wallet.sign_hash_sync(&grant.hash(order)).ok()?.as_bytes().into();
        Some(grant)
    }

    /// The order's key, if `verifier` granted it.
    pub fn open(&self, verifier: Address, order: B256, sealing: &SealingSecret) -> Option<[u8; 32]> {
        let signature = WalletSignature::from_raw(&self.signature).ok()?;
        signature.recover_address_from_prehash(&self.hash(order)).ok().filter(|it| *it == verifier)?;
        let envelope = Envelope::from_bytes(&self.envelope).ok()?;
        envelope.open(order, &envelope.key_for(order, sealing).ok()?).ok()?.try_into().ok()
    }

    /// As a personal message, which no contract takes for anything else.
    fn hash(&self, order: B256) -> B256 {
        let granted = Digest::of_json(&(order, &self.contents, &self.envelope));
        eip191_hash_message(format!("holdback queue grant v{VERSION} {granted}"))
    }
}

impl Request {
    pub fn signed(&self, key: &SigningKey, verifier: Address, payload: &[u8]) -> Vec<u8> {
        let frame = frame(self, payload);
        [&key.sign(statement(verifier, &frame).as_bytes()).to_bytes()[..], &frame].concat()
    }

    /// With its payload, if the worker that it names signed it.
    pub fn read(signed: &[u8], verifier: Address) -> Option<(Self, &[u8])> {
        let (signature, frame) = signed.split_first_chunk::<SIGNATURE_LENGTH>()?;
        let (request, payload): (Self, _) = unframe(frame)?;
        let is_signed = request.worker.key.signed(statement(verifier, frame).as_bytes(), signature);
        is_signed.then_some((request, payload))
    }
}

fn statement(verifier: Address, frame: &[u8]) -> String {
    format!("holdback queue request v{VERSION} {verifier:x} {}", Digest::of(frame))
}

pub(crate) fn frame(head: &impl Serialize, payload: &[u8]) -> Vec<u8> {
    [&serde_json::to_vec(head).expect("our messages have string keys")[..], b"\n", payload].concat()
}

pub(crate) fn unframe<T: DeserializeOwned>(frame: &[u8]) -> Option<(T, &[u8])> {
    let end = frame.iter().position(|byte| *byte == b'\n')?;
    Some((serde_json::from_slice(&frame[..end]).ok()?, &frame[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_reads_only_as_it_was_signed_and_for_its_verifier() {
        let (key, verifier) = (SigningKey::from_bytes(&[1; 32]), Address::repeat_byte(2));
        let worker = Life { key: WorkerKey::of(&key), id: B256::ZERO };
        let request = Request { worker, order: B256::ZERO, ask: Ask::Put { offset: 3 } };
        let signed = request.signed(&key, verifier, b"two\nlines");
        assert_eq!(Request::read(&signed, verifier).unwrap().1, b"two\nlines");
        assert!(Request::read(&signed, Address::ZERO).is_none());
        assert!(
            Request::read(&request.signed(&SigningKey::from_bytes(&[9; 32]), verifier, b""), verifier)
                .is_none()
        );
        for index in [0, 70, signed.len() - 1] {
            let mut changed = signed.clone();
            changed[index] ^= 1;
            assert!(Request::read(&changed, verifier).is_none());
        }
    }

    #[test]
    fn a_grant_opens_only_for_its_worker_order_and_verifier() {
        let (wallet, order) = (PrivateKeySigner::random(), B256::repeat_byte(1));
        let [sealing, other] = [2, 3].map(|seed| SealingSecret::from_seed([seed; 32]));
        let grant = Grant::new(&wallet, order, [7; 32], Contents::default(), sealing.public()).unwrap();
        assert_eq!(grant.open(wallet.address(), order, &sealing), Some([7; 32]));
        assert_eq!(grant.open(Address::ZERO, order, &sealing), None);
        assert_eq!(grant.open(wallet.address(), B256::ZERO, &sealing), None);
        assert_eq!(grant.open(wallet.address(), order, &other), None);
    }
}
