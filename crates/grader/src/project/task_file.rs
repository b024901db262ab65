//! A task file on this machine, and finding the repository, bundle and documents that it names.

use std::fs::File;
use std::path::{Path, PathBuf};

use holdback_protocol::document::{Criterion, DOCUMENT_BYTES_MAX};
use holdback_protocol::task::{Documents, Input, TASK_BYTES_MAX, Task};
use holdback_protocol::text::nearest;

use super::{Outline, read_up_to};
use crate::bundle::Bundle;
use crate::cache::Cache;
use crate::fault::Fault;
use crate::git::{self, Repository, Tree};
use crate::package::task_of_checkout;

pub(super) struct TaskFile {
    pub path: PathBuf,
    pub text: Vec<u8>,
    pub task: Task,
    /// It came in a package, so its author has never seen this file and may not learn where it is.
    pub is_strangers: bool,
}

impl TaskFile {
    pub fn read(path: &Path) -> Result<Self, Fault> {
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

    pub fn parse(path: &Path, text: &[u8]) -> Result<Self, Fault> {
        Ok(Self {
            path: path.to_owned(),
            text: text.to_owned(),
            is_strangers: false,
            task: Task::parse(text).map_err(|error| Fault::in_task(path, error))?,
        })
    }

    pub fn complain(&self, key: &str, problem: impl Into<String>, hint: impl Into<String>) -> Fault {
        if self.is_strangers {
            return Fault::new("task_invalid", format!("In the task's `{key}`: {}", problem.into()), hint);
        }
        Fault::in_task(&self.path, self.task.complain(key, problem, hint))
    }

    pub fn beside(&self, path: &str) -> PathBuf {
        let folder =
            self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let in_home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let as_typed = in_home.unwrap_or_else(|| folder.join(path));
        // A task written on Windows.
        Some(folder.join(path.replace('\\', "/")))
            .filter(|it| !as_typed.exists() && it.exists())
            .unwrap_or(as_typed)
    }

    pub fn document(&self, key: &str, name: &str) -> Result<String, Fault> {
        let (path, hint) = (self.beside(name), "Name a text file, relative to the task file");
        let bytes = File::open(&path).and_then(|file| read_up_to(file, DOCUMENT_BYTES_MAX));
        let bytes = bytes.map_err(|error| {
            self.complain(key, format!("could not read {}: {error}", path.display()), hint)
        })?;
        crate::documents::text_of(&bytes)
            .map_err(|flaw| self.complain(key, format!("{} {flaw}", path.display()), hint))
    }

    pub fn take_in_schema(&mut self) -> Result<(), Fault> {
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

    pub fn bundle(&self, name: &str, cache: &Cache) -> Result<Bundle, Fault> {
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

    pub fn base(&self, cache: &Cache) -> Result<Tree, Fault> {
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

    pub fn repository(&self, cache: &Cache) -> Result<Repository, Fault> {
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
