//! ProtoJSON lets a client spell one message in several ways. This brings them to the usual one.

use serde_json::{Map, Value};

/// Their values are the sender's own JSON, not messages.
const OPAQUE: [&str; 2] = ["data", "metadata"];
const STATES: [&str; 9] = [
    "UNSPECIFIED",
    "SUBMITTED",
    "WORKING",
    "COMPLETED",
    "FAILED",
    "CANCELED",
    "INPUT_REQUIRED",
    "REJECTED",
    "AUTH_REQUIRED",
];
const ROLES: [&str; 3] = ["UNSPECIFIED", "USER", "AGENT"];

pub fn usual(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(usual).collect(),
        Value::Object(fields) => {
            let given = fields.into_iter().filter(|(_, value)| !value.is_null());
            Value::Object(given.map(|(key, value)| field(camel_case(&key), value)).collect::<Map<_, _>>())
        }
        plain => plain,
    }
}

fn field(key: String, value: Value) -> (String, Value) {
    let named = |prefix: &str, names: &[&str]| {
        let name = names.get(usize::try_from(value.as_u64()?).ok()?)?;
        Some(Value::from(format!("{prefix}_{name}")))
    };
    let respelled = match key.as_str() {
        key if OPAQUE.contains(&key) => return (key.to_owned(), value),
        "pageSize" => value.as_str().and_then(|text| text.parse::<u64>().ok()).map(Value::from),
        "status" => named("TASK_STATE", &STATES),
        "role" => named("ROLE", &ROLES),
        _ => None,
    };
    (key, respelled.unwrap_or_else(|| usual(value)))
}

fn camel_case(key: &str) -> String {
    let mut words = key.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        camel.extend(letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters));
    }
    camel
}
