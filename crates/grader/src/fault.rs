//! Why grading could not reach a verdict. A fault is never the provider's, and moves no money.

use holdback_protocol::task::TaskError;
use holdback_sandbox::SandboxError;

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

    pub(crate) fn in_task(file: &std::path::Path, error: TaskError) -> Self {
        Self::new("task_invalid", format!("{}:{}: {}", file.display(), error.line, error.problem), error.hint)
    }

    pub(crate) fn with_log(self, log: &str) -> Self {
        Self { log: log.to_owned(), ..self }
    }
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
