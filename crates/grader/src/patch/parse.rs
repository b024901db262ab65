//! Finds the file diffs in a text, passing over the prose, fences and mail headers around them.

use super::binary::Binary;
use super::hunks::{self, Hunk};
use super::{bare, names};
use crate::git::Kind;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Action {
    #[default]
    Modify,
    Create,
    Delete,
    Rename,
    Copy,
}

/// What a patch does to one file.
#[derive(Default)]
pub(super) struct FileDiff {
    pub action: Action,
    /// What the file's name may mean, likeliest first. For a rename or a copy, the source.
    pub names: Vec<String>,
    /// Where a rename or a copy goes.
    pub target: Option<String>,
    pub kind: Option<Kind>,
    /// The start of the git id that the file must have.
    pub old_id: Option<String>,
    pub hunks: Vec<Hunk>,
    pub binary: Option<Binary>,
    /// The diff's own header lines end in CRLF, so one CR on each of its lines is the editor's.
    pub saved_with_crlf: bool,
}

impl FileDiff {
    pub fn name(&self) -> &str {
        self.names.first().map_or("an unnamed file", String::as_str)
    }
}

/// The diffs of each commit. Text without commit headers is one commit.
pub(super) fn commits(lines: &[&[u8]]) -> Result<Vec<Vec<FileDiff>>, String> {
    let (mut commits, mut files): (_, Vec<FileDiff>) = (Vec::new(), Vec::new());
    let mut rest = lines;
    let is_envelope = lines.iter().any(|line| bare(line) == b"*** Begin Patch");
    while let (Some(line), false) = (rest.first().map(|line| bare(line)), is_envelope) {
        if line.starts_with(b"diff --git ") {
            files.push(git_diff(&mut rest)?);
        } else if starts_plain_diff(rest) {
            files.push(plain_diff(&mut rest)?);
        } else if hunks::starts_hunk(line) && !(files.is_empty() && line == b"@@") {
            let file = files.last_mut().ok_or("A hunk has no `--- FILE` and `+++ FILE` lines above it")?;
            let hunk = hunks::read(&mut rest, file.saved_with_crlf);
            let number = file.hunks.len() + 1;
            file.hunks.push(hunk.map_err(|problem| format!("Hunk {number} of `{}` {problem}", file.name()))?);
        } else if line.starts_with(b"Binary files ") && line.ends_with(b" differ") {
            let line = String::from_utf8_lossy(line);
            return Err(format!(
                "The patch says \"{line}\" and lacks their content; use `git diff --binary`"
            ));
        } else if line.starts_with(b"diff --cc ") || line.starts_with(b"diff --combined ") {
            return Err("The patch is a merge's combined diff; diff against the base instead".into());
        } else {
            if starts_log_entry(line) || has_commit_id(line, b"From ") {
                commits.push(std::mem::take(&mut files));
            }
            rest = &rest[1..];
        }
    }
    commits.push(files);
    commits.retain(|files| !files.is_empty());
    let is_idle = |file: &&FileDiff| {
        file.action == Action::Modify && file.hunks.is_empty() && file.binary.is_none() && file.kind.is_none()
    };
    match commits.iter().flatten().find(is_idle) {
        Some(file) => Err(format!("The diff of `{}` has no hunk; was the patch cut short?", file.name())),
        None => Ok(commits),
    }
}

pub(super) fn starts_log_entry(line: &[u8]) -> bool {
    has_commit_id(line, b"commit ")
}

fn has_commit_id(line: &[u8], label: &[u8]) -> bool {
    line.strip_prefix(label)
        .and_then(|rest| rest.get(..40))
        .is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit))
}

pub(super) fn starts_plain_diff(lines: &[&[u8]]) -> bool {
    matches!(lines, [old, new, ..] if old.starts_with(b"--- ") && new.starts_with(b"+++ "))
}

