//! An Ed25519 key that signs for this machine, and moves no money.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use alloy::hex;
use anyhow::Context;
use holdback_jobs::random_bytes;
use holdback_protocol::receipt::SigningKey;
use holdback_protocol::text::to_utf8_bytes;

use super::{SECRET_BYTES_MAX, home};
use crate::terminal::hinted;
use crate::written;

const FORMAT: &str = "holdback-key/v1 ";

/// The key that signs this user's runs.
pub fn recorder_key() -> anyhow::Result<SigningKey> {
    key_in(&home()?.join("recorder.key"), "HOLDBACK_HOME")
}

/// The first use makes it. `setting` is what moves the file.
pub fn key_in(file: &Path, setting: &str) -> anyhow::Result<SigningKey> {
    let folder = file.parent().unwrap_or(file);
    let make = || -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(draft, "{FORMAT}{}", hex::encode(random_bytes()))
            .and_then(|()| draft.as_file().sync_all())?;
        // Of two first uses, one wins, and both have its key.
        draft
            .persist_noclobber(file)
            .map(drop)
            .or_else(|lost| if file.exists() { Ok(()) } else { Err(lost.error) })
    };
    let read =
        if file.exists() { Ok(()) } else { make() }.and_then(|()| written::start_of(file, SECRET_BYTES_MAX));
    let text = read.with_context(|| format!("Could not use {}; {setting} moves it", file.display()))?;
    let text = to_utf8_bytes(&text);
    let bytes = text
        .trim_ascii()
        .strip_prefix(FORMAT.as_bytes())
        .and_then(|digits| hex::decode_to_array(digits).ok());
    bytes.map(|bytes| SigningKey::from_bytes(&bytes)).ok_or_else(|| {
        hinted(
            "key_invalid",
            format!("{} holds no key of this version", file.display()),
            "Move it away, and a new one is made",
        )
    })
}
