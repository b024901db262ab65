//! Plays file diffs over the base, and checks that the result is a tree.

use std::collections::HashSet;

use holdback_protocol::paths::folders_above;

use super::parse::{Action, FileDiff};
use super::{Blob, Difference, Differences, RESULT_BYTES_MAX, Refusal, fit, names};
use crate::fault::Fault;
use crate::git::{Kind, Tree};
use crate::paths::file_name;

const LINK_BYTES_MAX: usize = 1024;
/// Each is made on the host's disk, and one path can ask for 500.
const FOLDERS_MAX: usize = 100_000;

pub(super) fn commits<'a>(
    commits: impl Iterator<Item = &'a Vec<FileDiff>>,
    base: &Tree,
) -> Result<Differences, Refusal> {
    let mut state = State { base, touched: Differences::new(), bytes_made: 0, effort: 0 };
    for files in commits {
        // A copy reads its source as it was before the commit, which may also change that source.
        let (copies, others): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.action == Action::Copy);
        copies.into_iter().chain(others).try_for_each(|file| state.play(file))?;
    }
    state.touched.retain(|_, difference| difference.before != difference.after);
    state.check_shape()?;
    Ok(state.touched)
}

struct State<'a> {
    base: &'a Tree,
    touched: Differences,
    bytes_made: usize,
    effort: u64,
}

impl State<'_> {
    fn exists(&self, path: &str) -> Result<bool, Fault> {
        Ok(match self.touched.get(path) {
            Some(difference) => difference.after.is_some(),
            None => self.base.node(path)?.is_some_and(|node| node.kind != Kind::Folder),
        })
    }

    /// What is at `path` now, to read or replace.
    fn slot(&mut self, path: &str) -> Result<&mut Option<Blob>, Refusal> {
        names::check(path)?;
        let before = match self.base.node(path)? {
            Some(node) if node.kind != Kind::Folder && !self.touched.contains_key(path) => {
                Some(Blob { kind: node.kind, content: self.base.content(&node)? })
            }
            _ => None,
        };
        Ok(&mut self
            .touched
            .entry(path.to_owned())
            .or_insert(Difference { after: before.clone(), before, moved_from: None })
            .after)
    }

    fn play(&mut self, file: &FileDiff) -> Result<(), Refusal> {
        let mut path = file.name();
        for name in file.names.iter().rev().filter(|_| file.action != Action::Create) {
            if self.exists(name)? {
                path = name;
            }
        }
        let is_untouched = !self.touched.contains_key(path);
        let old = self.slot(path)?.clone();
        let only_adds = !file.hunks.is_empty() && file.hunks.iter().all(|hunk| hunk.only_adds());
        let old = match (old, file.action) {
            (Some(_), Action::Create) => {
                return Err(format!("`{path}` is created, but the base has it").into());
            }
            (Some(old), _) => old,
            (None, action) if action == Action::Create || (action == Action::Modify && only_adds) => {
                Blob { kind: Kind::File, content: Vec::new() }
            }
            (None, _) => return Err(format!("`{path}` is changed, but the base has no such file").into()),
        };
        let content = match &file.binary {
            Some(binary) => {
                // Whole new content would fit any file, so only the id shows a patch made for another base.
                let id = self.base.node(path)?.filter(|node| is_untouched && node.kind != Kind::Folder);
                let is_other =
                    id.zip(file.old_id.as_ref()).is_some_and(|(node, id)| !node.id.starts_with(id));
                let content =
                    if is_other { Err("does not fit the base") } else { binary.apply(&old.content) };
                content.map_err(|problem| format!("The binary diff of `{path}` {problem}"))?
            }
            None => fit::apply(&file.hunks, &old.content, &mut self.effort)
                .map_err(|(number, problem)| format!("Hunk {number} of `{path}` {problem}"))?,
        };
        self.bytes_made += content.len().max(old.content.len());
        if self.bytes_made > RESULT_BYTES_MAX {
            return Err(format!("The changed files come to more than {} MiB", RESULT_BYTES_MAX >> 20).into());
        } else if file.action == Action::Delete && !file.hunks.is_empty() && !content.is_empty() {
            return Err(
                format!("`{path}` is deleted, but the base has lines that its hunk does not remove").into()
            );
        } else if matches!(file.action, Action::Delete | Action::Rename) {
            *self.slot(path)? = None;
        }
        let target = file.target.as_deref().unwrap_or(path);
        if file.target.is_some() && self.exists(target)? {
            return Err(format!("`{path}` is moved or copied to `{target}`, which exists").into());
        } else if file.action != Action::Delete {
            *self.slot(target)? = Some(Blob { kind: file.kind.unwrap_or(old.kind), content });
        }
        if let Some(moved) = self.touched.get_mut(target).filter(|_| file.action == Action::Rename) {
            moved.moved_from = Some(path.to_owned());
        }
        Ok(())
    }

    /// No path may be both a file and a folder, which also rules out writing through a symlink.
    fn check_shape(&self) -> Result<(), Refusal> {
        let is_deleted = |path: &str| self.touched.get(path).is_some_and(|it| it.after.is_none());
        let mut folders = HashSet::new();
        for (path, blob) in self.touched.iter().filter_map(|(path, it)| Some((path, it.after.as_ref()?))) {
            for folder in folders_above(path).rev().take_while(|folder| folders.insert(*folder)) {
                if self.exists(folder)? {
                    return Err(format!("`{path}` lies below `{folder}`, which is no folder").into());
                }
            }
            let target = &blob.content;
            if folders.len() > FOLDERS_MAX {
                return Err(format!("The changed files lie in more than {FOLDERS_MAX} folders").into());
            } else if !self.base.all_below(path, &mut |below, _| is_deleted(below))? {
                return Err(
                    format!("`{path}` is written as a file, but it is a folder with files in it").into()
                );
            } else if blob.kind == Kind::Symlink
                && (target.is_empty() || target.len() > LINK_BYTES_MAX || target.contains(&0))
            {
                return Err(format!("`{path}` is a symlink without a usable target").into());
            } else if file_name(path) == ".gitattributes" && stops_checkout(&blob.content) {
                return Err(format!(
                    "`{path}` sets `working-tree-encoding` without a value, so git cannot check it out"
                )
                .into());
            }
        }
        Ok(())
    }
}

/// The one attribute on which `git checkout` gives up. Left to git, it would look like a fault of the machine.
fn stops_checkout(attributes: &[u8]) -> bool {
    let rules = attributes.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().starts_with(b"#"));
    // git needs no space after a quoted pattern, and reads a line up to its first NUL.
    let mut words =
        rules.flat_map(|line| line.split(|byte| byte.is_ascii_whitespace() || b"\"\0".contains(byte)));
    words.any(|word| word == b"working-tree-encoding")
}
