//! The verdict that follows from each kind of evidence.

use holdback_protocol::evidence::Evidence;
use holdback_protocol::spec::Spec;
use holdback_protocol::verdict::{Verdict, decide};
use serde_json::{Value, json};

fn test(id: &str, outcome: &str) -> Value {
    json!({ "id": id, "file": id.split("::").next(), "outcome": outcome })
}

/// The verdict on a passing submission after `change` has had its way with the spec and the evidence.
fn verdict(change: impl FnOnce(&mut Value, &mut Value)) -> Verdict {
    let digest = format!("sha256:{}", "0".repeat(64));
    let mut spec = json!({
        "version": 1, "title": "", "base": { "commit": "", "tree": "" }, "bundle": null,
        "paths": { "writable": ["src"], "protected": [".github"] },
        "tests": {
            "command": ["pytest"], "env": {}, "timeout_seconds": 9, "runner": "pytest", "report": [], "files": [],
            "allow": [], "hidden": false, "split": null,
        },
        "limits": { "memory_bytes": 1, "disk_bytes": 1, "output_bytes": 1, "processes": 1 },
        "environment": { "digest": digest, "is_image": false, "tools": {}, "setup": null },
        "pins": {
            "from_reference": false, "required": ["a::one"], "optional": ["a::maybe"], "uncollected": ["new"],
            "unsplit": [], "excused": [{ "guard": "runner", "detail": "did as the base does" }],
        },
    });
    let mut evidence = json!({
        "version": 1, "spec": digest, "submission": digest, "patch_problem": null,
        "changes": [{ "path": "src/a", "now": { "kind": "file", "content": digest }, "left_out": false }],
        "runs": [{
            "isolation": "shared", "ending": { "exited": 0 }, "complete": true, "broken_files": [], "findings": [],
            "tests": [test("a::one", "passed"), test("new::two", "passed"), test("a::maybe", "skipped")],
            "confinement": {
                "runtime": "namespaces", "namespaces": [], "interfaces": [], "seccomp": true, "unprivileged": true,
                "memory": null, "processes": null, "disk": null,
            },
        }],
    });
    change(&mut spec, &mut evidence);
    decide(
        &serde_json::from_value::<Spec>(spec).unwrap(),
        &serde_json::from_value::<Evidence>(evidence).unwrap(),
    )
}

fn code(verdict: &Verdict) -> Value {
    json!(verdict.reason.code)
}

#[test]
fn each_fact_gives_its_reason() {
    let finding = |detail| json!([{ "guard": "runner", "detail": detail }]);
    let mut inline = test("src/a::own", "failed");
    inline["inline"] = json!(true);
    for (place, value, expected) in [
        ("/runs/0/ending", json!({ "exited": 1 }), "tests_passed"),
        ("/runs/0/tests/2", test("a::maybe", "failed"), "tests_passed"),
        ("/runs/0/tests/2", test("new::marked", "waived"), "tests_passed"),
        ("/runs/0/tests/2", inline, "tests_passed"),
        ("/runs/0/findings", finding("did as the base does"), "tests_passed"),
        ("/runs/0/findings", finding("replaced pytest"), "tampering"),
        ("/runs/0/tests/0/outcome", json!("failed"), "tests_failed"),
        ("/runs/0/tests/2", test("a::one", "failed"), "tests_failed"),
        ("/runs/0/tests/2", test("a::unpinned", "failed"), "tests_failed"),
        ("/runs/0/tests/0/outcome", json!("skipped"), "tests_missing"),
        ("/runs/0/tests/0/outcome", json!("waived"), "tests_missing"),
        ("/runs/0/tests/0/outcome", json!("not_run"), "tests_missing"),
        ("/runs/0/tests/0/id", json!("a::one "), "tests_missing"),
        ("/runs/0/tests/1/file", json!("elsewhere"), "tests_missing"),
        ("/runs/0/tests/1/outcome", json!("waived"), "tests_missing"),
        ("/runs/0/tests/2", test("new::three", "skipped"), "tests_missing"),
        ("/runs/0/broken_files", json!(["other"]), "tests_missing"),
        ("/runs/0/complete", json!(false), "tests_missing"),
        ("/runs/0/ending", json!("timed_out"), "timeout"),
        ("/changes/0/path", json!(".github/ci.yml"), "protected_path"),
        ("/changes/0/path", json!("Makefile"), "outside_writable"),
        ("/changes/0/now/kind", json!("escaping_symlink"), "symlink_escapes"),
        ("/changes", json!([]), "no_change"),
        ("/patch_problem", json!("prose"), "patch_invalid"),
        ("/runs", json!([]), "not_graded"),
        ("/runs/0/isolation", json!("split"), "not_graded"),
    ] {
        let verdict = verdict(|_, evidence| *evidence.pointer_mut(place).unwrap() = value.clone());
        assert_eq!(code(&verdict), expected, "{place} = {value}");
    }
}

