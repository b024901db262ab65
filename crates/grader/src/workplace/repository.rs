//! The `.git` that an agent is given: the base as its one commit, and a clean status.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::ignore::LITTER;
use crate::cache::Entry;
use crate::fault::{During, Fault};
use crate::files;
use crate::git::{git, output};
use crate::package::copy_base;
use crate::project::Project;

/// The sandbox shows files with other inodes and owners than the index saw.
const SETTINGS: &str = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n[gc]\n\tauto = 0\n\
                        [user]\n\tname = Agent\n\temail = agent@sandbox.invalid\n";

/// A layer that goes over `base`, the checked-out files. `installed` are the folders that set-up added.
pub(super) fn cached(project: &Project, base: &Path, installed: &BTreeSet<String>) -> Result<Entry, Fault> {
    const STEP: &str = "make the agent's repository";
    let tests: BTreeSet<&String> = project.visible_bundle().iter().flat_map(|bundle| &bundle.paths).collect();
    // The index holds the times of one checkout.
    let checked_out = fs::metadata(base).and_then(|it| it.modified()).during(STEP)?;
    let key = (&project.tree.base.commit, format!("{checked_out:?}"), &tests, installed);
    project.cache.entry("repository", &key, |folder| {
        copy_base(project, folder)?;
        let settings = fs::read_to_string(folder.join(".git/config")).during(STEP)? + SETTINGS;
        let added = tests.iter().copied().chain(installed).map(|path| format!("/{}\n", escaped(path)));
        let excluded: String = added.chain(LITTER.map(|pattern| format!("{pattern}\n"))).collect();
        files::write(folder, ".git/config", settings.as_bytes(), false)
            .and_then(|()| files::write(folder, ".git/info/exclude", excluded.as_bytes(), false))
            .during(STEP)?;

        let update = |options: &[&str], input: &str| {
            let mut git = git(base);
            git.env("GIT_DIR", folder.join(".git")).env("GIT_WORK_TREE", base);
            output(git.arg("update-index").args(options), input.as_bytes())
        };
        update(&["-q", "--refresh"], "")?;
        // Or `git checkout .` would put the base's tests back, and `git diff` would show the buyer's as the agent's.
        let is_replaced =
            |path: &&&String| files::inspect(base, Path::new(path)).is_some_and(|it| !it.is_dir());
        let replaced: String = tests.iter().filter(is_replaced).flat_map(|path| [path, "\0"]).collect();
        update(&["--skip-worktree", "-z", "--stdin"], &replaced)?;
        files::adopt(folder).during(STEP)
    })
}

fn escaped(path: &str) -> String {
    let literal = |character| match character {
        '*' | '?' | '[' | '\\' | ' ' => format!("\\{character}"),
        '\n' => "?".into(),
        _ => character.to_string(),
    };
    path.chars().map(literal).collect()
}
