//! `holdback calibrate`, with models whose accuracy is known.

use serde_json::json;

use super::*;
use crate::scripted::is_control;

const OTHER: (&str, &str) = (
    "The library lends 340 books on an ordinary day. It closes early when the river floods the lower street.",
    "Die Bücherei verleiht an einem gewöhnlichen Tag 340 Bücher. Sie schließt früh, wenn der Fluss die untere Straße flutet.",
);

pub fn write_examples(stage: &Stage) {
    let line =
        |(input, result)| json!({"kind": "translation", "language": "de", "input": input, "result": result});
    stage.write("good.jsonl", format!("\u{feff}{}\r\n\r\n{}", line((INPUT, GOOD)), line(OTHER)));
}

#[test]
fn a_judge_that_is_right_gains_weight_and_one_that_agrees_with_everything_loses_it() {
    let stage = Stage::empty();
    write_examples(&stage);
    let is_good = |text: &str| {
        [(INPUT, GOOD), OTHER].iter().any(|(input, result)| text.contains(input) && text.contains(result))
    };
    let careful = ScriptedJudge::start(move |text| Reply::Verdict(is_control(text) || is_good(text), 90));
    let (lazy, down) = (ScriptedJudge::start(|_| Reply::VALID), ScriptedJudge::start(|_| Reply::RateLimit));
    let models = [("careful", &careful), ("lazy", &lazy), ("down", &down)]
        .map(|(name, it)| it.entry(name, "openai", "10s"));
    stage.write("models.toml", models.concat() + "[roles]\nsource = 'careful'\n");
    let calibrate = |file: &str| stage.run(&format!("calibrate {file} --models models.toml --json"));
    let found = calibrate("good.jsonl").json();
    let seats = ["careful", "lazy", "down"]
        .map(|name| json!([found["seats"][name]["accuracy"], found["seats"][name]["weight"]]));
    assert_eq!(seats, [json!([1.0, 114]), json!([0.5, 86]), json!([null, null])], "{found:#}");
    assert_eq!(found["screen"]["defects"].as_object().unwrap().len(), 5);
    assert_eq!(
        (&found["verdicts"]["accuracy"], &found["seats"]["down"]["missed"]),
        (&json!(1.0), &json!(12)),
        "{found:#}"
    );

    for (content, words) in [
        ("", "0 examples"),
        ("{\"kind\": \"poem\"}", "line 1"),
        (r#"[{"kind": "translation", "input": "a", "result": "b"}]"#, "`language`"),
    ] {
        stage.write("bad.jsonl", content);
        let done = calibrate("bad.jsonl");
        assert!(done.code == Some(2) && done.stderr.contains(words), "{done:?}");
    }
}
