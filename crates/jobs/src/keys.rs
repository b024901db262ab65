//! A node's keys, all drawn from one wallet so that there is one thing to back up.

use alloy::primitives::{Address, B256, Bytes};
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use alloy::sol_types::SolStruct;
use aws_lc_rs::{hkdf, hmac};
use holdback_protocol::escrow::Deployment;
use holdback_protocol::receipt::{Signature, Signed, SigningKey};
use holdback_protocol::sealed::SealingSecret;

pub struct Keys {
    /// Signs verdicts, earns the fees and pays the gas.
    pub(crate) wallet: PrivateKeySigner,
    pub(crate) receipts: SigningKey,
    pub(crate) sealing: SealingSecret,
}

impl Keys {
    pub fn new(wallet: PrivateKeySigner) -> Self {
        let receipts = SigningKey::from_bytes(&derive(&wallet, "receipts"));
        Self { receipts, sealing: SealingSecret::from_seed(derive(&wallet, "sealing")), wallet }
    }

    pub fn verifier(&self) -> Address {
        self.wallet.address()
    }

    /// The same for the same purpose, and unrelated to that of any other.
    pub fn secret(&self, purpose: &str) -> [u8; 32] {
        derive(&self.wallet, purpose)
    }

    pub(crate) fn sign<M: SolStruct>(&self, deployment: &Deployment, message: M) -> Signed<M> {
        Signed { signature: Signature::Key(self.sign_hash(deployment.signing_hash(&message))), message }
    }

    pub(crate) fn sign_hash(&self, hash: B256) -> Bytes {
        self.wallet.sign_hash_sync(&hash).expect("a valid key signs any hash").as_bytes().into()
    }
}

fn derive(wallet: &PrivateKeySigner, purpose: &str) -> [u8; 32] {
    let root = hkdf::Salt::new(hkdf::HKDF_SHA256, b"holdback node keys v1").extract(&wallet.to_bytes().0);
    let mut secret = [0; 32];
    let filled = root.expand(&[purpose.as_bytes()], hmac::HMAC_SHA256).and_then(|key| key.fill(&mut secret));
    filled.expect("HKDF gives one block");
    secret
}
