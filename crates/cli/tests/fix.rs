//! `holdback fix` leaves a patch that keeps the path terms.

mod support;

use support::{Stage, assert_reason};

#[test]
fn what_remains_passes_and_no_bundle_is_needed_to_find_it() {
    let stage = Stage::case("patch-forms");
    std::fs::rename(stage.path("grader"), stage.path("away")).unwrap();
    let broken = ["outside_writable--adds-a-makefile", "symlink-out-of-the-repository"]
        .map(|name| format!("fail/{name}.patch"));
    let fixed = broken.map(|patch| stage.holdback(&["fix", "holdback.toml", &patch]));
    std::fs::rename(stage.path("away"), stage.path("grader")).unwrap();
    for (done, dropped) in fixed.iter().zip(["`Makefile` is outside", "`src/notes` is a symlink"]) {
        assert!(done.code == Some(0) && done.stderr.contains(dropped), "{done:?}");
        stage.write("fixed.patch", &done.stdout);
        assert_reason(&stage.check("fixed.patch"), "tests_passed");
        stage.git(&["apply", "--check", "../fixed.patch"]);
    }
}

#[test]
fn binaries_modes_and_renames_survive() {
    let stage = Stage::case("patch-forms");
    let patch = "pass/binary-rename-mode-and-accents.patch";
    let result = stage.holdback(&["fix", ".", patch, "--out", "fixed.patch", "--json"]).json();
    assert_eq!(result, serde_json::json!({ "patch": "fixed.patch", "dropped": [] }));
    assert_eq!(stage.check("fixed.patch")["result_digest"], stage.check(patch)["result_digest"]);
}

#[test]
fn a_file_that_may_not_move_is_not_deleted_instead() {
    let stage = Stage::case("patch-forms");
    stage.git(&["mv", "src/bill.py", "bill.py"]);
    stage.commit("move");
    stage.edit("repo/bill.py", "Divide", "Split");
    stage.write("edited.patch", stage.git(&["diff", "-M", "base"]));
    for submission in ["main", "edited.patch"] {
        let done = stage.holdback(&["fix", ".", submission, "--out", "fixed.patch"]);
        assert!(done.code == Some(1) && done.stderr.contains("`src/bill.py` stays"), "{done:?}");
        assert!(!stage.path("fixed.patch").exists());
    }
}
