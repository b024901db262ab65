//! A submission applied to the base: what it changes, what of that is left out, and the layers for the rest.

mod links;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::{Change, Entry, EntryKind};
use holdback_protocol::paths::{folders_above, is_within};
use holdback_sandbox::Layer;

use self::links::Links;
use crate::cache::Temporary;
use crate::fault::{During, Fault};
use crate::files;
use crate::git::{Kind, Node, Tree, Workshop};
use crate::ownership::Ownership;
use crate::paths::has_below;
use crate::patch::{self, Blob, Differences, Refusal};
use crate::project::Project;
use crate::runners::{Edit, Notes, runner};

/// On Linux, only attributes with these words make a checked-out file differ from its blob.
const CONVERSIONS: [&str; 3] = ["crlf", "ident", "working-tree-encoding"];

#[derive(Default)]
pub(crate) struct Submission {
    pub differences: Differences,
    pub left_out: BTreeSet<String>,
}

/// The kept changes, ready to go over the base.
#[derive(Default)]
pub(crate) struct Work {
    pub layers: Vec<Layer>,
    /// Added or modified.
    pub changed: BTreeSet<String>,
    pub added: BTreeSet<String>,
    _folder: Option<Temporary>,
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

    /// Writes the kept changes as `git checkout` would.
    pub fn lay_out(&self, project: &Project, ownership: &Ownership) -> Result<Work, Fault> {
        let kept = self.differences.iter().filter(|(path, _)| !self.left_out.contains(*path));
        let kept: BTreeMap<&str, Option<&Blob>> =
            kept.map(|(path, it)| (path.as_str(), it.after.as_ref())).collect();
        let folder = project.cache.temporary()?;
        let layer = folder.path().join("layer");
        std::fs::create_dir(&layer).during("lay out the submission")?;
        let mut work = Work::default();
        for (path, blob) in kept.iter().filter_map(|(path, blob)| Some((*path, (*blob)?))) {
            write_blob(&layer, path, blob).during(format_args!("write `{path}`"))?;
            work.changed.insert(path.to_owned());
            work.added.extend(self.differences[path].before.is_none().then(|| path.to_owned()));
        }
        convert(&kept, project, ownership, &layer)?;
        files::adopt(&layer).during("lay out the submission")?;
        work.layers = vec![Layer::Folder(layer), Layer::Removed(removals(&kept, &project.tree)?)];
        Ok(Work { _folder: Some(folder), ..work })
    }
}

fn write_blob(layer: &Path, path: &str, blob: &Blob) -> std::io::Result<()> {
    match blob.kind {
        Kind::Symlink => std::os::unix::fs::symlink(
            OsStr::from_bytes(&blob.content),
            files::with_parent(layer.join(path))?,
        ),
        Kind::Submodule | Kind::Folder => std::fs::create_dir_all(layer.join(path)),
        Kind::File | Kind::Executable => {
            files::write(layer, path, &blob.content, blob.kind == Kind::Executable)
        }
    }
}

/// The deleted files, and the folders that they leave empty: Python would import one as a package.
fn removals(kept: &BTreeMap<&str, Option<&Blob>>, base: &Tree) -> Result<Vec<PathBuf>, Fault> {
    let is_deleted = |path: &str| matches!(kept.get(path), Some(None));
    let deleted = || kept.keys().copied().filter(|path| is_deleted(path));
    let mut removed: Vec<PathBuf> = deleted().map(PathBuf::from).collect();
    for folder in deleted().flat_map(folders_above).collect::<BTreeSet<_>>() {
        if base.all_below(folder, &mut |path, _| is_deleted(path))? {
            removed.push(folder.into());
        }
    }
    Ok(removed)
}

/// Has git write again the files that a `.gitattributes` may convert. Most repositories have no such rule.
fn convert(
    kept: &BTreeMap<&str, Option<&Blob>>,
    project: &Project,
    ownership: &Ownership,
    layer: &Path,
) -> Result<(), Fault> {
    let base = &project.tree;
    let rule_files = |paths: &mut dyn Iterator<Item = &str>| -> BTreeSet<String> {
        let folders: BTreeSet<&str> = paths.flat_map(folders_above).collect();
        folders
            .iter()
            .map(|folder| format!("{folder}/.gitattributes"))
            .chain([".gitattributes".into()])
            .collect()
    };
    let converts =
        |rules: &[u8]| CONVERSIONS.iter().any(|word| String::from_utf8_lossy(rules).contains(word));
    let is_file = |kind: Kind| matches!(kind, Kind::File | Kind::Executable);
    // Changed rules reach the unchanged files below them too.
    let mut unchanged = Vec::new();
    for folder in kept.keys().filter_map(|path| path.strip_suffix(".gitattributes")) {
        base.all_below(folder.trim_end_matches('/'), &mut |path, node| {
            if is_file(node.kind) && !kept.contains_key(path) && !ownership.is_buyers(path) {
                unchanged.push((path.to_owned(), node.clone()));
            }
            true
        })?;
    }
    let rule_paths =
        rule_files(&mut kept.keys().copied().chain(unchanged.iter().map(|(path, _)| path.as_str())));
    let (mut rules, mut may_convert) = (Vec::new(), false);
    for path in rule_paths {
        may_convert |= kept.get(path.as_str()).copied().flatten().is_some_and(|blob| converts(&blob.content));
        if let Some(node) = base.node(&path)?.filter(|node| is_file(node.kind)) {
            may_convert |= converts(&base.content(&node)?);
            rules.extend((!kept.contains_key(path.as_str())).then_some((path, node)));
        }
    }
    if !may_convert {
        return Ok(());
    }
    let workshop = Workshop::new(base, &project.cache)?;
    let written =
        kept.iter().filter_map(|(path, blob)| Some((*path, blob.filter(|it| is_file(it.kind))?.kind)));
    let mut files: Vec<(String, Node)> = workshop.store(layer, &written.collect::<Vec<_>>())?;
    files.extend(unchanged);
    workshop.check_out(&files, &rules, layer)
}
