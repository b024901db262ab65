//! Strips a JSON document to what a schema declares. `docs/compress.md` gives the rules.
//!
//! ```
//! let schema = r#"{"properties": {"total": {}, "logs": {}}}"#;
//! let stripped = holdback_stencil::strip(schema, r#"{"id": 7, "total": 1.50, "logs": ["ok"]}"#)?;
//! assert_eq!(stripped.text, r#"{"total":1.50,"logs":["ok"]}"#);
//! # Ok::<(), holdback_stencil::StencilError>(())
//! ```

mod compile;
mod cut;
mod references;
mod shape;

pub const SCHEMA_BYTES_MAX: usize = 4 << 20;
pub const INPUT_BYTES_MAX: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stripped {
    /// With no whitespace between its tokens.
    pub text: String,
    /// Of the input as it was given.
    pub bytes_before: usize,
    /// Of the input without its whitespace. What `bytes_after` saves on this is the schema's doing.
    pub bytes_minified: usize,
    pub bytes_after: usize,
    /// Members and items that were left out, not counting what they held.
    pub removed: usize,
}

/// Both texts may quote the schema: escape them before they reach a terminal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct StencilError {
    pub problem: String,
    pub hint: String,
}

impl StencilError {
    fn new(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { problem: problem.into(), hint: hint.into() }
    }
}

/// Copies what `schema` declares from `input`, byte for byte and in its order. It does not validate the input.
pub fn strip(schema: &str, input: &str) -> Result<Stripped, StencilError> {
    let schema = parse(within(schema, "schema", SCHEMA_BYTES_MAX)?, "schema")?;
    let (mut shapes, root) = compile::compile(&schema)?;
    let json = within(input, "input", INPUT_BYTES_MAX)?;
    // This reads no number and no escape, so it refuses none that the grammar allows.
    parse::<serde::de::IgnoredAny>(json, "input")?;
    let cut::Cut { text, removed, spaces } = cut::cut(&mut shapes, root, json)?;
    let (bytes_before, bytes_minified) = (input.len(), json.len() - spaces);
    Ok(Stripped { bytes_before, bytes_minified, bytes_after: text.len(), text, removed })
}

/// Without a byte-order mark.
fn within<'a>(text: &'a str, what: &str, bytes_max: usize) -> Result<&'a str, StencilError> {
    if text.len() > bytes_max {
        let problem = format!("The {what} is larger than {} MiB", bytes_max >> 20);
        return Err(StencilError::new(problem, "Check that it is the right file"));
    }
    Ok(text.trim_start_matches('\u{feff}'))
}

fn parse<T: serde::de::DeserializeOwned>(text: &str, what: &str) -> Result<T, StencilError> {
    serde_json::from_str(text).map_err(|error| {
        let hint = "Give one JSON document, with no comments and no comma before a closing bracket";
        StencilError::new(format!("The {what} cannot be read as JSON: {error}"), hint)
    })
}

/// The start of a schema's own text, for a message.
fn quoted(text: &str) -> String {
    let start: String = text.chars().take(200).collect();
    format!("`{start}{}`", if start.len() < text.len() { "..." } else { "" })
}
