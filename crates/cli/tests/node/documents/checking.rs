//! `holdback check` on documents, with no node.

use super::*;
use crate::support::assert_reason;

fn check(stage: &Stage, task: &str, result: &str) -> Value {
    stage.run(&format!("check {task} {result} --json")).verdict()
}

fn staged() -> Stage {
    let stage = Stage::empty();
    lay_out(&stage);
    stage
}

#[test]
fn each_criterion_is_a_test_and_a_result_may_be_saved_in_any_usual_way() {
    let stage = staged();
    assert_eq!(stage.run("check checked.toml --repeats 1").code, Some(0));
    let passed = check(&stage, "checked.toml", "good.json");
    assert_eq!((&passed["verdict"], &passed["tests"]["passed"]), (&"pass".into(), &4.into()), "{passed}");
    let utf16 =
        format!("\u{feff}{EXTRACTED}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    stage.write("saved.json", utf16);
    assert_reason(&check(&stage, "checked.toml", "saved.json"), "tests_passed");

    let failed = check(&stage, "checked.toml", "wrong.json");
    let ids: Vec<_> = failed["failures"].as_array().unwrap().iter().map(|it| text(&it["id"])).collect();
    assert_eq!(ids, ["figures_kept", "schema"], "{failed}");
    for (bytes, code) in [
        (&b"{\"opened\": 20"[..], "tests_failed"),
        (b"\xff\x00\xfe\x80", "patch_invalid"),
        (b"", "no_change"),
    ] {
        stage.write("bad.json", bytes);
        assert_reason(&check(&stage, "checked.toml", "bad.json"), code);
    }
}

#[test]
fn a_criterion_that_cannot_be_read_is_an_error_at_its_line() {
    let stage = staged();
    for criterion in [
        "matches = '(a'",
        "schema = '{\"type\": 3}'",
        "schema = 'gone.json'",
        "contains = ' '",
        "no_eco = true",
    ] {
        stage.write("bad.toml", format!("input.file = 'input.txt'\n[checks]\n{criterion}\n"));
        let result = check(&stage, "bad.toml", "good.json");
        assert_reason(&result, "task_invalid");
        assert!(text(&result["reason"]["message"]).contains("bad.toml:3"), "{result}");
    }
}

#[test]
fn the_buyers_program_decides_beside_the_criteria() {
    let stage = staged();
    stage.write("rules/check.sh", "test -s input.txt && grep -q Fähre result.txt\n");
    stage.write("own.toml", "input.file = 'input.txt'\n[checks]\nfigures_kept = true\nbundle = 'rules'\ncommand = 'sh check.sh'\n");
    stage.write("boat.txt", GOOD.replace("Fähre", "Barke"));
    let verdicts =
        ["good.txt", "boat.txt", "wrong.txt"].map(|file| text(&check(&stage, "own.toml", file)["verdict"]));
    assert_eq!(verdicts, ["pass", "fail", "fail"]);
}

#[test]
fn a_flag_fails_work_only_if_a_judge_agrees() {
    let stage = staged();
    assert_eq!(stage.run("check judged.toml --repeats 1").code, Some(0));
    let flagged = check(&stage, "judged.toml", "wrong.txt");
    assert_reason(&flagged, "tests_passed");
    assert!(text(&flagged["failures"][0]["message"]).contains("figure missing"), "{flagged}");

    let judge = ScriptedJudge::healthy(|_| Reply::INVALID);
    stage.write("home/models.toml", judge.entry("a", "gemini", "10s") + "[roles]\nsource = 'a'\n");
    assert_reason(&check(&stage, "judged.toml", "good.txt"), "tests_passed");
    assert!(judge.requests().is_empty());
    assert_reason(&check(&stage, "judged.toml", "wrong.txt"), "judged_invalid");
}
