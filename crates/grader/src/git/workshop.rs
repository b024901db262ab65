//! A throwaway repository that borrows another's objects. Checkouts and diffs happen here, out of reach of the
//! original's filters, attributes and hooks.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{Kind, Node, Tree, git, line, object_format, output};
use crate::cache::{Cache, Temporary};
use crate::fault::{During, Fault};

/// Few enough that the longest paths fit on a command line.
const PATHS_PER_COMMAND: usize = 100;

pub(crate) struct Workshop<'a> {
    tree: &'a Tree,
    folder: Temporary,
}

impl<'a> Workshop<'a> {
    pub fn new(tree: &'a Tree, cache: &Cache) -> Result<Self, Fault> {
        let folder = cache.temporary()?;
        let format = object_format(&tree.base.tree);
        output(git(folder.path()).args(["init", "-q", "--bare", "--template=", format]), b"")?;
        let common = tree.repository.git_folder()?;
        let objects = common.join("objects").into_os_string().into_encoded_bytes();
        fs::write(folder.path().join("objects/info/alternates"), objects).during("borrow git objects")?;
        // Without it, history would seem to be missing where a shallow clone ends.
        let _ = fs::copy(common.join("shallow"), folder.path().join("shallow"));
        Ok(Self { tree, folder })
    }

    pub fn git(&self) -> Command {
        let mut git = git(self.folder.path());
        // A name that only Windows dislikes is no reason to refuse a tree here.
        git.args(["-c", "core.protectNTFS=false"]).env("GIT_DIR", self.folder.path());
        git
    }

    /// Writes the base into `target`, as `git checkout` would.
    pub fn check_out_base(&self, target: &Path) -> Result<(), Fault> {
        let mut git = self.git_for(target);
        output(
            git.args(["-c", "checkout.workers=0", "read-tree", "--reset", "-u", &self.tree.base.tree]),
            b"",
        )
        .map(drop)
    }

    /// Stores files of `folder` as they are, so that they can be checked out.
    pub fn store(&self, folder: &Path, files: &[(&str, Kind)]) -> Result<Vec<(String, Node)>, Fault> {
        let mut stored = Vec::new();
        for batch in files.chunks(PATHS_PER_COMMAND) {
            let mut git = self.git_for(folder);
            git.args(["hash-object", "-w", "--no-filters", "--"]).args(batch.iter().map(|(path, _)| path));
            let ids = line(&mut git)?;
            let node =
                |(&(path, kind), id): (&(&str, Kind), &str)| (path.to_owned(), Node { kind, id: id.into() });
            stored.extend(batch.iter().zip(ids.lines()).map(node));
        }
        Ok(stored)
    }

    /// Writes `files` into `target` under the conversions that the `.gitattributes` in `rules` ask for.
    pub fn check_out(
        &self,
        files: &[(String, Node)],
        rules: &[(String, Node)],
        target: &Path,
    ) -> Result<(), Fault> {
        self.add_to_index(rules.iter().chain(files))?;
        let paths: String = files.iter().map(|(path, _)| format!("{path}\0")).collect();
        output(self.git_for(target).args(["checkout-index", "-f", "-z", "--stdin"]), paths.as_bytes())
            .map(drop)
    }

    fn git_for(&self, work_tree: &Path) -> Command {
        let mut git = self.git();
        git.current_dir(work_tree).env("GIT_WORK_TREE", work_tree);
        git
    }

    /// What merging `commit` would change in the base. A branch that is behind does not undo later work.
    pub fn patch_for(&self, commit: &str) -> Result<Vec<u8>, Fault> {
        let base = self.tree.base.commit.as_str();
        let fork = line(self.git().args(["merge-base", base, commit])).unwrap_or_else(|_| base.to_owned());
        let merged =
            (fork != base).then(|| line(self.git().args(["merge-tree", "--write-tree", base, commit])));
        // After a conflict, the branch's own changes are offered, and the hunk that does not fit is named.
        let (from, to) = match &merged {
            Some(Ok(tree)) => (base, tree.as_str()),
            _ => (fork.as_str(), commit),
        };
        self.diff(from, to)
    }

    /// The patch that turns one set of files, each a path, kind and content, into the other.
    pub fn patch_between(
        &self,
        before: &[(&str, Kind, &[u8])],
        after: &[(&str, Kind, &[u8])],
    ) -> Result<Vec<u8>, Fault> {
        self.diff(&self.tree_of(before)?, &self.tree_of(after)?)
    }

    /// The patch that `git add` would stage over the base for these `present` files of `folder`, and the `absent`.
    pub fn patch_of_files(&self, folder: &Path, present: &[&str], absent: &[&str]) -> Result<Vec<u8>, Fault> {
        output(self.git().args(["read-tree", &self.tree.base.tree]), b"")?;
        for (options, paths) in [(&["--force-remove"][..], absent), (&["--add", "--replace"], present)] {
            let mut git = self.git_for(folder);
            git.args(["-c", "core.fileMode=true", "-c", "core.symlinks=true", "update-index"]).args(options);
            let paths: String = paths.iter().flat_map(|path| [path, "\0"]).collect();
            output(git.args(["-z", "--stdin"]), paths.as_bytes())?;
        }
        self.diff(&self.tree.base.tree, &line(self.git().arg("write-tree"))?)
    }

    fn tree_of(&self, files: &[(&str, Kind, &[u8])]) -> Result<String, Fault> {
        let folder = tempfile::tempdir_in(self.folder.path()).during("write a patch")?;
        for (path, _, content) in files {
            crate::files::write(folder.path(), path, content, false).during("write a patch")?;
        }
        let mut nodes = self
            .store(folder.path(), &files.iter().map(|(path, kind, _)| (*path, *kind)).collect::<Vec<_>>())?;
        for ((_, node), (.., content)) in
            nodes.iter_mut().zip(files).filter(|((_, node), _)| node.kind == Kind::Submodule)
        {
            node.id =
                String::from_utf8_lossy(content).split_whitespace().last().unwrap_or_default().to_owned();
        }
        output(self.git().args(["read-tree", "--empty"]), b"")?;
        self.add_to_index(nodes.iter())?;
        line(self.git().arg("write-tree"))
    }

    fn add_to_index<'n>(&self, files: impl Iterator<Item = &'n (String, Node)>) -> Result<(), Fault> {
        let entries: String =
            files.map(|(path, node)| format!("{} {}\t{path}\0", node.kind.mode(), node.id)).collect();
        output(self.git().args(["update-index", "-z", "--index-info"]), entries.as_bytes()).map(drop)
    }

    fn diff(&self, from: &str, to: &str) -> Result<Vec<u8>, Fault> {
        output(&mut self.differ(from, to), b"")
    }

    /// The command that prints the patch from one commit or tree to another.
    pub fn differ(&self, from: &str, to: &str) -> Command {
        let mut git = self.git();
        git.args(["diff-tree", "-r", "-p", "--binary", "--full-index", "--no-renames", from, to]);
        git
    }
}
