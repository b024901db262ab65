//! Puts a question to a copy of this program. Whatever a task does to that process, the node keeps running.

use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use futures_util::future::BoxFuture;
use holdback_api::Finding;
use holdback_grader::PRIVATE_PATHS;
use rustix::process::{Pid, Signal, kill_process_group};

use super::replaying::MORE_TIME;
use super::{Answer, Examiner, Question, machine_failed};

pub(super) const ARGUMENT: &str = "--examine-for-the-node";
pub(super) const ANSWER: &str = "answer.json";
/// The code of a question whose process a signal ended, as the kernel's does when memory runs out.
pub(super) const KILLED: &str = "grader_killed";
const POLL: Duration = Duration::from_millis(10);
/// Our other variables may hold the node's password, its database's or its bucket's.
const VARIABLES_KEPT: [&str; 4] =
    ["HOLDBACK_CACHE", "HOLDBACK_CACHE_MIB", "HOLDBACK_PROGRAMS", "HOLDBACK_RUNSC"];

/// The program must call [`super::serve_if_helper`] first thing in `main`.
pub struct Subprocess {
    /// The grader's cache, unless `HOLDBACK_CACHE` names one.
    pub cache: PathBuf,
    /// The node's files and folders, which no sandbox may see.
    pub private: Vec<PathBuf>,
}

impl Examiner for Subprocess {
    fn ask<'a>(&'a self, folder: &'a Path, question: Question) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let ran = tokio::time::timeout(time_allowed(&question), self.run(folder, &question)).await;
            ran.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())).unwrap_or_else(|error| {
                tracing::error!(%error, "the grader's process failed");
                Answer::Problems(vec![machine_failed("The grader stopped before it had an answer")])
            })
        })
    }
}

impl Subprocess {
    async fn run(&self, folder: &Path, question: &Question) -> io::Result<Answer> {
        let mut command = Command::new("/proc/self/exe");
        command.arg(ARGUMENT).arg(folder).stdin(Stdio::piped()).stdout(Stdio::null()).process_group(0);
        for (name, _) in std::env::vars_os() {
            if ["HOLDBACK_", "AWS_", "PG"]
                .iter()
                .any(|ours| name.as_encoded_bytes().starts_with(ours.as_bytes()))
                && !VARIABLES_KEPT.iter().any(|kept| name == *kept)
            {
                command.env_remove(name);
            }
        }
        if std::env::var_os("HOLDBACK_CACHE").is_none() {
            command.env("HOLDBACK_CACHE", &self.cache);
        }
        let named = std::env::var_os(PRIVATE_PATHS).unwrap_or_default();
        let private = std::env::split_paths(&named).chain(self.private.iter().cloned());
        command.env(PRIVATE_PATHS, std::env::join_paths(private).map_err(io::Error::other)?);
        let mut child = Running(command.spawn()?);
        // A question may hold keys, so it touches no disk.
        let (line, mut input) =
            (serde_json::to_string(question)? + "\n", child.0.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let _input =
            tokio::task::spawn_blocking(move || input.write_all(line.as_bytes()).map(|()| input)).await??;
        let status = loop {
            match child.0.try_wait()? {
                Some(status) => break status,
                None => tokio::time::sleep(POLL).await,
            }
        };
        if status.signal().is_some() {
            tracing::error!(%status, "the grader's process was killed");
            let problem = machine_failed("The grader was killed before it had an answer");
            return Ok(Answer::Problems(vec![Finding { code: KILLED.into(), ..problem }]));
        } else if !status.success() {
            return Err(io::Error::other(status.to_string()));
        }
        Ok(serde_json::from_slice(&tokio::fs::read(folder.join(ANSWER)).await?)?)
    }
}

/// Each run of the tests has its own limit. This one frees a grader that hangs anywhere else.
fn time_allowed(question: &Question) -> Duration {
    const RUNS_MAX: u64 = 12;
    const BESIDE_THE_RUNS: Duration = Duration::from_secs(3600);
    match question {
        Question::Pin(permissions)
        | Question::Grade(permissions)
        | Question::Check(permissions)
        | Question::Inspect(permissions) => {
            BESIDE_THE_RUNS + Duration::from_secs(RUNS_MAX * u64::from(permissions.test_seconds_max))
        }
        Question::Replay(rehearsal) => {
            let runs = RUNS_MAX + 2 * (u64::from(rehearsal.effort.replays) + u64::from(MORE_TIME));
            BESIDE_THE_RUNS + Duration::from_secs(runs * u64::from(rehearsal.spec.tests.timeout_seconds))
        }
        Question::Survey(undertaking) | Question::Weigh(undertaking) => {
            BESIDE_THE_RUNS
                + Duration::from_secs(RUNS_MAX * u64::from(undertaking.spec.tests.timeout_seconds))
        }
        Question::Work(assignment) => {
            let testing = RUNS_MAX * u64::from(assignment.undertaking.spec.tests.timeout_seconds);
            BESIDE_THE_RUNS + Duration::from_secs(testing + u64::from(assignment.seconds))
        }
        Question::Read | Question::Fetch { .. } | Question::Deliver { .. } => BESIDE_THE_RUNS / 4,
    }
}

/// Ends the process and all that it started when it is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Once it has been waited for, its id may be another process's.
        if let Ok(None) = self.0.try_wait() {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
            let _ = self.0.wait();
        }
    }
}
