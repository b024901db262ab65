//! Reads a file that a person wrote, within a limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::terminal::hinted;

pub fn bytes(file: &Path, mebibytes_max: u64) -> anyhow::Result<Vec<u8>> {
    let (mut bytes, most) = (Vec::new(), mebibytes_max << 20);
    File::open(file).and_then(|opened| opened.take(most + 1).read_to_end(&mut bytes)).map_err(|error| {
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
    let text = holdback_protocol::text::decode(&bytes(file, mebibytes_max)?).map_err(|line| {
        let problem = format!("{}:{line}: this line is neither UTF-8 nor UTF-16", file.display());
        hinted("file_unreadable", problem, "Save the file as UTF-8")
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
