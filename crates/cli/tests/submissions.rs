//! The ways a submission arrives, and the tree that gets graded.

mod support;

use std::os::unix::fs::symlink;
use std::process::Command;

use support::{Done, Stage, assert_reason, run};

const TASK: &str = "source = { repo = 'repo', base = 'base' }\npaths = { writable = ['**'], protected = ['.github'] }\n\
                    [tests]\ncommand = ['sh', 'test.sh']\nrunner = 'exit-code'\n";

fn stage(test: &str, files: &[(&str, &str)]) -> Stage {
    Stage::with(&[&[("holdback.toml", TASK), ("repo/test.sh", test)], files].concat())
}

#[test]
fn a_file_standard_input_a_branch_and_a_commit_give_one_result() {
    let stage = stage("grep -q fixed code", &[("repo/code", "broken\n")]);
    let patch = stage.patch(&[("code", "fixed\n")]);
    stage.git(&["checkout", "-qb", "fix"]);
    stage.write("repo/code", "fixed\n");
    stage.commit("fix");

    let from_file = stage.check(patch);
    assert_reason(&from_file, "tests_passed");
    let mut piped = stage.command();
    piped.args(["check", ".", "-", "--json"]).stdin(std::fs::File::open(stage.path(patch)).unwrap());
    let commit = stage.git(&["rev-parse", "--short", "HEAD"]);
    for result in [
        Done::from(piped.output().unwrap()).verdict(),
        stage.check("fix"),
        stage.check(commit.trim()),
        stage.check(patch),
    ] {
        assert_eq!(result["result_digest"], from_file["result_digest"]);
    }
    assert_reason(&stage.check("no such thing"), "submission_missing");
}

#[test]
fn a_branch_that_is_behind_the_base_is_graded_as_if_merged() {
    let stage = stage("grep -q fixed code && test -f .github/new", &[("repo/code", "broken\n")]);
    stage.git(&["checkout", "-qb", "fix"]);
    stage.write("repo/code", "fixed\n");
    stage.commit("fix");
    stage.git(&["checkout", "-q", "main"]);
    stage.write("repo/.github/new", "");
    stage.commit_base();
    assert_reason(&stage.check("fix"), "tests_passed");
}

#[test]
fn a_repository_may_be_named_by_url() {
    let stage = stage("grep -q fixed code", &[("repo/code", "broken\n")]);
    stage.edit(
        "holdback.toml",
        "repo = 'repo'",
        &format!("repo = 'file://{}'", stage.path("repo").display()),
    );
    assert_reason(&stage.check(stage.patch(&[("code", "fixed\n")])), "tests_passed");
    stage.write("repo/test.sh", "grep -q better code");
    stage.commit_base();
    assert_reason(&stage.check("change.patch"), "tests_failed");
}

#[test]
fn the_graded_tree_is_what_git_would_check_out() {
    const DESCRIBE: &str =
        "find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} ';' | LC_ALL=C sort";
    let attributes = "*.bat text eol=crlf\nnotes export-ignore\n";
    let names = [
        "folder/inner",
        "emptied/deep/last",
        "file",
        "script",
        "notes",
        "old.bat",
        "untouched.bat",
        "docs/kept.txt",
    ];
    let files = names.map(|name| format!("repo/{name}"));
    let files: Vec<(&str, &str)> = files.iter().map(|name| (name.as_str(), "a\n")).collect();
    let stage = stage(DESCRIBE, &[&files[..], &[("repo/.gitattributes", attributes)]].concat());
    stage.git(&["rm", "-rq", "folder", "emptied", "file"]);
    for (path, content) in [
        ("folder", "b\n"),
        ("file/inner", "b\n"),
        ("old.bat", "a\nb\n"),
        ("new.bat", "c\n"),
        ("docs/.gitattributes", "*.txt eol=crlf\n"),
    ] {
        stage.write(&format!("repo/{path}"), content);
    }
    symlink("../notes", stage.path("repo/docs/link")).unwrap();
    run(Command::new("chmod").arg("+x").arg(stage.path("repo/script")));
    stage.commit("reshape");

    assert_reason(
        &stage.holdback(&["check", ".", "main", "--json", "--log", "log"]).verdict(),
        "tests_passed",
    );
    let script = format!("umask 022 && git clone -q repo clone && cd clone && {DESCRIBE}");
    assert_eq!(stage.read("log"), run(Command::new("sh").args(["-c", &script]).current_dir(stage.path(""))));
}

#[test]
fn a_symlink_may_not_leave_the_tree_by_any_route() {
    let stage = stage("true", &[("repo/src/code", "")]);
    symlink("..", stage.path("repo/src/up")).unwrap();
    stage.commit_base();
    for (target, code) in [
        ("code", "tests_passed"),
        ("up/src/../test.sh", "tests_passed"),
        ("link", "tests_passed"),
        ("up/..", "symlink_escapes"),
        ("../../outside", "symlink_escapes"),
        ("/tmp", "symlink_escapes"),
        ("../.git/config", "symlink_escapes"),
    ] {
        stage.git(&["reset", "-q", "--hard", "base"]);
        symlink(target, stage.path("repo/src/link")).unwrap();
        stage.commit(target);
        assert_reason(&stage.check("main"), code);
    }
}

#[test]
fn the_buyers_files_stand_and_changes_to_them_are_listed() {
    let stage =
        stage("sh tests/all.sh", &[("repo/code", "broken\n"), ("repo/tests/all.sh", "grep -q fixed code\n")]);
    let result = stage.check(stage.patch(&[("test.sh", "true"), ("tests/all.sh", "true")]));
    assert_reason(&result, "tests_failed");
    assert_eq!(result["left_out"], serde_json::json!(["test.sh", "tests/all.sh"]));

    stage.git(&["rm", "-rq", "tests"]);
    stage.write("repo/mine/all.sh", "true");
    symlink("mine", stage.path("repo/tests")).unwrap();
    stage.commit("swap the folder");
    assert_reason(&stage.check("main"), "tests_failed");
}

#[test]
fn a_broken_term_runs_no_test_and_tells_a_person_what_to_do() {
    let stage = stage("true", &[("repo/.github/ci", "")]);
    let done = stage.holdback(&["check", ".", stage.patch(&[(".github/\x1b[2J", "x")])]);
    assert_eq!(done.code, Some(1));
    assert_eq!(
        done.stdout,
        "FAIL  `.github/\\u{1b}[2J` is protected by `.github`\n      No test was run\n\n\
         hint: Drop the changes that break the terms: `holdback fix TASK PATCH` writes the patch that remains\n"
    );
}

#[test]
fn a_bad_task_is_reported_with_its_file_line_and_a_suggestion() {
    for (from, to, expected) in [
        (
            "'base'",
            "'bsae'",
            "error: holdback.toml:1: the repository has no branch, tag or commit `bsae`\n\nhint: Did you mean `base`?\n",
        ),
        (
            "runner",
            "runer",
            "error: holdback.toml:5: unknown key `tests.runer`\n\nhint: Did you mean `runner`?\n",
        ),
        ("'repo'", "'repo/src'", "hint: Write repo = \"repo/src/../\", and give paths from that root\n"),
        ("[tests]", "[tests]\nbundle = 'gone'", "error: holdback.toml:4: there is no folder ./gone\n"),
    ] {
        let stage = stage("true", &[("repo/src/code", "")]);
        stage.edit("holdback.toml", from, to);
        let done = stage.holdback(&["check", "holdback.toml", "main"]);
        assert!(done.code == Some(2) && done.stderr.contains(expected), "{done:?}");
    }
}
