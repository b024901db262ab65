//! RFC 8785 form for values without floats, at the speed that verifying needs.
//!
//! For such values serde_json's compact output differs from it only in the order of keys, so this sorts each
//! object as it closes. Receipts are written by the general library and checked by this; tests hold the two equal.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::io::{self, Write};
use std::ops::Range;

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// The largest integer that every JSON parser reads exactly.
pub(crate) const INTEGER_MAX: u64 = (1 << 53) - 1;

/// Nothing if the value holds a float or an integer that a double would round.
pub(crate) fn to_vec(value: &impl Serialize) -> Option<Vec<u8>> {
    let output = RefCell::new(Vec::with_capacity(8192));
    let sorter = Sorter { output: &output, objects: Vec::new(), members: Vec::new(), scratch: Vec::new() };
    value.serialize(&mut Serializer::with_formatter(Shared(&output), sorter)).ok()?;
    Some(output.into_inner())
}

/// The serializer writes here, and the sorter rearranges what it wrote.
struct Shared<'a>(&'a RefCell<Vec<u8>>);

impl Write for Shared<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.borrow_mut().write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where `"key":value` lies in the output.
struct Member {
    key: Range<usize>,
    end: usize,
    /// Its bytes sort as its UTF-16 does: ASCII, with no escape.
    is_plain: bool,
}

struct Sorter<'a> {
    output: &'a RefCell<Vec<u8>>,
    /// For each open object, the index of its first member.
    objects: Vec<usize>,
    members: Vec<Member>,
    scratch: Vec<u8>,
}

impl Formatter for Sorter<'_> {
    fn begin_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.objects.push(self.members.len());
        writer.write_all(b"{")
    }

    // Commas go in once the order is known.
    fn begin_object_key<W: ?Sized + Write>(&mut self, _: &mut W, _: bool) -> io::Result<()> {
        let start = self.output.borrow().len();
        self.members.push(Member { key: start..start, end: start, is_plain: true });
        Ok(())
    }

    fn end_object_key<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        let (output, member) = (self.output.borrow(), self.members.last_mut().ok_or_else(unwritable)?);
        member.key.end = output.len();
        member.is_plain = output[member.key.clone()].iter().all(|byte| byte.is_ascii() && *byte != b'\\');
        Ok(())
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        self.members.last_mut().ok_or_else(unwritable)?.end = self.output.borrow().len();
        Ok(())
    }

    fn end_object<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        let (mut output, first) = (self.output.borrow_mut(), self.objects.pop().ok_or_else(unwritable)?);
        let start = self.members.get(first).map_or(output.len(), |member| member.key.start);
        self.members[first..].sort_unstable_by(|left, right| key_order(&output, left, right));
        for member in self.members.drain(first..) {
            self.scratch.extend_from_slice(&output[member.key.start..member.end]);
            self.scratch.push(b',');
        }
        self.scratch.pop();
        output.truncate(start);
        output.append(&mut self.scratch);
        output.push(b'}');
        Ok(())
    }

    fn write_u64<W: ?Sized + Write>(&mut self, writer: &mut W, value: u64) -> io::Result<()> {
        if value > INTEGER_MAX { Err(unwritable()) } else { write!(writer, "{value}") }
    }

    fn write_i64<W: ?Sized + Write>(&mut self, writer: &mut W, value: i64) -> io::Result<()> {
        if value.unsigned_abs() > INTEGER_MAX { Err(unwritable()) } else { write!(writer, "{value}") }
    }

    fn write_f64<W: ?Sized + Write>(&mut self, _: &mut W, _: f64) -> io::Result<()> {
        Err(unwritable())
    }
}

fn key_order(output: &[u8], left: &Member, right: &Member) -> Ordering {
    if left.is_plain && right.is_plain {
        let unquoted = |member: &Member| &output[member.key.start + 1..member.key.end - 1];
        return unquoted(left).cmp(unquoted(right));
    }
    let text =
        |member: &Member| serde_json::from_slice::<String>(&output[member.key.clone()]).unwrap_or_default();
    text(left).encode_utf16().cmp(text(right).encode_utf16())
}

fn unwritable() -> io::Error {
    io::ErrorKind::InvalidData.into()
}

#[cfg(test)]
mod tests {
    use rand_chacha::ChaCha8Rng;
    use rand_chacha::rand_core::{Rng, SeedableRng};
    use serde_json::{Value, json};

    use super::*;
    use crate::digest::canonical_json;

    const AWKWARD: [&str; 14] =
        ["", "a", "A", " ", "!", "\"", "\\", "/", "\n", "\u{1}", "\u{7f}", "é", "\u{fb33}", "\u{1f602}"];

    fn arbitrary(random: &mut impl FnMut() -> usize, depth: usize) -> Value {
        fn text(random: &mut impl FnMut() -> usize) -> String {
            (0..random() % 4).map(|_| AWKWARD[random() % AWKWARD.len()]).collect()
        }
        match random() % if depth == 0 { 3 } else { 7 } {
            0 => json!([null, true, INTEGER_MAX]),
            1 => json!(random() as i64 - 128),
            2 => text(random).into(),
            3 => (0..random() % 4).map(|_| arbitrary(random, depth - 1)).collect(),
            _ => (0..random() % 7).map(|_| (text(random), arbitrary(random, depth - 1))).collect(),
        }
    }

    #[test]
    fn agrees_with_the_general_library() {
        let mut generator = ChaCha8Rng::seed_from_u64(1);
        let mut random = || generator.next_u32() as usize % 256;
        for _ in 0..500 {
            let value = arbitrary(&mut random, 3);
            assert_eq!(to_vec(&value), Some(canonical_json(&value)), "{value}");
        }
    }

    #[test]
    fn refuses_numbers_that_parsers_read_differently() {
        for value in [json!([0.5]), json!({ "a": INTEGER_MAX + 1 }), json!(i64::MIN)] {
            assert_eq!(to_vec(&value), None);
        }
    }
}
