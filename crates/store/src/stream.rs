//! Encrypts bytes of any length in constant memory.
//!
//! A stream is a 19-byte nonce, then 64 KiB chunks under the STREAM construction over XChaCha20-Poly1305, so it cannot
//! be cut short or reordered unnoticed.

use std::io::{self, ErrorKind, Read, Write};

use aead_stream::{NewStream, StreamBE32, StreamPrimitive};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};

const NONCE_BYTES: usize = 19;
const CHUNK_BYTES: usize = 64 << 10;
const TAG_BYTES: usize = 16;

pub fn encrypt(
    key: &[u8; 32],
    associated: &[u8],
    mut source: impl Read,
    mut sink: impl Write,
) -> io::Result<()> {
    let mut nonce = [0; NONCE_BYTES];
    getrandom::fill(&mut nonce).map_err(io::Error::other)?;
    sink.write_all(&nonce)?;
    let cipher = cipher(key, nonce);
    each_chunk(&mut source, CHUNK_BYTES, |position, is_last, chunk| {
        let sealed = cipher.encrypt_in_place(position, is_last, associated, chunk);
        sealed.map_err(|_| io::Error::other("a chunk could not be encrypted"))?;
        sink.write_all(chunk)
    })
}

/// Fails with `damaged()` on anything that [`encrypt`] did not write. `sink` may have taken the start by then.
pub fn decrypt(
    key: &[u8; 32],
    associated: &[u8],
    mut source: impl Read,
    mut sink: impl Write,
    damaged: impl Fn() -> io::Error,
) -> io::Result<()> {
    let mut nonce = [0; NONCE_BYTES];
    let is_cut_short = |error: &io::Error| error.kind() == ErrorKind::UnexpectedEof;
    source.read_exact(&mut nonce).map_err(|error| if is_cut_short(&error) { damaged() } else { error })?;
    let cipher = cipher(key, nonce);
    each_chunk(&mut source, CHUNK_BYTES + TAG_BYTES, |position, is_last, chunk| {
        cipher.decrypt_in_place(position, is_last, associated, chunk).map_err(|_| damaged())?;
        sink.write_all(chunk)
    })
}

fn cipher(key: &[u8; 32], nonce: [u8; NONCE_BYTES]) -> StreamBE32<XChaCha20Poly1305> {
    StreamBE32::from_aead(XChaCha20Poly1305::new(&(*key).into()), &nonce.into())
}

/// The last chunk is the first short one, and may be empty.
fn each_chunk(
    source: &mut impl Read,
    size: usize,
    mut take: impl FnMut(u32, bool, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    let mut chunk = Vec::new();
    for position in 0..u32::MAX {
        chunk.clear();
        let is_last = source.by_ref().take(size as u64).read_to_end(&mut chunk)? < size;
        take(position, is_last, &mut chunk)?;
        if is_last {
            return Ok(());
        }
    }
    Err(ErrorKind::FileTooLarge.into())
}
