//! git's binary diffs: base-85 lines of zlib data, holding the new content or a delta against the old.

use super::{RESULT_BYTES_MAX, bare};

const ALPHABET: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const DAMAGED: &str = "is damaged";

pub(super) struct Binary {
    is_delta: bool,
    size: usize,
    deflated: Vec<u8>,
}

impl Binary {
    /// Reads from the `GIT binary patch` line. The reverse diff after it is left to be passed over as prose.
    pub fn read(rest: &mut &[&[u8]]) -> Result<Self, &'static str> {
        let header = String::from_utf8_lossy(bare(rest.get(1).ok_or(DAMAGED)?));
        let (method, size) = header.split_once(' ').ok_or(DAMAGED)?;
        let size = size.parse().ok().filter(|_| matches!(method, "literal" | "delta")).ok_or(DAMAGED)?;
        let mut deflated = Vec::new();
        *rest = &rest[2..];
        while let Some(line) = rest.first().and_then(|line| decode_line(bare(line))) {
            deflated.extend(line);
            *rest = &rest[1..];
        }
        Ok(Self { is_delta: method == "delta", size, deflated })
    }

    pub fn apply(&self, old: &[u8]) -> Result<Vec<u8>, &'static str> {
        if self.size > RESULT_BYTES_MAX {
            return Err("is too large");
        }
        let inflated = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&self.deflated, self.size + 1);
        let data = inflated.ok().filter(|data| data.len() == self.size).ok_or(DAMAGED)?;
        if self.is_delta { apply_delta(&data, old).ok_or("does not fit the base") } else { Ok(data) }
    }
}

fn decode_line(line: &[u8]) -> Option<Vec<u8>> {
    let (length, digits) = match line {
        [first @ b'A'..=b'Z', digits @ ..] => (usize::from(first - b'A') + 1, digits),
        [first @ b'a'..=b'z', digits @ ..] => (usize::from(first - b'a') + 27, digits),
        _ => return None,
    };
    if digits.len() != length.div_ceil(4) * 5 {
        return None;
    }
    let mut bytes = Vec::new();
    for group in digits.chunks(5) {
        let add_digit = |sum: u32, digit| {
            sum.checked_mul(85)?.checked_add(ALPHABET.iter().position(|letter| letter == digit)? as u32)
        };
        bytes.extend(group.iter().try_fold(0, add_digit)?.to_be_bytes());
    }
    bytes.truncate(length);
    Some(bytes)
}

/// A delta is two sizes, then orders to copy from the old content or to insert bytes of its own.
fn apply_delta(delta: &[u8], old: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = delta.iter();
    let mut size = || {
        let mut size = 0;
        for shift in (0..35).step_by(7) {
            let byte = bytes.next()?;
            size |= usize::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return Some(size);
            }
        }
        None
    };
    size().filter(|size| *size == old.len())?;
    let new_size = size().filter(|size| *size <= RESULT_BYTES_MAX)?;
    let mut new = Vec::new();
    while let (Some(&order), true) = (bytes.next(), new.len() <= new_size) {
        if order & 0x80 == 0 {
            let (inserted, rest) = bytes.as_slice().split_at_checked(order.into())?;
            new.extend(inserted);
            bytes = rest.iter();
            continue;
        }
        let mut number = |bits: std::ops::Range<u8>| {
            let present = bits.enumerate().filter(|(_, bit)| order >> bit & 1 == 1);
            present.map(|(place, _)| Some(usize::from(*bytes.next()?) << (8 * place))).sum::<Option<usize>>()
        };
        let (offset, length) = (number(0..4)?, number(4..7)?);
        new.extend(old.get(offset..offset + if length == 0 { 0x10000 } else { length })?);
    }
    (new.len() == new_size).then_some(new)
}
