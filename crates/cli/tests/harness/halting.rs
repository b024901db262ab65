//! Runs that do not end by themselves.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use holdback_harness::files;
use holdback_protocol::trajectory::Deed;
use serde_json::json;

use crate::mini::MODEL;
use crate::rig::{ASK, Ran, Rig, SOLVE, steps_in};
use crate::support::{Done, assert_reason, processes, run, wait_until};

/// Starts a run into `out`, in a process group of its own, and waits until its script has run.
fn start(rig: &Rig, script: &str) -> Child {
    let mut holdback = rig.command();
    holdback.args([
        "--json",
        "--out",
        "out",
        "--",
        "bash",
        "-c",
        &format!("{script}\necho ready; sleep 600"),
    ]);
    let child = holdback.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let log = rig.stage.path("out").join(files::LOG);
    wait_until(|| std::fs::read_to_string(&log).is_ok_and(|it| it.contains("ready")));
    child
}

#[test]
fn over_budget_the_run_halts_and_what_is_there_is_graded() {
    let rig = Rig::with(&[]);
    let script = format!("{ASK}{SOLVE}; while true; do ask {MODEL}; done");
    let ran = Ran::of(rig.run(&["--budget", "0.01", "--", "bash", "-c", &script]));
    ran.assert_reason("tests_passed");
    assert_eq!(ran.result["stop"], "over_budget");
    assert!(ran.result["notes"][0].as_str().unwrap().contains("halted over budget"), "{:#}", ran.result);
    assert_eq!(ran.result["cost"]["model_calls"], rig.model.requests().len());
    assert!(rig.model.requests().len() <= 5, "{:#}", ran.result);
}

#[test]
fn the_time_limit_is_the_agents_own() {
    let ran = Ran::of(Rig::with(&[]).run(&["--timeout", "1s", "--", "sleep", "600"]));
    assert_eq!(ran.result["stop"], json!({ "ended": "timed_out" }));
}

#[test]
fn ctrl_c_still_grades_and_seals() {
    let rig = Rig::with(&[]);
    let holdback = start(&rig, SOLVE);
    run(Command::new("bash").args(["-c", &format!("kill -INT -- -{}", holdback.id())]));
    let ran = Ran::of(holdback.wait_with_output().unwrap().into());
    ran.assert_reason("tests_passed");
    assert_eq!(ran.result["stop"], "interrupted");
}

#[test]
fn killing_holdback_leaves_a_valid_prefix_and_no_survivor() {
    for (index, rig) in Rig::for_each_account(&[]).into_iter().enumerate() {
        let name = format!("survivor-{}-{index}", std::process::id());
        let mut holdback =
            start(&rig, &format!("{ASK} ask {MODEL}; {SOLVE}; setsid bash -c 'exec -a {name} sleep 600' &"));
        let out = rig.stage.path("out");
        let has_file_step = || steps_in(&out).1.iter().any(|(deed, _)| matches!(deed, Deed::File { .. }));
        wait_until(|| !processes(&name).is_empty() && has_file_step());
        holdback.kill().unwrap();
        holdback.wait().unwrap();
        wait_until(|| processes(&name).is_empty());
        let (body, _) = steps_in(&out);
        assert!(body.extract.is_none() && body.totals.model_calls == 1 && body.totals.commands > 0);
    }
}

#[test]
fn under_gvisor_a_run_is_refused() {
    let rig = Rig::with(&[]);
    let done = Done::from(
        rig.command().env("HOLDBACK_RUNSC", "/bin/false").args(["--json", "--", "true"]).output().unwrap(),
    );
    assert_reason(&done.verdict(), "sandbox_failed");
    assert!(done.stderr.contains("cannot run under gVisor"), "{done:#?}");
}
