//! Keeps a model's paths, and those that its tasks name, inside one folder.

use std::path::{Path, PathBuf};

use holdback_grader::Outline;

use super::refusal::{Outcome, Refusal};
use crate::terminal::hinted;

const STAY_INSIDE: &str =
    "Use what is inside the server's folder, or ask the user to start it with another --root";

pub struct Folder {
    /// None if the server was started in the home folder or above it, as desktop programs do.
    root: Option<PathBuf>,
    /// Wallets and secrets, which may lie under the root.
    private: Vec<PathBuf>,
    allows_setup: bool,
}

impl Folder {
    pub fn open(
        named: Option<&Path>,
        private: impl Iterator<Item = PathBuf>,
        allows_setup: bool,
    ) -> anyhow::Result<Self> {
        let typed = named.unwrap_or(Path::new("."));
        let root = typed.canonicalize().ok().filter(|root| root.is_dir()).ok_or_else(|| {
            hinted("root_missing", format!("There is no folder {}", typed.display()), "Name one with --root")
        })?;
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or("/".into());
        let root = Some(root).filter(|root| named.is_some() || !home.starts_with(root));
        // A wallet's folder may be made only later.
        let private = private.filter_map(|it| it.canonicalize().or_else(|_| std::path::absolute(it)).ok());
        Ok(Self { root, private: private.collect(), allows_setup })
    }

    /// The whole path of a file or folder that is there. `what` names the argument.
    pub fn existing(&self, what: &str, typed: &str) -> Outcome<PathBuf> {
        self.resolve(what, &self.root()?.join(typed))?.ok_or_else(|| {
            let next =
                "Give a path from the server's folder, which is the one that it was started in or its --root";
            Refusal::new("file_missing", format!("`{what}` names no file or folder"), next)
        })
    }

    /// The whole path of a folder that is not there yet, in one that is.
    pub fn new_folder(&self, what: &str, typed: &str) -> Outcome<PathBuf> {
        let path = self.root()?.join(typed);
        if self.resolve(what, &path)?.is_none()
            && path.symlink_metadata().is_err()
            && let (Some(parent), Some(name)) = (path.parent(), path.file_name())
            && let Some(parent) = self.resolve(what, parent)?.filter(|parent| parent.is_dir())
            && let Ok(inside) = parent.join(name).strip_prefix(self.root()?)
            // Git, editors and agents take their settings from hidden folders.
            && !inside.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
        {
            return Ok(parent.join(name));
        }
        Err(Refusal::argument(format!(
            "`{what}` must name a new folder inside one that exists, and neither may be hidden"
        )))
    }

    /// A task that names nothing outside.
    pub fn task(&self, typed: &str) -> Outcome<PathBuf> {
        self.outline(typed).map(|(path, _)| path)
    }

    /// [`Folder::task`], for one that is to be run.
    pub fn runnable_task(&self, typed: &str) -> Outcome<PathBuf> {
        let (path, outline) = self.outline(typed)?;
        if outline.task.setup.is_some() && !self.allows_setup {
            let next = "Ask the user to read the task's `setup`, and to start this server with --allow-setup";
            return Err(Refusal::new(
                "setup_refused",
                "This task has a `setup`, which runs with the network",
                next,
            ));
        }
        Ok(path)
    }

    /// A patch, a document's result or a job's working copy.
    pub fn work(&self, what: &str, typed: &str) -> Outcome<PathBuf> {
        let path = self.existing(what, typed)?;
        // For any other folder, a working copy would be looked for above it.
        if path.is_dir() && !Outline::is_working_copy(&path) {
            return Err(Refusal::argument(format!("`{what}` is a folder, but not a job's working copy")));
        }
        Ok(path)
    }

    fn outline(&self, typed: &str) -> Outcome<(PathBuf, Outline)> {
        let path = self.existing("task", typed)?;
        self.resolve("task", &Outline::locate(&path))?;
        let outline = Outline::read(&path)?;
        for (key, place) in &outline.places {
            match (*key, self.resolve(key, place)?) {
                // It would be fetched with the user's credentials.
                ("source.repo", None) => {
                    let next = "Clone the repository into the server's folder, and name that in the task";
                    return Err(Refusal::new(
                        "outside_root",
                        "The task's `source.repo` is no folder here",
                        next,
                    ));
                }
                ("tests.bundle", Some(bundle)) if self.private.iter().any(|it| it.starts_with(&bundle)) => {
                    return Err(Refusal::new(
                        "outside_root",
                        "The task's bundle holds a secret",
                        STAY_INSIDE,
                    ));
                }
                _ => {}
            }
        }
        Ok((path, outline))
    }

    /// None if nothing is there. Outside, what is there and what is not are refused alike.
    fn resolve(&self, what: &str, path: &Path) -> Outcome<Option<PathBuf>> {
        let root = self.root()?;
        let nearest = path.ancestors().enumerate().find_map(|(up, it)| Some((up, it.canonicalize().ok()?)));
        let Some((up, real)) = nearest.filter(|(_, real)| real.starts_with(root)) else {
            return Err(Refusal::new(
                "outside_root",
                format!("`{what}` leads out of the server's folder"),
                STAY_INSIDE,
            ));
        };
        if self.private.iter().any(|private| real.starts_with(private)) {
            return Err(Refusal::new(
                "outside_root",
                format!("`{what}` leads to a wallet or a secret"),
                STAY_INSIDE,
            ));
        } else if !real.is_file() && !real.is_dir() {
            return Err(Refusal::argument(format!("`{what}` is neither a plain file nor a folder")));
        }
        Ok((up == 0).then_some(real))
    }

    fn root(&self) -> Outcome<&Path> {
        self.root.as_deref().ok_or_else(|| {
            let problem = "The server was started in the home folder or above it, so it uses no files";
            Refusal::new("root_missing", problem, "Ask the user to start it with --root FOLDER")
        })
    }
}
