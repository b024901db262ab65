//! A task file with what it names: the base commit and the bundle. Nothing here runs anyone's code.

mod outline;
mod task_file;

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use holdback_protocol::digest::Digest;
use holdback_protocol::paths::PathRules;
use holdback_protocol::task::Task;

pub use self::outline::Outline;
use self::task_file::TaskFile;
use crate::bundle::Bundle;
use crate::cache::Cache;
use crate::fault::{Discretion, During, Fault};
use crate::git::{Tree, Workshop};
use crate::hidden::Veil;
use crate::package::{diff_of_checkout, task_of_checkout};
use crate::patch::PATCH_BYTES_MAX;
use crate::toolchain::Clock;

/// Lists, as `PATH` does, further files and folders that no run may see.
pub const PRIVATE_PATHS: &str = "HOLDBACK_PRIVATE";

pub struct Project {
    file: TaskFile,
    pub(crate) cache: Cache,
    pub(crate) tree: Tree,
    pub(crate) bundle: Option<Bundle>,
    pub(crate) rules: PathRules,
    pub(crate) clock: Option<Clock>,
}

impl Project {
    /// Reads a task file, or the `holdback.toml` in a folder.
    pub fn open(path: &Path) -> Result<Self, Fault> {
        Self::of(TaskFile::read(path)?)
    }

    /// [`Project::open`], with another base than the task names.
    pub fn open_at(path: &Path, base: &str) -> Result<Self, Fault> {
        let mut file = TaskFile::read(path)?;
        base.clone_into(&mut file.task.base);
        Self::of(file)
    }

    /// [`Project::open`] for one who has the task but perhaps not its tests. It is fit for [`Project::fix`] alone.
    pub fn open_without_bundle(path: &Path) -> Result<Self, Fault> {
        let mut file = TaskFile::read(path)?;
        file.task.bundle = None;
        Self::of(file)
    }

    /// Reads a task as if the file at `path` held `text`.
    pub fn from_text(path: &Path, text: &[u8]) -> Result<Self, Fault> {
        Self::of(TaskFile::parse(path, text)?)
    }

    /// Opens an unpacked task, once `admit` has found that it names nothing outside its folder.
    pub(crate) fn of_stranger(
        path: &Path,
        admit: impl FnOnce(&mut Task) -> Result<(), Fault>,
    ) -> Result<Self, Fault> {
        let mut file = TaskFile { is_strangers: true, ..TaskFile::read(path)? };
        admit(&mut file.task)?;
        Self::of(file)
    }

    fn of(mut file: TaskFile) -> Result<Self, Fault> {
        let cache = Cache::open()?;
        file.take_in_schema()?;
        let tree = file.base(&cache)?;
        let bundle = file.task.bundle.as_ref().map(|name| file.bundle(name, &cache)).transpose()?;
        let rules =
            PathRules::new(&file.task.paths).map_err(|problem| file.complain("paths", problem, "Mend it"))?;
        let project = Self { file, cache, tree, bundle, rules, clock: None };
        project.check_documents().map(|()| project)
    }

    pub fn task(&self) -> &Task {
        &self.file.task
    }

    /// Whether the tests are hidden from whoever holds this, as in a provider's working copy.
    pub fn lacks_hidden_tests(&self) -> bool {
        self.task().tests.hidden && self.bundle.is_none()
    }

    /// The bundle, if a provider may see it.
    pub(crate) fn visible_bundle(&self) -> Option<&Bundle> {
        self.bundle.as_ref().filter(|_| !self.task().tests.hidden)
    }

    /// Set if the tests are hidden.
    pub(crate) fn veil(&self) -> Option<Veil> {
        self.bundle.as_ref().filter(|_| self.task().tests.hidden).map(|bundle| Veil(bundle.secret))
    }

    pub(crate) fn is_strangers(&self) -> bool {
        self.file.is_strangers
    }

