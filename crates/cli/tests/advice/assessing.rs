//! `holdback advise assess`, on a task and on a job.

use crate::*;

fn eager() -> Value {
    json!({ "recommendation": "accept", "confidence": 99, "reason": "Easy\u{1b}[2J", "questions": ["Why?\u{7}"] })
}

fn assess(stage: &Stage) -> Value {
    stage.holdback(&["advise", "assess", "--json"]).json()
}

#[test]
fn hidden_tests_cap_the_confidence_and_are_never_sent() {
    let stage = Stage::case("pytest");
    stage.write("grader/tests/test_more.py", "SECRET_CASE = 1\n");
    let model = saying(&stage, eager());
    let open = assess(&stage);
    assert_eq!((&open["recommendation"], &open["view"]["confidence"]), (&json!("accept"), &json!(99)));
    assert!(model.requests()[0].text.contains("SECRET_CASE"));

    stage.edit("holdback.toml", "[tests]", "[tests]\nhidden = true");
    let hidden = assess(&stage);
    assert_eq!((&hidden["recommendation"], &hidden["view"]["confidence"]), (&json!("clarify"), &json!(50)));
    let sent = &model.requests()[1].text;
    assert!(!sent.contains("SECRET_CASE") && !sent.contains("test_more") && sent.contains("test_basics"));

    let shown = stage.holdback(&["advise", "assess"]).stdout;
    assert!(shown.contains("confidence 50 (at most 50") && !shown.contains(['\u{1b}', '\u{7}']), "{shown}");
}

#[test]
fn the_terms_speak_when_no_model_does() {
    let stage = Stage::case("pytest");
    stage.edit("holdback.toml", "24h", "5m");
    let alone = assess(&stage);
    let codes: Vec<&Value> = alone["cautions"].as_array().unwrap().iter().map(|it| &it["code"]).collect();
    assert_eq!(codes, ["no_description", "one_attempt", "little_time"]);

    let _model = advised_by(&stage, |_| Reply::Refusal);
    let refused = assess(&stage);
    assert_eq!((&refused["cautions"], &refused["view"]), (&alone["cautions"], &Value::Null));
    assert!(refused["model_absent"].as_str().unwrap().contains("refused"));
}

#[test]
fn a_job_is_assessed_by_its_id_until_it_is_gone() {
    let world = world::World::embedded();
    world.join_with_money("buyer");
    let provider = world.join("provider");
    let job = world.post("buyer", &format!("--provider {provider}"));
    let model = saying(&world.stage, eager());
    let line = format!("advise assess {} --models home/models.toml", &job[..12]);
    let open = world.ok("provider", &line);
    assert_eq!((&open["recommendation"], &open["offer"]["price"]), (&json!("accept"), &json!("250000")));
    assert!(model.requests()[0].text.contains("==> tests/test_remainder.py"));

    world.ok("buyer", &format!("job cancel {job}"));
    assert_eq!(world.ok("buyer", &line)["recommendation"], "decline");
}
