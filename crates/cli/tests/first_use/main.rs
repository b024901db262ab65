//! What the first run of a base does at once, and what it leaves for later runs.

#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use support::{Done, Stage, assert_reason, run};

const TRIAL_AFTERWARDS: &str = "Running them split";

/// The digest of the result, which covers the pins, and whether the split trial waited for the shared run.
fn first_use(stage: &Stage, cores: &str) -> (Value, bool) {
    let check = |arguments: &[&str]| {
        let mut holdback = Command::new("taskset");
        holdback.args([
            "-c",
            cores,
            env!("CARGO_BIN_EXE_holdback"),
            "check",
            "split.toml",
            "pass/honest.patch",
        ]);
        holdback.current_dir(stage.path("")).env("HOLDBACK_CACHE", stage.path(&format!("cache{cores}")));
        Done::from(holdback.env("HOLDBACK_CONFIG", "/dev/null").args(arguments).output().unwrap())
    };
    let waited = check(&[]).stderr.contains(TRIAL_AFTERWARDS);
    let result = check(&["--json"]).verdict();
    assert_reason(&result, "tests_passed");
    (result["result_digest"].clone(), waited)
}

#[test]
fn a_split_task_gets_the_same_pins_on_one_core_as_on_two() {
    let identity = "import bill\ndef test_is_a_function():\n    assert type(bill.split) is type(lambda: 0)\n";
    for (file, content, must_wait) in [
        ("data.txt", "", false),
        ("unused_helper.py", "ANSWER = 34\n", true),
        ("test_identity.py", identity, true),
    ] {
        let stage = Stage::case("pytest");
        stage.write(&format!("grader/tests/{file}"), content);
        let (in_turn, waited) = first_use(&stage, "0");
        assert!(waited);
        assert_eq!(first_use(&stage, "0,1"), (in_turn, must_wait), "{file}");
    }
}

#[test]
fn a_link_left_among_the_runners_assets_leads_no_later_write_to_the_host() {
    let stage = Stage::case("pytest");
    stage.write("precious", "as it was");
    let plant = format!(
        "import os\nplace = '/holdback/lib/link'\n\
         if not os.access('/holdback/lib', os.W_OK): pass\n\
         elif not os.path.exists('/holdback/run/split.json'): os.symlink({:?}, place)\n\
         else: open(place + '.new', 'w').close(); os.replace(place + '.new', place)\n",
        stage.path("precious")
    );
    stage.write("grader/tests/conftest.py", stage.read("repo/tests/conftest.py") + &plant);
    first_use(&stage, "0");
    assert_eq!(stage.read("precious"), "as it was");
}

#[test]
fn the_rust_probe_has_a_decoy_for_each_shape_of_plain_data() {
    let (stage, here) = (Stage::empty(), Path::new(env!("CARGO_MANIFEST_DIR")));
    fs::copy(here.join("../grader/assets/cargo/probe.rs"), stage.path("probe.rs")).unwrap();
    stage.write("decoys.rs", include_str!("decoys.rs"));
    let rustc = |arguments: &[&str]| run(Command::new("rustc").args(arguments).current_dir(stage.path("")));
    rustc(&["--edition=2018", "--crate-type=rlib", "probe.rs"]);
    rustc(&["--edition=2021", "--extern", "probe=libprobe.rlib", "decoys.rs"]);
    run(&mut Command::new(stage.path("decoys")));
}
