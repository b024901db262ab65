//! `holdback advise draft`, and what a model may not set.

use holdback_protocol::task::Task;

use crate::*;

fn draft(stage: &Stage, words: &str, more: &[&str]) -> Done {
    stage.holdback(&[&["advise", "draft", words, "--repo", "repo", "--json"], more].concat())
}

#[test]
fn a_model_sets_nothing_that_runs_with_a_network_or_leads_elsewhere() {
    let stage = Stage::case("pytest");
    let model = saying(
        &stage,
        json!({
            "title": "Fix \"split\"\n[environment]\nsetup = 'x'", "writable": ["src/**"], "protected": [],
            "price": "500 USDC", "deadline": "48h", "setup": "make", "image": "x", "hosts": ["example.com"],
            "repo": "../other", "pay": { "fee": 9 },
        }),
    );
    let notes = draft(&stage, "Lose no cent, for $5.", &[]).json()["notes"].to_string();
    assert!(
        notes.contains("500.00 USDC") && notes.contains("`setup`") && notes.contains("`repo`"),
        "{notes}"
    );
    let text = stage.read("repo/holdback.toml");
    let task = Task::parse(text.as_bytes()).unwrap();
    let pay = task.pay.unwrap();
    assert_eq!((pay.price.units(), pay.fee, pay.deadline_seconds), (5_000_000, None, 48 * 3600));
    assert!(task.setup.is_none() && task.image.is_none() && task.run.is_empty() && task.repo == ".");
    assert!(task.paths.writable == ["src/**"] && task.paths.protected.contains(&".github".into()));
    let graded =
        stage.holdback(&["check", "repo", "pass/honest.patch", "--base", "base", "--json"]).verdict();
    assert_eq!(graded["verdict"], "pass");

    assert_eq!(draft(&stage, "Again", &[]).json()["error"]["code"], "file_exists");
    assert_eq!((stage.read("repo/holdback.toml"), model.requests().len()), (text, 1));
}

#[test]
fn the_price_is_never_above_the_words() {
    let stage = Stage::case("pytest");
    let _model = saying(&stage, json!({ "title": "Fix", "price": 900 }));
    for (index, (words, more, units)) in [
        ("Fix issue 700 within 48 hours", &[][..], None),
        ("A $100 bill splits wrongly. I pay 2.50 USDC.", &[], Some(2_500_000)),
        ("Fix it (budget: 3-8 dollars)", &["--price", "4"], Some(4_000_000)),
        ("USDC 7, for 800 lines", &[], Some(7_000_000)),
        ("For 50 cents", &[], Some(500_000)),
    ]
    .into_iter()
    .enumerate()
    {
        let file = format!("{index}.toml");
        let done = draft(&stage, words, &[more, &["--out", &file]].concat());
        assert_eq!(done.code, Some(0), "{done:?}");
        let task = Task::parse(stage.read(&file).as_bytes()).unwrap();
        assert_eq!((task.pay.map(|pay| pay.price.units()), &*task.repo), (units, "repo"), "{words}");
    }
}

#[test]
fn an_invalid_draft_is_repaired_at_most_twice() {
    let stage = Stage::case("pytest");
    let stubborn = saying(&stage, json!({ "title": "Fix", "writable": ["../**"] }));
    let done = draft(&stage, "Fix it", &[]);
    assert!(done.code == Some(2) && done.stderr.contains("leaves the repository"), "{done:?}");
    assert!(stubborn.requests().len() == 3 && !stage.path("repo/holdback.toml").exists());

    let _learning = advised_by(&stage, |text| {
        let glob = if text.contains("leaves the repository") { "src" } else { "../**" };
        Reply::Text(json!({ "title": "Fix", "writable": [glob] }).to_string())
    });
    assert_eq!(draft(&stage, "Fix it", &[]).json()["repairs"], 1);
}

#[test]
fn a_command_of_the_models_choice_is_pointed_out() {
    let stage = Stage::with(&[("repo/main.go", "package main\n")]);
    let _model = saying(&stage, json!({ "title": "Fix", "command": ["go", "test"], "runner": "exit-code" }));
    let notes = draft(&stage, "Fix it", &[]).json()["notes"].to_string();
    assert!(notes.contains("is a guess") && notes.contains("chose the command"), "{notes}");
    assert_eq!(
        Task::parse(stage.read("repo/holdback.toml").as_bytes()).unwrap().tests.command,
        ["go", "test"]
    );
}
