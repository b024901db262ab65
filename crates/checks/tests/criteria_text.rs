//! Schemas, phrases, citations, echoes and endings.

use holdback_checks::{check, validate, well_formed};
use holdback_protocol::document::Criterion::{CitedLinesExist, Contains, Matches, NoEcho, NotCutOff, Schema};
use holdback_protocol::document::{Criterion, Format, Pair};

const REPORT: &str = "The council met on Tuesday to discuss the new bridge. Engineers said that the old one cannot \
    carry buses any longer. Residents asked for a cycle lane, and the mayor promised a vote before the summer.";
const DIFF: &str = "--- a/src/a.rs\n+++ b/src/a.rs\n@@ -8,2 +10,3 @@\n x\n+y\n z\n--- a/b.py\n+++ b/b.py\n@@ -40 +50 @@\n-p\n+q\n";

fn run(criterion: &Criterion, input: &str, result: &str) -> Result<(), String> {
    let format = |text: &str| if text.starts_with('{') { Format::Json } else { Format::Text };
    check(criterion, Pair { input, input_format: format(input), result, result_format: format(result) })
}

fn expect(criterion: &Criterion, input: &str, accepted: &[&str], refused: &[&str]) {
    let cases = accepted.iter().map(|it| (*it, true)).chain(refused.iter().map(|it| (*it, false)));
    let wrong: Vec<_> =
        cases.filter(|(result, is_ok)| run(criterion, input, result).is_ok() != *is_ok).collect();
    assert_eq!(wrong, []);
}

#[test]
fn unreadable_criteria_are_errors() {
    let schemas =
        ["", "{", r#"{"type": "nope"}"#, r#"{"$ref": "urn:elsewhere"}"#, r##"{"$ref": "#/$defs/no"}"##];
    let patterns = ["", "(", r"(\w{1000}){1000}"];
    let all = schemas.map(|it| Schema(it.into())).into_iter().chain(patterns.map(|it| Matches(it.into())));
    let doubling = r#"{"unevaluatedItems": false, "contains": "#.repeat(9) + "{}" + &"}".repeat(9);
    for criterion in all.chain([Contains(" ".into()), Schema(doubling)]) {
        assert!(validate(&criterion).is_err(), "{criterion:?}");
    }
}

#[test]
fn documents_must_be_well_formed() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    for text in [" \n", "{} {}", r#"{"a": 1, "\u0061": 2}"#, "{\"a\": ", &nested(65), &nested(100_000)] {
        assert!(well_formed(Format::Json, text).is_err());
    }
    assert_eq!(well_formed(Format::Json, &format!("\u{feff}{}\r\n", nested(64))), Ok(()));
    assert_eq!(well_formed(Format::Text, "\u{feff}\u{200b}"), Err("it is blank".into()));
}

