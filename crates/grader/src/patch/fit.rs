//! Fits hunks to a file. Every line that a hunk keeps or removes must be there; only line endings and trailing
//! spaces may differ.

use std::ops::Range;

use super::bare;
use super::hunks::{Hunk, Mark, Place};

/// Line comparisons for one patch: seconds of work, and thousands of times what an honest patch needs.
const EFFORT_MAX: u64 = 200_000_000;

/// A hunk's lines, and the lines of the file that they stand for.
struct Fit<'a> {
    lines: &'a [(Mark, Vec<u8>)],
    range: Range<usize>,
    is_exact: bool,
}

/// The file after its hunks. The error gives the number of the hunk, and what is wrong with it.
pub(super) fn apply(hunks: &[Hunk], content: &[u8], effort: &mut u64) -> Result<Vec<u8>, (usize, String)> {
    let file: Vec<&[u8]> = content.split_inclusive(|byte| *byte == b'\n').collect();
    let mut search = Search { file: &file, taken: vec![false; file.len()], effort, drift: 0, cursor: 0 };
    let mut fits = Vec::new();
    for (index, hunk) in hunks.iter().enumerate() {
        let mut fit = search.fit(&hunk.place, &hunk.lines);
        if let (Err(_), Some(counted)) = (&fit, hunk.counted) {
            fit = search.fit(&hunk.place, &hunk.lines[..counted]);
        }
        fits.push(fit.map_err(|problem| (index + 1, problem))?);
    }
    fits.sort_by_key(|fit| (fit.range.start, fit.range.end));

    let mut result = Vec::with_capacity(content.len());
    let uses_crlf = file.first().is_some_and(|line| line.ends_with(b"\r\n"));
    let mut emit = |line: &[u8]| {
        if result.last().is_some_and(|last| *last != b'\n') {
            result.extend(if uses_crlf { &b"\r\n"[..] } else { b"\n" });
        }
        result.extend(line);
    };
    let mut at = 0;
    for fit in fits {
        file[at..fit.range.start.max(at)].iter().for_each(|line| emit(line));
        at = fit.range.start.max(at);
        for (mark, text) in fit.lines {
            match mark {
                Mark::Keep => emit(file[at]),
                Mark::Remove => {}
                Mark::Add if fit.is_exact || !text.ends_with(b"\n") => emit(text),
                Mark::Add => emit(&[bare(text), if uses_crlf { b"\r\n" } else { b"\n" }].concat()),
            }
            at += usize::from(*mark != Mark::Add);
        }
    }
    file[at..].iter().for_each(|line| emit(line));
    Ok(result)
}

struct Search<'a> {
    file: &'a [&'a [u8]],
    /// Lines that an earlier hunk stands for.
    taken: Vec<bool>,
    effort: &'a mut u64,
    /// How far the previous hunk was from its stated line.
    drift: isize,
    /// Where the previous hunk ended.
    cursor: usize,
}

