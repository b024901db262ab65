//! What the two cells say to each other: a letter, a length and bytes. No descriptor ever crosses.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ADDRESS;

/// An [`Order`] whose program gets the connection itself as its input. `link.py` sends it.
pub const CONVERSE: u8 = b'P';
/// An [`Order`] whose streams follow as frames.
pub const RUN: u8 = b'R';
pub const FOLDER: u8 = b'D';
pub const FILE: u8 = b'F';
pub const PROGRAM: u8 = b'G';
/// Standard input, or more of the last file. An empty one ends standard input.
pub const INPUT: u8 = b'I';
/// The last input was taken, and more may follow.
pub const TAKEN: u8 = b'T';
pub const OUTPUT: u8 = b'O';
pub const ERRORS: u8 = b'E';
pub const SIGNAL: u8 = b'S';
pub const EXIT: u8 = b'X';

pub const CHUNK_BYTES: usize = 64 << 10;
/// More than Linux lets a command line be.
const FRAME_BYTES_MAX: usize = 32 << 20;
const CONNECT_ATTEMPTS: u32 = 5_000;

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub command: Vec<Word>,
    pub directory: Word,
    /// Set over the server's own. `None` unsets one.
    pub variables: BTreeMap<String, Option<Word>>,
    /// Standard output and error are one stream, whose order must be kept.
    #[serde(default)]
    pub is_merged: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Word {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<OsString> for Word {
    fn from(word: OsString) -> Self {
        word.into_string().map_or_else(|raw| Self::Bytes(raw.into_vec()), Self::Text)
    }
}

impl From<Word> for OsString {
    fn from(word: Word) -> Self {
        match word {
            Word::Text(text) => text.into(),
            Word::Bytes(bytes) => Self::from_vec(bytes),
        }
    }
}

pub struct Link {
    pub stream: UnixStream,
    writing: Mutex<()>,
}

impl Link {
    pub fn new(stream: UnixStream) -> Self {
        Self { stream, writing: Mutex::new(()) }
    }

    /// The cells start together, so the server may not be listening yet.
    pub fn connect() -> io::Result<Self> {
        for _ in 1..CONNECT_ATTEMPTS {
            match UnixStream::connect(ADDRESS) {
                Ok(stream) => return Ok(Self::new(stream)),
                Err(_) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
        UnixStream::connect(ADDRESS).map(Self::new)
    }

    pub fn send(&self, kind: u8, payload: &[u8]) -> io::Result<()> {
        let _turn = self.writing.lock();
        (&self.stream).write_all(&[&[kind][..], &(payload.len() as u32).to_be_bytes(), payload].concat())
    }

    pub fn receive(&self) -> io::Result<(u8, Vec<u8>)> {
        let mut head = [0; 5];
        (&self.stream).read_exact(&mut head)?;
        let [kind, length @ ..] = head;
        let length = u32::from_be_bytes(length) as usize;
        if length > FRAME_BYTES_MAX {
            return Err(garbled());
        }
        let mut payload = vec![0; length];
        (&self.stream).read_exact(&mut payload)?;
        Ok((kind, payload))
    }
}

pub fn garbled() -> io::Error {
    io::Error::other("the other side sent something that makes no sense")
}
