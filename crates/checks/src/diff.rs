//! The lines that a unified diff shows of each file.

use std::collections::BTreeMap;

use crate::ranges::Ranges;

/// Paths are told apart by this many of their last parts.
const PARTS_MAX: usize = 16;

pub struct Diff {
    /// By each tail of each path. The empty tail has every file's lines.
    by_tail: BTreeMap<String, Ranges<u64>>,
    by_path: BTreeMap<String, Ranges<u64>>,
}

impl Diff {
    /// `None` unless `text` has a hunk.
    pub fn read(text: &str) -> Option<Self> {
        let mut files = BTreeMap::<&str, Vec<(u64, u64)>>::new();
        let (mut previous, mut path, mut is_deleted, mut hunks) = ("", "", false, Vec::new());
        let mut has_hunk = false;
        for line in text.lines() {
            if let (Some(old), Some(new)) = (previous.strip_prefix("--- "), line.strip_prefix("+++ ")) {
                if !hunks.is_empty() {
                    files.entry(path).or_default().append(&mut hunks);
                }
                is_deleted = new.starts_with("/dev/null");
                path = path_of(if is_deleted { old } else { new });
            } else if let Some((old, new)) = hunk(line) {
                has_hunk = true;
                // What is only removed can be pointed at in no other way.
                let (first, count) = if is_deleted || new.1 == 0 { old } else { new };
                hunks.push((first, first.saturating_add(count.saturating_sub(1))));
            }
            previous = line;
        }
        if !hunks.is_empty() {
            files.entry(path).or_default().append(&mut hunks);
        }
        let mut by_tail = BTreeMap::<&str, Vec<(u64, u64)>>::new();
        for (path, hunks) in &files {
            tails(path).chain([""]).for_each(|tail| by_tail.entry(tail).or_default().extend(hunks));
        }
        has_hunk.then(|| Self { by_tail: indexed(by_tail), by_path: indexed(files) })
    }

    /// Of the files that `path` may mean: all of them, if it is empty or the diff names none.
    pub fn lines(&self, path: &str) -> Option<&Ranges<u64>> {
        self.named(path).or_else(|| self.by_path.get(""))
    }

    /// Of the files whose paths end in `path`, or that it ends in.
    pub fn named(&self, path: &str) -> Option<&Ranges<u64>> {
        let path = path.replace('\\', "/");
        let path = path.trim_start_matches("./");
        self.by_tail.get(path).or_else(|| tails(path).find_map(|tail| self.by_path.get(tail)))
    }
}

fn indexed(files: BTreeMap<&str, Vec<(u64, u64)>>) -> BTreeMap<String, Ranges<u64>> {
    files.into_iter().map(|(path, hunks)| (path.to_owned(), hunks.into_iter().collect())).collect()
}

fn tails(path: &str) -> impl Iterator<Item = &str> {
    // Prose cannot show where a name with spaces begins.
    path.rmatch_indices(['/', ' ']).take(PARTS_MAX).map(|(at, _)| &path[at + 1..]).chain([path])
}

fn path_of(header: &str) -> &str {
    let path = header.split('\t').next().unwrap_or_default().trim().trim_matches('"');
    path.strip_prefix("b/").or_else(|| path.strip_prefix("a/")).unwrap_or(path)
}

/// The first line and the number of lines, on the old side and on the new.
fn hunk(line: &str) -> Option<((u64, u64), (u64, u64))> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let side = |text: &str| {
        let (first, count) = text.split_once(',').unwrap_or((text, "1"));
        first.parse().ok().zip(count.parse().ok())
    };
    side(old).zip(side(new))
}
