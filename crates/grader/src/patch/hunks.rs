//! Reads a hunk whose counts and line numbers may be wrong.

use super::bare;
use super::parse::starts_plain_diff;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Keep,
    Remove,
    Add,
}

pub(super) enum Place {
    /// The old file's line that the hunk starts at, from 1; or the one it follows, if it only adds.
    Line(usize),
    /// The first fit after the previous hunk and after each of these headings in turn.
    After(Vec<Vec<u8>>),
    /// The file's last lines.
    End,
    /// The only fit.
    Unstated,
}

pub(super) struct Hunk {
    pub place: Place,
    pub lines: Vec<(Mark, Vec<u8>)>,
    /// The counts were met after this many lines and the rest, after an empty one, reads as prose.
    pub counted: Option<usize>,
}

pub(super) fn starts_hunk(line: &[u8]) -> bool {
    line == b"@@" || line.starts_with(b"@@ ")
}

pub(super) fn is_body(line: &[u8]) -> bool {
    matches!(bare(line).first(), None | Some(b' ' | b'+' | b'-' | b'\\'))
}

/// Reads the hunk that `rest` starts with.
pub(super) fn read(rest: &mut &[&[u8]], saved_with_crlf: bool) -> Result<Hunk, String> {
    let numbers = header(bare(rest[0]));
    let body = &rest[1..];
    let mut hunk = Hunk::at(numbers.map_or(Place::Unstated, |(start, _)| Place::Line(start)));
    let counted = numbers.and_then(|(_, counts)| counted_length(body, counts));
    let mut length = 0;
    while body.get(length).is_some_and(|line| is_body(line)) {
        if counted.is_none_or(|counted| length >= counted) && ends_diff(&body[length..]) {
            break;
        } else if counted == Some(length) && bare(body[length]).is_empty() {
            hunk.counted = Some(hunk.lines.len());
        }
        hunk.push(body[length], saved_with_crlf);
        length += 1;
    }
    *rest = &body[length..];
    if counted.is_some_and(|counted| !body[counted.min(length)..length].iter().all(|line| is_prose(line))) {
        hunk.counted = None;
    }
    let has_prose_tail = hunk.counted.is_some();
    if counted != Some(length) {
        hunk.drop_trailing_blanks();
    }
    if hunk.lines.is_empty() {
        return Err("is empty; was the patch cut short?".into());
    }
    // Stopping at a line that lost its mark would silently drop the changes after it.
    let is_boundary = |at: &usize| {
        let line = bare(rest[*at]);
        starts_hunk(line)
            || ends_diff(&rest[*at..])
            || ["```", "~~~", "diff ", "From "].iter().any(|it| line.starts_with(it.as_bytes()))
    };
    let mut unread = (0..rest.len()).take_while(|at| !is_boundary(at));
    let ends_as_counted = counted == Some(length) || has_prose_tail;
    if !ends_as_counted && unread.any(|at| matches!(rest[at].first(), Some(b'+' | b'-'))) {
        let line: String = String::from_utf8_lossy(bare(rest[0])).chars().take(60).collect();
        return Err(format!("has a line that starts with none of ` `, `+` and `-`: \"{line}\""));
    }
    Ok(hunk)
}

/// Whether a line that could be a hunk's is as likely a list's item or a rule.
fn is_prose(line: &[u8]) -> bool {
    match bare(line) {
        [b'+' | b'-', b' ', first, ..] => !first.is_ascii_whitespace(),
        rule @ [b'-', b'-', ..] => rule.trim_ascii_end().iter().all(|byte| *byte == b'-'),
        other => !matches!(other.first(), Some(b'+' | b'-')),
    }
}

/// The old start line, and the old and new line counts.
pub(super) fn header(line: &[u8]) -> Option<(usize, (usize, usize))> {
    let line = String::from_utf8_lossy(line);
    let mut words = line.split_whitespace().skip(1);
    let mut range = |sign| -> Option<(usize, usize)> {
        let range = words.next()?.strip_prefix(sign)?;
        let (start, count) = range.split_once(',').unwrap_or((range, "1"));
        Some((start.parse().ok()?, count.parse().ok()?))
    };
    let (old, new) = (range('-')?, range('+')?);
    Some((old.0, (old.1, new.1)))
}

/// How many lines the header's counts cover, if they are met exactly.
fn counted_length(body: &[&[u8]], (mut old, mut new): (usize, usize)) -> Option<usize> {
    let mut length = 0;
    while old > 0 || new > 0 || body.get(length).is_some_and(|line| line.starts_with(b"\\")) {
        let line = body.get(length).filter(|line| is_body(line))?;
        old = old.checked_sub(usize::from(!matches!(line[0], b'+' | b'\\')))?;
        new = new.checked_sub(usize::from(!matches!(line[0], b'-' | b'\\')))?;
        length += 1;
    }
    Some(length)
}

/// Another file's header, or the signature that ends a mail.
fn ends_diff(lines: &[&[u8]]) -> bool {
    let starts_file = starts_plain_diff(lines) && lines.get(2).is_some_and(|line| starts_hunk(bare(line)));
    let is_text = |line: &&[u8]| !is_body(line) && !line.starts_with(b"@@") && !line.starts_with(b"```");
    starts_file || (matches!(bare(lines[0]), b"-- " | b"--") && lines.get(1).is_some_and(is_text))
}

impl Hunk {
    pub fn at(place: Place) -> Self {
        Self { place, lines: Vec::new(), counted: None }
    }

    pub fn push(&mut self, line: &[u8], saved_with_crlf: bool) {
        let (mark, text) = match line[0] {
            b'\\' => {
                self.lines.last_mut().map(|(_, text)| text.pop_if(|last| *last == b'\n'));
                return;
            }
            b'+' => (Mark::Add, &line[1..]),
            b'-' => (Mark::Remove, &line[1..]),
            b' ' => (Mark::Keep, &line[1..]),
            // Editors strip the space from an empty line.
            _ => (Mark::Keep, line),
        };
        let text = match text.strip_suffix(b"\r\n") {
            Some(text) if saved_with_crlf => [text, b"\n"].concat(),
            _ => text.to_vec(),
        };
        self.lines.push((mark, text));
    }

    pub fn only_adds(&self) -> bool {
        self.lines.iter().all(|(mark, _)| *mark == Mark::Add)
    }

    /// Empty lines after a hunk cannot be told from empty context, which it can do without.
    pub fn drop_trailing_blanks(&mut self) {
        while self.lines.pop_if(|(mark, text)| *mark == Mark::Keep && text.trim_ascii().is_empty()).is_some()
        {
        }
        self.counted = self.counted.filter(|counted| *counted < self.lines.len());
    }
}
