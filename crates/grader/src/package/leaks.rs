//! Finds hidden tests or the reference solution among what a provider is given.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use holdback_protocol::digest::Digest;

use super::base::unfit_base;
use crate::fault::{During, Fault};
use crate::files;
use crate::git::{Kind, Workshop, census};
use crate::project::Project;

/// Below this, two files are alike by chance: an empty `__init__.py`, a `conftest.py` of two lines.
const TELLING_BYTES_MIN: u64 = 200;

/// A file's size and digest.
type Likeness = (u64, Digest);

pub(crate) fn check(project: &Project, reference: Option<&[u8]>) -> Result<(), Fault> {
    let (task, bundled) = (project.task(), bundled(project)?);
    let reference = reference.filter(|it| !it.is_empty()).map(|it| (it.len() as u64, Digest::of(it)));
    let hidden = if task.tests.hidden { &bundled } else { &BTreeMap::new() };
    let copies = copies_in_base(project, hidden.values().chain(&reference).collect())?;
    let leak = |key, what: &str, path: &str| {
        let hint = "Keep it outside the repository, and choose a base that does not hold it";
        let fault = project.complain(key, format!("{what} would reach the provider, as `{path}`"), hint);
        Err(Fault { code: "secret_in_base", ..fault })
    };

    if let Some(name) = &task.reference {
        let in_bundle = bundled.iter().find(|(_, it)| !task.tests.hidden && Some(**it) == reference);
        let in_base = copies.iter().find(|(_, it)| Some(**it) == reference);
        let committed = committed(project, &project.beside(name))?;
        if let Some(path) = in_base.or(in_bundle).map(|(path, _)| path).or(committed.as_ref()) {
            return leak("tests.reference", "the reference solution", path);
        }
    }
    let folder = project.beside(task.bundle.as_deref().unwrap_or_default());
    let is_all_copied = hidden.values().all(|likeness| copies.values().any(|copy| copy == likeness));
    for (path, likeness) in hidden {
        // A file that the base has at the same path is one that the bundle merely keeps as it is.
        let is_new = likeness.0 >= TELLING_BYTES_MIN && copies.get(path) != Some(likeness);
        let is_telling = |copy: &str| is_all_copied || (is_new && copy.ends_with(&format!("/{path}")));
        let copy = copies.iter().find(|(copy, it)| *it == likeness && is_telling(copy));
        if let Some(copy) = copy.map(|(copy, _)| copy).or(committed(project, &folder.join(path))?.as_ref()) {
            return leak("tests.hidden", "a hidden test", copy);
        }
    }
    Ok(())
}

/// The bundle's files that are not empty.
fn bundled(project: &Project) -> Result<BTreeMap<String, Likeness>, Fault> {
    let mut bundled = BTreeMap::new();
    let Some(root) = project.bundle.as_ref().map(|bundle| &bundle.layer.folder) else { return Ok(bundled) };
    let walked = files::walk(root, &mut |path, metadata| {
        if metadata.is_file() && metadata.len() > 0 {
            let digest = files::digest_of(File::open(root.join(path))?)?;
            bundled.insert(path.to_string_lossy().into_owned(), (metadata.len(), digest));
        }
        Ok(true)
    });
    walked.map(|()| bundled).during("read the bundle")
}

/// The base's files that are like one of `secrets`.
fn copies_in_base(
    project: &Project,
    secrets: BTreeSet<&Likeness>,
) -> Result<BTreeMap<String, Likeness>, Fault> {
    let (sizes, mut copies): (BTreeSet<u64>, _) =
        (secrets.iter().map(|(size, _)| *size).collect(), BTreeMap::new());
    if secrets.is_empty() {
        return Ok(copies);
    }
    let workshop = Workshop::new(&project.tree, &project.cache)?;
    census(workshop.git(), &project.tree.base.tree, &unfit_base, &mut |path, node, size| {
        if matches!(node.kind, Kind::File | Kind::Executable) && sizes.contains(&size) {
            let likeness = (size, Digest::of(&project.tree.content(&node)?));
            copies.extend(secrets.contains(&likeness).then(|| (path.to_owned(), likeness)));
        }
        Ok(())
    })?;
    Ok(copies)
}

/// The path under which the base holds this file of the working copy, in whatever version.
fn committed(project: &Project, file: &Path) -> Result<Option<String>, Fault> {
    let file = file.canonicalize().ok().filter(|file| file.is_file());
    let path =
        file.as_ref().and_then(|file| file.strip_prefix(&project.tree.repository.folder).ok()?.to_str());
    let Some(path) = path else { return Ok(None) };
    Ok(project.tree.node(path)?.map(|_| path.to_owned()))
}