fn git_diff(rest: &mut &[&[u8]]) -> Result<FileDiff, String> {
    let mut file = FileDiff { saved_with_crlf: rest[0].ends_with(b"\r\n"), ..FileDiff::default() };
    file.names.extend(names::of_git_header(bare(rest[0])["diff --git ".len()..].trim_ascii_end())?);
    *rest = &rest[1..];
    while let Some(line) = rest.first().map(|line| bare(line)) {
        let after = |label: &str| line.strip_prefix(label.as_bytes());
        let kind = |mode: &[u8]| {
            let kind = Kind::from_mode(mode).filter(|kind| *kind != Kind::Folder);
            kind.map(Some).ok_or_else(|| format!("`{}` is given a mode that git does not know", file.name()))
        };
        if let Some(mode) = after("new file mode ") {
            (file.kind, file.action) = (kind(mode)?, Action::Create);
        } else if let Some(mode) = after("new mode ") {
            file.kind = kind(mode)?;
        } else if after("deleted file mode ").is_some() {
            file.action = Action::Delete;
        } else if let Some(name) = after("rename from ").or(after("copy from ")) {
            file.action = if line.starts_with(b"copy") { Action::Copy } else { Action::Rename };
            file.names = vec![names::read(name)?.0];
        } else if let Some(name) = after("rename to ").or(after("copy to ")) {
            file.target = Some(names::read(name)?.0);
        } else if let Some(ids) = after("index ") {
            file.old_id = String::from_utf8_lossy(ids).split_once("..").map(|(old, _)| old.to_owned());
        } else if !["old mode ", "similarity ", "dissimilarity "].iter().any(|label| after(label).is_some()) {
            break;
        }
        *rest = &rest[1..];
    }
    if starts_plain_diff(rest) {
        let plain = plain_diff(rest)?;
        if file.action == Action::Modify {
            file.action = plain.action;
        }
        if file.names.is_empty() {
            file.names = plain.names;
        }
    } else if rest.first().is_some_and(|line| bare(line) == b"GIT binary patch") {
        let binary =
            Binary::read(rest).map_err(|problem| format!("The binary diff of `{}` {problem}", file.name()));
        file.binary = Some(binary?);
    }
    if matches!(file.action, Action::Rename | Action::Copy) != file.target.is_some() || file.names.is_empty()
    {
        return Err(format!("The header for {} does not say which file it changes", file.name()));
    }
    Ok(file)
}

fn plain_diff(rest: &mut &[&[u8]]) -> Result<FileDiff, String> {
    let side = |line: &[u8]| -> Result<(String, bool), String> {
        let (name, after) = names::read(&bare(line)[4..])?;
        // `diff -N` dates an absent file at the start of 1970, in local time.
        let at_epoch =
            [&b"1970-01-01 "[..], b"1969-12-31 "].iter().any(|day| after.trim_ascii().starts_with(day));
        Ok((name.trim_end().to_owned(), at_epoch))
    };
    let ((old, old_at_epoch), (new, new_at_epoch)) = (side(rest[0])?, side(rest[1])?);
    let saved_with_crlf = rest[1].ends_with(b"\r\n");
    *rest = &rest[2..];
    let is_absent = |name: &str| matches!(name, "/dev/null" | "a/dev/null" | "b/dev/null" | "NUL" | "nul");
    let action = if is_absent(&old) || (old_at_epoch && !new_at_epoch) {
        Action::Create
    } else if is_absent(&new) || (new_at_epoch && !old_at_epoch) {
        Action::Delete
    } else {
        Action::Modify
    };
    let shared = names::shared(&old, &new).filter(|_| old != new && !old.starts_with('/'));
    let own = [&new, &old].into_iter().filter(|name| !is_absent(name)).flat_map(|name| names::readings(name));
    Ok(FileDiff {
        action,
        names: shared.into_iter().chain(own).collect(),
        saved_with_crlf,
        ..FileDiff::default()
    })
}
