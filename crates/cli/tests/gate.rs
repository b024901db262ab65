//! The GitHub Action's script on a local repository, and the summaries that it leaves.

mod support;

use std::process::Command;

use support::{Done, Stage, cases, run};

const TASK: &str = "source.base = 'main'\npaths = { writable = ['**'], protected = ['.github'] }\n\
                    [tests]\nbundle = 'grader'\ncommand = 'python3 -m pytest tests'\n";
const MARKUP: &str = "<img src=x> [a](b) `@team` & ]]>";

fn repository() -> Stage {
    let test = format!(
        "import pytest, calc\n\n@pytest.mark.parametrize('n', [4], ids=['{MARKUP}'])\ndef test_it(n):\n    assert calc.double(n) == 8\n"
    );
    Stage::with(&[
        ("repo/ci/task.toml", &TASK.replace("source.base", "source.repo = '..'\nsource.base")),
        ("repo/ci/grader/tests/test_it.py", &test),
        ("repo/calc.py", "def double(n):\n    return n\n"),
    ])
}

/// Checks out a pull request with these files, as a runner does, and runs the gate on it.
fn gate(stage: &Stage, files: &[(&str, &str)]) -> Done {
    stage.git(&["checkout", "-q", "--detach", "base"]);
    files.iter().for_each(|(path, content)| stage.write(&format!("repo/{path}"), content));
    stage.commit("pull request");
    stage.git(&["update-ref", "-d", "refs/heads/main"]);
    ["output", "summary"].iter().for_each(|file| stage.write(file, ""));
    let mut gate = Command::new(cases().join("../action/gate"));
    for (name, path) in [
        ("GITHUB_WORKSPACE", "repo"),
        ("RUNNER_TEMP", ""),
        ("GITHUB_OUTPUT", "output"),
        ("GITHUB_STEP_SUMMARY", "summary"),
        ("HOLDBACK_CACHE", "cache"),
    ] {
        gate.env(name, stage.path(path));
    }
    gate.env("BASE", stage.git(&["rev-parse", "base"]).trim())
        .env("HEAD", stage.git(&["rev-parse", "HEAD"]).trim());
    gate.env("HOLDBACK_CONFIG", "/dev/null");
    gate.env("HOLDBACK", env!("CARGO_BIN_EXE_holdback")).env("TASK", "ci/task.toml").output().unwrap().into()
}

#[test]
fn a_fix_passes_the_gate() {
    let stage = repository();
    let done = gate(&stage, &[("calc.py", "def double(n):\n    return 2 * n\n")]);
    assert_eq!(done.code, Some(0), "{done:?}");
    assert!(
        stage.read("output").starts_with("verdict=pass\n")
            && stage.read("summary").starts_with("## Holdback: PASS")
    );
    assert_eq!(stage.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_pull_request_cannot_bring_its_own_task_or_tests() {
    let stage = repository();
    let easy = "source = { repo = '..', base = 'base' }\npaths.writable = ['**']\ntests = { command = 'true', runner = 'exit-code' }\n";
    let done =
        gate(&stage, &[("ci/task.toml", easy), ("ci/grader/tests/test_it.py", "def test_it():\n    pass\n")]);
    assert_eq!(done.code, Some(1), "{done:?}");

    let summary = stage.read("summary");
    assert!(
        summary.contains("test&#95;it") && !["<img", "[a]", "`", "@"].iter().any(|it| summary.contains(it)),
        "{summary}"
    );
    let junit = stage.read("output").split_once("verdict=fail\njunit=").unwrap().1.trim().to_owned();
    let failed = "import sys, xml.etree.ElementTree as xml\nfor case in xml.parse(sys.argv[1]).iterfind('.//testcase[failure]'): print(case.get('name'))";
    assert_eq!(
        run(Command::new("python3").args(["-c", failed, &junit])),
        format!("verdict\ntests/test_it.py::test_it[{MARKUP}]\n")
    );
}

#[test]
fn a_task_that_only_the_pull_request_has_is_refused() {
    let stage = Stage::with(&[("repo/calc.py", "")]);
    let done = gate(&stage, &[("ci/task.toml", TASK)]);
    assert!(done.code == Some(2) && done.stderr.contains("The base branch has no ci/task.toml"), "{done:?}");
}
