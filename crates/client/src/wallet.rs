//! A key in this process.

use std::fmt;
use std::path::Path;

use alloy::primitives::{Address, B256};
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use sha2::{Digest, Sha256};

use crate::keystore::{self, WalletError};
use crate::{Signer, Signing};

/// Changing it would lock buyers out of work that they have paid for.
const DELIVERY_LABEL: &[u8] = b"holdback v1 delivery seed";

/// A secp256k1 key, and the account that it signs for. On disk it is a Web3 Secret Storage (version 3) keystore.
#[derive(Clone)]
pub struct Wallet {
    key: PrivateKeySigner,
    account: Address,
}

impl Wallet {
    /// A new key that is kept nowhere.
    pub fn random() -> Self {
        PrivateKeySigner::random().into()
    }

    /// Makes a key and saves it as [`Wallet::import`] does.
    pub fn create(path: impl AsRef<Path>, password: impl AsRef<[u8]>) -> Result<Self, WalletError> {
        Self::import(path, password, PrivateKeySigner::random())
    }

    /// Saves a key in a file that only its owner can read. It never replaces a file.
    pub fn import(
        path: impl AsRef<Path>,
        password: impl AsRef<[u8]>,
        key: PrivateKeySigner,
    ) -> Result<Self, WalletError> {
        keystore::write(path.as_ref(), password.as_ref(), &key)?;
        Ok(key.into())
    }

    /// Decrypts a keystore, also one that another program wrote.
    pub fn open(path: impl AsRef<Path>, password: impl AsRef<[u8]>) -> Result<Self, WalletError> {
        keystore::read(path.as_ref(), password.as_ref()).map(Self::from)
    }

    /// The address that a keystore gives in the clear, if it does. Only opening it proves that its key has that address.
    pub fn stated_address(path: impl AsRef<Path>) -> Result<Option<Address>, WalletError> {
        keystore::stated_address(path.as_ref())
    }

    /// Acts for an ERC-1271 smart account that accepts this key's plain signatures.
    pub fn acting_for(self, account: Address) -> Self {
        Self { account, ..self }
    }

    /// The key's own address, or the smart account's that it acts for.
    pub fn address(&self) -> Address {
        self.account
    }

    /// The key itself, for sending transactions.
    pub fn signer(&self) -> PrivateKeySigner {
        self.key.clone()
    }
}

impl From<PrivateKeySigner> for Wallet {
    fn from(key: PrivateKeySigner) -> Self {
        Self { account: key.address(), key }
    }
}

impl Signer for Wallet {
    fn address(&self) -> Address {
        self.account
    }

    fn sign(&self, hash: B256) -> Signing<'_> {
        Box::pin(async move { Ok(self.key.sign_hash_sync(&hash)?.as_bytes().into()) })
    }

    fn delivery_seed(&self, job_id: B256) -> [u8; 32] {
        let keyed = Sha256::new().chain_update(DELIVERY_LABEL).chain_update(self.key.to_bytes());
        keyed.chain_update(job_id).finalize().into()
    }
}

impl fmt::Debug for Wallet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Wallet({})", self.account)
    }
}
