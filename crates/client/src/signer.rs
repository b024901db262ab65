//! Whoever signs for an account.

use std::pin::Pin;

use alloy::primitives::{Address, B256, Bytes};

use crate::Error;

/// A signature on its way, or why there is none.
pub type Signing<'a> =
    Pin<Box<dyn Future<Output = Result<Bytes, Box<dyn std::error::Error + Send + Sync>>> + Send + 'a>>;

/// A [`Wallet`](crate::Wallet), or your own: a key in another process, or a smart account that wraps its hashes.
pub trait Signer: Send + Sync + 'static {
    /// The account that the signatures speak for.
    fn address(&self) -> Address;

    /// Signs an EIP-712 hash: 65 bytes (`r`, `s`, and `v` as 27 or 28), or what the account's ERC-1271 code accepts.
    fn sign(&self, hash: B256) -> Signing<'_>;

    /// The seed of the key that opens this job's paid work. It must be secret, and the same whenever it is asked for.
    fn delivery_seed(&self, job_id: B256) -> [u8; 32];
}

impl dyn Signer {
    pub(crate) async fn signature(&self, hash: B256) -> Result<Bytes, Error> {
        self.sign(hash).await.map_err(Error::Signer)
    }
}
