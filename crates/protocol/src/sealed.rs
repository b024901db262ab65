//! Work that only its recipients can read: one content key, wrapped to each of them by HPKE (RFC 9180).
//!
//! `docs/delivery.md` describes the format. Randomness is an argument, and is hashed with everything that it
//! protects, so a value that is given twice never encrypts two messages under one key.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::{B256, hex};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{ChaCha20Poly1305, KeyInit, Nonce};
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256 as X25519;
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::SeedableRng;
use sha2::{Digest as _, Sha256};

use crate::text::serde_as_text;

pub const WORK_BYTES_MAX: usize = 32 << 20;
const RECIPIENTS_MAX: usize = 16;
pub const ENVELOPE_BYTES_MAX: usize = header_bytes(RECIPIENTS_MAX) + WORK_BYTES_MAX + TAG_BYTES;
/// HPKE's encapsulated key, then the encrypted content key.
pub const WRAPPED_KEY_BYTES: usize = KEY_BYTES + KEY_BYTES + TAG_BYTES;

const MAGIC: &[u8; 8] = b"holdback";
const VERSION: u8 = 1;
const KEY_BYTES: usize = 32;
const TAG_BYTES: usize = 16;
const COUNT_AT: usize = MAGIC.len() + 1;
const COMMITMENT_AT: usize = COUNT_AT + 1;
const SLOTS_AT: usize = COMMITMENT_AT + 32;
/// A recipient's public key, then the content key wrapped to it.
const SLOT_BYTES: usize = KEY_BYTES + WRAPPED_KEY_BYTES;

/// Each is followed by the job's id, so nothing that was made for one purpose or job opens for another.
const FOR_GRADING: &[u8] = b"holdback v1 key for grading";
const FOR_BUYER: &[u8] = b"holdback v1 key for the buyer";
const FOR_COMPANION: &[u8] = b"holdback v1 key for what comes with the work";
const FOR_COMMITMENT: &[u8] = b"holdback v1 key commitment";

const fn header_bytes(recipients: usize) -> usize {
    SLOTS_AT + recipients * SLOT_BYTES
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SealError {
    #[error("sealed work may be at most {} MiB", WORK_BYTES_MAX >> 20)]
    TooLarge,
    #[error("work is sealed to between 1 and {RECIPIENTS_MAX} keys")]
    Recipients,
    #[error("{0} is not a usable X25519 key")]
    UnusableKey(SealingKey),
    #[error("this is not sealed work, or it was cut short")]
    Malformed,
    #[error("the work is sealed in format version {0}, and this program reads version {VERSION}")]
    Version(u8),
    #[error("the work was not sealed to the key {0}")]
    NotARecipient(SealingKey),
    #[error("the wrapped key is for another job or another recipient, or is damaged")]
    WrappedKey,
    #[error("the key is not that of this sealed work: it is for another job or attempt")]
    WrongKey,
    #[error("the sealed work is damaged")]
    Damaged,
}

/// An X25519 private key.
#[derive(Clone)]
pub struct SealingSecret {
    private: <X25519 as Kem>::PrivateKey,
    public: SealingKey,
}

impl SealingSecret {
    /// RFC 9180's `DeriveKeyPair`.
    pub fn from_seed(seed: [u8; 32]) -> Self {
        let (private, public) = X25519::derive_keypair(&seed);
        Self { private, public: SealingKey(public.to_bytes().into()) }
    }

    pub fn public(&self) -> SealingKey {
        self.public
    }
}

impl fmt::Debug for SealingSecret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "SealingSecret(of {})", self.public)
    }
}

/// An X25519 public key, written as `0x` and 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SealingKey(pub [u8; 32]);

impl SealingKey {
    /// Whether anything can be sealed to it. With a point of low order, every shared secret would be zero.
    pub fn is_usable(&self) -> bool {
        WorkKey([0; KEY_BYTES]).wrap(B256::ZERO, self, [0; 32]).is_ok()
    }
}

impl fmt::Display for SealingKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&hex::encode_prefixed(self.0))
    }
}

impl fmt::Debug for SealingKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl FromStr for SealingKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = text.starts_with("0x").then(|| hex::decode_to_array(text).ok()).flatten();
        bytes.map(Self).ok_or("a sealing key is `0x` and 64 hex digits")
    }
}

serde_as_text!(SealingKey);

/// The key that encrypts one submission.
#[derive(Clone)]
pub struct WorkKey([u8; KEY_BYTES]);

impl WorkKey {
    /// The key as a PASS carries it to the buyer.
    pub fn wrap(&self, job_id: B256, to: &SealingKey, random: [u8; 32]) -> Result<Vec<u8>, SealError> {
        self.wrap_for(FOR_BUYER, job_id, to, random)
    }

    pub fn unwrap(wrapped: &[u8], job_id: B256, secret: &SealingSecret) -> Result<Self, SealError> {
        Self::unwrap_for(FOR_BUYER, wrapped, job_id, secret).ok_or(SealError::WrappedKey)
    }

    /// What is sealed to this opens for exactly those who can read the work.
    pub(crate) fn companion(&self) -> SealingSecret {
        SealingSecret::from_seed(sha256(&[FOR_COMPANION, &self.0]))
    }

    fn wrap_for(
        &self,
        purpose: &[u8],
        job_id: B256,
        to: &SealingKey,
        random: [u8; 32],
    ) -> Result<Vec<u8>, SealError> {
        let (info, unusable) = ([purpose, &job_id[..]].concat(), |_| SealError::UnusableKey(*to));
        let recipient = <X25519 as Kem>::PublicKey::from_bytes(&to.0).map_err(unusable)?;
        let mut randomness = ChaCha20Rng::from_seed(sha256(&[&info, &random, &self.0, &to.0]));
        let (encapsulated, encrypted) = hpke::single_shot_seal_with_rng::<
            hpke::aead::ChaCha20Poly1305,
            HkdfSha256,
            X25519,
        >(
            &OpModeS::Base, &recipient, &info, &self.0, &[], &mut randomness
        )
        .map_err(unusable)?;
        Ok([&encapsulated.to_bytes()[..], &encrypted].concat())
    }

