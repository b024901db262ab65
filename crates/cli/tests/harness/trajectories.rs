//! `holdback trajectory`, on what real runs leave.

use serde_json::json;

use crate::mini::KEY;
use crate::rig::{ASK, Rig, SOLVE};
use crate::support::Done;

fn ran(rig: &Rig, out: &str, model: &str, then: &str) {
    let script = format!("{ASK}ask $MODEL; eval \"$THEN\"");
    let variables = [format!("MODEL={model}"), format!("THEN={then}")];
    rig.run(&["--out", out, "--env", &variables[0], "--env", &variables[1], "--", "bash", "-c", &script])
        .verdict();
}

fn trajectory(rig: &Rig, line: &str) -> Done {
    rig.stage.run(&format!("trajectory {line}"))
}

#[test]
fn each_level_of_disclosure_verifies_and_no_changed_one_does() {
    let rig = Rig::with(&[]);
    ran(&rig, "run", "gpt-5", SOLVE);
    let steps = trajectory(&rig, "show run").stdout;
    let call =
        steps.lines().find(|line| line.contains("tokens in")).unwrap().split_whitespace().next().unwrap();
    for (level, more) in
        [("totals", String::new()), ("outcome", format!(" --step {call}")), ("everything", String::new())]
    {
        assert_eq!(
            trajectory(&rig, &format!("disclose run --level {level} --out {level}{more}")).code,
            Some(0)
        );
        let verified = trajectory(&rig, &format!("verify {level} --json")).json();
        assert_eq!(
            (&verified["disclosure"], &verified["summary"]["totals"]["usd"]),
            (&json!(level), &json!("0.00225"))
        );
    }
    assert!(trajectory(&rig, &format!("show outcome --step {call} --part request")).stdout.contains("Hello"));
    assert_eq!(trajectory(&rig, "verify run").code, Some(0));

    let changes = [
        ("totals", "0.00225", "0.00125"),
        ("outcome", "\"response\":{", "\"response\":{\"bytes\":\"0x00\",\"salt\":SALT},\"response\":{"),
    ];
    for (file, from, to) in changes {
        rig.stage.edit(file, from, &to.replace("SALT", &format!("\"0x{}\"", "0".repeat(64))));
        assert_eq!(trajectory(&rig, &format!("verify {file}")).code, Some(1), "{file}");
    }
    rig.stage.edit("run/work.patch", "42", "43");
    assert!(trajectory(&rig, "verify run").stdout.starts_with("FAILED: the folder's work.patch"));
}

#[test]
fn costs_are_by_agent_and_model_and_count_failures_but_no_copy() {
    let rig = Rig::with(&[]);
    for (out, model, then) in
        [("runs/a", "gpt-5", SOLVE), ("runs/b", "gpt-5", "true"), ("runs/c", "gpt-5-nano", SOLVE)]
    {
        ran(&rig, out, model, then);
    }
    assert_eq!(trajectory(&rig, "disclose runs/a --level everything --out runs/copy").code, Some(0));
    let agents = trajectory(&rig, "costs runs --json").json()["agents"].clone();
    assert_eq!(
        (&agents[0]["models"], &agents[1]["runs"], &agents[1]["usd_per_solved"]),
        (&json!(["gpt-5-nano"]), &json!(2), &json!("0.0045"))
    );
}

#[test]
fn a_file_with_the_real_key_is_not_shown_to_the_agent() {
    let rig = Rig::with(&[("settings/deep/agent.yaml", &format!("api_key: {KEY}"))]);
    for arguments in
        [&["--expose", "settings", "--", "true"][..], &["--", "cat", "--file=settings/deep/agent.yaml"]]
    {
        let reason = rig.run(arguments).verdict()["reason"].to_string();
        assert!(reason.contains("agent.yaml holds a real key") && !reason.contains(KEY), "{reason}");
    }
}