#[test]
fn schemas_phrases_and_patterns_read_values() {
    let schema = r##"{"required": ["n"], "properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}}"##;
    expect(&Schema(schema.into()), "x", &[r#"{"n": 1}"#], &["{}", r#"{"n": "1"}"#, "prose"]);
    expect(&Schema(r##"{"allOf": [{"$ref": "#"}], "required": ["n"]}"##.into()), "x", &[], &["{}"]);
    expect(
        &Contains("café noir".into()),
        "x",
        &["un café\r\nnoir", r#"{"a": "caf\u00e9 noir"}"#],
        &[r#"{"café noir": 1}"#],
    );
    expect(&Matches(r"^ID-\d+$".into()), "x", &["ID-7\r\n", r#"{"a": "x", "b": "ID-7"}"#], &["ID-x"]);
}

#[test]
fn cited_lines_are_looked_up() {
    let accepted = ["line 3", "Lines 1-3", "none", "the L2 cache at example.com:8080", r#"{"line": 2}"#];
    let refused = ["line 4", "line 0", "lines 1, 2 and 9", "L12", "a.txt:4", r#"{"x": [{"line": 4}]}"#];
    expect(&CitedLinesExist, "a\nb\nc\n", &accepted, &refused);
    let accepted = ["src/a.rs:10-12", "a.rs:11:5", "b/b.py:50", "line 50", r#"{"file": "b.py", "line": 50}"#];
    let refused =
        ["src/a.rs:13", "b.py:10", "c.rs:10", "line 2", "line 10 of b.py", r#"{"path": "b.py", "line": 11}"#];
    expect(&CitedLinesExist, DIFF, &accepted, &refused);
    expect(&CitedLinesExist, "panic at main.rs:120", &["It fails on line 120."], &["It fails on line 121."]);
}

#[test]
fn copies_are_echoes_and_quotations_are_not() {
    let wrapped = format!("Sure! Here is the summary:\n\n{REPORT}\n\nHope that helps.");
    let (near, field) =
        (REPORT.replace("Tuesday", "Monday").to_uppercase(), format!(r#"{{"summary": "{REPORT}"}}"#));
    let accepted = ["Tuesday", "A vote is due, since \"the old one cannot carry buses any longer\"."];
    expect(&NoEcho, REPORT, &accepted, &[REPORT, &wrapped, &near, &field]);
    expect(
        &NoEcho,
        "Ann Lee, Berlin, head of sales",
        &[r#"{"a": "Ann Lee", "b": "Berlin", "c": "head of sales"}"#],
        &[],
    );
    expect(&NoEcho, &"the disk is full again\n".repeat(50), &["Always: the disk is full again"], &[]);
    expect(&NoEcho, r#"{"a": "x", "b": 2}"#, &[r#"{"a": "y", "b": 2}"#], &[r#"{"a":"x","b":2}"#]);
}

#[test]
fn only_broken_endings_are_cut_off() {
    let accepted = [
        "He said “it is done.”",
        "Points:\n- the bridge is too weak to carry the city's buses",
        "# A heading that is rather long for what it is",
        "```\nlet x = 1\n```",
        "議会は火曜日に新しい橋について話し合った。",
        "यह पूरा वाक्य है और यह यहीं समाप्त होता है।",
        "Thanks for your long letter of last week.\n\nBest,\nAnna",
        "Done.\n\n1. ```py\n   x = 1\n   ```\n2. That is all.",
        "> ```\n> x = 1\n> ```\n\nThat is all.",
        "Use this: ```py\nx = 1\n```\nThat is all.",
        "```diff\n+```\n```\nThat is all.",
        "The patch is small and it is correct. LGTM",
        "The patch is small and it is correct. Ship it",
        r#"{"line":"def load(path, mode, retries, timeout, log, cache) -> Config:"}"#,
        r#"{"line":"connect(host, port, user, password, timeout, retries, log,"}"#,
        r#"{"comment":"The handle leaks on the error path. Close it first"}"#,
        r#"{"title": "A bridge that is too weak to carry buses"}"#,
    ];
    let refused = [
        &REPORT[..70],
        "It rests on the",
        "We met, and then,",
        "```\nlet x",
        "- ```\n  let x",
        "The patch is small and it is correct. It",
        r#"{"comment":"The handle leaks on the error path of the"}"#,
        "{\"a\": \"b",
        "議会は火曜日に話し合った。技術者は古い橋",
    ];
    expect(&NotCutOff, REPORT, &accepted, &refused);
    expect(
        &NotCutOff,
        "a bridge that is too weak to carry buses",
        &["eine Brücke, die zu schwach für Busse ist"],
        &[],
    );
}

#[test]
fn what_only_looks_like_a_citation_is_none() {
    let diff = "--- a/src/a.py\n+++ b/src/a.py\n@@ -10,3 +10,4 @@\n w\n+x\n y\n z\n--- a/x.odd\n+++ b/x.odd\n@@ -1 +1 @@\n-p\n+q\n";
    let accepted = [
        "Missing check on line 11 in `self.run`.",
        "Bug in `os.path`, line 11.",
        "`user.name` line 11 may be None.",
        "`response.json`, line 11, may throw in Node.js (line 12).",
        "Line 11: use `x[self.pos:20]` or `x[box.h:20]`.",
        "Use redis.svc:6379 here (line 11).",
        "Line 11:\n```\nFile \"b.py\", line 99\n```",
        "Line 11: the L7 balancer drops it.",
        "Line 11 needs an L40 card.",
        "Lines 11-12, 200 is returned instead.",
        "On lines 11 and 12, 200 and 404 are swapped.",
        "Set line 11 to 200.",
    ];
    let refused = [
        "Missing check on line 20 in `self.run`.",
        "`b.py`, line 11.",
        "x.odd:11",
        "[src/a.py:20](link)",
        "src/a.py#L5",
        "src/a.py L5",
        "```\nx\n```\nLine 20.",
        "Lines 11-12, 200.",
        "Lines 11 and 20 are wrong.",
    ];
    expect(&CitedLinesExist, diff, &accepted, &refused);
}

#[test]
fn accents_agree_however_they_are_stored() {
    let results = ["Fähre", "Fa\u{308}hre", r#"{"a": "Fa\u0308hre"}"#];
    for word in &results[..2] {
        expect(&Contains(word.to_string()), "x", &results, &["Fahre"]);
        expect(&Matches(format!("^{word}$")), "x", &results, &["Fahre"]);
        let schema = format!(r#"{{"required": ["{word}"]}}"#);
        expect(&Schema(schema), "x", &[r#"{"Fähre": 1}"#, "{\"Fa\u{308}hre\": \"\\n\u{303}\"}"], &["{}"]);
        expect(&NoEcho, word, &[], &results);
    }
    expect(&Criterion::FiguresKept, "5", &["fu\u{308}nf"], &[]);
}

#[test]
fn a_schema_that_branches_at_each_level_is_decided_without_a_place() {
    let schemas = [
        r##"{"anyOf":[{"type":"array","items":{"$ref":"#"},"minItems":0,"contains":{"type":"array"}},{"type":"array","items":{"$ref":"#"}},{"type":"string"}]}"##,
        r##"{"type":["array","string"],"anyOf":[{"items":{"$ref":"#"}},{"contains":{"$ref":"#"}}],"unevaluatedItems":{"$ref":"#"}}"##,
        r##"{"$dynamicAnchor":"n","type":["array","string"],"anyOf":[{"items":{"$dynamicRef":"#n"}},{"contains":{"$dynamicRef":"#n"}}]}"##,
        r##"{"type":["array","string"],"if":{"items":{"$ref":"#"}},"then":{"contains":{"$ref":"#"}},"else":{"items":{"$ref":"#"}}}"##,
    ];
    for (schema, depth) in schemas.into_iter().flat_map(|it| [(it, 18), (it, 64)]) {
        let decide = |core| {
            run(&Schema(schema.into()), "x", &format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth)))
        };
        assert_eq!((decide("\"a\""), decide("1")), (Ok(()), Err("the result breaks the schema".into())));
    }
    let link = |it| {
        format!(r##""{it}":{{"contains":{{"$ref":"#/$defs/{}"}},"unevaluatedItems":false}}"##, (it + 1) % 8)
    };
    let ring =
        format!(r##"{{"$ref":"#/$defs/0","$defs":{{{}}}}}"##, (0..8).map(link).collect::<Vec<_>>().join(","));
    assert_eq!(run(&Schema(ring), "x", &("[".repeat(64) + "1" + &"]".repeat(64))), Ok(()));
    let optional = r##"{"properties":{"n":{"anyOf":[{"$ref":"#/$defs/n"},{"type":"null"}]}},"$defs":{"n":{"type":"integer"}}}"##;
    assert!(run(&Schema(optional.into()), "x", r#"{"n": "1"}"#).unwrap_err().contains("at `/n`"));
}
