//! The files that a buyer takes home, and writing them to a folder.

use std::path::Path;

use holdback_protocol::digest::Digest;
use holdback_protocol::document::Format;
use holdback_protocol::evidence::Evidence;
use holdback_protocol::spec::Spec;
use serde_json::json;

use crate::terminal::{self, hinted};

pub(super) const RECEIPT: &str = "receipt.json";

/// A file of the collected work. One without content is not written.
pub struct Part {
    pub(super) key: &'static str,
    pub(super) name: &'static str,
    pub(super) about: &'static str,
    pub(super) content: Vec<u8>,
}

impl Part {
    pub const PASSED: &str = "What passed. Apply it to the base with `git apply`";

    pub fn graded(about: &'static str, content: Vec<u8>) -> Self {
        Self { key: "patch", name: "graded.patch", about, content }
    }

    pub fn left_out(content: Vec<u8>) -> Self {
        let about = "Changes to files that steer the tests. No test ran on them";
        Self { key: "left_out", name: "left-out.patch", about, content }
    }

    pub fn submitted(content: Vec<u8>) -> Self {
        Self { key: "submitted", name: "submitted.patch", about: "The work as the provider sent it", content }
    }

    /// For work that is a document. Of `works`, the first counts whose result is the one that was graded, if any was.
    pub fn result(spec: &Spec, evidence: Option<&Evidence>, works: &[&[u8]]) -> Option<Self> {
        let terms = spec.documents.as_ref()?;
        let graded =
            evidence.and_then(|it| it.changes.iter().find(|it| it.path == terms.result_path())?.now.as_ref());
        let mut results = works.iter().filter_map(|work| holdback_grader::result_in(terms, work).ok()?);
        let result =
            results.find(|it| graded.is_none_or(|entry| entry.content == Digest::of(it.as_bytes())))?;
        let name = if terms.result == Format::Json { "result.json" } else { "result.txt" };
        Some(Self { key: "result", name, about: "The result", content: result.into_bytes() })
    }

    pub fn receipt(content: Vec<u8>) -> Self {
        Self { key: "receipt", name: RECEIPT, about: "Check it with `holdback verify`", content }
    }
}

/// Adds each file's path to `value`, and returns the same in words.
pub fn write_parts(folder: &Path, parts: Vec<Part>, value: &mut serde_json::Value) -> anyhow::Result<String> {
    // Another job's file, left beside these, could be taken for this one's.
    let differs =
        |part: &&Part| std::fs::read(folder.join(part.name)).is_ok_and(|there| there != part.content);
    if let Some(part) = parts.iter().filter(|part| part.key != "receipt").find(differs) {
        let problem = format!("{} holds other work", folder.join(part.name).display());
        return Err(hinted("folder_not_empty", problem, "Name another folder with --out"));
    }
    let mut text = String::new();
    for Part { key, name, about, content } in parts {
        let file = Some(folder.join(name)).filter(|_| !content.is_empty());
        if let Some(file) = &file {
            terminal::write_file(file, &content)?;
            text += &format!("{}\n  {about}\n", file.display());
        }
        value[key] = json!(file.as_deref().map(Path::to_string_lossy));
    }
    Ok(text)
}
