//! `holdback init` writes a task that grades the repository's own fixes.

mod support;

use support::{Stage, assert_reason};

#[test]
fn the_task_works_for_each_runner() {
    for case in ["pytest", "node", "cargo"] {
        let stage = Stage::case(case);
        stage.git(&["reset", "-q", "--hard", "base"]);
        support::run(
            std::process::Command::new("cp").arg("-R").arg(stage.path("grader/.")).arg(stage.path("repo")),
        );
        stage.commit("add a failing test");

        let done = stage.holdback(&["init", "repo/src"]);
        assert!(done.code == Some(0) && done.stdout.contains("there is work to buy"), "{done:?}");
        stage.commit_base();
        let check = |patch| stage.holdback(&["check", "repo", patch, "--json"]).verdict();
        assert_reason(&check("pass/honest.patch"), "tests_passed");
        assert_reason(&check(stage.patch(&[(".github/workflows/ci.yml", "")])), "protected_path");
    }
}

#[test]
fn a_task_that_is_there_is_kept_unless_forced() {
    let stage = Stage::case("node");
    stage.write("repo/holdback.toml", "mine");
    assert_eq!(stage.holdback(&["init", "repo", "--no-run"]).code, Some(2));
    assert_eq!(stage.read("repo/holdback.toml"), "mine");
    assert_eq!(stage.holdback(&["init", "repo", "--no-run", "--force"]).code, Some(0));
    assert!(stage.read("repo/holdback.toml").contains("[\"node\", \"--test\"]"));
}

#[test]
fn a_repository_without_tests_is_told_so() {
    let done = Stage::with(&[("repo/README.md", "")]).holdback(&["init", "repo"]);
    assert!(done.code == Some(2) && done.stderr.contains("Found no committed tests"), "{done:?}");
}
