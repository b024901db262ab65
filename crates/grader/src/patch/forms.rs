//! Undoes what happens to a whole patch on its way: another encoding, terminal colours, indentation.

use std::borrow::Cow;

use holdback_protocol::text::to_utf8_bytes;

const OPENINGS: [&[u8]; 3] = [b"diff --git ", b"+++ ", b"*** Begin Patch"];

/// The patch as bytes whose every line ends in a line feed. A patch that git wrote comes back unchanged.
pub(super) fn normalise(patch: &[u8]) -> Vec<u8> {
    let mut text = to_utf8_bytes(patch).into_owned();
    if !text.contains(&b'\n') {
        text.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    if !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    if lines(&text).any(opens_a_diff) {
        return text;
    }
    let text: Vec<u8> = lines(&text).flat_map(|line| without_colours(line).into_owned()).collect();
    let margin = lines(&text).find_map(|line| {
        let width = line.iter().position(|byte| !matches!(byte, b' ' | b'\t' | b'>'))?;
        opens_a_diff(&line[width..]).then(|| &line[..width])
    });
    let margin = margin.unwrap_or_default();
    let unindented = |line| <[u8]>::strip_prefix(line, margin).or(line.strip_prefix(margin.trim_ascii_end()));
    lines(&text).flat_map(|line| unindented(line).unwrap_or(line)).copied().collect()
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

fn opens_a_diff(line: &[u8]) -> bool {
    OPENINGS.iter().any(|opening| line.starts_with(opening))
}

fn without_colours(line: &[u8]) -> Cow<'_, [u8]> {
    let mut pieces = line.split(|byte| *byte == 0x1b);
    let mut plain = Cow::Borrowed(pieces.next().unwrap_or_default());
    for piece in pieces {
        let end =
            piece.iter().skip(1).position(|byte| !byte.is_ascii_digit() && *byte != b';').map(|at| at + 1);
        match end.filter(|end| piece[0] == b'[' && piece[*end] == b'm') {
            Some(end) => plain.to_mut().extend(&piece[end + 1..]),
            None => plain.to_mut().extend([&[0x1b], piece].concat()),
        }
    }
    plain
}
