//! The parties' EIP-712 signatures, and the key that signs envelopes.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::{Address, B256, Bytes, hex};
use alloy_sol_types::sol;
use ed25519_dalek::{SigningKey, VerifyingKey};
use secp256k1::Message;
use secp256k1::ecdsa::{RecoverableSignature, RecoveryId};
use serde::{Deserialize, Serialize};

use crate::text::serde_as_text;

sol! {
    /// Signed by a verifier in the escrow's domain, to let an Ed25519 key issue its receipts. Without it, anyone
    /// could wrap the parties' true signatures in a false settlement.
    #[derive(Debug)]
    struct ReceiptKey {
        bytes32 ed25519;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signature {
    /// ECDSA by the address's own key: `r`, `s` and `v`.
    Key(Bytes),
    /// Whatever the account's ERC-1271 code accepts.
    SmartAccount(Bytes),
    /// No bytes: the party sent the transaction itself.
    Sent,
}

impl Signature {
    /// Tells the kinds apart as the escrow does: by trying the key first.
    pub fn by(signer: Address, hash: B256, bytes: Bytes) -> Self {
        if is_by_key(signer, hash, &bytes) {
            Self::Key(bytes)
        } else if bytes.is_empty() {
            Self::Sent
        } else {
            Self::SmartAccount(bytes)
        }
    }

    pub fn bytes(&self) -> &Bytes {
        static NONE: Bytes = Bytes::new();
        match self {
            Self::Key(bytes) | Self::SmartAccount(bytes) => bytes,
            Self::Sent => &NONE,
        }
    }
}

/// A message that its party sent to the escrow unsigned. It stands only if the escrow logged the message's hash in
/// the transaction that the receipt gives for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SentMessage {
    pub role: Role,
    pub account: Address,
    /// What was sent, for people: `the approval`.
    pub subject: &'static str,
}

/// Whether the address's own key signed, which needs no chain to tell.
pub(crate) fn is_by_key(signer: Address, hash: B256, signature: &[u8]) -> bool {
    recover(hash, signature) == Some(signer)
}

/// The address that signed `hash`, under the escrow's rules: 65 bytes, `v` of 27 or 28, and the low `s`.
fn recover(hash: B256, signature: &[u8]) -> Option<Address> {
    let (compact, id) = match signature.split_first_chunk::<64>()? {
        (compact, [27]) => (compact, RecoveryId::Zero),
        (compact, [28]) => (compact, RecoveryId::One),
        _ => return None,
    };
    let signature = RecoverableSignature::from_compact(compact, id).ok()?;
    let mut low = signature.to_standard();
    low.normalize_s();
    if low != signature.to_standard() {
        return None;
    }
    let key = signature.recover_ecdsa(Message::from_digest(hash.0)).ok()?;
    Some(Address::from_raw_public_key(&key.serialize_uncompressed()[1..]))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Buyer,
    Provider,
    Verifier,
    /// A member of the arbiter's panel.
    Arbiter,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Buyer => "buyer",
            Self::Provider => "provider",
            Self::Verifier => "verifier",
            Self::Arbiter => "arbiter",
        })
    }
}

/// A signature that stands only if `account.isValidSignature(hash, signature)` says so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccountSignature {
    pub role: Role,
    pub account: Address,
    /// What was signed, for people: `the verdict`.
    pub subject: &'static str,
    pub hash: B256,
    pub signature: Bytes,
    /// The block in which the escrow relied on it, or else the settlement's. Accounts change their keys.
    pub block: u64,
}

/// An Ed25519 public key, written as 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IssuerKey(pub [u8; 32]);

impl IssuerKey {
    pub fn of(key: &SigningKey) -> Self {
        Self(key.verifying_key().to_bytes())
    }

    pub fn signed(self, message: &[u8], signature: &[u8]) -> bool {
        let signature = ed25519_dalek::Signature::from_slice(signature);
        signature.and_then(|it| VerifyingKey::from_bytes(&self.0)?.verify_strict(message, &it)).is_ok()
    }

    /// What a verifier signs to let this key issue its receipts.
    pub fn endorsement(self) -> ReceiptKey {
        ReceiptKey { ed25519: self.0.into() }
    }
}

impl fmt::Display for IssuerKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&hex::encode(self.0))
    }
}

impl FromStr for IssuerKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes)
            .map_err(|_| "a key id is an Ed25519 public key in 64 hex digits")?;
        Ok(Self(bytes))
    }
}

serde_as_text!(IssuerKey);
