//! A task file and the places that it names, before any of them is opened.

use std::path::{Path, PathBuf};

use holdback_protocol::task::{Input, Task};

use super::TaskFile;
use crate::fault::Fault;
use crate::package::task_of_checkout;

/// For a caller that must decide whether the task may be opened at all.
pub struct Outline {
    pub task: Task,
    /// Each by its key in the task. It need not exist: a repository may be a URL, and a reference a commit.
    pub places: Vec<(&'static str, PathBuf)>,
}

impl Outline {
    /// The file that is read for a task that is given as `path`.
    pub fn locate(path: &Path) -> PathBuf {
        let path = if path.is_dir() { path.join("holdback.toml") } else { path.to_owned() };
        // In a job's working copy, the base's own task may be an older one, or name files that the buyer kept.
        let of_job = path.parent().filter(|_| path.ends_with("holdback.toml")).and_then(task_of_checkout);
        of_job.unwrap_or(path)
    }

    pub fn is_working_copy(folder: &Path) -> bool {
        task_of_checkout(folder).is_some()
    }

    pub fn read(path: &Path) -> Result<Self, Fault> {
        let file = TaskFile::read(path)?;
        let (task, documents) = (&file.task, file.task.documents.as_ref());
        let source = match documents.and_then(|documents| documents.input.as_ref()) {
            Some(Input::File(name)) => ("input.file", Some(name)),
            Some(Input::Text(_)) => ("input.text", None),
            None => ("source.repo", Some(&task.repo)),
        };
        let named = [
            source,
            ("checks.schema", documents.and_then(|documents| documents.schema_file.as_ref())),
            ("tests.bundle", task.bundle.as_ref()),
            ("tests.reference", task.reference.as_ref()),
            ("environment.image", task.image.as_ref().map(|image| &image.layout)),
        ];
        let places = named.into_iter().filter_map(|(key, name)| Some((key, file.beside(name?)))).collect();
        Ok(Self { task: file.task, places })
    }
}
