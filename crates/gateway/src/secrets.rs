//! Masks secrets in what comes back. A mask is as long as its secret, so lengths and JSON stay right.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use bytes::Bytes;
use memchr::memmem::Finder;
use url::{Url, form_urlencoded};

/// Shorter ones are the placeholders that local servers take, and masking them would damage ordinary text.
const SECRET_BYTES_MIN: usize = 8;
/// Shorter parts of a URL are words, such as `ethereum`.
const URL_SECRET_BYTES_MIN: usize = 16;

#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<[Finder<'static>]>);

impl Secrets {
    /// Each value is masked as it is, and as servers echo it: escaped for JSON or a URL, or in base64.
    pub fn of(values: impl IntoIterator<Item = String>) -> Self {
        let mut secrets = Vec::new();
        for value in values {
            let (scheme, token) = value.split_once(' ').unwrap_or(("", &value));
            let token = if token.len() < SECRET_BYTES_MIN && scheme != "Bearer" { &value } else { token };
            secrets.push(token.to_owned());
            if let Some(pair) = STANDARD.decode(token).ok().filter(|_| scheme.eq_ignore_ascii_case("basic")) {
                secrets.extend(String::from_utf8_lossy(&pair).split(':').map(str::to_owned));
            }
        }
        let spellings = secrets.iter().filter(|secret| secret.len() >= SECRET_BYTES_MIN).flat_map(|secret| {
            let json = secret.replace('\\', "\\\\").replace('"', "\\\"");
            let in_url = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            [secret.clone(), json.replace('/', "\\/"), json, in_url, STANDARD_NO_PAD.encode(secret)]
        });
        let distinct: BTreeSet<String> = spellings.collect();
        Self(distinct.iter().map(|spelling| Finder::new(spelling).into_owned()).collect())
    }

    pub fn together<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        Self(all.into_iter().flat_map(|secrets| secrets.0.iter().cloned()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn mask(&self, bytes: &mut [u8]) {
        // All are found first, since one secret may overlap another.
        let found =
            self.0.iter().flat_map(|secret| secret.find_iter(bytes).map(|at| at..at + secret.needle().len()));
        for range in found.collect::<Vec<_>>() {
            bytes[range].fill(b'*');
        }
    }

    pub fn masked(&self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        self.mask(&mut bytes);
        bytes
    }
}

/// What in an upstream's URL may be a secret. The path of a node's URL often is.
pub(crate) fn in_url(url: &Url, path_too: bool) -> Vec<String> {
    let path = url.path().split('/').filter(|_| path_too).map(str::to_owned);
    let query =
        url.query_pairs().filter(|(name, _)| name != "api-version").map(|(_, value)| value.into_owned());
    let mut found: Vec<_> = path.chain(query).filter(|part| part.len() >= URL_SECRET_BYTES_MIN).collect();
    if !url.username().is_empty() || url.password().is_some() {
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        // Only percent signs are decoded in this part of a URL.
        let escaped = pair.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
        let decoded: String = form_urlencoded::parse(escaped.as_bytes()).map(|(text, _)| text).collect();
        found.push(format!("Basic {}", STANDARD.encode(decoded)));
    }
    found
}

/// Masks a body that comes in pieces.
pub(crate) struct Masker {
    secrets: Secrets,
    tail: Vec<u8>,
}

impl Masker {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, tail: Vec::new() }
    }

    /// Keeps back an end that a secret could continue. What is kept does not depend on how much of a secret it matches:
    /// an agent that can have its guesses echoed would learn the secret from that, letter by letter.
    pub fn pass(&mut self, piece: Bytes) -> Bytes {
        let needles = || self.secrets.0.iter().map(Finder::needle);
        let Some(longest) = needles().map(<[u8]>::len).max() else { return piece };
        let mut bytes = std::mem::take(&mut self.tail);
        bytes.extend_from_slice(&piece);
        self.secrets.mask(&mut bytes);
        let ends_all = |byte: &u8| b"\n\r}]".contains(byte) && !needles().any(|needle| needle.contains(byte));
        let kept = bytes.iter().rev().take(longest - 1).take_while(|byte| !ends_all(byte)).count();
        self.tail = bytes.split_off(bytes.len() - kept);
        bytes.into()
    }

    /// For a body that has come whole. The end of one that was cut off may be most of a secret.
    pub fn rest(&mut self) -> Bytes {
        std::mem::take(&mut self.tail).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_a_secret_however_the_body_is_cut() {
        let body = b"a sk-abc/defgh\n{\"b\":\"sk-abc\\/defgh\"} sk-abc%2Fdefgh sk-abc";
        let masked = b"a ************\n{\"b\":\"*************\"} ************** sk-abc";
        for size in 1..=body.len() {
            let mut masker = Masker::new(Secrets::of(["Bearer sk-abc/defgh".to_owned()]));
            let mut passed: Vec<u8> =
                body.chunks(size).flat_map(|it| masker.pass(it.to_vec().into())).collect();
            passed.extend(masker.rest());
            assert_eq!(passed, masked, "{size}");
        }
    }

    #[test]
    fn a_right_guess_is_kept_back_no_longer_than_a_wrong_one() {
        let passed =
            |guess: &'static str| Masker::new(Secrets::of(["sk-abcdefgh".into()])).pass(guess.into());
        assert_eq!(passed("line\nsk-a"), passed("line\nsk-z"));
        assert_eq!(passed("data: sk-a\n\n"), "data: sk-a\n\n");
    }
}
