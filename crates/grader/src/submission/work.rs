//! Writes the changes that are kept as layers to go over the base.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use holdback_protocol::paths::folders_above;
use holdback_sandbox::Layer;

use super::Submission;
use crate::cache::Temporary;
use crate::fault::{During, Fault};
use crate::files;
use crate::git::{Kind, Node, Tree, Workshop};
use crate::ownership::Ownership;
use crate::patch::Blob;
use crate::project::Project;

/// On Linux, only attributes with these words make a checked-out file differ from its blob.
const CONVERSIONS: [&str; 3] = ["crlf", "ident", "working-tree-encoding"];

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
            write_entry(&layer, path, blob.kind, &blob.content).during(format_args!("write `{path}`"))?;
            work.changed.insert(path.to_owned());
            work.added.extend(self.differences[path].before.is_none().then(|| path.to_owned()));
        }
        convert(&kept, project, ownership, &layer)?;
        files::adopt(&layer).during("lay out the submission")?;
        work.layers = vec![Layer::Folder(layer), Layer::Removed(removals(&kept, &project.tree)?)];
        Ok(Work { _folder: Some(folder), ..work })
    }
}

pub(crate) fn write_entry(root: &Path, path: &str, kind: Kind, content: &[u8]) -> std::io::Result<()> {
    match kind {
        Kind::Symlink => {
            std::os::unix::fs::symlink(OsStr::from_bytes(content), files::with_parent(root.join(path))?)
        }
        Kind::Submodule | Kind::Folder => std::fs::create_dir_all(root.join(path)),
        Kind::File | Kind::Executable => files::write(root, path, content, kind == Kind::Executable),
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
