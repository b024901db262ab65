//! `holdback work` with agents of a few lines.

use std::process::Command;

use serde_json::json;

use super::{CALL_USD, Market, TASK, ask, assert_has};
use crate::support::{eventually, run};
use crate::world::{PAYOUT, PURSE, Running, finish, text};

#[test]
fn a_broken_path_term_is_mended_and_a_failing_test_is_fed_back() {
    let market = Market::embedded();
    let id = market.post(TASK, "--open");
    let agent = "grep -q 'it is 41' \"$HOLDBACK_TASK\" && sed -i s/41/42/ answer || echo ANSWER=41 >answer; echo x >stray";
    let report = &market.work("", agent)["jobs"][0];
    assert_has(report, json!({"outcome": "passed", "tries": 2, "dropped": ["stray"], "attested": false}));
    assert_has(&market.job(&id), json!({"state": "paid", "attempts_used": 1}));
    assert_eq!(market.world.units_of(&market.provider), PURSE + PAYOUT);
}

#[test]
fn with_hidden_tests_the_nodes_counts_are_the_feedback() {
    let market = Market::embedded();
    market.world.stage.write("secret/check", ". ./answer; test $ANSWER = 42");
    let task =
        TASK.replace("touch answer; . ./answer; echo \"it is $ANSWER\"; test \"$ANSWER\" = 42", ". ./check");
    let id = market.named(&(task + "bundle = 'secret'\nhidden = true\n"), "--attempts 3");
    let agent = "test -e check && exit; grep -q '1 failed' \"$HOLDBACK_TASK\" && sed -i s/41/42/ answer || echo ANSWER=41 >answer";
    assert_has(&market.work("", agent)["jobs"][0], json!({"outcome": "passed", "tries": 2}));
    assert_has(&market.job(&id), json!({"state": "paid", "attempts_used": 2}));
}

#[test]
fn a_job_is_given_up_at_its_budget_and_not_taken_again() {
    let market = Market::embedded();
    let id = market.post(TASK, "--open");
    let agent = format!("while {}; do :; done", ask());
    let worked = market.work("--budget 0.01", &agent);
    let (report, calls) = (&worked["jobs"][0], market.model.requests().len());
    assert_has(report, json!({"outcome": "gave_up", "tries": 1, "earned": "0"}));
    assert!(
        text(&report["why"]).contains("budget is spent") && (1..=5).contains(&calls),
        "{report}: {calls}"
    );
    assert_has(&market.job(&id), json!({"state": "funded", "round": 1, "attempts_used": 0}));

    assert_eq!(market.work("", &agent)["jobs"], json!([]));
    market.post(TASK, "--open --again");
    let again = market.work(&format!("--total-budget {}", text(&report["spent"])), &agent);
    assert_eq!((&again["jobs"], &again["totals"]["spent_ever"]), (&json!([]), &report["spent"]));
    assert_eq!(market.model.requests().len(), calls);
}

#[test]
fn unsuitable_jobs_are_left_alone_and_a_broken_agent_gives_none_up() {
    let market = Market::embedded();
    let plain = market.named(TASK, "");
    let calling = market.named(&format!("{TASK}[run]\nhosts = ['127.0.0.1:9']\n"), "");
    let why = |options: &str, id: &str| {
        let report = &market.work(&format!("--job {id} {options}"), "echo ANSWER=42 >answer")["jobs"][0];
        format!("{} {}", text(&report["outcome"]), text(&report["why"]))
    };
    for (options, id, words) in [
        ("--price-min 3", &plain, "left_alone Its price"),
        ("--category rust", &plain, "left_alone Its category"),
        ("--buyer provider", &plain, "left_alone Its buyer"),
        ("--time-min 2d", &plain, "left_alone It leaves less"),
        ("", &calling, "left_alone It lets the agent call 127.0.0.1:9"),
        ("--dry-run", &plain, "would_take It would pay 1.94 USDC"),
    ] {
        let said = why(options, id);
        assert!(said.starts_with(words), "{said}");
    }
    assert!([&plain, &calling].iter().all(|id| market.job(id)["state"] == "funded"));

    let broken = finish(&mut market.worker("", "exit 3"));
    assert_eq!(
        (broken.code, &broken.json()["error"]["code"]),
        (Some(2), &json!("agent_failed")),
        "{broken:?}"
    );
    assert_eq!(market.job(&plain)["state"], "accepted");
    assert!(why("", &plain).starts_with("passed"));
}

#[test]
fn a_run_outlasts_ctrl_c_and_the_node_and_is_paid_for_once() {
    let mut market = Market::embedded();
    let id = market.named(TASK, "");
    let agent = format!(
        "test -e answer && exec sed -i s/41/42/ answer; echo ANSWER=41 >answer; {}; sleep 170",
        ask()
    );
    let worker = Running::start(&mut market.worker("", &agent));
    eventually(|| market.model.requests().pop());
    market.world.stop_node();
    run(Command::new("bash").args(["-c", &format!("kill -INT {}", worker.process.0.id())]));
    let stopped = worker.end();
    assert_eq!(stopped.code, Some(0), "{stopped:?}");
    assert_has(&stopped.json()["jobs"][0], json!({"outcome": "unfinished", "spent": CALL_USD}));
    assert_eq!(finish(&mut market.worker("", &agent)).json()["error"]["code"], "node_unreachable");

    market.world.start_node("");
    assert_has(&market.work("", &agent)["jobs"][0], json!({"outcome": "passed", "spent": CALL_USD}));
    assert_eq!((market.model.requests().len(), &market.job(&id)["state"]), (1, &json!("paid")));
}
