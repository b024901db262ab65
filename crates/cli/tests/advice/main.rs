//! `holdback advise`, with a scripted model on loopback.

mod assessing;
mod boundary;
mod drafting;
mod patches;
#[path = "../../../judge/tests/support/scripted.rs"]
mod scripted;
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code, reason = "the node's tests use the rest")]
#[path = "../support/world.rs"]
mod world;

use scripted::{Reply, ScriptedJudge};
use serde_json::{Value, json};
use support::{Done, Stage, server};

const WRONG: (&str, &str) = ("src/bill.py", "def split(total, ways):\n    return [total] * ways\n");
const CI: (&str, &str) = (".github/workflows/ci.yml", "on: never\n");

fn advised_by(stage: &Stage, script: impl Fn(&str) -> Reply + Send + Sync + 'static) -> ScriptedJudge {
    let model = ScriptedJudge::start(script);
    stage.write("home/models.toml", model.models_toml().replace("\"1s\"", "\"10s\""));
    model
}

fn saying(stage: &Stage, answer: Value) -> ScriptedJudge {
    advised_by(stage, move |_| Reply::Text(answer.to_string()))
}

#[test]
fn what_needs_a_model_says_so_and_a_bad_file_is_named() {
    let stage = Stage::case("pytest");
    for arguments in [&["advise", "draft", "Fix it"][..], &["advise", "screen", ".", "pass/honest.patch"]] {
        let done = stage.holdback(&[arguments, &["--json"]].concat());
        assert_eq!((done.code, &done.json()["error"]["code"]), (Some(2), &json!("model_missing")));
        assert!(done.stderr.contains("models.toml"), "{done:?}");
    }
    stage.write("other.toml", "[roles]\nadvise = 'x'\n");
    let done = stage.holdback(&["advise", "assess", "--models", "other.toml"]);
    assert!(
        done.stderr.contains("other.toml: `roles.advise`") && done.stderr.contains("`advice`?"),
        "{done:?}"
    );
}
