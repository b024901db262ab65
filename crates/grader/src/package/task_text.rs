//! A task as a package holds it: naming the package's own parts, and none of the buyer's folders, URLs or comments.

use holdback_protocol::document::Criterion;
use holdback_protocol::text;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{BUNDLE, REFERENCE, Reader};
use crate::fault::{During, Fault};
use crate::project::Project;

pub(super) fn rewrite(project: &Project, reader: Reader) -> Result<String, Fault> {
    let source = text::decode_lines(project.task_text()).unwrap_or_default();
    let root = DeTable::parse(&source).during("read the task again")?;
    let is_secret = reader == Reader::Provider && project.task().tests.hidden;
    let (mut top, mut tables) = (String::new(), String::new());
    let base = format!("repo = \"{}\"\nbase = \"{}\"\n", reader.repo(), project.tree.base.commit);
    if let Some(terms) = project.documents() {
        tables += &format!("\n[source]\n{base}\n[input]\nformat = {}\n", serde_json::json!(terms.input));
    }
    let schema = project.documents().and_then(|terms| match terms.criteria.first() {
        Some(Criterion::Schema(text)) => {
            Some(serde_json::json!(text).to_string().replace('\u{7f}', "\\u007f"))
        }
        _ => None,
    });
    for (name, value) in in_order(root.get_ref()) {
        let Some(table) = value.get_ref().as_table() else {
            top += &format!("{name} = {}\n", spelled(value, &source));
            continue;
        };
        if project.documents().is_some() && matches!(name, "source" | "input") {
            continue;
        }
        tables += &format!("\n[{name}]\n");
        if name == "source" {
            tables += &base;
            continue;
        }
        for (key, value) in in_order(table) {
            let value = match (name, key) {
                ("tests" | "checks", "reference") if reader == Reader::Provider => continue,
                ("tests", "require" | "optional") if is_secret => continue,
                ("tests" | "checks", "reference") => format!("\"{REFERENCE}\""),
                ("tests" | "checks", "bundle") => format!("\"{BUNDLE}\""),
                ("checks", "schema") => schema.clone().unwrap_or_default(),
                _ => spelled(value, &source),
            };
            tables += &format!("{key} = {value}\n");
        }
    }
    Ok(top + &tables)
}

fn in_order<'a>(table: &'a DeTable<'a>) -> Vec<(&'a str, &'a Spanned<DeValue<'a>>)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries.into_iter().map(|(key, value)| (&**key.get_ref(), value)).collect()
}

/// Numbers stay as they were typed, since a task reads `1.10` as that text.
fn spelled(value: &Spanned<DeValue<'_>>, source: &str) -> String {
    match value.get_ref() {
        DeValue::Array(items) => {
            format!("[{}]", items.iter().map(|item| spelled(item, source)).collect::<Vec<_>>().join(", "))
        }
        DeValue::Table(table) => {
            let entry = |(key, value)| format!("{} = {}", quoted(key), spelled(value, source));
            format!("{{ {} }}", in_order(table).into_iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        _ => source.get(value.span()).unwrap_or_default().to_owned(),
    }
}

/// JSON's escapes are TOML's too.
fn quoted(key: &str) -> String {
    let is_bare = key.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    if is_bare { key.to_owned() } else { serde_json::Value::from(key).to_string() }
}
