//! `[input]`, `[result]`, `[checks]` and `[judge]`: a task whose work is a text or a JSON document.

use std::time::Duration;

use super::reader::{Field, Read};
use super::test_terms::{timeout_seconds, variables};
use crate::document::{Criterion, DocumentTerms, Format};
use crate::judging::{JudgeTerms, Kind};
use crate::paths::PathTerms;
use crate::spec::TestTerms;

const FORMATS: &[(&str, Format)] = &[("text", Format::Text), ("json", Format::Json)];
const KINDS: &[(&str, Kind)] = &[
    ("summary", Kind::Summary),
    ("translation", Kind::Translation),
    ("review", Kind::Review),
    ("extraction", Kind::Extraction),
];
const CRITERIA_MAX: usize = 200;
const REVIEW_MAX: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Documents {
    pub terms: DocumentTerms,
    /// None in a package, whose base holds the input.
    pub input: Option<Input>,
    /// Relative to the task file. Whoever reads it puts its text first among the criteria.
    pub schema_file: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// Relative to the task file.
    File(String),
    Text(String),
}

impl Documents {
    pub(super) fn paths(&self) -> PathTerms {
        PathTerms { writable: vec![self.terms.result_path()], protected: Vec::new() }
    }
}

pub(super) fn read(root: &Field<'_>) -> Read<Option<Documents>> {
    let Some(table) = root.at("checks").or(root.at("judge")) else {
        return match root.at("input").or(root.at("result")) {
            Some(stray) => Err(stray.refuse("nothing decides this work", "Add [checks], [judge] or both")),
            None => Ok(None),
        };
    };
    let foreign = ["tests", "paths"].into_iter().chain(root.at("judge").map(|_| "run"));
    if let Some((name, field)) = foreign.filter_map(|name| Some((name, root.at(name)?))).next() {
        let hint = "The work is one document. Your own program goes under [checks], as `command`";
        return Err(field.refuse(format!("[{name}] does not go with [checks] or [judge]"), hint));
    }
    let input = input(root, &table)?;
    let is_json = matches!(&input, Some(Input::File(name)) if name.to_lowercase().ends_with(".json"));
    let schema = root.optional("checks.schema", Field::text)?;
    let format = |key, is_json| -> Read<Format> {
        let implied = if is_json { Format::Json } else { Format::Text };
        Ok(root.optional(key, |format| format.choice(FORMATS))?.unwrap_or(implied))
    };
    let (input_format, result) =
        (format("input.format", is_json)?, format("result.format", schema.is_some())?);
    if schema.is_some() && result == Format::Text {
        return Err(
            table.refuse("a schema needs a result in JSON", "Remove `format` under [result], or the schema")
        );
    }
    let is_inline = |schema: &String| schema.starts_with('{') || ["true", "false"].contains(&schema.as_str());
    let mut criteria: Vec<_> =
        schema.iter().filter(|it| is_inline(it)).cloned().map(Criterion::Schema).collect();
    criteria.extend(listed_criteria(root)?);
    let judge = root.optional("judge", |_| judge(root))?;
    let has_program = root.at("checks.command").is_some();
    if criteria.is_empty() && schema.is_none() && judge.is_none() && !has_program {
        return Err(
            table.refuse("no check is asked for, so anything would be paid", "Add one, as in no_echo = true")
        );
    } else if criteria.len() > CRITERIA_MAX {
        return Err(table.refuse(format!("there are over {CRITERIA_MAX} checks"), "Join some in a `command`"));
    }
    let terms = DocumentTerms { input: input_format, result, criteria, has_program, judge };
    Ok(Some(Documents { terms, input, schema_file: schema.filter(|it| !is_inline(it)) }))
}

/// The buyer's own check.
pub(super) fn program(root: &Field<'_>) -> Read<TestTerms> {
    let Some(command) = root.optional("checks.command", Field::command)? else {
        let stray =
            ["checks.bundle", "checks.env", "checks.timeout"].into_iter().find_map(|key| root.at(key));
        return stray
            .map_or(Ok(TestTerms::none()), |it| Err(it.refuse("no program uses this", "Add a `command`")));
    };
    Ok(TestTerms {
        command,
        env: root.or_default("checks.env", variables)?,
        timeout_seconds: timeout_seconds(root, "checks.timeout")?,
        ..TestTerms::none()
    })
}

fn input(root: &Field<'_>, table: &Field<'_>) -> Read<Option<Input>> {
    let file = root.optional("input.file", Field::text)?.map(Input::File);
    let text = root.optional("input.text", Field::scalar)?.map(Input::Text);
    match (file, text, root.at("source")) {
        (None, None, Some(_)) => Ok(None),
        (Some(input), None, None) | (None, Some(input), None) => Ok(Some(input)),
        (None, None, None) => {
            Err(table.refuse("the task has no input", "Add [input], with file = \"talk.txt\""))
        }
        (.., source) => Err(source
            .or(root.at("input"))
            .unwrap_or(table.clone())
            .refuse("the task has two inputs", "Keep `file` or `text` under [input], and no [source]")),
    }
}

fn listed_criteria(root: &Field<'_>) -> Read<Vec<Criterion>> {
    let texts = |key| -> Read<Vec<String>> { root.or_default(key, |list| list.each(Field::scalar)) };
    let mut criteria: Vec<_> = texts("checks.contains")?.into_iter().map(Criterion::Contains).collect();
    criteria.extend(texts("checks.matches")?.into_iter().map(Criterion::Matches));
    for (key, criterion) in [
        ("checks.figures_kept", Criterion::FiguresKept),
        ("checks.no_invented_figures", Criterion::NoInventedFigures),
        ("checks.cited_lines_exist", Criterion::CitedLinesExist),
        ("checks.no_echo", Criterion::NoEcho),
        ("checks.not_cut_off", Criterion::NotCutOff),
    ] {
        criteria.extend(root.or_default(key, Field::flag)?.then_some(criterion));
    }
    Ok(criteria)
}

fn judge(root: &Field<'_>) -> Read<JudgeTerms> {
    let kind = root.required("judge.kind", "\"summary\"")?.choice(KINDS)?;
    if kind == Kind::Translation {
        root.required("judge.language", "\"de\", the language of the result")?;
    }
    Ok(JudgeTerms {
        kind,
        language: root.optional("judge.language", language)?,
        review_seconds: root.optional("judge.review", |time| time.seconds(REVIEW_MAX))?.unwrap_or(24 * 3600),
    })
}

fn language(field: &Field<'_>) -> Read<String> {
    let typed = field.text()?;
    let refuse =
        || field.refuse(format!("`{typed}` is not a language's tag"), "Write it as \"de\" or \"pt-BR\"");
    crate::judging::language_tag(&typed).ok_or_else(refuse)
}
