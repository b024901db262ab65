//! A node's keys, all drawn from one wallet so that there is one thing to back up.
//!
//! The two that others see, for receipts and for sealed work, come in generations. None tells anything of another.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use alloy::primitives::{Address, B256, Bytes, keccak256};
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use alloy::sol_types::SolStruct;
use aws_lc_rs::{hkdf, hmac};
use holdback_protocol::escrow::Deployment;
use holdback_protocol::receipt::{Signature, Signed, SigningKey};
use holdback_protocol::sealed::{Envelope, SealError, SealingKey, SealingSecret, WorkKey};

pub struct Keys {
    /// Signs verdicts, earns the fees and pays the gas.
    pub(crate) wallet: PrivateKeySigner,
    generation: AtomicU32,
}

impl Keys {
    pub fn new(wallet: PrivateKeySigner) -> Self {
        Self { wallet, generation: AtomicU32::new(0) }
    }

    pub(crate) fn generation(&self) -> u32 {
        self.generation.load(Relaxed)
    }

    pub(crate) fn advance_to(&self, generation: u32) {
        self.generation.fetch_max(generation, Relaxed);
    }

    pub fn receipts(&self, generation: u32) -> SigningKey {
        SigningKey::from_bytes(&self.secret(&format!("receipts/{generation}")))
    }

    pub(crate) fn newest_receipts(&self) -> SigningKey {
        self.receipts(self.generation())
    }

    pub(crate) fn sealing_key(&self) -> SealingKey {
        self.sealing(self.generation()).public()
    }

    fn sealing(&self, generation: u32) -> SealingSecret {
        SealingSecret::from_seed(self.secret(&format!("sealing/{generation}")))
    }

    /// A client may have sealed to an earlier key, or to one that another node has taken up a moment before us.
    pub(crate) fn key_of(&self, envelope: &Envelope, id: B256) -> Result<WorkKey, SealError> {
        let (newest, open) =
            (self.generation(), |generation| envelope.key_for(id, &self.sealing(generation)));
        open(newest)
            .or_else(|error| (0..newest).rev().chain([newest + 1]).find_map(|it| open(it).ok()).ok_or(error))
    }

    pub fn verifier(&self) -> Address {
        self.wallet.address()
    }

    /// The same for the same purpose, and unrelated to that of any other.
    pub fn secret(&self, purpose: &str) -> [u8; 32] {
        let root =
            hkdf::Salt::new(hkdf::HKDF_SHA256, b"holdback node keys v1").extract(&self.wallet.to_bytes().0);
        let mut secret = [0; 32];
        let filled =
            root.expand(&[purpose.as_bytes()], hmac::HMAC_SHA256).and_then(|key| key.fill(&mut secret));
        filled.expect("HKDF gives one block");
        secret
    }

    /// Stands for a network address in rows, which are not encrypted and need not say who came from where.
    pub(crate) fn pseudonym(&self, address: IpAddr) -> B256 {
        keccak256([&self.secret("addresses")[..], address.to_string().as_bytes()].concat())
    }

    pub(crate) fn sign<M: SolStruct>(&self, deployment: &Deployment, message: M) -> Signed<M> {
        Signed { signature: Signature::Key(self.sign_hash(deployment.signing_hash(&message))), message }
    }

    pub(crate) fn sign_hash(&self, hash: B256) -> Bytes {
        self.wallet.sign_hash_sync(&hash).expect("a valid key signs any hash").as_bytes().into()
    }
}
