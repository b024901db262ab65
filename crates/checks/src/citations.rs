//! Finds the lines that a result cites, and looks them up in the input.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::content::Content;
use crate::diff::Diff;
use crate::{is_among, json, shortened};

const LINE_KEYS: &str =
    "line lines lineno linenum linenumber linenumbers startline endline linestart lineend";
const PATH_KEYS: &str = "file path filename filepath";
/// After these, a colon brings a port.
const DOMAINS: &str = "com org net io dev edu gov local internal app ai co de fr uk eu test example";

static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    let span = r"[0-9]+(?:(?:[-–—]|\.\.| [–] | (?:to|through|bis|à) )L?[0-9]+)?";
    let path = r"[\w./\\@+-]*\w\.[A-Za-z][A-Za-z0-9]{0,9}";
    let start = r"(?-u:\b)";
    let pattern = [
        format!(r"(?:[a-z]+://[^\s]+)|(?<path>{path})(?::L?|#L)(?<colon>{span})(?::[0-9]+)?"),
        format!(
            r"(?:(?<before>{path})[`\x22]?,? \(?)?{start}(?:(?i:lines|zeilen|lignes|líneas)[ \u{{a0}}](?<many>{span}(?:(?:, |,? (?:and|und|et|y) ){span})*)|(?i:line|zeile|ligne|línea)[ \u{{a0}}]#?(?<one>{span})|L(?<short>{span})){start}(?: (?:of|in) `?(?<after>{path}))?"
        ),
    ];
    Regex::new(&pattern.join("|")).expect("the pattern is fixed")
});

struct Citation<'a> {
    path: &'a str,
    /// Single lines, and both ends of ranges.
    lines: Vec<u64>,
}

pub fn check(input: &Content<'_>, result: &Content<'_>) -> Result<(), String> {
    let (source, text) = (input.text(), result.text());
    let diff = Diff::read(&source);
    let count = source.lines().count().max(input.raw.lines().count()) as u64;
    // A log or a stack trace cites lines of its own, and the result may repeat them.
    let quoted = citations(input, &source).into_iter().flat_map(|it| it.lines).collect::<BTreeSet<_>>();
    for Citation { path, lines } in citations(result, &text) {
        let name = shortened(path, 80);
        let plain = path.replace('\\', "/");
        let shown = diff.as_ref().map(|diff| diff.lines(plain.trim_start_matches("./")));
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

/// Where `text` cites lines, in order.
pub fn places(text: &str) -> impl Iterator<Item = Range<usize>> {
    in_prose(text).map(|(place, _)| place)
}

pub fn is_line_key(key: &str) -> bool {
    is_key_among(key, LINE_KEYS)
}

fn is_key_among(key: &str, list: &str) -> bool {
    key.len() < 20 && is_among(&key.replace(['_', '-', ' '], "").to_lowercase(), list)
}

fn citations<'a>(content: &'a Content<'_>, text: &'a str) -> Vec<Citation<'a>> {
    let mut found: Vec<_> = in_prose(text).map(|(_, citation)| citation).collect();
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

fn in_prose(text: &str) -> impl Iterator<Item = (Range<usize>, Citation<'_>)> {
    CITATION.captures_iter(text).filter_map(move |found| {
        let first = |names: &[&str]| names.iter().find_map(|name| found.name(name));
        let cited = first(&["colon", "many", "one", "short"])?;
        let path = first(&["path", "before", "after"]).map_or("", |it| it.as_str());
        let lines = numbers(cited.as_str());
        let is_host = is_among(path.rsplit('.').next().unwrap_or_default(), DOMAINS);
        // Caches, chains and norms have such names.
        let is_level = found.name("short").is_some() && lines.iter().all(|line| *line <= 3);
        let mut rest = text[cited.end()..].chars();
        let is_amount = match (rest.next(), rest.next()) {
            (Some('.' | ','), Some(next)) => next.is_ascii_digit(),
            (next, _) => next == Some('%'),
        };
        let place = cited.start()..found.get(0)?.end();
        (!is_host && !is_level && !is_amount).then_some((place, Citation { path, lines }))
    })
}

fn numbers(text: &str) -> Vec<u64> {
    let runs = text.split(|it: char| !it.is_ascii_digit()).filter(|run| !run.is_empty());
    runs.map(|run| run.parse().unwrap_or(u64::MAX)).collect()
}
