//! A task file with what it names: the base commit and the bundle. Nothing here runs anyone's code.

mod outline;

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use holdback_protocol::digest::Digest;
use holdback_protocol::document::{Criterion, DOCUMENT_BYTES_MAX};
use holdback_protocol::paths::PathRules;
use holdback_protocol::task::{Documents, Input, TASK_BYTES_MAX, Task};
use holdback_protocol::text::nearest;

pub use self::outline::Outline;
use crate::bundle::Bundle;
use crate::cache::Cache;
use crate::fault::{Discretion, During, Fault};
use crate::git::{self, Repository, Tree, Workshop};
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

struct TaskFile {
    path: PathBuf,
    text: Vec<u8>,
    task: Task,
    /// It came in a package, so its author has never seen this file and may not learn where it is.
    is_strangers: bool,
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
        let salt = self.bundle.as_ref().filter(|_| self.task().tests.hidden).map(|bundle| bundle.secret);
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

impl TaskFile {
    fn read(path: &Path) -> Result<Self, Fault> {
        let path = Outline::locate(path);
        let text = File::open(&path).and_then(|file| read_up_to(file, TASK_BYTES_MAX)).map_err(|error| {
            let problem = format!("Could not read the task {}: {error}", path.display());
            Fault::new("task_invalid", problem, "The task comes first, as in `holdback check holdback.toml my-branch`. `holdback init` writes one")
        })?;
        let mut file = Self::parse(&path, &text)?;
        let root = path.parent().and_then(Path::parent);
        if file.task.tests.hidden && root.and_then(task_of_checkout).is_some_and(|of_job| of_job == path) {
            file.task.bundle = None;
        }
        Ok(file)
    }

    fn parse(path: &Path, text: &[u8]) -> Result<Self, Fault> {
        Ok(Self {
            path: path.to_owned(),
            text: text.to_owned(),
            is_strangers: false,
            task: Task::parse(text).map_err(|error| Fault::in_task(path, error))?,
        })
    }

    fn complain(&self, key: &str, problem: impl Into<String>, hint: impl Into<String>) -> Fault {
        if self.is_strangers {
            return Fault::new("task_invalid", format!("In the task's `{key}`: {}", problem.into()), hint);
        }
        Fault::in_task(&self.path, self.task.complain(key, problem, hint))
    }

    fn beside(&self, path: &str) -> PathBuf {
        let folder =
            self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let in_home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let as_typed = in_home.unwrap_or_else(|| folder.join(path));
        // A task written on Windows.
        Some(folder.join(path.replace('\\', "/")))
            .filter(|it| !as_typed.exists() && it.exists())
            .unwrap_or(as_typed)
    }

    fn document(&self, key: &str, name: &str) -> Result<String, Fault> {
        let (path, hint) = (self.beside(name), "Name a text file, relative to the task file");
        let bytes = File::open(&path).and_then(|file| read_up_to(file, DOCUMENT_BYTES_MAX));
        let bytes = bytes.map_err(|error| {
            self.complain(key, format!("could not read {}: {error}", path.display()), hint)
        })?;
        crate::documents::text_of(&bytes)
            .map_err(|flaw| self.complain(key, format!("{} {flaw}", path.display()), hint))
    }

    fn take_in_schema(&mut self) -> Result<(), Fault> {
        let Some(name) = self.task.documents.as_mut().and_then(|it| it.schema_file.take()) else {
            return Ok(());
        };
        let schema = self.document("checks.schema", &name)?.trim().replace("\r\n", "\n");
        // It travels in the task's text.
        if schema.len() > TASK_BYTES_MAX / 4 {
            return Err(self.complain(
                "checks.schema",
                "the schema is over 256 KiB",
                "Shorten it, or check with a `command`",
            ));
        }
        self.task
            .documents
            .iter_mut()
            .for_each(|it| it.terms.criteria.insert(0, Criterion::Schema(schema.clone())));
        Ok(())
    }

    fn bundle(&self, name: &str, cache: &Cache) -> Result<Bundle, Fault> {
        let folder = self.beside(name);
        if !folder.is_dir() {
            let hint = "Name a folder, relative to the task file, whose files go over the repository's root";
            return Err(self.complain(
                "tests.bundle",
                format!("there is no folder {}", folder.display()),
                hint,
            ));
        }
        Bundle::read(&folder, cache)
    }

    fn base(&self, cache: &Cache) -> Result<Tree, Fault> {
        let (name, repository) = (&self.task.base, self.repository(cache)?);
        let problem = match repository.commit(name) {
            Ok(Some(commit)) => return Ok(Tree::new(repository, commit)),
            _ if self.task.documents.as_ref().is_some_and(|documents| documents.input.is_some()) => {
                return Err(self.complain(
                    "input",
                    "the input is not the one asked for",
                    "Give it as it was then",
                ));
            }
            Ok(None) | Err(_) => format!("the repository has no branch, tag or commit `{name}`"),
        };
        self.check_is_root(&repository.folder)?;
        let known = repository.branches_and_tags();
        let hint = match nearest(name, known.iter().map(String::as_str)) {
            Some(near) => format!("Did you mean `{near}`?"),
            None if known.is_empty() => "Commit the code first: only commits can be a base".into(),
            None => format!(
                "It has `{}`. A shallow clone may need `git fetch`",
                known[..known.len().min(8)].join("`, `")
            ),
        };
        Err(self.complain("source.base", problem, hint))
    }

    fn repository(&self, cache: &Cache) -> Result<Repository, Fault> {
        if let Some(Documents { terms, input: Some(input), .. }) = &self.task.documents {
            let text = match input {
                Input::File(name) => self.document("input.file", name)?,
                Input::Text(text) => text.clone(),
            };
            return Repository::of_file(&terms.input_path(), text.as_bytes(), cache);
        }
        let (typed, folder) = (&self.task.repo, self.beside(&self.task.repo));
        let is_url =
            typed.split('/').next().is_some_and(|start| start.contains(':') && !start.contains('\\'));
        if folder.is_dir() {
            Repository::open(&folder)
        } else if is_url {
            Repository::mirror(typed.as_ref(), &self.task.base, cache).map_err(|fault| {
                self.complain(
                    "source.repo",
                    fault.problem,
                    "Check that `git clone` of this URL works without a prompt",
                )
            })
        } else {
            let hint = "Name a folder relative to the task file, or a git URL";
            Err(self.complain("source.repo", format!("there is no folder {}", folder.display()), hint))
        }
    }

    fn check_is_root(&self, folder: &Path) -> Result<(), Fault> {
        if git::line(git::git(folder).args(["rev-parse", "--git-dir"])).is_ok() {
            return Ok(());
        }
        let hint = match folder.ancestors().position(|above| above.join(".git").exists()) {
            Some(levels) => {
                let root = Path::new(self.task.repo.trim_start_matches("./")).join("../".repeat(levels));
                format!(
                    "Write repo = \"{}\", and give paths from that root",
                    root.display().to_string().trim_start_matches("./")
                )
            }
            None => "Run `git init` there and commit the code".into(),
        };
        Err(self.complain(
            "source.repo",
            format!("{} is not a git repository's root", folder.display()),
            hint,
        ))
    }
}
