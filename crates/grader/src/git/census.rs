//! Counts what a tree would unpack to, before anything checks it out: a pack of 1 kB can hold a billion files.

use std::io::{BufRead, Read};
use std::process::Command;

use super::bounded::bounded;
use super::{Kind, Node};
use crate::fault::{During, Fault};

const ENTRIES_MAX: usize = 500_000;
const TREE_BYTES_MAX: u64 = 2 << 30;
const FILE_BYTES_MAX: u64 = 128 << 20;
const PATH_BYTES_MAX: usize = 2048;
const NAME_BYTES_MAX: usize = 255;
/// Mode, type, id, size and the longest path.
const LINE_BYTES_MAX: u64 = PATH_BYTES_MAX as u64 + 128;

/// What git's checks object to in the commits and trees of old, sound repositories.
pub(crate) const HARMLESS_FLAWS: [&str; 9] = [
    "badDate",
    "badEmail",
    "badFilemode",
    "badTimezone",
    "missingEmail",
    "missingNameBeforeEmail",
    "missingSpaceBeforeDate",
    "missingSpaceBeforeEmail",
    "zeroPaddedFilemode",
];

/// Refuses a tree beyond the limits, and calls `visit` with each entry's path, node and size on the way.
pub(crate) fn census(
    mut git: Command,
    tree: &str,
    refuse: &dyn Fn(String) -> Fault,
    visit: &mut dyn FnMut(&str, Node, u64) -> Result<(), Fault>,
) -> Result<(), Fault> {
    bounded(git.args(["ls-tree", "-r", "-t", "-l", "-z", tree]), refuse, |listing| {
        let (mut entries, mut total, mut line) = (0, 0, Vec::new());
        loop {
            line.clear();
            if (&mut *listing).take(LINE_BYTES_MAX).read_until(0, &mut line).during("read from git")? == 0 {
                return Ok(());
            }
            let (about, path) = line.split_at(line.iter().position(|byte| *byte == b'\t').unwrap_or(0));
            let path = path.strip_prefix(b"\t").and_then(|path| path.strip_suffix(b"\0"));
            let Some(path) = path.filter(|path| is_short(path)).map(String::from_utf8_lossy) else {
                return Err(refuse(too_long()));
            };
            let about = String::from_utf8_lossy(about);
            let (node, size) =
                entry(&about).ok_or_else(|| refuse(format!("`{path}` is missing or damaged")))?;
            (entries, total) = (entries + 1, size.saturating_add(total));
            if entries > ENTRIES_MAX {
                return Err(refuse(format!("it holds more than {ENTRIES_MAX} files and folders")));
            } else if size > FILE_BYTES_MAX {
                return Err(refuse(format!("`{path}` is larger than {} MiB", FILE_BYTES_MAX >> 20)));
            } else if total > TREE_BYTES_MAX {
                return Err(refuse(format!("its files come to more than {} GiB", TREE_BYTES_MAX >> 30)));
            }
            visit(&path, node, size)?;
        }
    })
}

fn entry(about: &str) -> Option<(Node, u64)> {
    let [mode, _, id, size] = about.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let size = if size == "-" { 0 } else { size.parse().ok()? };
    Some((Node { kind: Kind::from_mode(mode.as_bytes())?, id: id.to_owned() }, size))
}

/// Whether a file system can hold the path below a folder of ours.
pub(crate) fn is_short(path: &[u8]) -> bool {
    path.len() <= PATH_BYTES_MAX && path.split(|byte| *byte == b'/').all(|name| name.len() <= NAME_BYTES_MAX)
}

pub(crate) fn too_long() -> String {
    format!("a path is longer than {PATH_BYTES_MAX} bytes, or a name than {NAME_BYTES_MAX}")
}
