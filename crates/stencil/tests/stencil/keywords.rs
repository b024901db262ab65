//! Each keyword, and each way to be refused.

use holdback_stencil::strip;
use serde_json::{Value, json};

const ABC: &str = r#"{"a":{"x":1,"y":2},"b":2,"c":3}"#;

#[track_caller]
fn keeps(schema: Value, input: &str, expected: &str) {
    assert_eq!(strip(&schema.to_string(), input).unwrap().text, expected, "{schema}");
}

#[track_caller]
fn refuses(schema: &str, input: &str, words: &str) {
    let error = strip(schema, input).unwrap_err();
    assert!(error.problem.contains(words) && !error.hint.is_empty(), "{error:?}");
}

fn only(name: &str) -> Value {
    json!({"properties": {name: {}}})
}

#[test]
fn declared_values_keep_their_spelling_and_order_whatever_their_names() {
    let schema = json!({"properties": {"logs": {}, "meta": {}, "é": {}}});
    let input = "\u{feff}{\r\n \"meta\": [1.50, -0, 1E400, 12345678901234567890123], \"id\": 1,\n \"\\u00e9\": \"a \\/\\ud800\\\\\", \"logs\": {\"history\": null} }\n";
    let stripped = strip(&schema.to_string(), input).unwrap();
    let kept =
        r#"{"meta":[1.50,-0,1E400,12345678901234567890123],"\u00e9":"a \/\ud800\\","logs":{"history":null}}"#;
    assert_eq!((stripped.text.as_str(), stripped.removed), (kept, 1));
    let sizes = (stripped.bytes_before, stripped.bytes_minified, stripped.bytes_after);
    assert_eq!(sizes, (input.len(), kept.len() + r#""id":1,"#.len(), kept.len()));
}

#[test]
fn a_schema_that_names_no_member_keeps_the_object_whole() {
    for schema in
        [json!(true), json!({}), json!({"type": "object", "properties": {}}), json!({"type": "string"})]
    {
        keeps(schema, ABC, ABC);
    }
    keeps(json!({"additionalProperties": false}), ABC, "{}");
}

#[test]
fn members_are_declared_by_name_requirement_pattern_or_as_the_rest() {
    keeps(json!({"required": ["a", "c"], "properties": {"a": only("y")}}), ABC, r#"{"a":{"y":2},"c":3}"#);
    keeps(json!({"patternProperties": {"^\\d+$": true}}), r#"{"12":1,"١":2,"x":3}"#, r#"{"12":1}"#);
    for rest in ["additionalProperties", "unevaluatedProperties"] {
        keeps(json!({"properties": {"b": false}, rest: only("x")}), ABC, r#"{"a":{"x":1},"c":3}"#);
    }
    keeps(json!({"properties": {"b": {}}, "dependentRequired": {"b": ["c"]}}), ABC, r#"{"b":2,"c":3}"#);
    keeps(json!({"properties": {"b": {}}, "not": only("c")}), ABC, r#"{"b":2}"#);
}

#[test]
fn items_keep_their_indexes() {
    let input = r#"[{"x":1,"y":2},{"x":3,"y":4},5]"#;
    keeps(json!({"items": only("x")}), input, r#"[{"x":1},{"x":3},5]"#);
    keeps(json!({"prefixItems": [only("y")], "items": only("x")}), input, r#"[{"y":2},{"x":3},5]"#);
    keeps(json!({"items": [only("y")], "additionalItems": false}), input, r#"[{"y":2}]"#);
    keeps(json!({"prefixItems": [false, only("x")]}), input, r#"[null,{"x":3}]"#);
    keeps(json!({"contains": only("x")}), input, input);
    keeps(json!({"prefixItems": [{"type": "string"}], "minItems": 3}), r#"["a",2,3,4]"#, r#"["a",2,3]"#);
    keeps(
        json!({"allOf": [{"prefixItems": [only("x")]}, {"minItems": 2}]}),
        input,
        r#"[{"x":1},{"x":3,"y":4}]"#,
    );
}

#[test]
fn a_value_that_the_schema_spells_out_stays_whole() {
    let point = r#"{"x":1,"y":2}"#;
    keeps(json!({"const": {"x": 1, "y": 2}, "required": ["x"]}), point, point);
    keeps(json!({"allOf": [only("x"), {"enum": [null, {"x": 1, "y": 2}]}]}), point, point);
    keeps(json!({"const": [1, 2], "prefixItems": [true]}), "[1,2]", "[1,2]");
}

#[test]
fn patterns_may_count() {
    for pattern in ["^.{1,256}$", "^[^/]{1,1024}$"] {
        keeps(json!({"patternProperties": {pattern: true}}), r#"{"é":1,"":2}"#, r#"{"é":1}"#);
    }
    refuses(r#"{"patternProperties": {"(.{1000}){1000}": true}}"#, "1", "cannot be used");
}

#[test]
fn combinations_keep_the_union_of_what_they_declare() {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let closed = json!({"properties": {"a": only("x")}, "additionalProperties": false});
        let other = json!({"properties": {"a": only("y"), "c": {}}});
        keeps(json!({keyword: [closed, other]}), ABC, r#"{"a":{"x":1,"y":2},"c":3}"#);
    }
    keeps(json!({"if": only("b"), "then": only("c")}), ABC, r#"{"b":2,"c":3}"#);
    keeps(json!({"if": only("b"), "else": only("c")}), ABC, r#"{"b":2,"c":3}"#);
    keeps(json!({"anyOf": [only("b"), {"type": "null"}, {"const": 1}, false]}), ABC, r#"{"b":2}"#);
    keeps(json!({"allOf": [only("b"), {"description": "more"}]}), ABC, r#"{"b":2}"#);
}

#[test]
fn an_alternative_never_narrows_what_another_keeps_whole() {
    let (narrow, whole) = (json!({"properties": {"a": only("x")}}), r#"{"a":{"x":1,"y":2}}"#);
    keeps(json!({"anyOf": [only("b"), {"type": "object"}]}), ABC, ABC);
    keeps(json!({"anyOf": [narrow, only("a")]}), ABC, whole);
    keeps(json!({"properties": {"a": {}}, "if": narrow, "then": true}), ABC, whole);
    keeps(json!({"properties": {"a": {}}, "oneOf": [narrow, only("z")]}), ABC, whole);
    keeps(json!({"allOf": [narrow], "oneOf": [{"required": ["a"]}, only("z")]}), ABC, r#"{"a":{"x":1}}"#);
}

#[test]
fn references_are_followed_by_pointer_anchor_and_id() {
    let mut named = only("b");
    (named["$anchor"], named["$dynamicAnchor"]) = ("here".into(), "there".into());
    let bundled = json!({"$id": "inner.json", "$ref": "#/$defs/own", "$defs": {"own": only("b")}});
    let references = [
        "#/$defs/a~1b~0c%20d",
        "#/definitions/list/allOf/0",
        "#here",
        "#there",
        "#old",
        "inner.json",
        "https://example.com/root.json#here",
    ];
    for reference in references {
        let schema = json!({
            "$id": "https://example.com/root.json", "$ref": reference, "title": "beside it",
            "$defs": {"a/b~c d": only("b"), "default": named, "bundled": bundled, "old": {"$id": "#old", "required": ["b"]}},
            "definitions": {"list": {"allOf": [only("b")]}},
        });
        keeps(schema, ABC, r#"{"b":2}"#);
    }
    let keywords_as_names = json!({"properties": {"$ref": {}, "properties": {}}});
    keeps(keywords_as_names, r#"{"$ref":1,"type":2,"properties":3}"#, r#"{"$ref":1,"properties":3}"#);
}

#[test]
fn recursion_goes_as_deep_as_the_limit_and_whole_values_deeper() {
    let branch = |name: &str| json!({"properties": {"next": {"$ref": "#"}, name: {}}});
    let schema = json!({"oneOf": [branch("a"), branch("b"), {"type": "null"}]});
    let nested =
        |depth: usize, more: &str| format!("{{{more}\"next\":").repeat(depth) + "null" + &"}".repeat(depth);
    keeps(schema.clone(), &nested(256, r#""z":0,"#), &nested(256, ""));
    let mut conditional = branch("a");
    (conditional["if"], conditional["then"]) = (only("a"), branch("b"));
    keeps(conditional, &nested(256, r#""z":0,"#), &nested(256, ""));
    refuses(&schema.to_string(), &nested(257, ""), "more than 256 deep");
    keeps(only("next"), &nested(100_000, ""), &nested(100_000, ""));
}

#[test]
fn a_schema_that_doubles_at_each_level_is_read_once() {
    let mut schema = json!({"$ref": "#/$defs/0", "$defs": {"60": only("b")}});
    for level in 0..60 {
        let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
        schema["$defs"][level.to_string()] = json!({"anyOf": [next, next]});
    }
    keeps(schema, ABC, r#"{"b":2}"#);
}

#[test]
fn what_cannot_be_used_is_refused_whatever_the_input() {
    let under = |inner: Value| json!({"properties": {"unused": inner}}).to_string();
    refuses(&under(json!({"$ref": "other.json#/a"})), "1", "another document");
    refuses(&under(json!({"$ref": "#/$defs/gone"})), "1", "names nothing");
    refuses(&under(json!({"$ref": "#/properties/unused"})), "1", "loop");
    refuses(&under(json!("string")), "1", "`unused` is not a schema");
    refuses(&under(json!({"properties": ["a"]})), "1", "`properties` is not an object");
    refuses(&under(json!({"patternProperties": {"^(?!x)": {}}})), "1", "look-around");
    refuses("false", "1", "no value");
    refuses(&"[".repeat(100_000), "1", "schema cannot be read");
    for input in ["", "{\"a\":1,}", "1 2", "\"open", "[01]", "\"\t\"", "\"\\é\"", "[1}"] {
        refuses("true", input, "input cannot be read");
    }
}

#[test]
fn work_is_bounded() {
    let schema = json!({"anyOf": (0..2000).map(|name| only(&name.to_string())).collect::<Vec<_>>()});
    refuses(&schema.to_string(), &json!({"n".repeat(1 << 20): 1}).to_string(), "steps");
}
