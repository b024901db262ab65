//! C2SP signed notes under Ed25519: text, an empty line, and a line for each signature.
//!
//! The `signed_note` crate would bring a second, older copy of the Ed25519 libraries.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::{Signer, SigningKey};

use super::LogError;
use crate::digest::Digest;
use crate::receipt::IssuerKey;

const ED25519: u8 = 1;
const KEY_ID_BYTES: usize = 4;
const SIGNATURES_MAX: usize = 100;

pub(super) struct Note<'a> {
    /// With its last newline.
    pub text: &'a str,
    /// Each key's name, and its id followed by its signature.
    signatures: Vec<(&'a str, Vec<u8>)>,
}

impl<'a> Note<'a> {
    pub fn read(note: &'a str) -> Result<Self, LogError> {
        if note.chars().any(|character| character < ' ' && character != '\n') {
            return Err(LogError::Malformed("it holds a control character"));
        }
        let end = note.rfind("\n\n").ok_or(LogError::Malformed("the checkpoint has no signature"))?;
        let signature = |line: &'a str| {
            let (name, bytes) = line.strip_prefix("— ")?.strip_suffix('\n')?.split_once(' ')?;
            let is_name = !name.is_empty() && !name.contains(|it: char| it == '+' || it.is_whitespace());
            STANDARD.decode(bytes).ok().filter(|it| is_name && it.len() > KEY_ID_BYTES).map(|it| (name, it))
        };
        let signatures: Option<Vec<_>> = note[end + 2..].split_inclusive('\n').map(signature).collect();
        let signatures = signatures.filter(|all| (1..=SIGNATURES_MAX).contains(&all.len()));
        let signatures =
            signatures.ok_or(LogError::Malformed("the checkpoint's signatures cannot be read"))?;
        Ok(Self { text: &note[..=end], signatures })
    }

    /// Signatures of other keys, such as witnesses', are passed over. Each that claims to be this key's must be.
    pub fn is_signed_by(&self, name: &str, key: IssuerKey) -> bool {
        let id = key_id(name, key);
        let own = self.signatures.iter().filter(|(signer, _)| *signer == name);
        let mut own = own.filter_map(|(_, bytes)| bytes.strip_prefix(&id)).peekable();
        own.peek().is_some() && own.all(|signature| key.signed(self.text.as_bytes(), signature))
    }
}

pub(super) fn signature_line(text: &str, name: &str, key: &SigningKey) -> String {
    let signature = [&key_id(name, IssuerKey::of(key))[..], &key.sign(text.as_bytes()).to_bytes()].concat();
    format!("— {name} {}\n", STANDARD.encode(signature))
}

/// The key in the form that other programs for signed notes take.
pub(super) fn verifier_key(name: &str, key: IssuerKey) -> String {
    let id = alloy_primitives::hex::encode(key_id(name, key));
    format!("{name}+{id}+{}", STANDARD.encode([&[ED25519][..], &key.0].concat()))
}

fn key_id(name: &str, key: IssuerKey) -> [u8; KEY_ID_BYTES] {
    let digest = Digest::of(&[name.as_bytes(), &[b'\n', ED25519], &key.0].concat());
    std::array::from_fn(|index| digest.0[index])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_vector_of_the_specification_holds() {
        let (name, key) = ("example.com/foo", "AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k");
        let signature =
            "Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=";
        let public = IssuerKey(STANDARD.decode(key).unwrap()[1..].try_into().unwrap());
        assert_eq!(verifier_key(name, public), format!("{name}+530d903a+{key}"));

        let note = format!("This is an example message.\n\n— {name} {signature}\n");
        assert!(Note::read(&note).unwrap().is_signed_by(name, public));
        assert!(!Note::read(&note.replace("an ", "no ")).unwrap().is_signed_by(name, public));
    }
}
