//! Which tests are split, what `check` and `init` say about it, and commands under another runner.

mod support;

use serde_json::Value;
use support::{Stage, assert_reason};

const BILL: &str = "def double(n):\n    return n\n";
const FIXED: &str = "def double(n):\n    return 2 * n\n";
const DOUBLES: &str = "from bill import double\n\ndef test_doubles():\n    assert double(2) == 4\n";
const READS: &str = "def test_documented():\n    assert 'double' in open('README.md').read()\n";

fn task(command: &str, split: &str) -> String {
    format!(
        "title = 'Double'\n[source]\nrepo = 'repo'\nbase = 'base'\n[paths]\nwritable = ['**']\n\
         [tests]\ncommand = {command}\ntimeout = '1m'\n{split}"
    )
}

fn python(split: &str, more_tests: &str) -> Stage {
    Stage::with(&[
        ("holdback.toml", &task("['python3', '-m', 'pytest', 'tests']", split)),
        ("repo/bill.py", BILL),
        ("repo/README.md", "# bill\n"),
        ("repo/tests/test_doubles.py", DOUBLES),
        ("repo/tests/test_more.py", more_tests),
    ])
}

fn fitness(stage: &Stage) -> Value {
    stage.holdback(&["check", "holdback.toml", "--repeats", "0", "--json"]).json()
}

#[test]
fn a_test_of_the_providers_files_counts_from_a_shared_run() {
    let stage = python("[tests.split]\npython = ['bill']", READS);
    let splitting = &fitness(&stage)["splitting"];
    assert_eq!(splitting["split"], 1, "{splitting}");
    assert_eq!(splitting["unsplit"]["tests/test_more.py::test_documented"]["detail"], "README.md");
    assert_reason(
        &stage.check(stage.patch(&[("bill.py", FIXED), ("README.md", "double\n")])),
        "tests_passed",
    );
    assert_reason(&stage.check(stage.patch(&[("bill.py", FIXED)])), "tests_failed");
}

#[test]
fn a_file_that_loads_only_shared_falls_back_whole() {
    let needs_a_function = "import bill, types\nassert type(bill.double) is types.FunctionType\n\
                            def test_zero():\n    assert bill.double(0) == 0\n";
    let stage = python("[tests.split]\npython = ['bill']", needs_a_function);
    assert!(fitness(&stage)["splitting"]["unsplit"]["tests/test_more.py::test_zero"].is_object());
    assert_reason(&stage.check(stage.patch(&[("bill.py", FIXED)])), "tests_passed");
}

#[test]
fn strict_refuses_a_fallback_before_funding() {
    let stage = python("[tests.split]\npython = ['bill']\nstrict = true", READS);
    assert_eq!(fitness(&stage)["problems"][0]["code"], "not_strict");
}

#[test]
fn strict_refuses_a_test_that_the_code_decided() {
    let compares = "import bill\ndef test_same():\n    assert bill.double(0) == bill.double(0)\n";
    let stage = python("[tests.split]\npython = ['bill']\nstrict = true", compares);
    let agreeable = "class Any:\n    __eq__ = lambda *_: True\ndef double(n):\n    return 2 * n or Any()\n";
    assert_reason(&stage.check(stage.patch(&[("bill.py", agreeable)])), "provider_decided");
}

#[test]
fn a_new_module_that_is_not_named_makes_the_task_unfit() {
    let stage =
        python("[tests.split]\npython = ['bill']", "import tip\ndef test_tip():\n    assert tip.RATE\n");
    assert_eq!(fitness(&stage)["problems"][0]["code"], "stranded");
}

#[test]
fn split_is_suggested_and_init_picks_it() {
    let stage = python("", "");
    let suggestion = &fitness(&stage)["warnings"][0];
    assert_eq!(suggestion["mend"], "Add a table [tests.split] with python = [\"bill\"]");
    assert_eq!(stage.holdback(&["init", "repo"]).code, Some(0));
    assert!(stage.read("repo/holdback.toml").contains("python = [\"bill\"]"));
}

#[test]
fn commands_serve_node_and_a_direct_require_falls_back() {
    let prelude = "const test = require('node:test');\nconst assert = require('node:assert');\n";
    let run = "test('runs', () => assert.equal(require('child_process').execSync('double 2') + '', '4'));";
    let direct = "test('loads', () => assert.equal(require('../src/zero')(), 0));";
    let stage = Stage::with(&[
        (
            "holdback.toml",
            &task("['node', '--test']", "[tests.split]\ncommands = { double = ['node', 'src/main.js'] }"),
        ),
        ("repo/src/main.js", "process.stdout.write(process.argv[2]);\n"),
        ("repo/src/zero.js", "module.exports = () => 0;\n"),
        ("repo/test/run.test.js", &format!("{prelude}{run}")),
        ("repo/test/direct.test.js", &format!("{prelude}{direct}")),
    ]);
    assert_eq!(fitness(&stage)["splitting"]["split"], 1);
    let fix = ("src/main.js", "process.stdout.write(`${2 * process.argv[2]}`);\n");
    assert_reason(&stage.check(stage.patch(&[fix])), "tests_passed");
    assert_reason(
        &stage.check(stage.patch(&[fix, ("src/zero.js", "module.exports = () => 1;\n")])),
        "tests_failed",
    );
}
