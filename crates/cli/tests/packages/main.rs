//! Tasks and work on their way between machines: packages, a provider's working copy, commits and deliveries.

mod checkout;
mod delivering;
mod fetching;
mod packing;
mod refusals;
mod sharing;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::sync::Once;

use holdback_grader::{Fault, Project, package};

use crate::support::Stage;

const TASK: &str = r#"# The answer is PRIVATE-COMMENT.
title = "Greet"
source = { repo = "repo", base = "base" }

[paths]
writable = ["greeting", "src/**"]
protected = ["src/frozen"]

[tests]
bundle = "grader"
reference = "solution.patch"
command = ["sh", "tests/greets.sh"]
runner = "exit-code"
env = { VERSION = 1.10, "odd name" = 'C:\x' }
"#;
const TEST: &str = "test \"$VERSION\" = 1.10 && grep -qx hello greeting # THE-TEST\n";

/// Keeps what the tests open in this process out of the user's own cache.
fn use_own_cache() {
    static CACHE: Once = Once::new();
    CACHE.call_once(|| {
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("packages-cache");
        // SAFETY: every test starts here, so none reads the environment until this has returned.
        unsafe { std::env::set_var("HOLDBACK_CACHE", cache) };
    });
}

/// A task with a bundle and a reference, whose base has a commit before it and one after.
fn greeting() -> Stage {
    use_own_cache();
    let stage = Stage::with(&[("repo/earlier", "EARLIER-SECRET\n"), ("holdback.toml", TASK)]);
    std::fs::remove_file(stage.path("repo/earlier")).unwrap();
    for (path, content) in
        [("repo/greeting", "hi\n"), ("repo/src/frozen", "ice\n"), ("grader/tests/greets.sh", TEST)]
    {
        stage.write(path, content);
    }
    stage.commit_base();
    let patch = stage.patch(&[("greeting", "hello\n"), ("src/why", "THE-REFERENCE\n")]);
    std::fs::rename(stage.path(patch), stage.path("solution.patch")).unwrap();
    stage.write("repo/later", "LATER-SECRET\n");
    stage.commit("later");
    stage
}

fn open(stage: &Stage) -> Project {
    Project::open(&stage.path("holdback.toml")).unwrap()
}

fn pack(stage: &Stage) -> Result<Vec<u8>, Fault> {
    package::pack(&open(stage), &stage.path("task.tar"))?;
    Ok(std::fs::read(stage.path("task.tar")).unwrap())
}

/// The task as a node holds it, in the stage's folder `node`.
fn on_node(stage: &Stage) -> Project {
    pack(stage).unwrap();
    package::unpack(&stage.path("task.tar"), &stage.path("node")).unwrap()
}

#[track_caller]
fn assert_fault<T>(result: Result<T, Fault>, code: &str, naming: &str) {
    let Err(fault) = result else { panic!("expected a fault naming `{naming}`") };
    assert!(fault.code == code && fault.problem.contains(naming), "expected {code}, `{naming}`: {fault:?}");
}
