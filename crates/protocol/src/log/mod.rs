//! The receipt log: an RFC 6962 tree of one entry for each receipt, with C2SP checkpoints and proof files.
//!
//! `docs/log.md` describes the formats.

mod checkpoint;
mod entry;
mod note;
mod proof;
mod tree;

pub use checkpoint::{Checkpoint, LogKey};
pub use entry::Entry;
pub use proof::Proof;
pub use tree::{Head, Path, Subtrees, leaf_hash};

/// Room for a proof whose checkpoint has many post-quantum cosignatures.
pub const PROOF_BYTES_MAX: usize = 256 << 10;

/// No message quotes the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    #[error("it is not in the C2SP format: {0}")]
    Malformed(&'static str),
    #[error("its checkpoint is of another verifier's or escrow's log")]
    OtherLog,
    #[error("its checkpoint is not signed by the receipt key")]
    Unsigned,
    #[error("it does not lead from this receipt to its checkpoint")]
    NotIncluded,
    #[error("nothing shows that the checkpoint of {newer} entries extends that of {older}")]
    Forked { older: u64, newer: u64 },
}

/// Undoes what an editor or a shell does to a saved file: another encoding or line end, or blanks around it and after lines.
fn as_written(file: &[u8]) -> Result<String, LogError> {
    if file.len() > PROOF_BYTES_MAX {
        return Err(LogError::Malformed("it is over 256 KiB"));
    }
    let bytes = crate::text::to_utf8_bytes(file);
    // A part that is read again must not pass for another encoding.
    let text = std::str::from_utf8(&bytes).ok().filter(|text| !text.contains(['\0', '\u{feff}']));
    let text = text.ok_or(LogError::Malformed("it is not text"))?;
    let text = text.replace("\r\n", "\n");
    let lines: Vec<&str> = text.split(['\n', '\r']).map(|line| line.trim_end_matches([' ', '\t'])).collect();
    Ok(format!("{}\n", lines.join("\n").trim_matches('\n')))
}

fn decimal(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

fn hash(text: &str) -> Option<alloy_primitives::B256> {
    use base64::Engine;
    base64::engine::general_purpose::STANDARD.decode(text).ok()?.as_slice().try_into().ok()
}
