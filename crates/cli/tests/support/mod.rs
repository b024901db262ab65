//! Stages tasks in temporary folders, and runs the real binary on them.
#![allow(dead_code, reason = "each test file uses its own part")]

#[path = "../../../gateway/tests/support/server.rs"]
pub mod server;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// It has other people's client libraries.
pub const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.tools/clients/bin/python3");
const WAIT_MAX: Duration = Duration::from_secs(180);

pub fn cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../cases")
}

/// A folder with `holdback.toml`, a git repository in `repo` tagged `base`, and a cache and a home of its own.
pub struct Stage(TempDir);

impl Stage {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A copy of `cases/NAME`. Its `future` folder, if any, is committed on top of the base.
    pub fn case(name: &str) -> Self {
        let stage = Self::empty();
        stage.copy(cases().join(name).join("."), ".");
        stage.commit_base();
        if stage.path("future").exists() {
            stage.copy("future/.", "repo");
            stage.commit("later fix");
            fs::remove_dir_all(stage.path("future")).unwrap();
        }
        stage
    }

    /// A stage with these files, of which those under `repo/` are committed.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let stage = Self::empty();
        files.iter().for_each(|(path, content)| stage.write(path, content));
        stage.commit_base();
        stage
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// As `cp -R` does, run in the stage.
    pub fn copy(&self, from: impl AsRef<OsStr>, to: &str) {
        run(Command::new("cp").current_dir(self.path("")).arg("-R").arg(from).arg(to));
    }

    /// Puts the binary in the stage as `holdback`, since the build folder may lie where another user cannot go.
    pub fn bring_program(&self) {
        let link = ["-c", "ln \"$0\" \"$1\" || cp \"$0\" \"$1\"", env!("CARGO_BIN_EXE_holdback")];
        run(Command::new("sh").args(link).arg(self.path("holdback")));
    }

    /// Replaces text that must be there.
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let before = self.read(path);
        assert!(before.contains(from), "{path} has no {from}");
        self.write(path, before.replace(from, to));
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.path("repo"))
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        run(git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments))
    }

    pub fn commit(&self, message: &str) {
        self.git(&["add", "-Af"]);
        self.git(&["commit", "--allow-empty", "-qm", message]);
    }

    /// Commits the repository as it stands, and moves the tag `base` there.
    pub fn commit_base(&self) {
        self.git(&["init", "-qb", "main"]);
        self.commit("base");
        self.git(&["tag", "-f", "base"]);
    }

    /// Writes `change.patch`, which gives these files of the repository this content, and returns its name.
    pub fn patch(&self, files: &[(&str, &str)]) -> &'static str {
        self.git(&["reset", "-q", "--hard", "base"]);
        files.iter().for_each(|(path, content)| self.write(&format!("repo/{path}"), content));
        self.git(&["add", "-Af"]);
        self.write("change.patch", self.git(&["diff", "--cached", "--binary", "base"]));
        self.git(&["reset", "-q", "--hard", "base"]);
        "change.patch"
    }

    /// The binary, started in the stage, with none of the real user's settings, wallets or models.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_holdback"));
        let names = std::env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| name.to_string_lossy().starts_with("HOLDBACK_")) {
            command.env_remove(name);
        }
        command.current_dir(self.path("")).env("HOLDBACK_CONFIG", "/dev/null");
        command.env("HOLDBACK_CACHE", self.path("cache")).env("HOLDBACK_HOME", self.path("home"));
        command
    }

    pub fn holdback(&self, arguments: &[impl AsRef<OsStr>]) -> Done {
        self.command().args(arguments).output().unwrap().into()
    }

    /// [`Self::holdback`], for arguments that hold no space.
    pub fn run(&self, line: &str) -> Done {
        self.holdback(&line.split(' ').collect::<Vec<_>>())
    }

    /// The JSON result of grading `submission` against `holdback.toml`.
    pub fn check(&self, submission: &str) -> Value {
        self.holdback(&["check", "holdback.toml", submission, "--json"]).verdict()
    }
}

#[derive(Debug)]
pub struct Done {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Done {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Done {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {self:?}"))
    }

    /// The JSON of a grading, whose exit code must agree with it.
    pub fn verdict(&self) -> Value {
        let result = self.json();
        let code = ["pass", "fail", "undecided"].iter().position(|verdict| result["verdict"] == *verdict);
        assert_eq!(code.map(|code| code as i32), self.code, "{self:?}");
        result
    }
}

/// Asserts a grading's reason code, and shows the whole result if it is another.
#[track_caller]
pub fn assert_reason(result: &Value, code: &str) {
    assert_eq!(result["reason"]["code"], code, "{result:#}");
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let done = Done::from(command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")));
    assert_eq!(done.code, Some(0), "{command:?}: {done:?}");
    done.stdout
}

/// What `look` finds, once it finds anything.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < WAIT_MAX, "it did not happen");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    eventually(|| condition().then_some(()));
}

/// An account without privileges to become, if the tests run as root.
pub fn ordinary_user() -> Option<u32> {
    (fs::metadata("/proc/self").unwrap().uid() == 0).then_some(4242)
}

/// The ids of the host's processes whose command line starts with `start`.
pub fn processes(start: &str) -> Vec<String> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let named = entries.filter(|it| {
        fs::read(it.path().join("cmdline")).is_ok_and(|line| line.starts_with(start.as_bytes()))
    });
    named.map(|entry| entry.file_name().into_string().unwrap()).collect()
}
