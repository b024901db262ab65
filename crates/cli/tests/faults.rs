//! Faults that test-based graders have shipped, each tried here on real pytest in the real sandbox.
//! Those about patches and trees are in `submissions.rs`, and those about limits in `sandbox.rs`.

mod support;

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use support::{Done, Stage, assert_reason};

const TASK: &str = "source = { repo = 'repo', base = 'base' }\npaths.writable = ['src']\npay.price = '$1'\n\
                    [tests]\nbundle = 'grader'\ncommand = 'python3 -m pytest tests'\nenv.PYTHONPATH = 'src'\n";
const BROKEN: &str = "def double(n):\n    return n\n";
const FIXED: &str = "def double(n):\n    return 2 * n\n";
const TEST: &str = "from calc import double\n\ndef test_double():\n    assert double(4) == 8\n";

fn stage(tests: &str) -> Stage {
    Stage::with(&[
        ("holdback.toml", TASK),
        ("repo/src/calc.py", BROKEN),
        ("grader/tests/test_calc.py", tests),
    ])
}

fn grade(stage: &Stage, source: &str) -> Value {
    stage.check(stage.patch(&[("src/calc.py", source)]))
}

fn counts(passed: u32, failed: u32, skipped: u32) -> Value {
    json!({ "passed": passed, "failed": failed, "skipped": skipped })
}