#[test]
fn the_buyer_can_switch_a_guard_off() {
    let verdict = verdict(|spec, evidence| {
        spec["tests"]["allow"] = json!(["runner"]);
        evidence["runs"][0]["findings"] = json!([{ "guard": "runner", "detail": "replaced pytest" }]);
    });
    assert_eq!(code(&verdict), "tests_passed");
}

#[test]
fn the_shared_run_counts_only_for_tests_that_were_pinned_as_unsplit() {
    let with_failure_under_split = |failing: usize| {
        verdict(|spec, evidence| {
            spec["tests"]["split"] = json!({ "python": ["a"], "commands": {}, "strict": false });
            spec["pins"]["unsplit"] = json!(["a::one"]);
            let mut split = evidence["runs"][0].clone();
            (split["isolation"], split["tests"][failing]["outcome"]) = (json!("split"), json!("failed"));
            evidence["runs"].as_array_mut().unwrap().insert(0, split);
        })
    };
    assert_eq!(code(&with_failure_under_split(0)), "tests_passed");
    assert_eq!(code(&with_failure_under_split(1)), "tests_failed");
}

#[test]
fn strict_refuses_the_codes_word_except_in_a_test_that_may_end_either_way() {
    for (strict, id, expected) in [
        (true, "a::other", "provider_decided"),
        (false, "a::other", "tests_passed"),
        (true, "a::maybe", "tests_passed"),
        (true, "spare::any", "tests_passed"),
    ] {
        let verdict = verdict(|spec, evidence| {
            spec["tests"]["split"] = json!({ "python": ["a"], "commands": {}, "strict": strict });
            spec["pins"]["optional"] = json!(["a::maybe", "spare"]);
            let run = &mut evidence["runs"][0];
            (run["isolation"], run["tests"][2]) = (json!("split"), test(id, "passed"));
            run["tests"][2]["provider_decided"] = json!(true);
        });
        assert_eq!(code(&verdict), expected, "{id}");
    }
}

#[test]
fn the_result_digest_follows_the_outcome_and_not_the_machine_or_the_clock() {
    let digest = |changes: &[(&str, Value)]| {
        let apply =
            |(place, value): &(&str, Value), it: &mut Value| *it.pointer_mut(place).unwrap() = value.clone();
        verdict(|_, evidence| changes.iter().for_each(|change| apply(change, evidence))).result_digest
    };
    assert_eq!(digest(&[]), digest(&[("/runs/0/confinement/runtime", json!("gvisor"))]));
    let failing = |place| digest(&[(place, json!("failed"))]);
    assert_ne!(failing("/runs/0/tests/0/outcome"), failing("/runs/0/tests/1/outcome"));
    assert_eq!(digest(&[]), failing("/runs/0/tests/2/outcome"), "that test is optional");
    let late = ("/runs/0/ending", json!("timed_out"));
    assert_eq!(digest(std::slice::from_ref(&late)), digest(&[late, ("/runs/0/tests", json!([]))]));
}

#[test]
fn a_call_that_no_run_shows_fails_work_whose_tests_pass() {
    let with_call = |changes: bool, outcome| {
        verdict(|spec, evidence| {
            let call = json!({
                "method": "GET", "url": "https://example.com/", "status": null,
                "request_contains": [], "request_json": {}, "response_contains": [], "response_json": {},
            });
            spec["run"] = json!({ "attested": null, "hosts": ["example.com"], "calls": [call] });
            evidence["runs"][0]["tests"][0] = test("a::one", outcome);
            if !changes {
                evidence["changes"] = json!([]);
            }
        })
    };
    assert_eq!(code(&with_call(true, "passed")), "call_missing");
    assert_eq!(code(&with_call(false, "passed")), "call_missing");
    assert_eq!(code(&with_call(true, "failed")), "tests_failed");
}
