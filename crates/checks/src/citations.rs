//! Finds the lines that a result cites, and looks them up in the input.

mod prose;

use std::collections::BTreeSet;

use serde_json::Value;

pub use self::prose::places;
use crate::content::Content;
use crate::diff::Diff;
use crate::{fences, is_among, json, shortened};

const LINE_KEYS: &str =
    "line lines lineno linenum linenumber linenumbers startline endline linestart lineend";
const PATH_KEYS: &str = "file path filename filepath";

struct Citation<'a> {
    path: &'a str,
    /// Single lines, and both ends of ranges.
    lines: Vec<u64>,
}

pub fn check(input: &Content<'_>, result: &Content<'_>) -> Result<(), String> {
    let source = input.text();
    let text = result.pieces().iter().map(|piece| fences::prose(&piece.text)).collect::<Vec<_>>().join("\n");
    let diff = Diff::read(&source);
    let count = source.lines().count().max(input.raw.lines().count()) as u64;
    // A log or a stack trace cites lines of its own, and the result may repeat them.
    let quoted = citations(input, &source, diff.as_ref()).into_iter().flat_map(|it| it.lines);
    let quoted: BTreeSet<_> =
        quoted.chain(places(&source).flat_map(|place| numbers(&source[place]))).collect();
    for Citation { path, lines } in citations(result, &text, diff.as_ref()) {
        let name = shortened(path, 80);
        let shown = diff.as_ref().map(|diff| diff.lines(path));
        for line in lines.into_iter().filter(|line| !quoted.contains(line)) {
            let problem = match shown {
                None if (1..=count).contains(&line) => continue,
                Some(Some(shown)) if shown.overlaps(line, line) => continue,
                None => format!("line {line}, and the input ends at line {count}"),
                Some(None) => format!("`{name}`, which is not in the diff"),
                Some(_) if path.is_empty() => format!("line {line}, which is in no hunk of the diff"),
                Some(_) => format!("line {line} of `{name}`, which is in no hunk of the diff"),
            };
            return Err(format!("the result cites {problem}"));
        }
    }
    Ok(())
}

pub fn is_line_key(key: &str) -> bool {
    is_key_among(key, LINE_KEYS)
}

fn is_key_among(key: &str, list: &str) -> bool {
    key.len() < 20 && is_among(&key.replace(['_', '-', ' '], "").to_lowercase(), list)
}

fn citations<'a>(content: &'a Content<'_>, text: &'a str, diff: Option<&Diff>) -> Vec<Citation<'a>> {
    let mut found: Vec<_> = prose::citations(text, diff).collect();
    let Some(root) = &content.json else { return found };
    json::walk("", root, &mut |_, value| {
        let Some(fields) = value.as_object() else { return };
        let path = fields.iter().find(|(key, _)| is_key_among(key, PATH_KEYS));
        let path = path.and_then(|(_, path)| path.as_str()).unwrap_or_default();
        let cited = fields.iter().filter(|(key, _)| is_line_key(key));
        let values = cited.flat_map(|(_, it)| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        let lines: Vec<_> = values.flat_map(in_field).collect();
        if !lines.is_empty() {
            found.push(Citation { path, lines });
        }
    });
    found
}

fn in_field(value: &Value) -> Vec<u64> {
    match value {
        // No line is negative or fractional, and none is line 0.
        Value::Number(number) => vec![number.to_string().trim_end_matches(".0").parse().unwrap_or(0)],
        Value::String(text) if text.chars().all(|it| it.is_ascii_digit() || "L-–, ".contains(it)) => {
            numbers(text)
        }
        _ => Vec::new(),
    }
}

fn numbers(text: &str) -> Vec<u64> {
    let runs = text.split(|it: char| !it.is_ascii_digit()).filter(|run| !run.is_empty());
    runs.map(|run| run.parse().unwrap_or(u64::MAX)).collect()
}
