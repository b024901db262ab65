//! Records in a file: a length, the payload's checksum, a checksum of those two, then the payload.

use std::io::{self, Read};

use alloy_rlp::Encodable;

pub(super) const HEAD_BYTES: usize = 12;

pub(super) fn encode(value: &impl Encodable) -> Vec<u8> {
    let mut frame = Vec::with_capacity(HEAD_BYTES + value.length());
    frame.resize(HEAD_BYTES, 0);
    value.encode(&mut frame);
    let (head, payload) = frame.split_at_mut(HEAD_BYTES);
    // The gas limit keeps a record to a few megabytes.
    head[..4].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    head[4..8].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    let check = crc32fast::hash(&head[..8]);
    head[8..].copy_from_slice(&check.to_le_bytes());
    frame
}

/// The payload's length and checksum, if `head` starts a frame.
pub(super) fn parse_head(head: &[u8]) -> Option<(usize, u32)> {
    let word = |at: usize| Some(u32::from_le_bytes(head.get(at..at + 4)?.try_into().ok()?));
    (word(8)? == crc32fast::hash(&head[..8])).then_some((word(0)? as usize, word(4)?))
}

pub(super) enum Frame {
    Whole(Vec<u8>),
    /// No frame starts in its first `skip` bytes.
    Broken {
        skip: usize,
    },
}

pub(super) fn read(reader: &mut impl Read) -> io::Result<Frame> {
    let Some((length, checksum)) = parse_head(&up_to(reader, HEAD_BYTES)?) else {
        return Ok(Frame::Broken { skip: 1 });
    };
    let payload = up_to(reader, length)?;
    let whole = payload.len() == length && crc32fast::hash(&payload) == checksum;
    Ok(if whole { Frame::Whole(payload) } else { Frame::Broken { skip: HEAD_BYTES + length } })
}

fn up_to(reader: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(1 << 16));
    reader.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
