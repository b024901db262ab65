//! A team's own agents, with no node and no chain.

use serde_json::{Value, json};

use crate::rig::{ASK, Rig, SOLVE};

/// Each asks the model so many times, and then solves the task or does not.
fn team(agents: &[(&str, usize, bool)]) -> String {
    let agent = |&(name, calls, solves): &(&str, usize, bool)| {
        let script = format!(
            "{ASK}{}{}",
            "ask gpt-5\n".repeat(calls),
            if solves { SOLVE } else { "echo 1 >src/answer" }
        );
        format!("[agents.{name}]\ncommand = {}\n", json!(["bash", "-c", script]))
    };
    agents.iter().map(agent).collect()
}

fn agents_of(result: &Value) -> Vec<&str> {
    result["routing"]["runs"].as_array().unwrap().iter().map(|run| run["agent"].as_str().unwrap()).collect()
}

#[test]
fn a_failure_is_followed_by_the_next_agent_and_the_receipts_teach_which_delivers_most() {
    let rig = Rig::with(&[(
        "agents.toml",
        &team(&[("broken", 2, false), ("dear", 8, true), ("thrifty", 2, true)]),
    )]);
    let routed = |options: &str| {
        rig.run(&format!("--agents agents.toml {options}").split_whitespace().collect::<Vec<_>>())
    };
    let first = routed("--no-explore --budget 5 --out out").verdict();
    assert_eq!((agents_of(&first), &first["routing"]["spent"]), (vec!["broken", "dear"], &json!("0.0225")));
    assert!(first["verdict"] == "pass" && rig.stage.path("out/1/trajectory.bin").exists());

    let later: Vec<Value> = (0..8).map(|seed| routed(&format!("--seed {seed}")).verdict()).collect();
    assert!(later.iter().all(|result| agents_of(result).len() == 1), "with no budget there is one run");
    assert_eq!((agents_of(&later[7]), &later[7]["routing"]["runs"][0]["seed"]), (vec!["thrifty"], &json!(7)));
    assert_eq!(agents_of(&routed("--agent broken --agent dear --one-chance").verdict()), ["dear"]);
    assert_eq!(routed("--budget 0.0001").verdict()["reason"]["code"], "over_budget");

    rig.stage.write("agents.toml", team(&[("a", 2, false), ("b", 8, true), ("renamed", 2, true)]));
    assert_eq!(agents_of(&routed("--no-explore").verdict()), ["renamed"]);
    std::fs::remove_file(rig.stage.path("home/recorder.key")).unwrap();
    let unsigned = routed("--no-explore");
    assert!(
        agents_of(&unsigned.verdict()) == ["a"] && unsigned.stderr.contains("no receipt that you signed")
    );
}

#[test]
fn an_agent_that_is_not_installed_is_passed_over() {
    let agents = team(&[("good", 1, true)]) + "[agents.absent]\ncommand = ['no-such-agent']\n";
    let result =
        Rig::with(&[("agents.toml", &agents)]).run(&["--agents", "agents.toml", "--no-explore"]).verdict();
    assert_eq!((agents_of(&result), &result["routing"]["skipped"]), (vec!["good"], &json!(["absent"])));
}
