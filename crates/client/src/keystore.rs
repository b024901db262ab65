//! Keystore files: written whole or not at all, and checked before the library that decrypts them sees them.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use alloy::primitives::{Address, hex};
use alloy::signers::local::{LocalSignerError, PrivateKeySigner};
use holdback_protocol::text::to_utf8_bytes;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

const FILE_BYTES_MAX: u64 = 64 << 10;
/// scrypt's `n * r * p`, of which each unit may take 128 bytes of memory. geth's own is a quarter of this.
const SCRYPT_COST_MAX: u64 = 1 << 23;
const PBKDF2_ROUNDS_MAX: u64 = 10_000_000;
/// The library wants an id, and does not use it.
const NO_ID: &str = "00000000-0000-0000-0000-000000000000";

/// Why a keystore could not be opened or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WalletError {
    #[error("There is no wallet at {}", .0.display())]
    Missing(PathBuf),
    #[error("{} exists, and a wallet never replaces a file", .0.display())]
    Exists(PathBuf),
    #[error("The password does not open {}", .0.display())]
    WrongPassword(PathBuf),
    #[error("{} is not a usable keystore: {problem}", .path.display())]
    Malformed { path: PathBuf, problem: String },
    #[error("Could not use {}: {cause}", .path.display())]
    File { path: PathBuf, cause: io::Error },
}

pub(crate) fn write(path: &Path, password: &[u8], key: &PrivateKeySigner) -> Result<(), WalletError> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let staged = stage(folder, password, key).map_err(|cause| file_error(path, cause))?;
    staged.persist_noclobber(path).map_err(|refused| match refused.error.kind() {
        ErrorKind::AlreadyExists => WalletError::Exists(path.into()),
        _ => file_error(path, refused.error),
    })?;
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(|cause| file_error(path, cause))
}

/// The whole keystore under a temporary name, with mode 0600.
fn stage(folder: &Path, password: &[u8], key: &PrivateKeySigner) -> io::Result<NamedTempFile> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let staged = NamedTempFile::new_in(folder)?;
    let name = staged.path().file_name().and_then(|name| name.to_str());
    PrivateKeySigner::encrypt_keystore(folder, &mut rand::thread_rng(), key.to_bytes(), password, name)
        .map_err(io::Error::other)?;
    let mut keystore: Value = serde_json::from_slice(&fs::read(staged.path())?)?;
    // geth lists only keystores that state their address.
    keystore["address"] = hex::encode(key.address()).into();
    fs::write(staged.path(), format!("{keystore}\n"))?;
    staged.as_file().sync_all()?;
    Ok(staged)
}

pub(crate) fn read(path: &Path, password: &[u8]) -> Result<PrivateKeySigner, WalletError> {
    let keystore = parse(path)?;
    // ethers and MyEtherWallet write the capital.
    let crypto = keystore.get("crypto").unwrap_or(&keystore["Crypto"]);
    check(&keystore, crypto).map_err(|problem| malformed(path, problem))?;
    // The library reads only files, and only one spelling. The copy is as encrypted as the original.
    let copy = || -> io::Result<NamedTempFile> {
        let mut copy = NamedTempFile::new().or_else(|_| NamedTempFile::new_in(path.with_file_name("")))?;
        copy.write_all(json!({ "version": 3, "id": NO_ID, "crypto": crypto }).to_string().as_bytes())?;
        Ok(copy)
    };
    let copy = copy().map_err(|cause| file_error(&std::env::temp_dir(), cause))?;
    let key = PrivateKeySigner::decrypt_keystore(copy.path(), password).map_err(|error| match error {
        // alloy does not export the library's error type.
        LocalSignerError::EthKeystoreError(error) if format!("{error:?}") == "MacMismatch" => {
            WalletError::WrongPassword(path.into())
        }
        error => malformed(path, error.to_string()),
    })?;
    // The MAC does not cover the IV, so a damaged one gives another key without a word.
    match address_in(&keystore) {
        Some(stated) if stated != key.address() => {
            Err(malformed(path, format!("it states the address {stated}, but holds the key of another")))
        }
        _ => Ok(key),
    }
}

pub(crate) fn stated_address(path: &Path) -> Result<Option<Address>, WalletError> {
    parse(path).map(|keystore| address_in(&keystore))
}

fn address_in(keystore: &Value) -> Option<Address> {
    keystore["address"].as_str()?.parse().ok()
}

fn parse(path: &Path) -> Result<Value, WalletError> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(FILE_BYTES_MAX).read_to_end(&mut bytes)).map_err(|cause| {
        match cause.kind() {
            ErrorKind::NotFound => WalletError::Missing(path.into()),
            _ => file_error(path, cause),
        }
    })?;
    serde_json::from_slice(&to_utf8_bytes(&bytes))
        .map_err(|_| malformed(path, format!("it is not JSON of at most {} KiB", FILE_BYTES_MAX >> 10)))
}

/// Refuses what would make the library panic, exhaust the machine, or give a wrong key.
fn check(keystore: &Value, crypto: &Value) -> Result<(), &'static str> {
    let kdf = &crypto["kdfparams"];
    let number = |name: &str| kdf[name].as_u64().unwrap_or(0);
    let is_scrypt = crypto["kdf"] == "scrypt" && kdf.get("c").is_none();
    let is_pbkdf2 = crypto["kdf"] == "pbkdf2" && kdf["prf"] == "hmac-sha256" && kdf.get("n").is_none();
    let scrypt_cost = number("n").saturating_mul(number("r")).saturating_mul(number("p"));
    let is_scrypt_sound =
        number("n") > 1 && number("n").is_power_of_two() && (1..=SCRYPT_COST_MAX).contains(&scrypt_cost);
    let rules = [
        (keystore["version"] == 3 && crypto.is_object(), "it is not Web3 Secret Storage, version 3"),
        (crypto["cipher"] == "aes-128-ctr", "its cipher is not aes-128-ctr"),
        (crypto["cipherparams"]["iv"].as_str().is_some_and(|iv| iv.len() == 32), "its IV is not 16 bytes"),
        (is_scrypt || is_pbkdf2, "its key derivation is neither scrypt nor PBKDF2 with SHA-256"),
        ((32..=64).contains(&number("dklen")), "its `dklen` is not from 32 to 64"),
        (!is_scrypt || is_scrypt_sound, "scrypt's `n` must be a power of two, and n * r * p at most 2^23"),
        (
            !is_pbkdf2 || (1..=PBKDF2_ROUNDS_MAX).contains(&number("c")),
            "PBKDF2 may have at most 10 million rounds",
        ),
    ];
    rules.into_iter().try_for_each(|(holds, problem)| if holds { Ok(()) } else { Err(problem) })
}

fn malformed(path: &Path, problem: impl Into<String>) -> WalletError {
    WalletError::Malformed { path: path.into(), problem: problem.into() }
}

fn file_error(path: &Path, cause: io::Error) -> WalletError {
    WalletError::File { path: path.into(), cause }
}
