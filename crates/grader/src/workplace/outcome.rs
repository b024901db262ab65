//! The patch of a finished try. git makes it from copies of the changed files, in a repository of our own.

use holdback_protocol::evidence::EntryKind;
use holdback_sandbox::Scratch;

use super::Shift;
use super::changes::{FileChange, Upper};
use crate::fault::{During, Fault};
use crate::files;
use crate::git::{Kind, Workshop};
use crate::submission::write_entry;

const STEP: &str = "collect what the agent wrote";

pub struct Outcome {
    /// Since the last look.
    pub changes: Vec<FileChange>,
    /// Against the base.
    pub patch: Vec<u8>,
    /// Why some changes are not in the patch. Ignored files and litter go without saying.
    pub left_out: Vec<String>,
}

impl Shift<'_> {
    pub fn end(mut self, scratch: &Scratch) -> Result<Outcome, Fault> {
        let upper = Upper::open(&scratch.folder("")).during(STEP)?;
        let changes = self.look_at(&upper, true)?;
        Ok(Outcome { changes, patch: self.patch(&upper)?, left_out: self.survey.remarks })
    }

    fn patch(&self, upper: &Upper) -> Result<Vec<u8>, Fault> {
        let (project, changed) = (self.place.project, &self.survey.changed);
        let earlier = self.from.differences.iter().filter(|(path, _)| !changed.contains_key(*path));
        let earlier =
            earlier.map(|(path, it)| (path, it.after.as_ref().map(|blob| (blob.kind, Some(&blob.content)))));
        let kind = |kind| match kind {
            EntryKind::Symlink => Kind::Symlink,
            EntryKind::Executable => Kind::Executable,
            _ => Kind::File,
        };
        let own = changed.iter().map(|(path, entry)| (path, entry.as_ref().map(|it| (kind(it.kind), None))));
        let (mut present, mut absent) = (Vec::new(), Vec::new());
        for (path, now) in earlier.chain(own) {
            match now {
                Some((Kind::Submodule, _)) => {}
                Some((kind, content)) => present.push((path.as_str(), kind, content)),
                None => absent.push(path.as_str()),
            }
        }
        if present.is_empty() && absent.is_empty() {
            return Ok(Vec::new());
        }
        let folder = project.cache.temporary()?;
        // Every folder is there before any symlink is, so nothing is written through one.
        for (path, ..) in &present {
            files::with_parent(folder.path().join(path)).during(STEP)?;
        }
        for (path, kind, earlier) in &present {
            let content = earlier.map_or_else(|| upper.read(path), |content| Ok(content.clone()));
            content.and_then(|content| write_entry(folder.path(), path, *kind, &content)).during(STEP)?;
        }
        let present: Vec<&str> = present.iter().map(|(path, ..)| *path).collect();
        Workshop::new(&project.tree, &project.cache)?.patch_of_files(folder.path(), &present, &absent)
    }
}
