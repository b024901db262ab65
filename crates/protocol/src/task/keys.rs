//! The keys that a task may have, and what to say of any other.

use std::collections::BTreeMap;

use super::reader::{Field, Read};
use crate::text::nearest;

/// Each table with fixed keys, and those keys.
const KEYS: &[(&str, &[&str])] = &[
    (
        "",
        &[
            "version",
            "title",
            "description",
            "category",
            "source",
            "paths",
            "tests",
            "run",
            "input",
            "result",
            "checks",
            "judge",
            "environment",
            "limits",
            "pay",
        ],
    ),
    ("source", &["repo", "base"]),
    ("paths", &["writable", "protected"]),
    (
        "tests",
        &[
            "bundle",
            "command",
            "env",
            "timeout",
            "runner",
            "report",
            "reference",
            "require",
            "optional",
            "files",
            "allow",
            "hidden",
            "split",
        ],
    ),
    ("tests.split", &["python", "commands", "strict"]),
    ("run", &["attested", "hosts", "calls"]),
    (
        "run.calls",
        &[
            "method",
            "url",
            "request_contains",
            "request_json",
            "status",
            "response_contains",
            "response_json",
        ],
    ),
    ("input", &["file", "text", "format"]),
    ("result", &["format"]),
    (
        "checks",
        &[
            "schema",
            "contains",
            "matches",
            "figures_kept",
            "no_invented_figures",
            "cited_lines_exist",
            "no_echo",
            "not_cut_off",
            "command",
            "bundle",
            "env",
            "timeout",
            "reference",
        ],
    ),
    ("judge", &["kind", "language", "review"]),
    ("environment", &["setup", "image"]),
    ("limits", &["memory", "disk", "output", "processes"]),
    ("pay", &["price", "deadline", "fee", "attempts"]),
];

/// Refuses unknown keys in `table` and below, and notes the line of each known one. Finding a line takes a pass over
/// the file, so it is not done for each entry of a list.
pub(super) fn check(table: &Field<'_>, mut lines: Option<&mut BTreeMap<String, usize>>) -> Read<()> {
    let Some((_, known)) = KEYS.iter().find(|(name, _)| *name == table.name) else { return Ok(()) };
    if table.name == "run.calls" && table.is_list() {
        return table.each(|call| check(call, None));
    }
    for (key, field) in table.entries()? {
        if !known.contains(&key) {
            return Err(field.refuse(format!("unknown key `{}`", field.name), hint(key, known)));
        }
        if let Some(lines) = &mut lines {
            lines.insert(field.name.clone(), field.line());
        }
        check(&field, lines.as_deref_mut())?;
    }
    Ok(())
}

/// For a key that is not among those `known` in its table.
fn hint(key: &str, known: &[&str]) -> String {
    let home = KEYS.iter().find(|(_, keys)| keys.contains(&key)).map(|(table, _)| *table);
    match (home, nearest(key, known.iter().copied())) {
        (Some(""), _) => format!("Move `{key}` to the top of the file, above every [table]"),
        (Some(table), _) => format!("Move `{key}` under [{table}]"),
        (None, Some(near)) => format!("Did you mean `{near}`?"),
        (None, None) => format!("The keys here are `{}`", known.join("`, `")),
    }
}