impl Search<'_> {
    fn fit<'h>(&mut self, place: &Place, whole: &'h [(Mark, Vec<u8>)]) -> Result<Fit<'h>, String> {
        let old = side(whole, Mark::Add);
        let (start, is_exact) = match place {
            Place::Line(line) if old.is_empty() && *line <= self.file.len() => (*line, true),
            Place::After(_) | Place::End if old.is_empty() => (self.file.len(), true),
            _ if old.is_empty() && self.file.is_empty() => (0, true),
            _ if old.is_empty() => return Err("has no context, and no line number within the file".into()),
            _ => match self.find(place, &old, true)? {
                Some(start) => (start, true),
                None => (self.find(place, &old, false)?.ok_or_else(|| self.why_not(whole))?, false),
            },
        };
        if let (Place::Line(line), false) = (place, old.is_empty()) {
            self.drift = start as isize + 1 - (*line).min(self.file.len()) as isize;
        }
        // Neighbouring hunks may share context, so only the part from the first change to the last is taken.
        let is_change = |(mark, _): &(Mark, Vec<u8>)| *mark != Mark::Keep;
        let first = whole.iter().position(is_change).unwrap_or(0);
        let lines = &whole[first..whole.iter().rposition(is_change).map_or(0, |last| last + 1)];
        let range = start + first..start + first + side(lines, Mark::Add).len();
        let around = range.start.saturating_sub(1)..(range.start + 1).min(self.file.len());
        if range.is_empty() && !lines.is_empty() && around.len() == 2 && self.taken[around] == [true, true] {
            return Err("overlaps an earlier hunk".into());
        }
        self.taken[range.clone()].fill(true);
        if !old.is_empty() {
            self.cursor = range.end;
        }
        Ok(Fit { lines, range, is_exact })
    }

    fn find(&mut self, place: &Place, wanted: &[&[u8]], is_exact: bool) -> Result<Option<usize>, String> {
        let Some(last) = self.file.len().checked_sub(wanted.len()) else { return Ok(None) };
        let below_headings = if let Place::After(headings) = place { self.below(headings) } else { None };
        let (file, taken, effort) = (self.file, &self.taken, &mut *self.effort);
        let mut fits_at = |start: &usize| {
            wanted.iter().enumerate().all(|(offset, line)| {
                let there = file[start + offset];
                let is_same = || {
                    if is_exact { there == *line } else { there.trim_ascii_end() == line.trim_ascii_end() }
                };
                spend(effort, (line.len() + there.len()) / 32) && is_same() && !taken[start + offset]
            })
        };
        let found = match (place, below_headings) {
            (Place::Line(line), _) => {
                let stated = line.saturating_sub(1).saturating_add_signed(self.drift).min(last);
                let outwards =
                    (0..=last).flat_map(|away| [Some(stated + away), stated.checked_sub(away + 1)]);
                outwards.flatten().filter(|start| *start <= last).find(&mut fits_at)
            }
            (Place::After(_), Some(first)) => (first..=last).find(&mut fits_at),
            (Place::End, _) => (self.cursor..=last).rev().find(&mut fits_at),
            // A heading that the file lacks says nothing about the place.
            (Place::Unstated | Place::After(_), _) => {
                match (0..=last).filter(&mut fits_at).take(2).collect::<Vec<_>>()[..] {
                    [one, another] => {
                        return Err(format!(
                            "has no line number, and fits at lines {} and {}",
                            one + 1,
                            another + 1
                        ));
                    }
                    ref fits => fits.first().copied(),
                }
            }
        };
        if *effort >= EFFORT_MAX {
            return Err("takes too long to place; give it its right line numbers".into());
        }
        Ok(found)
    }

    /// The line of the last heading, if each is there. Models often give only a heading's start.
    fn below(&mut self, headings: &[Vec<u8>]) -> Option<usize> {
        headings.iter().try_fold(self.cursor, |from, heading| {
            let mut first = |is_heading: &dyn Fn(&[u8]) -> bool| {
                let mut lines =
                    self.file[from..].iter().take_while(|line| spend(self.effort, line.len() / 8));
                lines.position(|line| is_heading(line.trim_ascii())).map(|offset| from + offset)
            };
            let ends_a_word =
                |rest: &[u8]| rest.first().is_none_or(|it| !it.is_ascii_alphanumeric() && *it != b'_');
            first(&|line| line == heading)
                .or_else(|| first(&|line| line.strip_prefix(&heading[..]).is_some_and(ends_a_word)))
        })
    }

    fn why_not(&mut self, lines: &[(Mark, Vec<u8>)]) -> String {
        let new = side(lines, Mark::Remove);
        let adds = lines.iter().any(|(mark, _)| *mark == Mark::Add);
        if adds && self.find(&Place::Line(1), &new, false).is_ok_and(|found| found.is_some()) {
            return "is reversed, or the base has it already".into();
        }
        let present: std::collections::HashSet<&[u8]> =
            self.file.iter().map(|line| line.trim_ascii_end()).collect();
        match side(lines, Mark::Add).into_iter().find(|line| !present.contains(line.trim_ascii_end())) {
            Some(line) => {
                let line: String = String::from_utf8_lossy(bare(line)).chars().take(80).collect();
                format!("does not fit the base, which has no line \"{line}\"")
            }
            None => "does not fit the base".into(),
        }
    }
}

/// Counts one comparison, and `extra` for its length. False once the patch has had its share.
fn spend(effort: &mut u64, extra: usize) -> bool {
    *effort += 1 + extra as u64;
    *effort < EFFORT_MAX
}

/// A hunk's text before (without `Add`) or after (without `Remove`).
fn side(lines: &[(Mark, Vec<u8>)], without: Mark) -> Vec<&[u8]> {
    lines.iter().filter(|(mark, _)| *mark != without).map(|(_, text)| text.as_slice()).collect()
}
