//! A provider's working copy: an ordinary git repository at the base, with the job's task beside the files.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{PACK, Reader, TASK, base, filling, receive};
use crate::bundle::LITTER;
use crate::fault::{During, Fault};
use crate::git::{self, git};

/// Holds the task and the bundle. git ignores it.
pub(super) const JOB_FOLDER: &str = ".holdback-job";
/// Holds the base's id. It is in `.git`, so no commit can make a repository pass for a job's working copy.
const MARK: &str = ".git/holdback-base";

/// Makes an empty or new folder a working copy of a provider's package, on the branch `work` with the tag `base`.
pub fn check_out(file: &Path, folder: &Path) -> Result<(), Fault> {
    filling(file, folder, |folder| {
        let job = folder.join(JOB_FOLDER);
        fs::create_dir(&job).during("check out the base")?;
        let (task, text) = receive(file, &job, Reader::Provider)?;
        base::receive_for_work(&job.join(PACK), &task.base, folder)?;
        git::output(git(folder).args(["read-tree", "--reset", "-u", &task.base]), b"")?;

        let ignored = format!("/{JOB_FOLDER}/\n{}\n", LITTER.join("\n"));
        crate::files::write(folder, ".git/info/exclude", ignored.as_bytes(), false)
            .and_then(|()| fs::write(job.join(TASK), text))
            .and_then(|()| fs::write(folder.join(MARK), &task.base))
            .during("check out the base")
    })
}

/// The task file of the working copy whose root is `folder`, if it is one.
pub(crate) fn task_of_checkout(folder: &Path) -> Option<PathBuf> {
    folder.join(MARK).is_file().then(|| folder.join(JOB_FOLDER).join(TASK))
}

/// The patch from the base to the files as they are now, committed or not. What git ignores is left out.
pub fn diff_of_checkout(folder: &Path) -> Result<Vec<u8>, Fault> {
    let place = folder.canonicalize().unwrap_or_default();
    let marked = |root| Some((root, fs::read_to_string(Path::join(root, MARK)).ok()?));
    let found = place.ancestors().filter(|root| root.is_absolute()).find_map(marked);
    let (root, base) = found.filter(|(_, base)| git::is_object_id(base)).ok_or_else(|| {
        let problem = format!("{} is not a job's working copy", folder.display());
        Fault::new(
            "submission_missing",
            problem,
            "Name the folder that the base was checked out to, or a patch",
        )
    })?;
    // The provider's own index stays as it is.
    let scratch = tempfile::tempdir().during("read the working copy")?;
    let index = scratch.path().join("index");
    copy_index(&root.join(".git/index"), &index).during("read the working copy")?;
    let run = |arguments: &[&str]| git::output(git(root).env("GIT_INDEX_FILE", &index).args(arguments), b"");
    run(&["add", "--all"])?;
    let outside_job = format!(":(exclude){JOB_FOLDER}");
    run(&[
        "diff-index",
        "--cached",
        "-p",
        "--binary",
        "--full-index",
        "--no-renames",
        &base,
        "--",
        &outside_job,
    ])
}

/// With its time, by which git tells which files may have changed within the second in which it was written.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let written = fs::metadata(from)?.modified()?;
    fs::copy(from, to)?;
    File::options().write(true).open(to)?.set_modified(written)
}
