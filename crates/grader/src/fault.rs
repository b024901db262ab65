//! Why grading could not reach a verdict. A fault is never the provider's, and moves no money.

use std::path::Path;

use holdback_protocol::task::TaskError;
use holdback_sandbox::SandboxError;

use crate::cache::Cache;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{problem}")]
pub struct Fault {
    /// For programs, such as `task_invalid` or `runner_missing`.
    pub code: &'static str,
    pub problem: String,
    /// What to do next.
    pub hint: String,
    /// The end of the output of the command that went wrong, if one did.
    pub log: String,
}

impl Fault {
    pub(crate) fn new(code: &'static str, problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, problem: problem.into(), hint: hint.into(), log: String::new() }
    }

    pub(crate) fn in_task(file: &Path, error: TaskError) -> Self {
        Self::new("task_invalid", format!("{}:{}: {}", file.display(), error.line, error.problem), error.hint)
    }

    pub(crate) fn with_log(self, log: &str) -> Self {
        Self { log: log.to_owned(), ..self }
    }
}

/// Takes this machine's paths out of faults that a stranger will read. By default it takes out nothing.
#[derive(Default)]
pub(crate) struct Discretion(Vec<(String, &'static str)>);

impl Discretion {
    /// For a task that was unpacked into `folder`.
    pub fn of(folder: &Path) -> Self {
        let cache = Cache::open().ok().map(|cache| (cache.root().to_owned(), "(cache)"));
        let home = std::env::home_dir().map(|home| (home, "~"));
        let places = [(folder.to_owned(), "(package)")].into_iter().chain(cache).chain(home);
        places.fold(Self::default(), |all, (place, name)| all.naming(&place, name))
    }

    /// Takes out the path of a package's file too.
    pub fn hiding(self, file: &Path) -> Self {
        if self.0.is_empty() { self } else { self.naming(file, "(package)") }
    }

    fn naming(mut self, place: &Path, name: &'static str) -> Self {
        let spellings = place.canonicalize().into_iter().chain([place.to_owned()]);
        let telling = spellings.filter(|path| path.components().count() > 1);
        self.0.extend(telling.map(|path| (path.display().to_string(), name)));
        // A path goes before the folders that hold it.
        self.0.sort_by_key(|(path, _)| std::cmp::Reverse(path.len()));
        self
    }

    pub fn apply(&self, fault: Fault) -> Fault {
        let discreet =
            |text: String| self.0.iter().fold(text, |text, (path, name)| with_path_named(&text, path, name));
        Fault {
            problem: discreet(fault.problem),
            hint: discreet(fault.hint),
            log: discreet(fault.log),
            ..fault
        }
    }
}

/// Replaces `path` where it is a whole path or the start of one, so that `/root` leaves `src/root.py` alone.
fn with_path_named(text: &str, path: &str, name: &str) -> String {
    let continues = |character: char| character.is_alphanumeric() || "_-".contains(character);
    let (mut named, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(path) {
        if !text[..at].ends_with(continues) && !text[at + path.len()..].starts_with(continues) {
            named.extend([&text[done..at], name]);
            done = at + path.len();
        }
    }
    named + &text[done..]
}

impl From<SandboxError> for Fault {
    fn from(error: SandboxError) -> Self {
        Self::new(
            "sandbox_failed",
            format!("The sandbox {error}"),
            "Try again, or run `holdback doctor`. Holdback never runs a submission unsealed",
        )
    }
}

pub(crate) trait During<T> {
    /// Names the step that the machine failed at, to complete "Could not ...".
    fn during(self, step: impl std::fmt::Display) -> Result<T, Fault>;
}

impl<T, E: std::error::Error> During<T> for Result<T, E> {
    fn during(self, step: impl std::fmt::Display) -> Result<T, Fault> {
        self.map_err(|cause| {
            let hint =
                "Check permissions and free space, then try again. HOLDBACK_CACHE moves Holdback's own files";
            Fault::new("machine_failed", format!("Could not {step}: {cause}"), hint)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_taken_out() {
        let text = "/data/a: `/data/a/b`, not src/data/a or /data/ab";
        assert_eq!(with_path_named(text, "/data/a", "X"), "X: `X/b`, not src/data/a or /data/ab");
    }
}
