//! A provider's working copy: what it holds, and work in it.

use std::fs;
use std::process::Command;

use holdback_grader::package;

use crate::support::{Done, Stage, assert_reason, run};
use crate::{assert_fault, greeting, on_node};

/// Checks the provider's copy out into the stage's folder `work`.
fn check_out(stage: &Stage) {
    package::pack_for_provider(&on_node(stage), &stage.path("base.tar")).unwrap();
    package::check_out(&stage.path("base.tar"), &stage.path("work")).unwrap();
}

fn git(stage: &Stage, arguments: &[&str]) -> String {
    stage.git(&[&["-C", "../work"], arguments].concat())
}

fn holdback(stage: &Stage, arguments: &[&str]) -> Done {
    stage.command().current_dir(stage.path("work")).args(arguments).output().unwrap().into()
}

/// All that the provider can read: the package, its files and every git object.
fn everything(stage: &Stage) -> String {
    let objects = "git cat-file --batch-all-objects --batch; cat ../base.tar; find . -type f -exec cat {} +";
    run(Command::new("sh").args(["-c", objects]).current_dir(stage.path("work")))
}

#[test]
fn a_provider_edits_checks_and_hands_in_all_that_changed() {
    let stage = greeting();
    stage.write("repo/holdback.toml", "an older task, which must not count");
    fs::remove_file(stage.path("repo/later")).unwrap();
    stage.commit_base();
    check_out(&stage);
    assert_eq!(git(&stage, &["log", "--all", "--format=%H"]), stage.git(&["rev-parse", "base"]));
    assert_eq!(git(&stage, &["status", "--porcelain"]) + &git(&stage, &["fsck", "--no-progress"]), "");
    assert_eq!(package::diff_of_checkout(&stage.path("work")).unwrap(), b"");
    let held = everything(&stage);
    assert!(held.contains("THE-TEST"));
    for secret in ["EARLIER-SECRET", "LATER-SECRET", "THE-REFERENCE", "PRIVATE-COMMENT"] {
        assert!(!held.contains(secret), "{secret}");
    }

    stage.write("work/src/committed", [0, 1, 2]);
    git(&stage, &["add", "--force", "."]);
    git(&stage, &["commit", "-qm", "some work, and the task's files by mistake"]);
    assert_reason(&holdback(&stage, &["check", ".", ".", "--json"]).verdict(), "tests_failed");
    stage.write("work/greeting", "hello\n");
    stage.write("work/src/new file", "new\n");
    stage.write("work/src/__pycache__/litter.pyc", "litter");
    assert_reason(&holdback(&stage, &["check", "holdback.toml", ".", "--json"]).verdict(), "tests_passed");

    stage.write("work.patch", package::diff_of_checkout(&stage.path("work/src")).unwrap());
    assert_eq!(git(&stage, &["status", "--porcelain"]), " M greeting\n?? \"src/new file\"\n");
    assert_eq!(
        stage.git(&["apply", "--numstat", "../work.patch"]),
        "1\t1\tgreeting\n-\t-\tsrc/committed\n1\t0\tsrc/new file\n"
    );
    assert_reason(&stage.holdback(&["check", "node", "work.patch", "--json"]).verdict(), "tests_passed");
    assert_fault(
        package::diff_of_checkout(&stage.path("repo")),
        "submission_missing",
        "not a job's working copy",
    );
}

#[test]
fn with_hidden_tests_a_provider_still_checks_and_fixes_its_paths() {
    let stage = greeting();
    stage.edit("holdback.toml", "[tests]", "[tests]\nhidden = true\noptional = ['THE-ID']");
    check_out(&stage);
    assert!(!everything(&stage).contains("THE-"));

    stage.write("work/greeting", "hello\n");
    assert_reason(&holdback(&stage, &["check", ".", ".", "--json"]).verdict(), "tests_hidden");
    stage.write("work/src/frozen", "water\n");
    let refused = holdback(&stage, &["check", ".", ".", "--json"]).verdict();
    assert_eq!((&refused["verdict"], &refused["reason"]["code"]), (&"fail".into(), &"protected_path".into()));
    assert_eq!(holdback(&stage, &["fix", ".", ".", "--out", "../fixed.patch"]).code, Some(0));
    assert_reason(&stage.holdback(&["check", "node", "fixed.patch", "--json"]).verdict(), "tests_passed");
}

#[test]
fn a_commit_cannot_make_a_repository_read_another_task() {
    let stage = greeting();
    stage.write(".holdback-job/holdback.toml", "not a task");
    assert_reason(&stage.check("solution.patch"), "tests_passed");
}

#[test]
fn nothing_is_checked_out_over_a_providers_files() {
    let stage = greeting();
    check_out(&stage);
    assert_fault(
        package::check_out(&stage.path("base.tar"), &stage.path("grader")),
        "folder_not_empty",
        "empty",
    );
    assert!(stage.path("grader/tests/greets.sh").exists());
}