    fn unwrap_for(purpose: &[u8], wrapped: &[u8], job_id: B256, secret: &SealingSecret) -> Option<Self> {
        let (encapsulated, encrypted) = wrapped.split_at_checked(KEY_BYTES)?;
        let key = hpke::single_shot_open::<hpke::aead::ChaCha20Poly1305, HkdfSha256, X25519>(
            &OpModeR::Base,
            &secret.private,
            &<X25519 as Kem>::EncappedKey::from_bytes(encapsulated).ok()?,
            &[purpose, &job_id[..]].concat(),
            encrypted,
            &[],
        );
        key.ok()?.try_into().ok().map(Self)
    }

    /// Poly1305 alone would let one ciphertext open under two keys, as other work for each recipient.
    fn commitment(&self, job_id: B256) -> [u8; 32] {
        sha256(&[FOR_COMMITMENT, &job_id[..], &self.0])
    }

    fn cipher(&self) -> ChaCha20Poly1305 {
        ChaCha20Poly1305::new(&self.0.into())
    }
}

impl fmt::Debug for WorkKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("WorkKey(..)")
    }
}

/// Sealed work. Anyone may hold it: it shows only its recipients' public keys and the work's length.
#[derive(Clone, PartialEq, Eq)]
pub struct Envelope {
    header: Vec<u8>,
    ciphertext: Vec<u8>,
}

/// Encrypts one submission of a job so that each of `recipients` can read it.
pub fn seal(
    work: &[u8],
    job_id: B256,
    recipients: &[SealingKey],
    random: [u8; 32],
) -> Result<Envelope, SealError> {
    seal_with_key(work, job_id, recipients, random).map(|(envelope, _)| envelope)
}

/// [`seal`], for a sender who has more to seal to whoever can read the work.
pub fn seal_with_key(
    work: &[u8],
    job_id: B256,
    recipients: &[SealingKey],
    random: [u8; 32],
) -> Result<(Envelope, WorkKey), SealError> {
    if work.len() > WORK_BYTES_MAX {
        return Err(SealError::TooLarge);
    } else if !(1..=RECIPIENTS_MAX).contains(&recipients.len()) {
        return Err(SealError::Recipients);
    }
    let keys: Vec<u8> = recipients.iter().flat_map(|recipient| recipient.0).collect();
    let key = WorkKey(sha256(&[&random, &job_id[..], &sha256(&[&keys]), work]));
    let mut header = [&MAGIC[..], &[VERSION, recipients.len() as u8], &key.commitment(job_id)].concat();
    for recipient in recipients {
        header.extend(recipient.0);
        header.extend(key.wrap_for(FOR_GRADING, job_id, recipient, random)?);
    }
    // The key encrypts nothing else, so the nonce may be fixed.
    let ciphertext = key.cipher().encrypt(&Nonce::default(), Payload { msg: work, aad: &header });
    Ok((Envelope { ciphertext: ciphertext.map_err(|_| SealError::TooLarge)?, header }, key))
}

impl Envelope {
    pub fn to_bytes(&self) -> Vec<u8> {
        [&self.header[..], &self.ciphertext].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SealError> {
        let recipients = match bytes.strip_prefix(MAGIC) {
            Some([VERSION, count, ..]) => usize::from(*count),
            Some([version, _, ..]) => return Err(SealError::Version(*version)),
            _ => return Err(SealError::Malformed),
        };
        if !(1..=RECIPIENTS_MAX).contains(&recipients) {
            return Err(SealError::Recipients);
        }
        let (header, ciphertext) =
            bytes.split_at_checked(header_bytes(recipients)).ok_or(SealError::Malformed)?;
        match ciphertext.len().checked_sub(TAG_BYTES) {
            None => Err(SealError::Malformed),
            Some(length) if length > WORK_BYTES_MAX => Err(SealError::TooLarge),
            Some(_) => Ok(Self { header: header.to_vec(), ciphertext: ciphertext.to_vec() }),
        }
    }

    /// The content key, for one of the recipients.
    pub fn key_for(&self, job_id: B256, secret: &SealingSecret) -> Result<WorkKey, SealError> {
        let mut slots = self.header[SLOTS_AT..].chunks_exact(SLOT_BYTES);
        let wrapped = slots.find_map(|slot| slot.strip_prefix(&secret.public.0));
        let wrapped = wrapped.ok_or(SealError::NotARecipient(secret.public))?;
        WorkKey::unwrap_for(FOR_GRADING, wrapped, job_id, secret).ok_or(SealError::WrappedKey)
    }

    /// The work. Whether it is what the provider signed for is for the caller to check.
    pub fn open(&self, job_id: B256, key: &WorkKey) -> Result<Vec<u8>, SealError> {
        if self.header[COMMITMENT_AT..SLOTS_AT] != key.commitment(job_id) {
            return Err(SealError::WrongKey);
        }
        let sealed = Payload { msg: &self.ciphertext, aad: &self.header };
        key.cipher().decrypt(&Nonce::default(), sealed).map_err(|_| SealError::Damaged)
    }
}

impl fmt::Debug for Envelope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Envelope({} bytes)", self.header.len() + self.ciphertext.len())
    }
}

fn sha256(parts: &[&[u8]]) -> [u8; 32] {
    parts.iter().fold(Sha256::new(), |hasher, part| hasher.chain_update(part)).finalize().into()
}