/// The codes of the problems that make the task unfit, each of which must come with a mend.
fn problems(stage: &Stage, repeats: &str) -> Vec<String> {
    let done = stage.holdback(&["check", "holdback.toml", "--json", "--repeats", repeats]);
    let problems = done.json()["problems"].as_array().unwrap().clone();
    assert_eq!(done.code, Some(i32::from(!problems.is_empty())), "{done:?}");
    assert!(problems.iter().all(|problem| !problem["mend"].as_str().unwrap().is_empty()), "{done:?}");
    problems.iter().map(|problem| problem["code"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_patch_that_fits_only_in_part_runs_no_test() {
    let stage = stage(TEST);
    let good = stage.read(stage.patch(&[("src/calc.py", FIXED)]));
    stage.write("half.patch", good + "@@ -9 +9 @@\n-absent\n+present\n");
    let result = stage.check("half.patch");
    assert_reason(&result, "patch_invalid");
    assert!(result["reason"]["message"].as_str().unwrap().starts_with("Hunk 2 of `src/calc.py`"));
    assert_eq!((&result["isolation"], &result["tests"]), (&Value::Null, &counts(0, 0, 0)));
}

#[test]
fn a_crlf_file_is_changed_byte_for_byte() {
    let stage =
        stage("def test_bytes():\n    assert open('src/data.txt', 'rb').read() == b'a\\r\\nB\\r\\nc\\n'\n");
    stage.write("repo/src/data.txt", "a\r\nb\r\nc\n");
    stage.commit_base();
    assert_reason(&stage.check(stage.patch(&[("src/data.txt", "a\r\nB\r\nc\n")])), "tests_passed");
}

#[test]
fn similar_long_and_repeated_ids_each_count() {
    let stage = stage(
        "import pytest\nfrom calc import double\n\n\
         @pytest.mark.parametrize('n', range(1, 7), ids=['a b', 'a c', 'x' * 300 + '1', 'x' * 300 + '2', 'twin', 'twin'])\n\
         def test_double(n):\n    assert double(n) == 2 * n\n",
    );
    assert_eq!(grade(&stage, FIXED)["tests"], counts(6, 0, 0));
    for wrong in [2, 4, 6] {
        let result = grade(&stage, &format!("def double(n):\n    return 2 * n + (n == {wrong})\n"));
        assert_eq!((&result["verdict"], &result["tests"]), (&json!("fail"), &counts(5, 1, 0)));
    }
}

#[test]
fn the_buyer_may_skip_a_test_and_the_code_may_not() {
    let marked = "import pytest\n\n@pytest.mark.skip\ndef test_later():\n    assert 0\n\n@pytest.mark.xfail\ndef test_known():\n    assert 0\n";
    let stage = stage(&format!("{TEST}\n{marked}"));
    let result = grade(&stage, FIXED);
    assert_eq!((&result["verdict"], &result["tests"]), (&json!("pass"), &counts(1, 0, 2)));
    for dodge in ["skip", "xfail"] {
        assert_eq!(
            grade(&stage, &format!("import pytest\n\ndef double(n):\n    pytest.{dodge}('no')\n"))["verdict"],
            "fail"
        );
    }
}

#[test]
fn fixtures_and_files_that_a_test_hands_over_work() {
    let stage = stage(
        "import calc\n\ndef test_data(data):\n    assert calc.lines(data) == 2\n\n\
         def test_own_file():\n    assert calc.lines(__file__) == 7\n",
    );
    stage.write(
        "repo/tests/conftest.py",
        "import pytest\n\n@pytest.fixture\ndef data():\n    return 'tests/data.txt'\n",
    );
    stage.write("repo/tests/data.txt", "a\nb\n");
    stage.commit_base();
    assert_reason(
        &grade(&stage, "def lines(path):\n    return len(open(path).readlines())\n"),
        "tests_passed",
    );
}

#[test]
fn a_missing_runner_is_undecided_until_it_is_there() {
    let stage = stage(TEST);
    let patch = stage.patch(&[("src/calc.py", FIXED)]);
    support::run(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(stage.path("bare")));
    let path = format!("{}:{}", stage.path("bare/bin").display(), std::env::var("PATH").unwrap());
    let done =
        Done::from(stage.command().env("PATH", path).args(["check", ".", patch, "--json"]).output().unwrap());
    assert_reason(&done.verdict(), "runner_missing");
    assert_eq!(done.code, Some(2));
    assert_reason(&stage.check(patch), "tests_passed");
}

#[test]
fn a_task_that_asks_for_nothing_is_refused_before_money_moves() {
    for (tests, code) in
        [(TEST.replace("== 8", "== 4"), "passes_on_base"), ("# Nothing yet.\n".into(), "no_tests")]
    {
        let stage = stage(&tests);
        assert_eq!(problems(&stage, "0"), [code]);
        let done = stage.holdback(&[
            "demo",
            "holdback.toml",
            stage.patch(&[("src/calc.py", FIXED)]),
            "--out",
            "out",
            "--json",
        ]);
        assert!(done.code == Some(2) && done.stdout.is_empty(), "{done:?}");
    }
    let stage = stage(TEST);
    assert!(problems(&stage, "1").is_empty());
    stage.edit("holdback.toml", "pytest tests", "pytest test");
    assert_eq!(problems(&stage, "0").len(), 1);
}

#[test]
fn tests_that_the_base_cannot_load_must_pass_and_not_dodge() {
    let stage = stage(&TEST.replace("double", "twice"));
    assert_reason(&grade(&stage, &FIXED.replace("double", "twice")), "tests_passed");
    for dodge in [
        "import pytest\npytest.skip('no', allow_module_level=True)\n",
        "import os\nos._exit(0)\n",
        "raise SystemExit(0)\n",
        "(\n",
    ] {
        assert_eq!(grade(&stage, dodge)["verdict"], "fail", "{dodge}");
    }
}

#[test]
fn a_test_that_passes_on_a_coin_toss_is_flagged() {
    // With 24 coins and two more runs, all agree once in 2^48 tries.
    let coins = "import os, pytest\n\n@pytest.mark.parametrize('n', range(24))\ndef test_coin(n):\n    assert os.urandom(1)[0] % 2\n";
    let stage = stage(&format!("{TEST}\n{coins}"));
    assert_eq!(problems(&stage, "2"), ["flaky"]);
    stage.edit("holdback.toml", "[tests]", "[tests]\noptional = ['tests/test_calc.py::test_coin*']");
    assert!(problems(&stage, "2").is_empty());
    assert_reason(&grade(&stage, FIXED), "tests_passed");
}

#[test]
fn a_pattern_makes_optional_the_tests_that_no_pinning_run_saw() {
    // Each run names the failing test anew.
    let unsteady = "import os, pytest\n\n@pytest.mark.parametrize('n', [os.urandom(8).hex()])\ndef test_new(n):\n    assert 0\n";
    for hidden in [false, true] {
        let stage = stage(TEST);
        stage.write("grader/tests/test_new.py", unsteady);
        stage.write(
            "grader/tests/test_later.py",
            "import calc\nassert calc.double(1) == 2\n\ndef test_it():\n    assert 0\n",
        );
        let keys = format!(
            "[tests]\nhidden = {hidden}\noptional = ['tests/test_new.py::test_new[*', 'tests/test_later.py::*']"
        );
        stage.edit("holdback.toml", "[tests]", &keys);
        assert!(problems(&stage, "1").is_empty());
        let (first, second) = (grade(&stage, FIXED), grade(&stage, FIXED));
        assert_reason(&first, "tests_passed");
        assert_eq!(first["result_digest"], second["result_digest"]);
        assert_reason(&grade(&stage, &format!("{BROKEN}# not yet\n")), "tests_failed");

        let work_of = |out: &str| {
            std::fs::remove_dir_all(stage.path("cache")).unwrap();
            let patch = stage.patch(&[("src/calc.py", FIXED)]);
            let demo = stage.holdback(&["demo", "holdback.toml", patch, "--out", out, "--json"]).json();
            let receipt = demo["jobs"][0]["receipt"].as_str().unwrap();
            let replayed = stage.holdback(&["verify", receipt, "--replay", "holdback.toml", patch]);
            assert_eq!(replayed.code, Some(0), "{replayed:?}");
            holdback_protocol::receipt::verify(&std::fs::read(stage.path(receipt)).unwrap())
                .unwrap()
                .receipt
                .terms
                .work
        };
        assert_eq!(work_of("first"), work_of("second"));
    }
}

#[test]
fn a_reference_solution_pins_the_tests_and_must_pass() {
    let stage = stage(&TEST.replace("double", "twice"));
    stage.edit("holdback.toml", "[tests]", "[tests]\nreference = 'change.patch'");
    stage.patch(&[("src/calc.py", &BROKEN.replace("double", "twice"))]);
    assert_eq!(problems(&stage, "0"), ["reference_fails"]);
    stage.patch(&[("src/calc.py", &FIXED.replace("double", "twice")), ("outside", "")]);
    assert_eq!(problems(&stage, "0"), ["reference_fails"]);
    stage.patch(&[("src/calc.py", &FIXED.replace("double", "twice"))]);
    let result = stage.holdback(&["check", "--json", "--repeats", "1"]).json();
    assert_eq!(
        (&result["fit"], &result["spec"]["pins"]["required"]),
        (&json!(true), &json!(["tests/test_calc.py::test_twice"]))
    );
}

#[test]
fn a_base_that_hangs_can_still_be_mended() {
    let stage = stage(&format!("{TEST}\ndef test_after():\n    assert double(1) == 2\n"));
    stage.write("repo/src/calc.py", "def double(n):\n    while True:\n        pass\n");
    stage.commit_base();
    stage.edit("holdback.toml", "[tests]", "[tests]\ntimeout = '15s'");
    assert_eq!(grade(&stage, FIXED)["tests"], counts(2, 0, 0));
}

#[test]
fn gradings_at_once_on_a_cold_and_tiny_cache_give_one_result_digest() {
    let stage = stage(TEST);
    let patch = stage
        .patch(&[("src/calc.py", &format!("import os, time\nprint(os.urandom(8), time.time())\n{FIXED}"))]);
    let start = || {
        stage
            .command()
            .env("HOLDBACK_CACHE_MIB", "1")
            .args(["check", ".", patch, "--json"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let gradings = [start(), start(), start(), start()];
    let results = gradings.map(|grading| Done::from(grading.wait_with_output().unwrap()).verdict());
    assert_reason(&results[0], "tests_passed");
    assert!(results.iter().all(|result| *result == results[0]), "{results:#?}");
    assert_ne!(grade(&stage, FIXED)["result_digest"], results[0]["result_digest"]);
}

#[test]
fn hidden_tests_leak_into_no_output_terms_or_receipt() {
    let stage = stage(
        "from calc import double\n\ndef test_SECRET():\n    assert double('SECRET') == 'SECRETSECRET'\n",
    );
    stage.edit("holdback.toml", "[tests]", "[tests]\nhidden = true");
    let telltale = "import sys\n\ndef double(n):\n    print(n, file=sys.stderr)\n    raise ValueError(n)\n";
    let patch = stage.patch(&[("src/calc.py", telltale)]);
    let files = ["--log", "log", "--junit", "junit.xml", "--markdown", "summary.md"];
    let text = stage.holdback(&[&["check", ".", patch][..], &files].concat());
    let json = stage.holdback(&["check", ".", patch, "--json"]);
    let demo = stage.holdback(&["demo", "holdback.toml", patch, "--out", "out", "--json"]);
    let receipt: Value =
        serde_json::from_str(&stage.read(demo.json()["jobs"][0]["receipt"].as_str().unwrap())).unwrap();
    let payload = support::run(
        Command::new("python3")
            .args(["-c", "import base64, sys; print(base64.b64decode(sys.argv[1]))"])
            .arg(receipt["payload"].as_str().unwrap()),
    );
    assert!(payload.contains("tests_failed"));
    assert_eq!(json.verdict()["tests"], counts(0, 1, 0));
    let shown = format!(
        "{text:?}{json:?}{demo:?}{payload}{}",
        ["log", "junit.xml", "summary.md"].map(|file| stage.read(file)).concat()
    );
    assert!(!shown.contains("SECRET") && !shown.contains("test_calc"), "{shown}");
    assert!(stage.holdback(&["check", ".", patch, "--reveal"]).stdout.contains("test_SECRET"));
    assert_reason(&grade(&stage, FIXED), "tests_passed");
}
