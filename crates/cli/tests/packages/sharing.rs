//! Strangers' tasks share a node's cache and disk, and none may spoil them for the next.

use crate::greeting;
use crate::support::assert_reason;

#[test]
fn an_empty_folder_in_a_twin_bundle_changes_no_verdict() {
    let stage = greeting();
    std::fs::create_dir(stage.path("grader/greeting")).unwrap();
    stage.holdback(&["check", "holdback.toml", "solution.patch"]);
    std::fs::remove_dir(stage.path("grader/greeting")).unwrap();
    assert_reason(&stage.check("solution.patch"), "tests_passed");
}

#[test]
fn a_file_full_of_holes_is_not_copied_into_the_cache() {
    let stage = greeting();
    stage.write("holdback.toml", stage.read("holdback.toml") + "[limits]\ndisk = \"16 MiB\"\n");
    stage.write("grader/tests/greets.sh", "truncate -s 64M /holdback/lib/holes; grep -qx hello greeting\n");
    let done = stage.holdback(&["check", "holdback.toml", "solution.patch", "--json"]);
    assert!(done.code == Some(2) && done.stdout.contains("over twice `limits.disk`"), "{done:?}");
}

#[test]
fn reports_are_bounded_together() {
    let stage = greeting();
    stage.edit("holdback.toml", "runner = \"exit-code\"", "runner = \"junit\"\nreport = \"*.xml\"");
    stage.write("grader/tests/greets.sh", "for name in $(seq 20); do truncate -s 15M $name.xml; done\n");
    let done = stage.holdback(&["check", "holdback.toml", "solution.patch", "--json"]);
    assert!(done.code == Some(2) && done.stdout.contains("together are larger"), "{done:?}");
}
