//! Reads good results: JSON objects one after another, or a list of them.

use std::path::Path;

use holdback_judge::calibration::Example;
use holdback_protocol::document::{DOCUMENT_BYTES_MAX, DocumentTerms, Format};
use holdback_protocol::judging::{JudgeTerms, Kind, language_tag};
use serde::Deserialize;
use serde_json::{Deserializer, Value};

use crate::terminal::hinted;
use crate::written;

const VERSION: u32 = 1;
const MEBIBYTES_MAX: u64 = 64;
const EXAMPLES_MAX: usize = 10_000;
const HINT: &str = r#"Write one on each line, as {"kind": "summary", "input": "...", "result": "..."}"#;

/// Other keys, such as an id, are passed over.
#[derive(Deserialize)]
struct Written {
    version: Option<u32>,
    kind: Kind,
    language: Option<String>,
    input: Value,
    result: Value,
}

pub fn read(file: &Path) -> anyhow::Result<Vec<Example>> {
    let text = written::text(file, MEBIBYTES_MAX)?;
    let refuse = |problem: String| hinted("examples_invalid", format!("{}: {problem}", file.display()), HINT);
    let written: Result<Vec<Written>, _> = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(&text),
        false => Deserializer::from_str(&text).into_iter().collect(),
    };
    let written = written.map_err(|error| refuse(error.to_string()))?;
    if !(1..=EXAMPLES_MAX).contains(&written.len()) {
        return Err(refuse(format!("it has {} examples, and needs 1 to {EXAMPLES_MAX}", written.len())));
    }
    let checked = |(index, it): (usize, Written)| {
        example(it).map_err(|flaw| refuse(format!("example {} {flaw}", index + 1)))
    };
    written.into_iter().enumerate().map(checked).collect()
}

fn example(Written { version, kind, language, input, result }: Written) -> Result<Example, &'static str> {
    if version.is_some_and(|version| version != VERSION) {
        return Err("has another `version` than 1");
    }
    let language = language
        .map(|it| language_tag(&it).ok_or("has a `language` that is no tag such as `de` or `pt-BR`"))
        .transpose()?;
    if kind == Kind::Translation && language.is_none() {
        return Err("is a translation, and lacks the result's `language`");
    }
    let ((input_format, input), (result_format, result)) = (document(input)?, document(result)?);
    let judge = Some(JudgeTerms { kind, language, review_seconds: 0 });
    let terms = DocumentTerms {
        input: input_format,
        result: result_format,
        criteria: Vec::new(),
        has_program: false,
        judge,
    };
    Ok(Example { terms, input, result })
}

fn document(value: Value) -> Result<(Format, String), &'static str> {
    let (format, text) = match value {
        Value::Null => (Format::Text, String::new()),
        Value::String(text) => (Format::Text, text),
        other => (Format::Json, other.to_string()),
    };
    let is_usable = !text.trim().is_empty() && text.len() <= DOCUMENT_BYTES_MAX;
    is_usable.then_some((format, text)).ok_or("has an input or a result that is blank, or over 4 MiB")
}