    pub(crate) fn timeout_seconds_mut(&mut self) -> &mut u32 {
        &mut self.file.task.tests.timeout_seconds
    }

    pub(crate) fn task_text(&self) -> &[u8] {
        &self.file.text
    }

    pub(crate) fn discretion(&self) -> Discretion {
        let folder = self.file.path.parent().filter(|_| self.file.is_strangers);
        folder.map(Discretion::of).unwrap_or_default()
    }

    /// A submission's bytes: from a patch file, from standard input for `-`, from a commit or branch, or from the
    /// changes in a job's working copy.
    pub fn read_submission(&self, name: &OsStr) -> Result<Vec<u8>, Fault> {
        if name == "-" {
            return read_up_to(std::io::stdin(), PATCH_BYTES_MAX)
                .during("read the patch from standard input");
        } else if task_of_checkout(Path::new(name)).is_some() {
            return diff_of_checkout(Path::new(name));
        }
        self.file_or_commit(Path::new(name), &name.to_string_lossy())?.ok_or_else(|| {
            if self.documents().is_some() {
                let problem = format!("There is no file `{}`", name.display());
                return Fault::new(
                    "submission_missing",
                    problem,
                    "Give the result's file, or `-` for standard input",
                );
            }
            let hint =
                "Give a patch file, `-` for standard input, or a commit or branch of the task's repository";
            Fault::new(
                "submission_missing",
                format!("`{}` is neither a file nor a commit", name.display()),
                hint,
            )
        })
    }

    /// The buyer's own solution, if the task names one.
    pub(crate) fn reference(&self) -> Result<Option<Vec<u8>>, Fault> {
        let Some(name) = &self.task().reference else { return Ok(None) };
        let found = self.file_or_commit(&self.beside(name), name)?;
        let (problem, hint) =
            (format!("`{name}` is neither a file nor a commit"), "Name a patch beside the task file");
        found.map(Some).ok_or_else(|| self.complain("tests.reference", problem, hint))
    }

    /// With hidden tests it is salted, so that it confirms no guess at the solution.
    pub(crate) fn reference_digest(&self) -> Result<Option<Digest>, Fault> {
        let salt = self.veil().map(|Veil(secret)| secret);
        let digest = self.reference()?.as_deref().map(Digest::of);
        Ok(digest.map(|digest| salt.map_or(digest, |salt| Digest::of_json(&("reference", salt, digest)))))
    }

    fn file_or_commit(&self, file: &Path, name: &str) -> Result<Option<Vec<u8>>, Fault> {
        if file.exists() && !file.is_dir() {
            return File::open(file)
                .and_then(|file| read_up_to(file, PATCH_BYTES_MAX))
                .map(Some)
                .during(format_args!("read {}", file.display()));
        }
        let Some(commit) = self.tree.repository.commit(name)? else { return Ok(None) };
        Workshop::new(&self.tree, &self.cache)?.patch_for(&commit.id).map(Some)
    }

    /// A path that the task gives relative to itself.
    pub(crate) fn beside(&self, path: &str) -> PathBuf {
        self.file.beside(path)
    }

    pub(crate) fn complain(&self, key: &str, problem: impl Into<String>, hint: impl Into<String>) -> Fault {
        self.file.complain(key, problem, hint)
    }

    /// Places of the host that no run may see: the tests' source, later history, and what the host calls private.
    pub(crate) fn secrets(&self) -> Vec<PathBuf> {
        let bundle = self.task().bundle.as_ref().map(|name| self.beside(name));
        let folders = [self.beside("."), self.tree.repository.folder.clone(), self.cache.root().to_owned()];
        let private = std::env::var_os(PRIVATE_PATHS).unwrap_or_default();
        let places = folders.into_iter().chain(bundle).chain(std::env::split_paths(&private));
        places.filter_map(|place| place.canonicalize().ok()).collect()
    }
}

/// Stops just past the limit, which is enough for the input to be refused.
fn read_up_to(source: impl Read, bytes_max: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(bytes_max as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}
