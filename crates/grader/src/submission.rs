//! A submission applied to the base: what it changes, and what of that is left out.

mod links;
mod work;

use std::collections::BTreeSet;

use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::{Change, Entry, EntryKind};
use holdback_protocol::paths::{folders_above, is_within};

use self::links::Links;
pub(crate) use self::work::{Work, write_entry};
use crate::fault::Fault;
use crate::git::{Kind, Tree, Workshop};
use crate::ownership::Ownership;
use crate::patch::{self, Blob, Differences, Refusal};
use crate::paths::has_below;
use crate::project::Project;
use crate::runners::{Edit, Notes, runner};

#[derive(Default)]
pub(crate) struct Submission {
    pub differences: Differences,
    pub left_out: BTreeSet<String>,
}

impl Submission {
    pub fn apply(patch: &[u8], project: &Project) -> Result<Self, Refusal> {
        let differences = match project.documents() {
            Some(terms) => crate::documents::apply(patch, terms, &project.tree)?,
            None => patch::apply(patch, &project.tree)?,
        };
        Ok(Self { differences, left_out: BTreeSet::new() })
    }

    /// Sets aside the changes to whatever steers the tests.
    pub fn leave_out_buyers(&mut self, project: &Project, ownership: &Ownership, notes: &Notes) {
        let runner = runner(project.task().tests.runner);
        for (path, difference) in &self.differences {
            let [before, after] = [&difference.before, &difference.after]
                .map(|blob| blob.as_ref().map(|it| it.content.as_slice()));
            let is_in_the_way =
                ownership.is_above(path) || folders_above(path).any(|it| ownership.files.contains(it));
            let is_installed = notes.installed.iter().any(|folder| is_within(path, folder));
            if is_installed
                || ownership.is_buyers(path)
                || is_in_the_way
                || runner.steers(&Edit { path, before, after }, notes)
            {
                self.left_out.insert(path.clone());
            }
        }
        self.leave_out_clashes();
    }

    /// Where a file stays after all, the folder that was to replace it cannot come; nor the reverse.
    pub fn leave_out_clashes(&mut self) {
        let staying = |path: &&String| self.differences[*path].before.is_some();
        let staying: BTreeSet<String> = self.left_out.iter().filter(staying).cloned().collect();
        let clashes =
            |path: &&String| has_below(&staying, path) || folders_above(path).any(|it| staying.contains(it));
        self.left_out.extend(self.differences.keys().filter(clashes).cloned());
    }

    pub fn changes(&self, base: &Tree) -> Result<Vec<Change>, Fault> {
        let mut links = Links::new(self, base);
        let mut entry = |path: &str, blob: &Blob| -> Result<Entry, Fault> {
            let kind = match blob.kind {
                Kind::Symlink if links.escapes(path)? => EntryKind::EscapingSymlink,
                Kind::Symlink => EntryKind::Symlink,
                Kind::Executable => EntryKind::Executable,
                Kind::Submodule => EntryKind::Submodule,
                Kind::File | Kind::Folder => EntryKind::File,
            };
            Ok(Entry { kind, content: Digest::of(&blob.content) })
        };
        let change = |(path, difference): (&String, &patch::Difference)| {
            let now = difference.after.as_ref().map(|blob| entry(path, blob)).transpose()?;
            Ok(Change { path: path.clone(), now, left_out: self.left_out.contains(path) })
        };
        self.differences.iter().map(change).collect()
    }

    /// The changes to the paths that `keep` accepts, as git would write them.
    pub fn to_patch(&self, project: &Project, keep: &dyn Fn(&str) -> bool) -> Result<Vec<u8>, Fault> {
        let side = |pick: fn(&patch::Difference) -> Option<&Blob>| -> Vec<_> {
            let kept = self.differences.iter().filter(|(path, _)| keep(path));
            let blobs = kept.filter_map(|(path, it)| Some((path.as_str(), pick(it)?)));
            blobs.map(|(path, blob)| (path, blob.kind, blob.content.as_slice())).collect()
        };
        let (before, after) = (side(|it| it.before.as_ref()), side(|it| it.after.as_ref()));
        if before.is_empty() && after.is_empty() {
            return Ok(Vec::new());
        }
        Workshop::new(&project.tree, &project.cache)?.patch_between(&before, &after)
    }
}
