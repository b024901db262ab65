//! SHA-256 digests of bytes and of values in RFC 8785 form.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::hex;
use serde::Serialize;
use sha2::{Digest as _, Sha256};

use crate::text::serde_as_text;

/// A SHA-256 digest, written `sha256:` and 64 lower-case hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The digest of a value's [`canonical_json`].
    pub fn of_json(value: &impl Serialize) -> Self {
        Self::of(&crate::canonical::to_vec(value).unwrap_or_else(|| canonical_json(value)))
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0)
    }
}

/// A value in RFC 8785 form.
///
/// # Panics
/// On a map whose keys are not strings, or a float that is not finite. No format of ours has either.
pub fn canonical_json(value: &impl Serialize) -> Vec<u8> {
    serde_json_canonicalizer::to_vec(value).expect("our formats have string keys and no floats")
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sha256:{}", self.hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl FromStr for Digest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 32];
        text.strip_prefix("sha256:")
            .filter(|digits| digits.len() == 64 && !digits.bytes().any(|digit| digit.is_ascii_uppercase()))
            .and_then(|digits| hex::decode_to_slice(digits, &mut bytes).ok())
            .ok_or("a digest is `sha256:` and 64 lower-case hex digits")?;
        Ok(Self(bytes))
    }
}

serde_as_text!(Digest);
