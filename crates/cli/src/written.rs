//! Reads a file that somebody else wrote, within a limit.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use holdback_protocol::text::{decode, decode_lines};

use crate::terminal::hinted;

const OUTPUT_BYTES_MAX: u64 = 32 << 20;

pub fn start_of(file: &Path, bytes_max: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(bytes_max).read_to_end(&mut bytes).map(|_| bytes)
}

/// What a command that has ended left in `file`, trimmed.
pub fn output_in(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(OUTPUT_BYTES_MAX).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

pub fn bytes(file: &Path, mebibytes_max: u64) -> anyhow::Result<Vec<u8>> {
    let most = mebibytes_max << 20;
    let bytes = start_of(file, most + 1).map_err(|error| {
        hinted("file_unreadable", format!("Could not read {}: {error}", file.display()), "Check the path")
    })?;
    if bytes.len() as u64 > most {
        let problem = format!("{} is larger than {mebibytes_max} MiB", file.display());
        return Err(hinted("file_too_large", problem, "Check that it is the right file"));
    }
    Ok(bytes)
}

/// With any kind of line end made a line feed.
pub fn text(file: &Path, mebibytes_max: u64) -> anyhow::Result<String> {
    decode_lines(&bytes(file, mebibytes_max)?).map_err(|line| undecodable(file, line))
}

pub fn decoded(file: &Path, bytes: &[u8]) -> anyhow::Result<String> {
    decode(bytes).map_err(|line| undecodable(file, line))
}

fn undecodable(file: &Path, line: usize) -> anyhow::Error {
    let problem = format!("{}:{line}: this line is neither UTF-8 nor UTF-16", file.display());
    hinted("file_unreadable", problem, "Save the file as UTF-8")
}
