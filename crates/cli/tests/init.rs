//! `holdback init` writes a task that grades the repository's own fixes.

mod support;

use support::{Stage, assert_reason};

#[test]
fn the_task_works_for_each_runner() {
    for case in ["pytest", "node", "cargo"] {
        let stage = Stage::case(case);
        stage.git(&["reset", "-q", "--hard", "base"]);
        stage.copy("grader/.", "repo");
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

#[test]
fn on_a_feature_branch_of_a_nested_project_the_task_grades_that_branch() {
    let stage = Stage::with(&[
        ("repo/app/pyproject.toml", ""),
        ("repo/app/src/calc.py", "ANSWER = 0\n"),
        ("repo/app/tests/test_calc.py", "import calc\n\ndef test_it():\n    assert calc.ANSWER == 42\n"),
    ]);
    stage.git(&["checkout", "-qb", "fix"]);
    stage.write("repo/app/src/calc.py", "ANSWER = 42\n");
    stage.commit("fix");
    let done = stage.holdback(&["init", "repo/app"]);
    assert!(done.stdout.contains("holdback check repo/holdback.toml BRANCH_OR_PATCH"), "{done:?}");
    assert_reason(&stage.holdback(&["check", "repo", "fix", "--json"]).verdict(), "tests_passed");
}
