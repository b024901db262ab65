//! Which tests are split, what `check` and `init` say about it, and commands under other runners.

mod support;

use serde_json::{Value, json};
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
fn a_test_whose_object_a_solution_may_have_to_change_falls_back() {
    let changes = "import bill\nclass Tab:\n    def __init__(self):\n        self.total = 2\n\
                   def test_raises():\n    tab = Tab()\n    bill.tip(tab)\n    assert tab.total == 3\n";
    let stage = python("[tests.split]\npython = ['bill']", changes);
    stage.write("repo/bill.py", format!("{BILL}def tip(tab):\n    pass\n"));
    stage.commit_base();
    let solution = format!("{FIXED}def tip(tab):\n    tab.total += 1\n");
    assert_reason(&stage.check(stage.patch(&[("bill.py", &solution)])), "tests_passed");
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

#[test]
fn a_codec_of_the_providers_serves_only_where_the_test_names_it() {
    let codec = "import codecs\n\
        def encode(text, errors='strict'):\n    return text[::-1].encode(), len(text)\n\
        def decode(data, errors='strict'):\n    return bytes(data).decode()[::-1], len(data)\n\
        codecs.register(lambda name: codecs.CodecInfo(encode, decode) if name == 'mirror' else None)\n";
    let names_it = "import bill\ndef test_named():\n    assert 'ab'.encode('mirror') == b'ba'\n    \
                    assert b'ba'.decode('Mirror') == 'ab'\n";
    let is_told = "import bill\ndef test_told():\n    data, encoding = bill.receipt()\n    \
                   assert 'paid'.encode(encoding) == data\n";
    let receipt = |result: &str| format!("{FIXED}{codec}def receipt():\n    return {result}\n");
    let stage = python("[tests.split]\npython = ['bill']", names_it);
    stage.write("repo/bill.py", receipt("b'', 'ascii'"));
    stage.write("repo/tests/test_told.py", is_told);
    stage.commit_base();
    let splitting = &fitness(&stage)["splitting"];
    assert_eq!(splitting["split"], 3, "{splitting}");
    assert_eq!(splitting["provider_decided"], json!(["tests/test_more.py::test_named"]));

    let grade = |source: &str| stage.check(stage.patch(&[("bill.py", source)]));
    assert_reason(&grade(&receipt("b'paid', 'ascii'")), "tests_passed");
    // One that an earlier test has used, and one that agrees with anything and is named as a text of the test's.
    assert_reason(&grade(&receipt("b'diap', 'mirror'")), "tests_failed");
    let blank = "codecs.register(lambda _: codecs.CodecInfo(lambda text: (b'', len(text)), decode))\n";
    assert_reason(&grade(&(receipt("b'', 'paid'") + blank)), "tests_failed");
}

#[test]
fn strict_refuses_a_codec_that_the_tests_use_while_they_load() {
    let codec = "import codecs\n\
        codecs.register(lambda _: codecs.CodecInfo(lambda text: (text[::-1].encode(), len(text)), None))\n";
    let test = "import bill\nDATA = 'ab'.encode('mirror')\ndef test_data():\n    assert DATA == b'ba'\n";
    let stage = python("[tests.split]\npython = ['bill']\nstrict = true", test);
    stage.write("repo/bill.py", format!("{BILL}{codec}"));
    stage.commit_base();
    assert_eq!(fitness(&stage)["problems"][0]["code"], "not_strict");
}

/// The tests run `double 2` from a task whose provider owns `double.sh`, and expect what `tests/expected` holds.
fn assert_commands_serve(command: &str, terms: &str, files: &[(&str, &str)]) {
    let split = "[tests.split]\ncommands = { double = ['sh', 'double.sh'] }\nstrict = true";
    let task = task(command, &format!("{terms}\n{split}"));
    let common = [("holdback.toml", &*task), ("repo/double.sh", "echo $1\n"), ("repo/tests/expected", "4\n")];
    let stage = Stage::with(&[&common, files].concat());
    let fitness = fitness(&stage);
    assert_eq!([&fitness["fit"], &fitness["splitting"]["split"]], [&json!(true), &json!(1)], "{fitness:#}");
    let grade = |script| stage.check(stage.patch(&[("double.sh", script)]));
    let honest = grade("echo $(($1 * 2))\n");
    assert_reason(&honest, "tests_passed");
    assert_eq!(honest["isolation"], "split", "{honest:#}");
    assert_reason(&grade("echo 5\n"), "tests_failed");
    assert_reason(&grade("cat tests/expected\n"), "tests_failed");
    assert_reason(&grade("echo 5 | tee tests/expected\n"), "tests_failed");
}

#[test]
fn commands_serve_cargo() {
    let test = "#[test]\nfn doubles() {\n    \
                let output = std::process::Command::new(\"double\").arg(\"2\").output().unwrap();\n    \
                assert_eq!(output.stdout, std::fs::read(\"tests/expected\").unwrap());\n}\n";
    let files = [
        ("repo/Cargo.toml", "[package]\nname = 'bill'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("repo/src/lib.rs", ""),
        ("repo/tests/double.rs", test),
    ];
    assert_commands_serve("['cargo', 'test', '--offline']", "", &files);
}

#[test]
fn commands_serve_a_junit_report() {
    let script = "[ \"$(double 2)\" = \"$(cat tests/expected)\" ] || failure='<failure/>'\n\
                  echo \"<testsuite><testcase name='doubles'>$failure</testcase></testsuite>\" > report.xml\n";
    assert_commands_serve(
        "['sh', 'tests/run.sh']",
        "report = 'report.xml'",
        &[("repo/tests/run.sh", script)],
    );
}

#[test]
fn commands_serve_an_exit_code() {
    let script = "[ \"$(double 2)\" = \"$(cat tests/expected)\" ]\n";
    assert_commands_serve("['sh', 'tests/run.sh']", "runner = 'exit-code'", &[("repo/tests/run.sh", script)]);
}

#[test]
fn a_test_beside_the_source_is_withheld_from_a_command() {
    let split = "runner = 'exit-code'\n[tests.split]\ncommands = { double = ['sh', 'src/double.sh'] }";
    let stage = Stage::with(&[
        ("holdback.toml", &task("['sh', 'run.sh']", split).replace("['**']", "['src/*.sh']")),
        ("repo/run.sh", "node src/double.test.js\n"),
        ("repo/src/double.sh", "echo $1\n"),
        (
            "repo/src/double.test.js",
            "require('assert').equal(+require('child_process').execSync('double 2'),\n4\n);\n",
        ),
    ]);
    let grade = |script| stage.check(stage.patch(&[("src/double.sh", script)]));
    assert_reason(&grade("echo $(($1 * 2))\n"), "tests_passed");
    assert_reason(&grade("sed -n 2p src/double.test.js\n"), "tests_failed");
}

#[test]
fn commands_run_a_crate_that_the_providers_side_builds() {
    let test = "#[test]\nfn doubles() {\n    \
                let mut double = std::process::Command::new(\"double\");\n    \
                let output = double.arg(\"2\").current_dir(\"/tmp\").output().unwrap();\n    \
                assert_eq!(output.stdout, b\"4\\n\", \"{output:?}\");\n}\n";
    let program = |factor: u8| {
        let number = "std::env::args().nth(1).unwrap().parse::<u8>().unwrap()";
        format!("fn main() {{ println!(\"{{}}\", {factor} * {number}); }}\n")
    };
    let split = "[tests.split]\nstrict = true\n\
                 commands.double = ['cargo', 'run', '-q', '--offline', '--manifest-path', 'Cargo.toml', '--']";
    let stage = Stage::with(&[
        ("holdback.toml", &task("['cargo', 'test', '--offline']", split)),
        ("repo/Cargo.toml", "[package]\nname = 'bill'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("repo/src/main.rs", &program(1)),
        ("repo/tests/double.rs", test),
    ]);
    assert_reason(&stage.check(stage.patch(&[("src/main.rs", &program(2))])), "tests_passed");
    assert_reason(&stage.check(stage.patch(&[("src/main.rs", &program(3))])), "tests_failed");
}
