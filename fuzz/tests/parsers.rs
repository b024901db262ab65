//! Each target over its seeds, and a test for each fault that a parser has had.

use std::path::Path;
use std::process::Command;
use std::sync::Once;
use std::time::{Duration, Instant};
use std::{env, fs};

use holdback_fuzz::reports::{graded, is_marred};
use holdback_fuzz::{TARGETS, mutate};
use holdback_protocol::evidence::{Ending, Outcome};
use holdback_protocol::log::{Checkpoint, Head, Proof};
use holdback_protocol::receipt::SigningKey;
use holdback_protocol::spec::RunnerKind::{Cargo, Junit, Node, Pytest};
use holdback_protocol::task::Task;
use serde_json::json;

/// Every test starts with it.
fn prepare() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fuzz");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        for name in ["TMPDIR", "HOLDBACK_CACHE"] {
            // SAFETY: the other tests wait for this before they do anything.
            unsafe { env::set_var(name, &folder) };
        }
    });
}

fn seed(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name)).unwrap()
}

fn task(tests: &str) -> Result<Task, String> {
    let text = format!("source.base = 'main'\npaths.writable = 'src'\n[tests]\ncommand = 'pytest'\n{tests}");
    Task::parse(text.as_bytes()).map_err(|error| error.problem)
}

#[test]
fn every_target_holds_on_its_seeds_and_on_changes_to_them() {
    prepare();
    for target in TARGETS {
        let seeds = (target.seeds)();
        assert!(!seeds.is_empty(), "{}", target.name);
        let changed =
            (0..40).zip(seeds.iter().cycle()).filter_map(|(turn, it)| mutate(it, target.words, turn));
        seeds.iter().cloned().chain(changed).for_each(|input| (target.run)(&input));
    }
}

#[test]
fn the_split_channel_holds_on_its_seeds() {
    prepare();
    let mut python = Command::new("python3");
    python.args(["-B", "split_channel.py"]).env("PYTHONPATH", "../crates/grader/assets/python");
    let done = python.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}

#[test]
fn a_time_of_2_to_the_64_seconds_is_refused() {
    prepare();
    assert!(task("timeout = '18446744073709551615s 1000ms'").unwrap_err().contains("must be a time"));
    assert_eq!(task("timeout = '5h 59m 59s 1000ms'").unwrap().tests.timeout_seconds, 6 * 3600);
}

#[test]
fn a_task_has_no_more_globs_than_a_receipt_may() {
    prepare();
    let with = |count| task(&format!("files = [{}]", "'a',".repeat(count)));
    assert_eq!(with(2048).unwrap().tests.files.len(), 2048);
    assert!(with(2049).unwrap_err().contains("over 2048 globs"));
}

#[test]
fn the_file_is_not_read_again_for_each_call() {
    prepare();
    let text = format!("#{}\n[run]\ncalls = [{}]", "a".repeat(900_000), "{ url = 1 },".repeat(10_000));
    let began = Instant::now();
    assert!(task(&text).unwrap_err().contains("not a usable URL"));
    // Ten thousand passes would take minutes.
    assert!(began.elapsed() < Duration::from_secs(20));
}

#[test]
fn a_checkpoint_has_one_encoding_throughout() {
    prepare();
    let checkpoint = Checkpoint::sign("a".into(), Head::empty(), &SigningKey::from_bytes(&[1; 32]));
    let proof =
        |checkpoint: &[u8]| Proof::read(&[&b"c2sp.org/tlog-proof@v1\nindex 0\n\n"[..], checkpoint].concat());
    assert_eq!(proof(checkpoint.to_string().as_bytes()).unwrap().checkpoint, checkpoint);
    assert!(proof(format!("\u{feff}{checkpoint}").as_bytes()).is_err());
    assert!(Checkpoint::read(format!("\n\u{feff}{checkpoint}").as_bytes()).is_err());
}

#[test]
fn a_junit_case_ends_at_its_own_end_tag() {
    prepare();
    let run = graded(Junit, b"<testcase name='a'><testcase name='b'/><failure/></testcase>");
    assert_eq!(
        run.tests.iter().map(|it| (&*it.id, it.outcome)).collect::<Vec<_>>(),
        [("a", Outcome::Failed)]
    );
}

#[test]
fn a_node_test_cannot_be_declared_again_or_moved_to_another_file() {
    prepare();
    for late in [
        json!({"kind": "declared", "index": 1, "name": "rounds", "is_waived": true}),
        json!({"kind": "child", "pid": 7, "path": "/holdback/repo/src/bill.js"}),
    ] {
        let report = seed("node/1-fails");
        let [before, after] =
            [report.clone(), format!("{report}{late}")].map(|it| graded(Node, it.as_bytes()));
        assert!(is_marred(&before) && after.tests == before.tests, "{late}");
    }
}

#[test]
fn a_cargo_build_that_is_reported_again_takes_no_result_away() {
    prepare();
    for (report, program) in [("cargo/1-fails", "basics"), ("cargo/2-unit-test-fails", "bill")] {
        let late =
            json!({"built": {"program": program, "root": "src/lib.rs", "sources": [], "has_harness": true}});
        assert!(is_marred(&graded(Cargo, format!("{}{late}", seed(report)).as_bytes())), "{report}");
    }
}

#[test]
fn a_long_name_is_not_copied_for_each_of_many_events() {
    prepare();
    let long = "a".repeat(100_000);
    let many = |event: serde_json::Value| format!("{event}\n").repeat(3_000);
    let collected =
        json!({"event": "collected", "tests": [{"id": long, "file": "a", "inline": false, "waived": false}]});
    let ended = many(json!({"event": "ended", "test": 0, "outcome": "failed", "message": "a"}));
    let (runner, child) = (json!({"kind": "runner"}), json!({"kind": "child", "pid": 1, "path": long}));
    let spawned = many(json!({"kind": "spawned", "pid": 1, "path": "a"}));
    let built = json!({"built": {"program": "a", "root": long, "sources": [], "has_harness": true}});
    let executed =
        json!({"executed": {"program": "a", "tests": vec![("a", "passed"); 3_000], "skips_canaries": false}});
    for (runner, report) in [
        (Pytest, format!("{collected}\n{ended}")),
        (Node, format!("{runner}\n{spawned}\n{child}")),
        (Cargo, format!("{built}\n{executed}")),
    ] {
        assert_eq!(graded(runner, report.as_bytes()).ending, Ending::OutputLimit, "{runner:?}");
    }
}
