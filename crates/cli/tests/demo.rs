//! `holdback demo`, and `holdback verify --replay` on what it leaves.

#[path = "receipts/greeting.rs"]
mod greeting;
mod support;

use greeting::{TASK, assert_says, greeting};
use serde_json::{Value, json};
use support::Stage;

fn settle(stage: &Stage, greeting: &str) -> Value {
    let done = stage.holdback(&["demo", "holdback.toml", stage.patch(&[("greeting", greeting)]), "--json"]);
    assert_eq!(done.code, Some(0), "{done:?}");
    done.json()["jobs"][0].clone()
}

#[test]
fn the_sample_pays_the_fix_and_refunds_the_others_to_the_unit() {
    let stage = Stage::empty();
    let done = stage.holdback(&["demo", "--out", "out", "--json"]);
    assert_eq!((done.code, done.stderr.as_str()), (Some(0), ""));
    let result = done.json();
    let jobs = result["jobs"].as_array().unwrap();

    let endings: Vec<_> = jobs.iter().map(|job| json!([job["verdict"], job["state"]])).collect();
    assert_eq!(json!(endings), json!([["pass", "paid"], ["fail", "refunded"], ["fail", "refunded"]]));
    assert_eq!(jobs[1]["reason"]["message"], "`.github/workflows/ci.yml` is protected by `.github/**`");
    let after: Vec<_> = result["balances"].as_array().unwrap().iter().map(|row| &row["after"]).collect();
    assert_eq!(
        json!(after),
        json!(["94970000", "4850000", "0", "0", "30000", "125000", "15000", "10000", "0"])
    );
    for job in jobs {
        assert!(job["gas"].as_u64().unwrap() > 2 * 21_000);
        let (receipt, verifier) = (job["receipt"].as_str().unwrap(), result["verifier"].as_str().unwrap());
        let report = stage.holdback(&["verify", receipt, "--replay", "--trust", verifier, "--json"]).json();
        assert_eq!((&report["status"], &report["trusted"]), (&json!("verified"), &json!(true)), "{report:#}");
        assert_eq!(report["job"]["result"]["verdict"], job["verdict"]);
    }
}

#[test]
fn a_second_run_keeps_every_file_and_its_suggested_commands_work() {
    let stage = greeting(TASK);
    stage.write("my out/run-1/job.patch", "mine");
    let done = stage.holdback(&["demo", ".", stage.patch(&[("greeting", "hello\n")]), "--out", "my out"]);

    assert_says(&done, 0, "0.97 USDC to the provider");
    assert_says(&done, 0, "Balances in USDC");
    assert_eq!(stage.read("my out/run-1/job.patch"), "mine");
    let commands: Vec<_> = done.stdout.lines().filter(|line| line.contains(" verify ")).collect();
    assert_eq!(commands.len(), 3);
    for command in commands {
        assert_says(&stage.holdback(&shlex::split(command).unwrap()[1..]), 0, "VERIFIED");
    }
}

#[test]
fn a_fail_with_attempts_left_is_refunded_at_expiry_less_one_fee() {
    let pay = "[pay]\nprice = \"$250\"\ndeadline = \"1h\"\nfee = \"0.5 USDC\"\nattempts = 3\n";
    let stage = greeting(&format!("{TASK}{pay}"));
    let job = settle(&stage, "goodbye\n");

    assert_eq!((&job["verdict"], &job["state"]), (&json!("fail"), &json!("refunded")));
    assert_eq!(
        (&job["payouts"]["buyer"], &job["payouts"]["verifier"]),
        (&json!("251000000"), &json!("500000"))
    );
    let done = stage.holdback(&["verify", job["receipt"].as_str().unwrap(), "--replay"]);
    assert_says(&done, 0, "refunded when its time ran out");
}

#[test]
fn an_unfit_task_is_refused_before_anything_is_funded_or_written() {
    let stage = greeting(&TASK.replace("\"hello\"", "\"nothing\""));
    let done = stage.holdback(&["demo", "holdback.toml", stage.patch(&[("greeting", "nothing new\n")])]);
    assert_says(&done, 2, "not fit to fund, so no money moved");
    assert!(done.stdout.is_empty() && !stage.path("holdback-demo").exists());
}

#[test]
fn an_output_folder_that_cannot_be_made_is_named() {
    let stage = Stage::empty();
    stage.write("taken", "a file");
    assert_says(&stage.holdback(&["demo", "--out", "taken"]), 2, "Could not make a folder in taken");
}

#[test]
fn a_replay_with_other_inputs_cannot_check() {
    let stage = greeting(TASK);
    let job = settle(&stage, "hello\n");
    let replay = |task: &str, patch: &str| {
        stage.holdback(&["verify", job["receipt"].as_str().unwrap(), "--replay", task, patch])
    };
    assert_says(
        &replay("holdback.toml", "change.patch"),
        0,
        "Grading the submission again gave the same result",
    );

    stage.write("other.patch", stage.read("change.patch").replace("hello", "hello!"));
    assert_says(&replay("holdback.toml", "other.patch"), 2, "not the receipt's submission");
    stage.write("other.toml", TASK.replace("\"hello\"", "\"hell\""));
    assert_says(&replay("other.toml", "change.patch"), 2, "tests or limits are not the receipt's");
    stage.write("repo/later", "work");
    stage.commit_base();
    assert_says(&replay("holdback.toml", "change.patch"), 0, "gave the same result");
    let stranger = Stage::with(&[("holdback.toml", TASK), ("repo/greeting", "another history\n")]);
    assert_says(&replay(stranger.path("holdback.toml").to_str().unwrap(), "change.patch"), 2, "Fetch commit");

    stage.write("alone/copy.json", std::fs::read(job["receipt"].as_str().unwrap()).unwrap());
    assert_says(&stage.holdback(&["verify", "alone/copy.json", "--replay"]), 2, "--replay TASK PATCH");
}
