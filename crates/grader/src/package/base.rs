//! The base commit as a git pack: the commit and its tree, and no other commit.

use std::fs::{self, File};
use std::io::BufRead;
use std::path::Path;

use super::checkout::JOB_FOLDER;
use super::{PACK, invalid, unfit};
use crate::cache::Temporary;
use crate::fault::{During, Fault};
use crate::git::{self, HARMLESS_FLAWS, Workshop, bounded, census, discard, git};
use crate::project::Project;

/// Commits and trees are read into memory whole.
const RECORD_BYTES_MAX: u64 = 32 << 20;

/// A folder that holds the pack.
pub(super) fn pack(project: &Project) -> Result<Temporary, Fault> {
    let (workshop, folder) = (Workshop::new(&project.tree, &project.cache)?, project.cache.temporary()?);
    let base = &project.tree.base;
    let mut objects = format!("{}\n{}\n", base.commit, base.tree);
    census(workshop.git(), &base.tree, &unfit_base, &mut |path, node, _| {
        if node.kind != git::Kind::Submodule {
            objects.extend([&node.id, "\n"]);
        }
        reserved(path).map(unfit_base).map_or(Ok(()), Err)
    })?;
    let list = folder.path().join("objects");
    let list = fs::write(&list, objects).and_then(|()| File::open(list)).during("pack the base")?;
    let mut pack = File::create(folder.path().join(PACK)).during("pack the base")?;
    // Nothing is reused, so the bytes do not depend on how the repository happens to be stored.
    let mut git = workshop.git();
    git.args(["pack-objects", "-q", "--stdout", "--no-reuse-object", "--window=0", "--threads=1"])
        .stdin(list);
    bounded(&mut git, unfit_base, |printed| std::io::copy(printed, &mut pack).during("pack the base"))?;
    Ok(folder)
}

/// Makes `folder` a repository whose one commit is the base, on the branch `work`, with an index and no files.
pub(crate) fn copy_base(project: &Project, folder: &Path) -> Result<(), Fault> {
    let commit = &project.tree.base.commit;
    receive_for_work(&pack(project)?.path().join(PACK), commit, folder)?;
    git::output(git(folder).args(["read-tree", commit]), b"").map(drop)
}

/// [`receive`], with the branch `work` and the tag `base`.
pub(super) fn receive_for_work(pack: &Path, commit: &str, folder: &Path) -> Result<(), Fault> {
    receive(pack, commit, folder, &["--initial-branch=work"])?;
    let refs = format!("create refs/heads/work {commit}\ncreate refs/tags/base {commit}\n");
    git::output(git(folder).args(["update-ref", "--stdin"]), refs.as_bytes()).map(drop)
}

/// Makes `folder` a repository of our own settings with the objects of `pack`, which git checks and which is removed.
pub(super) fn receive(pack: &Path, commit: &str, folder: &Path, init_options: &[&str]) -> Result<(), Fault> {
    let format = git::object_format(commit);
    git::output(git(folder).args(["init", "-q", "--template=", format]).args(init_options), b"")?;
    let git_folder = Some(folder.join(".git")).filter(|it| it.exists()).unwrap_or(folder.to_owned());
    fs::write(git_folder.join("shallow"), format!("{commit}\n")).during("unpack the base")?;

    let refuse = |problem| invalid(format!("in its base, {problem}"));
    let strict = format!("--strict={}", HARMLESS_FLAWS.map(|flaw| format!("{flaw}=ignore")).join(","));
    let objects = File::open(pack).during("unpack the base")?;
    bounded(
        git(folder).args(["index-pack", "--stdin", "--threads=1", &strict]).stdin(objects),
        refuse,
        discard,
    )?;
    fs::remove_file(pack).during("unpack the base")?;

    let listing = ["cat-file", "--batch-all-objects", "--unordered", "--batch-check"];
    if !bounded(git(folder).args(listing), refuse, |listing| holds_only(listing, commit))? {
        return Err(invalid(format!("it lacks the commit {commit}")));
    }
    census(git(folder), commit, &refuse, &mut |path, _, _| reserved(path).map(refuse).map_or(Ok(()), Err))
}

/// Whether the commit is among the listed objects. Any other commit, or a tag, is refused.
fn holds_only(listing: &mut dyn BufRead, commit: &str) -> Result<bool, Fault> {
    let mut is_found = false;
    for line in listing.lines() {
        let line = line.during("read from git")?;
        let is_small = |size: &str| size.parse().is_ok_and(|size: u64| size <= RECORD_BYTES_MAX);
        match line.split(' ').collect::<Vec<_>>()[..] {
            [_, "blob", _] => {}
            [_, _, size] if !is_small(size) => {
                return Err(invalid(format!(
                    "a commit or tree is larger than {} MiB",
                    RECORD_BYTES_MAX >> 20
                )));
            }
            [_, "tree", _] => {}
            [id, "commit", _] if id == commit => is_found = true,
            _ => return Err(invalid("it holds history besides its base")),
        }
    }
    Ok(is_found)
}

pub(super) fn unfit_base(problem: String) -> Fault {
    unfit(format!("in its base, {problem}"), "Commit a base within the limits")
}

fn reserved(path: &str) -> Option<String> {
    path.eq_ignore_ascii_case(JOB_FOLDER)
        .then(|| format!("`{path}` is where a provider's copy keeps the task"))
}
